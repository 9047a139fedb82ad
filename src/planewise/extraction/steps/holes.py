"""Closing small holes in planes."""

import cv2
import numpy as np

from planewise.geometry.runs import END, ROW, START, adjacent_runs, components, find_runs, paint
from planewise.jit import kernel, widen

_LEAST_PLANARITY = 0.01
# What lies around a hole, if not the label of one plane.
_NOTHING_YET = -1
_SEVERAL = 0


def bridge_gaps(inverse_depth: np.ndarray) -> np.ndarray:
    """(h, w) mask of the cells with depth and of the thin gaps between them.

    Depth that was reprojected from another camera is cut into islands by such gaps.
    """
    measured = (inverse_depth > 0).view(np.uint8)
    return cv2.morphologyEx(measured, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)).view(bool)


def fill_holes(
    labels: np.ndarray,  # (h, w) int32, altered
    inverse_depth: np.ndarray,  # (h, w) float32
    planarity: np.ndarray,  # (h, w) float32 probability
    most_cells: int,
    measured_weight: float,
) -> None:
    """Give each small unlabelled patch the label of the one plane around it.

    A cell with depth counts as `measured_weight` cells, and as more if it does not look planar. So
    a hole stays open if it looks like an object.
    """
    runs = find_runs((labels == 0).view(np.uint8), labels.shape[1])
    holes = components(adjacent_runs(runs), np.ones(len(runs), np.int32))
    sizes = np.zeros(holes.total)
    around = np.full(holes.total, _NOTHING_YET, np.int32)
    _survey(
        runs,
        holes.labels,
        labels,
        inverse_depth,
        planarity,
        most_cells,
        measured_weight,
        sizes,
        around,
    )
    fillers = np.maximum(around, 0) * (sizes <= most_cells)
    paint(runs, fillers[holes.labels], labels)


@kernel
def _survey(
    runs: np.ndarray,
    holes: np.ndarray,  # (R,) int32 of each run
    labels: np.ndarray,
    inverse_depth: np.ndarray,
    planarity: np.ndarray,
    most_cells: int,
    measured_weight: float,
    sizes: np.ndarray,  # (holes,) written
    around: np.ndarray,  # (holes,) written
) -> None:
    """Measure each hole and find what surrounds it, until it is clear that it stays open."""
    height, width = labels.shape
    for run in range(len(runs)):
        hole = holes[run]
        v = widen(runs[run, ROW])
        for u in range(widen(runs[run, START]), runs[run, END]):
            if sizes[hole] > most_cells or around[hole] == _SEVERAL:
                break
            if inverse_depth[v, u] == 0:
                sizes[hole] += 1
            else:
                sizes[hole] += measured_weight / max(planarity[v, u], _LEAST_PLANARITY)
            for row, column in ((v - 1, u), (v + 1, u), (v, u - 1), (v, u + 1)):
                if 0 <= row < height and 0 <= column < width and labels[row, column]:
                    agrees = around[hole] == _NOTHING_YET or around[hole] == labels[row, column]
                    around[hole] = labels[row, column] if agrees else _SEVERAL
