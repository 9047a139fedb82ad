"""The last steps for planes from measured depth: holes, creases and boundaries."""

from typing import NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.steps.boundaries import refine
from planewise.extraction.steps.creases import straighten
from planewise.extraction.steps.holes import fill_holes
from planewise.extraction.steps.statistics import PlaneTable, tabulate
from planewise.extraction.thresholds import DepthThresholds
from planewise.geometry.grid import Grid


class GridPlanes(NamedTuple):
    """Planes on the grid, before their boundaries are finished."""

    cells: np.ndarray  # (h, w) int32 labels
    fits: np.ndarray  # (P, 3) by label
    scores: np.ndarray  # (P,) from 0 to 1
    planarity: np.ndarray  # (h, w) float32 probability
    noise: np.ndarray  # (h, w) float32 1/metres
    tolerance: np.ndarray  # (h, w) float32 1/metres


def finish_planes(
    planes: GridPlanes,
    grid: Grid,
    depth: np.ndarray,
    camera: Camera,
    thresholds: DepthThresholds,
    threads: int = 1,
) -> tuple[np.ndarray, PlaneTable]:
    """Fill holes, straighten creases, and refine the labels to the size of `camera`."""
    cells, fits, scores, planarity, noise, tolerance = planes
    fill_holes(
        cells, grid.inverse_depth, planarity, thresholds.hole_cells, thresholds.measured_weight
    )
    sides = straighten(cells, fits, grid.rays, grid.camera, noise, thresholds)
    labels = refine(
        cells, fits, sides, tolerance, planarity, grid.step, depth, camera, thresholds, threads
    )
    return tabulate(labels, fits, scores, depth, camera, threads)
