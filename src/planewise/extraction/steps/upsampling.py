"""Joint bilateral upsampling: enlarging labels so that their boundaries follow a photo's edges."""

import cv2
import numpy as np

from planewise.geometry.resample import resize_color
from planewise.jit import kernel, subkernel

f32 = np.float32

_COLOR_SPREAD = 22  # grey levels at which two colours count as half alike
_PER_SQUARED_COLOR = 1 / (3 * _COLOR_SPREAD**2)


def follow_edges(cells: np.ndarray, color: np.ndarray) -> np.ndarray:
    """(h, w) int32 labels to the size of the (H, W, 3) uint8 photo.

    A first, wide vote moves boundaries onto edges. A second, narrow one reaches full resolution.
    """
    height, width = color.shape[:2]
    size = min(2 * cells.shape[1], width), min(2 * cells.shape[0], height)
    middle = cv2.GaussianBlur(resize_color(color, size), (3, 3), 0)
    cells = _upsample(cells, resize_color(middle, cells.shape[::-1]), middle, radius=2)
    return _upsample(cells, middle, color, radius=1)


def _upsample(
    cells: np.ndarray, cell_colors: np.ndarray, color: np.ndarray, radius: int
) -> np.ndarray:
    """Each pixel takes the label with the most votes from the cells within `radius` of its own."""
    ys, xs = (
        ((np.arange(pixels) + 0.5) * (count / pixels)).astype(f32)
        for pixels, count in zip(color.shape[:2], cells.shape, strict=True)
    )
    labels = np.empty(color.shape[:2], np.int32)
    _vote(cells, cell_colors, color, ys, xs, radius, np.zeros(cells.max() + 1, f32), labels)
    return labels


@kernel
def _vote(
    cells: np.ndarray,  # (h, w) int32
    cell_colors: np.ndarray,  # (h, w, 3) uint8
    color: np.ndarray,  # (H, W, 3) uint8
    ys: np.ndarray,  # (H,) float32 centre of each row of pixels, in cells
    xs: np.ndarray,  # (W,) likewise
    radius: int,
    votes: np.ndarray,  # (N,) float32 zeros; scratch
    labels: np.ndarray,  # (H, W) int32, written
) -> None:
    mixed = np.empty(cells.shape[1], np.int32)
    last_row = -1
    for v in range(len(ys)):
        row = int(ys[v])
        if row != last_row:
            _find_mixed_cells(cells, row, radius, mixed)
            last_row = row
        for u in range(len(xs)):
            column = np.uint32(xs[u])
            if mixed[column]:
                labels[v, u] = _winner(cells, cell_colors, color[v, u], ys[v], xs[u], radius, votes)
            else:
                labels[v, u] = cells[row, column]


@subkernel
def _find_mixed_cells(cells: np.ndarray, row: int, radius: int, mixed: np.ndarray) -> None:
    """Set (w,) `mixed` to other than 0 where a cell of the row has another label within reach."""
    rows, columns = cells.shape
    for column in range(columns):
        mixed[column] = 0
    for other_row in range(max(row - radius, 0), min(row + radius + 1, rows)):
        for shift in range(-radius, radius + 1):
            for column in range(max(-shift, 0), min(columns - shift, columns)):
                mixed[column] |= cells[row, column] ^ cells[other_row, column + shift]


@subkernel
def _winner(
    cells: np.ndarray,
    cell_colors: np.ndarray,
    rgb: np.ndarray,
    y: f32,
    x: f32,
    radius: int,
    votes: np.ndarray,
) -> int:
    """A cell's vote falls with its distance from the pixel, and with its difference in colour."""
    rows = range(max(int(y) - radius, 0), min(int(y) + radius + 1, cells.shape[0]))
    columns = range(max(int(x) - radius, 0), min(int(x) + radius + 1, cells.shape[1]))
    fade = f32(1 / (radius + 0.5) ** 2)
    best = cells[int(y), int(x)]
    for row in rows:
        row_weight = f32(1) - (f32(row) + f32(0.5) - y) ** 2 * fade
        for column in columns:
            difference = f32(0)
            for channel in range(3):
                difference += (f32(rgb[channel]) - f32(cell_colors[row, column, channel])) ** 2
            weight = row_weight * (f32(1) - (f32(column) + f32(0.5) - x) ** 2 * fade)
            label = cells[row, column]
            votes[label] += weight * weight / (f32(1) + difference * _PER_SQUARED_COLOR)
            best = label if votes[label] > votes[best] else best
    for row in rows:
        for column in columns:
            votes[cells[row, column]] = 0
    return best
