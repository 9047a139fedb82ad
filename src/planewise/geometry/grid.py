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
    height, width = depth.shape
    step = step or bin_size(depth.shape)
    rows, columns = -(-height // step), -(-width // step)
    covered = camera.resize(width, height).crop(0, 0, columns * step, rows * step)
    cells = covered.resize(columns, rows)
    rays = np.array(rays_of(cells), order="C")
    return Grid(step, cells, _bin_inverse(depth, step, rows, columns), rays)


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
def rays_of(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) float32 x and y of the undistorted ray (x, y, 1) through each pixel. Read-only."""
    u, v = np.arange(camera.width, dtype=np.float32), np.arange(camera.height, dtype=np.float32)
    if camera.distortion is None:  # one row and one column stand for the whole image
        x, y = (u - camera.cx) / camera.fx, (v[:, None] - camera.cy) / camera.fy
    else:
        rays = rays_at(np.dstack(np.meshgrid(u, v)).reshape(-1, 2), camera)
        x, y = rays.T[:2].reshape(2, *camera.shape).astype(np.float32)
    return np.broadcast_to(x, camera.shape), np.broadcast_to(y, camera.shape)


@kernel
def _bin_inverse(depth: np.ndarray, step: int, rows: int, columns: int) -> np.ndarray:
    height = depth.shape[0]
    inverse, zero = np.empty((rows, columns), np.float32), np.float32(0)
    # One line for each position within a cell, so that every loop below vectorises.
    lines = np.zeros((step * step, columns), np.float32)
    reference, total, count = np.empty((3, columns), np.float32)
    for row in range(rows):
        for position in range(step * step):
            source = depth[min(row * step + position // step, height - 1), position % step :: step]
            line = lines[position]
            for column in range(len(source)):
                line[column] = source[column]
            for column in range(len(source)):
                line[column] = np.float32(1) / line[column] if line[column] > 0 else zero
        reference[:], total[:], count[:] = zero, zero, zero
        for position in range(step * step):  # the first measured pixel, from the centre on
            line = lines[(position + step // 2 * (step + 1)) % (step * step)]
            for column in range(columns):
                reference[column] = reference[column] if reference[column] > 0 else line[column]
        for line in lines:
            for column in range(columns):
                near = abs(line[column] - reference[column]) < _SAME_SURFACE * reference[column]
                total[column] += line[column] if near else zero
                count[column] += np.float32(near)
        for column in range(columns):
            inverse[row, column] = total[column] / max(count[column], np.float32(1))
    return inverse
