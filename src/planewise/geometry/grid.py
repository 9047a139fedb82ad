"""The working grid: inverse depth binned to about 320×240, on which planes are first found.

A plane is linear in inverse depth: 1/z = a·x + b·y + c along the ray (x, y, 1).
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import Frame
from planewise.geometry.rays import rays_of
from planewise.jit import kernel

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


class PreparedDepth(NamedTuple):
    depth: np.ndarray  # (H, W) float32 metres at the sensor's own size, without coarse steps
    grid: Grid
    color: np.ndarray | None  # (h, w, 3) uint8 on the grid; None unless it is registered


def prepare_depth(frame: Frame) -> PreparedDepth:
    """What a model is shown of a frame with depth. Training and inference both come here."""
    assert frame.depth is not None and frame.camera is not None
    depth = dequantise(frame.depth)
    grid = make_grid(depth, frame.camera)
    if frame.color is None or not frame.source.registered:
        return PreparedDepth(depth, grid, None)
    return PreparedDepth(depth, grid, color_on_grid(frame.color, depth.shape, grid))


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
    rows = -(-shape[0] // step)
    columns = -(-shape[1] // step)
    covered = camera.resize(*shape[::-1]).crop(0, 0, columns * step, rows * step)
    cells = covered.resize(columns, rows)
    return cells, np.array(rays_of(cells), order="C")


@kernel
def _bin_inverse(depth: np.ndarray, step: int, rows: int, columns: int) -> np.ndarray:
    height, width = depth.shape
    zero = np.float32(0)
    inverse = np.empty((rows, columns), np.float32)
    source = np.zeros(columns * step, np.float32)
    # One line for each position within a cell, so that every loop below vectorises.
    lines = np.empty((step * step, columns), np.float32)
    reference = np.empty(columns, np.float32)
    total = np.empty(columns, np.float32)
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


_LEAST_STEP = 0.01  # of the typical depth; finer steps vanish in a sensor's noise


_MOST_STEP = 0.06  # metres; coarser ones are real


_SAMPLE = 2000  # pixels


def dequantise(depth: np.ndarray) -> np.ndarray:
    """(H, W) metres with the steps smoothed and dithered. Any other depth is returned as it is.

    Smoothing alone leaves gentle waves, which look like a curved surface. Grain hides them.
    """
    stride = int((depth.size / _SAMPLE) ** 0.5) | 1
    sample = depth[::stride, ::stride]
    sample = sample[sample > 0]
    gaps = np.diff(np.sort(sample))
    gaps = gaps[gaps > 0]
    step = float(np.sort(gaps)[len(gaps) // 2]) if len(gaps) >= 8 else 0.0
    coarse = 0 < step < _MOST_STEP and step > _LEAST_STEP * sample.mean()
    if not coarse or np.mean(abs(gaps - step) < 0.04 * step) < 0.7:
        return depth
    smooth = np.clip(cv2.bilateralFilter(depth, 5, 2 * step, 2), depth - step / 2, depth + step / 2)
    return np.maximum(smooth + step / 4 * _grain(depth.shape), 0) * (depth > 0)


@lru_cache(maxsize=1)
def _grain(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def color_on_grid(color: np.ndarray, depth_shape: tuple[int, ...], grid: Grid) -> np.ndarray:
    """Resample (H, W, 3) colour, of any resolution, to the grid's cells."""
    rows, columns = grid.inverse.shape
    whole = (max(1, depth_shape[1] // grid.step), max(1, depth_shape[0] // grid.step))
    if color.shape[:2] == depth_shape:  # a whole-number ratio takes OpenCV's fast path
        color = color[: whole[1] * grid.step, : whole[0] * grid.step]
    small = cv2.resize(color, whole, interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(
        small, 0, rows - whole[1], 0, columns - whole[0], cv2.BORDER_REPLICATE
    )
