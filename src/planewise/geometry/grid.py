"""The working grid: inverse depth binned to about 320×240 cells, on which planes are first found.

A plane is linear in inverse depth: 1/z = a·x + b·y + c along the ray (x, y, 1).
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import Frame
from planewise.geometry.quantisation import dequantise
from planewise.geometry.rays import rays_of
from planewise.jit import kernel, subkernel

f32 = np.float32

GRID_CELLS = 320 * 240
_OVERSIZE = 0.35  # a grid may be this much longer along a side before its cells grow
_SAME_SURFACE = f32(0.05)  # pixels of one cell that differ by a larger ratio are not averaged
_NEAREST = f32(1e-9)  # metres; keeps a missing pixel from dividing by zero


@dataclass(frozen=True, eq=False)
class Grid:
    step: int  # depth pixels along a cell's side
    camera: Camera  # of the cells
    inverse_depth: np.ndarray  # (h, w) float32 1/metres; 0 is missing
    rays: np.ndarray  # (2, h, w) float32 x and y of each cell's ray
    least_noise: float = 0.0  # 1/metres of error that the cells have, although they do not show it

    @property
    def shape(self) -> tuple[int, int]:
        return self.camera.shape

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
    depth, least_noise = dequantise(frame.depth)
    grid = replace(make_grid(depth, frame.camera), least_noise=least_noise)
    if frame.color is None or not frame.source.registered:
        return PreparedDepth(depth, grid, None)
    return PreparedDepth(depth, grid, color_on_grid(frame.color, depth.shape, grid))


def bin_size(shape: tuple[int, ...]) -> int:
    """A whole number, so that cells are evenly spaced and a flat surface stays exactly flat."""
    return max(1, math.ceil(math.sqrt(shape[0] * shape[1] / GRID_CELLS) - _OVERSIZE))


def make_grid(depth: np.ndarray, camera: Camera, step: int | None = None) -> Grid:
    """Bin (H, W) depth in metres. `camera` describes the same view at any resolution."""
    step = step or bin_size(depth.shape)
    cells, rays = _cells_of(camera, depth.shape, step)
    return Grid(step, cells, _bin_inverse_depth(depth, step, *cells.shape), rays)


def color_on_grid(color: np.ndarray, depth_shape: tuple[int, ...], grid: Grid) -> np.ndarray:
    """Resample (H, W, 3) colour, of any resolution, to the grid's cells."""
    rows, columns = grid.shape
    whole_rows, whole_columns = (max(1, side // grid.step) for side in depth_shape)
    if color.shape[:2] == depth_shape:  # a whole-number ratio takes OpenCV's fast path
        color = color[: whole_rows * grid.step, : whole_columns * grid.step]
    small = cv2.resize(color, (whole_columns, whole_rows), interpolation=cv2.INTER_AREA)
    if small.shape[:2] == grid.shape:
        return small
    return cv2.copyMakeBorder(
        small, 0, rows - whole_rows, 0, columns - whole_columns, cv2.BORDER_REPLICATE
    )


@lru_cache(maxsize=8)
def _cells_of(camera: Camera, shape: tuple[int, int], step: int) -> tuple[Camera, np.ndarray]:
    rows, columns = (math.ceil(side / step) for side in shape)
    covered = camera.resize(*shape[::-1]).crop(0, 0, columns * step, rows * step)
    cells = covered.resize(columns, rows)
    return cells, np.array(rays_of(cells), order="C")


@kernel
def _bin_inverse_depth(depth: np.ndarray, step: int, rows: int, columns: int) -> np.ndarray:
    """(rows, columns) float32 from (H, W) float32 metres."""
    inverse_depth = np.empty((rows, columns), f32)
    # One line of a row of cells for each position within a cell, so that every loop vectorises.
    lines = np.empty((step * step, columns), f32)
    pixel_row = np.empty(columns * step, f32)
    pixel_row[:] = 0
    reference = np.empty(columns, f32)
    total = np.empty(columns, f32)
    count = np.empty(columns, f32)
    for row in range(rows):
        for down in range(step):
            v = np.uint64(min(row * step + down, len(depth) - 1))
            for u in range(depth.shape[1]):
                pixel_row[u] = f32(depth[v, u] > 0) / max(depth[v, u], _NEAREST)
            _deal_out(pixel_row, lines[down * step : (down + 1) * step])
        _average_one_surface(lines, step, reference, total, count, inverse_depth[row])
    return inverse_depth


@subkernel
def _deal_out(values: np.ndarray, lines: np.ndarray) -> None:
    """Deal (step·columns,) `values` out in turn to the (step, columns) `lines`."""
    step, columns = lines.shape
    if step == 2:  # the usual case, and only a constant stride vectorises
        for column in range(columns):
            lines[0, column] = values[np.uint64(2 * column)]
            lines[1, column] = values[np.uint64(2 * column + 1)]
        return
    for line in range(step):
        for column in range(columns):
            lines[line, column] = values[np.uint64(step * column + line)]


@subkernel
def _average_one_surface(
    lines: np.ndarray,  # (step², columns) inverse depth of each cell's pixels
    step: int,
    reference: np.ndarray,  # (columns,) scratch, like the next two
    total: np.ndarray,
    count: np.ndarray,
    out: np.ndarray,  # (columns,)
) -> None:
    """Average the pixels that lie near the cell's first measured one, from its centre on."""
    columns = len(out)
    for column in range(columns):
        reference[column] = 0
        count[column] = 0
        total[column] = 0
    middle = step // 2 * (step + 1)
    for position in range(len(lines)):
        line = lines[(middle + position) % len(lines)]
        for column in range(columns):
            reference[column] += line[column] * f32(reference[column] == 0)
    for position in range(len(lines)):
        line = lines[position]
        for column in range(columns):
            near = f32(abs(line[column] - reference[column]) < _SAME_SURFACE * reference[column])
            total[column] += line[column] * near
            count[column] += near
    for column in range(columns):
        out[column] = total[column] / max(count[column], f32(1))
