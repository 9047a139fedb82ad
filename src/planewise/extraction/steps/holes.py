"""Closing small holes in planes."""

import cv2
import numpy as np

from planewise.geometry.runs import END, ROW, START, components, find_runs, neighbours, paint
from planewise.jit import kernel


def bridge_gaps(inverse: np.ndarray) -> np.ndarray:
    """(h, w) mask of the cells with depth and of the thin gaps between them.

    Depth that was reprojected from another camera is cut into islands by such gaps.
    """
    measured = (inverse > 0).view(np.uint8)
    return cv2.morphologyEx(measured, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)).view(bool)


@kernel
def fill_holes(
    labels: np.ndarray, inverse: np.ndarray, planarity: np.ndarray, most: int, speck_weight: float
) -> None:
    """Give each unlabelled patch of at `most` so many cells the label of the one plane around it.

    A patch counts as larger where it has depth, and stays open if it looks like an object.
    """
    height, width = labels.shape
    open_cells = np.empty(labels.shape, np.uint8)
    for v in range(height):
        for u in range(width):
            open_cells[v, u] = labels[v, u] == 0
    runs = find_runs(open_cells, width)
    patches, count = components(neighbours(runs), np.ones(len(runs), np.int32))
    sizes = np.zeros(count)
    around = np.full(count, -1, np.int32)
    for run in range(len(runs)):
        patch = patches[run]
        v = runs[run, ROW] + 0  # + 0 widens
        for u in range(runs[run, START] + 0, runs[run, END]):
            if sizes[patch] > most or around[patch] == 0:
                break
            sizes[patch] += 1 if inverse[v, u] == 0 else speck_weight / max(planarity[v, u], 0.01)
            for row, column in ((v - 1, u), (v + 1, u), (v, u - 1), (v, u + 1)):
                if 0 <= row < height and 0 <= column < width and labels[row, column]:
                    label = labels[row, column]
                    around[patch] = label if around[patch] < 0 or around[patch] == label else 0
    for run in range(len(runs)):
        patches[run] = max(around[patches[run]], 0) * (sizes[patches[run]] <= most)
    paint(runs, patches, labels)
