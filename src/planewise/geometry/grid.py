"""The working grid: inverse depth binned to about 320×240, on which planes are first found.

A plane is linear in inverse depth: 1/z = a·x + b·y + c along the ray (x, y, 1).
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.jit import kernel

GRID_CELLS = 320 * 240
_SAME_SURFACE = 0.05  # pixels of one cell that differ by more than this ratio are not averaged


@dataclass(frozen=True, eq=False)
class Grid:
    step: int  # depth pixels along a cell's side
    camera: Camera  # of the cells
    inverse: np.ndarray  # (h, w) float32 1/metres; 0 is missing
    rays: np.ndarray  # (2, h, w) float32 x and y of each cell's ray


def bin_size(shape: tuple[int, ...]) -> int:
    """A whole number, so that cells are evenly spaced and a flat surface stays exactly flat."""
    return max(1, math.ceil(math.sqrt(shape[0] * shape[1] / GRID_CELLS) - 0.35))


def make_grid(depth: np.ndarray, camera: Camera, step: int | None = None) -> Grid:
    """Bin (H, W) depth in metres. `camera` describes the same view at any resolution."""
    height, width = depth.shape
    step = step or bin_size(depth.shape)
    rows, columns = -(-height // step), -(-width // step)
    covered = camera.resize(width, height).crop(0, 0, columns * step, rows * step)
    cells = covered.resize(columns, rows)
    return Grid(step, cells, _bin_inverse(depth, step, rows, columns), rays_of(cells))


@lru_cache(maxsize=8)
def rays_of(camera: Camera) -> np.ndarray:
    """(2, H, W) float32: x and y of the undistorted ray (x, y, 1) through each pixel."""
    pixels = np.indices(camera.shape, dtype=np.float32)[::-1]
    if camera.distortion is None:
        return np.stack([(pixels[0] - camera.cx) / camera.fx, (pixels[1] - camera.cy) / camera.fy])
    points = np.ascontiguousarray(pixels.reshape(2, -1).T[:, None])
    rays = cv2.undistortPoints(points, camera.matrix, np.array(camera.distortion))
    return np.ascontiguousarray(rays.reshape(-1, 2).T).reshape(2, *camera.shape)


@kernel
def _bin_inverse(depth: np.ndarray, step: int, rows: int, columns: int) -> np.ndarray:
    height, width = depth.shape
    inverse = np.zeros((rows, columns), np.float32)
    line = np.zeros((step, columns * step), np.float32)
    for row in range(rows):
        for i in range(step):
            source = depth[min(row * step + i, height - 1)]
            for u in range(width):
                line[i, u] = np.float32(1) / source[u] if source[u] > 0 else np.float32(0)
        for column in range(columns):
            reference = line[step // 2, column * step + step // 2]
            total, count = np.float32(0), 0
            for i in range(step):
                for u in range(column * step, (column + 1) * step):
                    value = line[i, u]
                    if reference == 0:
                        reference = value
                    if abs(value - reference) < _SAME_SURFACE * reference:
                        total += value
                        count += 1
            if count:
                inverse[row, column] = total / count
    return inverse
