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
# Pixels of one cell that differ by more than this ratio are not averaged.
_SAME_SURFACE = np.float32(0.05)


@dataclass(frozen=True, eq=False)
class Grid:
    step: int  # depth pixels along a cell's side
    camera: Camera  # of the cells
    inverse: np.ndarray  # (h, w) float32 1/metres; 0 is missing
    rays: np.ndarray  # (2, h, w) float32 x and y of each cell's ray

    @property
    def focal(self) -> float:
        """In cells. A cell at depth z is about z / focal metres wide."""
        return math.sqrt(self.camera.fx * self.camera.fy)


def bin_size(shape: tuple[int, ...]) -> int:
    """A whole number, so that cells are evenly spaced and a flat surface stays exactly flat."""
    return max(1, math.ceil(math.sqrt(shape[0] * shape[1] / GRID_CELLS) - 0.35))


def make_grid(depth: np.ndarray, camera: Camera, step: int | None = None) -> Grid:
    """Bin (H, W) depth in metres. `camera` describes the same view at any resolution."""
    step = step or bin_size(depth.shape)
    cells, rays = _cells_of(camera, depth.shape, step)
    return Grid(step, cells, _bin_inverse(depth, step, *cells.shape), rays)


@lru_cache(maxsize=8)
def _cells_of(camera: Camera, shape: tuple[int, int], step: int) -> tuple[Camera, np.ndarray]:
    rows, columns = -(-shape[0] // step), -(-shape[1] // step)
    covered = camera.resize(*shape[::-1]).crop(0, 0, columns * step, rows * step)
    cells = covered.resize(columns, rows)
    return cells, np.array(rays_of(cells), order="C")


def rays_at(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 3) undistorted rays (x, y, 1) through (N, 2) pixels."""
    rays = np.ones((len(pixels), 3))
    if camera.distortion is None:
        rays[:, :2] = (pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    else:
        lens = camera.matrix, np.array(camera.distortion)
        rays[:, :2] = cv2.undistortPoints(pixels[:, None].astype(float), *lens).reshape(-1, 2)
    return rays


@lru_cache(maxsize=8)
def slim_rays(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """As `rays_of`, but without distortion one row of x and one column of y stand for them all."""
    u, v = np.arange(camera.width, dtype=np.float32), np.arange(camera.height, dtype=np.float32)
    if camera.distortion is None:
        return (u[None] - camera.cx) / camera.fx, (v[:, None] - camera.cy) / camera.fy
    rays = rays_at(np.dstack(np.meshgrid(u, v)).reshape(-1, 2), camera)
    x, y = rays.T[:2].reshape(2, *camera.shape).astype(np.float32, order="C")
    return x, y


def rays_of(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) float32 x and y of the undistorted ray (x, y, 1) through each pixel. Read-only."""
    x, y = slim_rays(camera)
    return np.broadcast_to(x, camera.shape), np.broadcast_to(y, camera.shape)


@kernel
def row_rays(
    rays: tuple[np.ndarray, np.ndarray], row: int, line: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(W,) x and y along a row, from `slim_rays`. `line` (W,) float32 is room to work in."""
    x, y = rays
    if y.shape[1] == len(line):
        return x[min(row, len(x) - 1)], y[row]
    level = y[row, 0]
    for u in range(len(line)):
        line[u] = level
    return x[0], line


@kernel
def _bin_inverse(depth: np.ndarray, step: int, rows: int, columns: int) -> np.ndarray:
    (height, width), zero = depth.shape, np.float32(0)
    inverse, source = np.empty((rows, columns), np.float32), np.zeros(columns * step, np.float32)
    # One line for each position within a cell, so that every loop below vectorises.
    lines = np.empty((step * step, columns), np.float32)
    reference, total = np.empty(columns, np.float32), np.empty(columns, np.float32)
    count = np.empty(columns, np.float32)
    for row in range(rows):
        for down in range(step):
            v = np.uint64(min(row * step + down, height - 1))
            for u in range(width):
                source[u] = np.float32(depth[v, u] > 0) / max(depth[v, u], np.float32(1e-9))
            for across in range(step):
                line = lines[down * step + across]
                if step == 2:  # only a constant stride vectorises
                    for column in range(columns):
                        line[column] = source[np.uint64(2 * column + across)]
                else:
                    for column in range(columns):
                        line[column] = source[np.uint64(step * column + across)]
        for column in range(columns):
            reference[column] = total[column] = count[column] = zero
        for position in range(step * step):  # the first measured pixel, from the centre on
            line = lines[(position + step // 2 * (step + 1)) % (step * step)]
            for column in range(columns):
                reference[column] += line[column] * np.float32(reference[column] == 0)
        for position in range(step * step):
            line = lines[position]
            for column in range(columns):
                near = abs(line[column] - reference[column]) < _SAME_SURFACE * reference[column]
                total[column] += line[column] * np.float32(near)
                count[column] += np.float32(near)
        for column in range(columns):
            inverse[row, column] = total[column] / max(count[column], np.float32(1))
    return inverse
