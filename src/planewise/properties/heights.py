"""Heights above a plane, seen from straight above it."""

from dataclasses import dataclass, field

import numpy as np

from planewise.core.errors import PlanewiseError

_MOST_CELLS = 25_000_000
_MARGIN = 0.1  # metres around the plane, which take in the walls and furniture that bound it


@dataclass(frozen=True, eq=False)
class HeightGrid:
    """An elevation map. The centre of `heights[row, column]` is at
    `pose @ (column * cell, row * cell, 0, 1)`."""

    heights: np.ndarray = field(repr=False)  # float32 metres: each cell's highest point, or NaN
    cell: float  # metres
    pose: np.ndarray = field(repr=False)  # (4, 4) grid to camera


def make_height_grid(
    points: np.ndarray,  # (H, W, 3) in the plane's axes
    pose: np.ndarray,  # (4, 4) plane to camera
    corners: np.ndarray,  # (4, 3) of the plane's rectangle, in the camera frame
    cell: float,
    max_height: float,
) -> HeightGrid:
    if not 0 < cell < np.inf:
        raise PlanewiseError(f"the cell is {cell:g} m; give a positive size")
    flat = (corners - pose[:3, 3]) @ pose[:3, :2]
    origin = flat.min(axis=0) - _MARGIN
    counts = np.ceil((np.ptp(flat, axis=0) + 2 * _MARGIN) / cell) + 1
    if counts[0] > _MOST_CELLS / counts[1]:
        raise PlanewiseError(
            f"cells of {cell:g} m give a grid of over {_MOST_CELLS // 10**6} million; "
            "give a larger cell, in metres"
        )
    x, y, z = points.reshape(-1, 3).T
    columns = np.rint((x - origin[0]) / cell)
    rows = np.rint((y - origin[1]) / cell)
    kept = (columns >= 0) & (columns < counts[0]) & (rows >= 0) & (rows < counts[1])
    kept &= z <= max_height
    heights = np.full(counts[::-1].astype(int), -np.inf, np.float32)
    np.maximum.at(heights.ravel(), (rows * counts[0] + columns)[kept].astype(int), z[kept])
    heights[np.isinf(heights)] = np.nan
    grid_pose = pose.copy()
    grid_pose[:3, 3] += pose[:3, :2] @ origin
    return HeightGrid(heights, cell, grid_pose)
