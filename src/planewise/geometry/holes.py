"""Closing small holes in planes."""

import cv2
import numpy as np

from planewise.geometry.jit import kernel
from planewise.geometry.tuning import Tuning


def bridge_gaps(inverse: np.ndarray) -> np.ndarray:
    """(h, w) mask of the cells with depth and of the thin gaps between them.

    Depth that was reprojected from another camera is cut into islands by such gaps.
    """
    measured = (inverse > 0).view(np.uint8)
    return cv2.morphologyEx(measured, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)).view(bool)


def fill_holes(
    labels: np.ndarray, inverse: np.ndarray, planarity: np.ndarray, tuning: Tuning
) -> None:
    """Give each small unlabelled patch the label of the one plane around it.

    A patch counts as larger where it has depth, and stays open if it looks like an object.
    """
    count, patches = cv2.connectedComponents((labels == 0).view(np.uint8), connectivity=4)
    _fill_enclosed(labels, patches, count, inverse, planarity, tuning)


@kernel
def _fill_enclosed(
    labels: np.ndarray,
    patches: np.ndarray,
    count: int,
    inverse: np.ndarray,
    planarity: np.ndarray,
    tuning: Tuning,
) -> None:
    height, width = labels.shape
    sizes, around = np.zeros(count), np.full(count, -1, np.int32)
    for v in range(height):
        for u in range(width):
            patch = patches[v, u]
            if patch == 0 or sizes[patch] > tuning.hole_cells:
                continue
            sizes[patch] += (
                1 if inverse[v, u] == 0 else tuning.speck_weight / max(planarity[v, u], 0.01)
            )
            for row, column in ((v - 1, u), (v + 1, u), (v, u - 1), (v, u + 1)):
                if 0 <= row < height and 0 <= column < width and labels[row, column]:
                    label = labels[row, column]
                    around[patch] = label if around[patch] < 0 or around[patch] == label else 0
    for patch in range(count):
        if around[patch] < 0 or sizes[patch] > tuning.hole_cells:
            around[patch] = 0
    for v in range(height):
        for u in range(width):
            labels[v, u] += around[np.uint32(patches[v, u])]
