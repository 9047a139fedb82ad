"""Enlarging a label map so that its boundaries follow a photo's edges."""

import cv2
import numpy as np

from planewise.geometry.resample import resize_color
from planewise.jit import kernel

_COLOR_SPREAD = np.float32(22)  # grey levels at which two colours count as half alike
f32 = np.float32


def follow_edges(cells: np.ndarray, color: np.ndarray) -> np.ndarray:
    """(h, w) int32 labels to the size of the (H, W, 3) photo, by joint bilateral voting.

    A first, wide vote moves boundaries onto edges. A second, narrow one reaches full resolution.
    """
    height, width = color.shape[:2]
    size = min(2 * cells.shape[1], width), min(2 * cells.shape[0], height)
    middle = cv2.GaussianBlur(resize_color(color, size), (3, 3), 0)
    cells = _vote(cells, resize_color(middle, cells.shape[::-1]), middle, 2)
    return _vote(cells, middle, color, 1)


@kernel
def _vote(cells: np.ndarray, cell_colors: np.ndarray, color: np.ndarray, reach: int) -> np.ndarray:
    rows, columns = cells.shape
    height, width = color.shape[:2]
    labels = np.empty((height, width), np.int32)
    votes = np.zeros(cells.max() + 1, f32)
    across = ((np.arange(width) + 0.5) * (columns / width)).astype(f32)
    own_columns = across.astype(np.int32)
    mixed = np.empty(columns, np.int32)
    fade = f32(1 / (reach + 0.5) ** 2)
    contrast = f32(1) / (3 * _COLOR_SPREAD**2)
    last = -1
    for v in range(height):
        down = f32((v + 0.5) * rows / height)
        row = int(down)
        top = max(row - reach, 0)
        bottom = min(row + reach + 1, rows)
        if row != last:
            last = row
            mixed[:] = 0
            for r in range(top, bottom):
                for shift in range(-reach, reach + 1):
                    for c in range(max(-shift, 0), min(columns - shift, columns)):
                        mixed[c] |= cells[row, c] ^ cells[r, c + shift]
        for u in range(width):
            column = own_columns[u]
            best = cells[row, column]
            if mixed[column]:
                left = max(column - reach, 0)
                right = min(column + reach + 1, columns)
                for r in range(top, bottom):
                    near = f32(1) - (f32(r) + f32(0.5) - down) ** 2 * fade
                    for c in range(left, right):
                        unlike = f32(0)
                        for k in range(3):
                            unlike += (f32(color[v, u, k]) - f32(cell_colors[r, c, k])) ** 2
                        weight = near * (f32(1) - (f32(c) + f32(0.5) - across[u]) ** 2 * fade)
                        votes[cells[r, c]] += weight * weight / (f32(1) + unlike * contrast)
                        best = cells[r, c] if votes[cells[r, c]] > votes[best] else best
                for r in range(top, bottom):
                    for c in range(left, right):
                        votes[cells[r, c]] = 0
            labels[v, u] = best
    return labels
