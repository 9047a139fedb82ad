"""From labels on the working grid to labels at the input's resolution."""

import cv2
import numpy as np

from planewise.geometry.fitting import predict
from planewise.geometry.jit import kernel


def fill_holes(labels: np.ndarray, open_cells: np.ndarray, largest: int) -> None:
    """Give each patch of `open_cells`, up to `largest`, the label of the one plane around it."""
    count, patches = cv2.connectedComponents((open_cells & (labels == 0)).view(np.uint8), connectivity=4)
    _fill_enclosed(labels, patches, count, largest)


@kernel
def _fill_enclosed(labels: np.ndarray, patches: np.ndarray, count: int, largest: int) -> None:
    height, width = labels.shape
    sizes, around = np.zeros(count, np.int32), np.full(count, -1, np.int32)
    for v in range(height):
        for u in range(width):
            patch = patches[v, u]
            if patch == 0:
                continue
            sizes[patch] += 1
            for row, column in ((v - 1, u), (v + 1, u), (v, u - 1), (v, u + 1)):
                if 0 <= row < height and 0 <= column < width and patches[row, column] == 0:
                    label = labels[row, column]
                    around[patch] = label if around[patch] < 0 or around[patch] == label else 0
    for v in range(height):
        for u in range(width):
            patch = patches[v, u]
            if patch and sizes[patch] <= largest and around[patch] > 0:
                labels[v, u] = around[patch]


@kernel
def refine(
    cells: np.ndarray,
    fits: np.ndarray,
    tolerance: np.ndarray,
    step: int,
    depth: np.ndarray,
    rays: np.ndarray,
) -> np.ndarray:
    """(H, W) int32 labels for `depth`, whose `rays` are (2, H, W).

    A pixel near a boundary takes the plane of a neighbouring cell: the one with the most support
    from those cells, and the least distance from the pixel's own depth.
    """
    rows, columns = cells.shape
    height, width = depth.shape
    labels = np.empty((height, width), np.int32)
    names, support = np.empty(9, np.int32), np.empty(9)
    slots = np.empty((3, 3), np.int32)
    shares = np.empty((step, 3))  # quadratic B-spline weights of the three cells around a pixel
    for i in range(step):
        t = (i + 0.5) / step
        shares[i, 0], shares[i, 1], shares[i, 2] = (1 - t) ** 2 / 2, 0.5 + t * (1 - t), t * t / 2
    for row in range(rows):
        for v in range(row * step, min((row + 1) * step, height)):
            for i in range(step):
                line = labels[v, i::step]
                for column in range(len(line)):
                    line[column] = cells[row, column]
        for column in range(columns):
            found = 0
            for i in range(3):
                for j in range(3):
                    name = cells[min(max(row + i - 1, 0), rows - 1), min(max(column + j - 1, 0), columns - 1)]
                    slot = 0
                    while slot < found and names[slot] != name:
                        slot += 1
                    names[slot], slots[i, j], found = name, slot, max(found, slot + 1)
            if found == 1:
                continue
            for v in range(row * step, min((row + 1) * step, height)):
                for u in range(column * step, min((column + 1) * step, width)):
                    support[:found] = 0
                    for i in range(3):
                        for j in range(3):
                            support[slots[i, j]] += shares[v - row * step, i] * shares[u - column * step, j]
                    best = -np.inf
                    for slot in range(found):
                        score = support[slot]
                        if depth[v, u] > 0 and names[slot] > 0:
                            plane = predict(fits, names[slot], rays[0, v, u], rays[1, v, u])
                            score -= 3 * min(((1 / depth[v, u] - plane) / tolerance[row, column]) ** 2, 4.0)
                        elif depth[v, u] > 0:
                            score -= 0.5
                        if score > best:
                            best, labels[v, u] = score, names[slot]
    return labels
