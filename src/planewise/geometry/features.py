"""What the `rgbd` network is shown. Training and inference both come through here."""

import math
from typing import TypeVar

import cv2
import numpy as np

from planewise.geometry.grid import Grid
from planewise.geometry.rays import lens_stretch
from planewise.jit import exact_subkernel, kernel, subkernel

DEPTH_CHANNELS = 7
_VALID, _NORMAL_X, _NORMAL_Y, _NORMAL_Z, _FINE_RELIEF, _COARSE_RELIEF, _RANGE = range(
    DEPTH_CHANNELS
)
STEP = 1 / 64
ZERO = 128  # an input byte stands for STEP * (byte - ZERO)
_MULTIPLE = 16  # cells; the input is padded to a multiple of this
_WINDOW = 7  # cells: the surroundings of coarse relief
_RANGE_GAIN = np.float32(1.4)  # puts the zero of the range channel at about 2 m
_NO_STRETCH = np.empty((2, 2, 0, 0), np.float32)
f32 = np.float32
Image = TypeVar("Image")


def network_inputs(grid: Grid, color: np.ndarray | None) -> np.ndarray:
    """(10, h', w') uint8: colour and then depth features, padded to multiples of 16.

    `color` is (h, w, 3) uint8 on the grid; without it the colour input stands for zero.
    """
    height, width = grid.shape
    padded = [math.ceil(side / _MULTIPLE) * _MULTIPLE for side in grid.shape]
    inputs = np.full((3 + DEPTH_CHANNELS, *padded), ZERO, np.uint8)
    if color is not None:
        cv2.split(color, list(inputs[:3, :height, :width]))
    border = (_WINDOW // 2,) * 4
    bordered = cv2.copyMakeBorder(grid.inverse_depth, *border, cv2.BORDER_CONSTANT)
    camera = grid.camera
    stretch = _NO_STRETCH if camera.distortion is None else lens_stretch(camera)
    _depth_features(bordered, grid.rays, stretch, f32(camera.fx), f32(camera.fy), inputs[3:])
    return inputs


def standardised(inputs: Image) -> Image:
    """The values, from -2 to 2, that input bytes stand for. They come as floats."""
    return (inputs - ZERO) * STEP  # type: ignore[operator, return-value]


def depth_input(depth: np.ndarray, grid: Grid, size: tuple[int, int], kind: str) -> np.ndarray:
    """PlaneSAM's (C, height, width) at `size`: `depth` as "metres", or its `grid` as "features"."""
    if kind == "metres":
        return cv2.resize(depth, size)[None]
    rows, columns = grid.shape
    features = standardised(network_inputs(grid, None)[3:, :rows, :columns].astype(np.float32))
    return np.stack([cv2.resize(channel, size) for channel in features])


@kernel
def _depth_features(
    bordered: np.ndarray,  # float32 inverse depth, with _WINDOW // 2 zeros on every side
    rays: np.ndarray,  # (2, h, w)
    stretch: np.ndarray,  # from `lens_stretch`, or empty
    fx: f32,  # cells
    fy: f32,
    out: np.ndarray,  # (DEPTH_CHANNELS, at least h, at least w) uint8, written
) -> None:
    """It goes row by row, in loops over few arrays: with more, they would not vectorise."""
    _, height, width = rays.shape
    focal = np.sqrt(fx * fy)
    margin = _WINDOW // 2
    features = np.empty((DEPTH_CHANNELS, width), f32)
    scratch = np.empty((2, bordered.shape[1]), f32)
    for v in range(height):
        above = bordered[v + margin - 1, margin:]
        below = bordered[v + margin + 1, margin:]
        row = bordered[v + margin, margin - 1 :]  # cell u is at u + 1, between its neighbours
        _validity_and_range(row, features[_VALID], features[_RANGE])
        _slopes(above, row, below, fx, fy, features[_NORMAL_X], features[_NORMAL_Y])
        if stretch.size:
            _unstretch(stretch, v, features[_NORMAL_X], features[_NORMAL_Y])
        _normals(row, rays[0, v], rays[1, v], features)
        _fine_relief(above, row, below, focal, features[_FINE_RELIEF])
        _coarse_relief(bordered, v, row, focal, scratch, features[_COARSE_RELIEF])
        for channel in range(DEPTH_CHANNELS):
            values = features[channel]
            stored = out[channel, v]
            for u in range(width):
                stored[u] = min(max(np.int32(values[u] * f32(1 / STEP) + f32(ZERO + 0.5)), 0), 255)


@subkernel
def _validity_and_range(row: np.ndarray, valid: np.ndarray, nearness: np.ndarray) -> None:
    for u in range(len(valid)):
        valid[u] = f32(1) if row[u + 1] > 0 else f32(0)
        nearness[u] = valid[u] * _squash(_RANGE_GAIN * np.sqrt(row[u + 1]) - f32(1))


@subkernel
def _slopes(
    above: np.ndarray,
    row: np.ndarray,
    below: np.ndarray,
    fx: f32,
    fy: f32,
    a: np.ndarray,
    b: np.ndarray,
) -> None:
    """Write those of the inverse depth over a pinhole camera's x and y into `a` and `b`."""
    for u in range(len(a)):
        a[u] = _slope(row[u], row[u + 1], row[u + 2]) * fx
    for u in range(len(a)):
        b[u] = _slope(above[u], row[u + 1], below[u]) * fy


@subkernel
def _unstretch(stretch: np.ndarray, v: int, a: np.ndarray, b: np.ndarray) -> None:
    """Make them the slopes over the true rays, or a plane behind a lens would look curved."""
    for u in range(len(a)):
        x_across = stretch[0, 0, v, u]
        y_across = stretch[0, 1, v, u]
        x_down = stretch[1, 0, v, u]
        y_down = stretch[1, 1, v, u]
        determinant = max(x_across * y_down - y_across * x_down, f32(1e-6))
        across = a[u]
        a[u] = (across * y_down - b[u] * y_across) / determinant
        b[u] = (b[u] * x_across - across * x_down) / determinant


@subkernel
def _normals(row: np.ndarray, xs: np.ndarray, ys: np.ndarray, features: np.ndarray) -> None:
    """From the slopes, the fit (a, b, c) of each cell's tangent plane at length 2, less 1 in c."""
    valid = features[_VALID]
    a = features[_NORMAL_X]
    b = features[_NORMAL_Y]
    c = features[_NORMAL_Z]
    for u in range(len(a)):
        c[u] = row[u + 1] - a[u] * xs[u] - b[u] * ys[u]
    for u in range(len(a)):
        scale = f32(2) * valid[u] / np.sqrt(a[u] * a[u] + b[u] * b[u] + c[u] * c[u] + f32(1e-12))
        a[u] *= scale
        b[u] *= scale
        c[u] = c[u] * scale - valid[u]


@subkernel
def _fine_relief(
    above: np.ndarray, row: np.ndarray, below: np.ndarray, focal: f32, relief: np.ndarray
) -> None:
    """The height above the four neighbours, in widths of a cell."""
    for u in range(len(relief)):
        here = row[u + 1]
        across = here + here - row[u] - row[u + 2] if row[u] * row[u + 2] > 0 else f32(0)
        down = here + here - above[u] - below[u] if above[u] * below[u] > 0 else f32(0)
        relief[u] = _squash((across + down) * focal / here) if here > 0 else f32(0)


@subkernel
def _coarse_relief(
    bordered: np.ndarray,
    v: int,
    row: np.ndarray,
    focal: f32,
    scratch: np.ndarray,
    relief: np.ndarray,
) -> None:
    """The height above the mean of the window's measured cells, in widths of a cell."""
    column_totals = scratch[0]
    column_counts = scratch[1]
    for u in range(len(column_totals)):
        count = f32(0)
        for k in range(_WINDOW):
            count += f32(bordered[v + k, u] > 0)
        column_totals[u] = _sum_down(bordered, v, u)
        column_counts[u] = count
    for u in range(len(relief)):
        total = _sum_across(column_totals, u)
        count = f32(0)
        for k in range(_WINDOW):
            count += column_counts[np.uint64(u + k)]
        height = (f32(1) - total / (count * row[u + 1])) * focal
        relief[u] = _squash(height) if row[u + 1] > 0 else f32(0)


# The relief is a small difference of these two sums, so their rounding shows in the bytes. Each has
# a fixed order, in two chains that a CPU adds at once.


@exact_subkernel
def _sum_down(image: np.ndarray, top: int, u: int) -> f32:
    first = image[top, u] + image[top + 1, u] + image[top + 4, u] + image[top + 6, u]
    return first + (image[top + 2, u] + image[top + 3, u] + image[top + 5, u])


@exact_subkernel
def _sum_across(line: np.ndarray, left: int) -> f32:
    first = (line[left + 3] + line[left + 4]) + (line[left + 5] + line[left + 6])
    return first + (line[left + 1] + line[left + 2] + line[left])


@subkernel
def _slope(before: f32, here: f32, after: f32) -> f32:
    """A central difference, or a one-sided one beside a hole."""
    low = before if before > 0 else here
    high = after if after > 0 else here
    return (high - low) * (f32(0.5) if before * after > 0 else f32(1))


@subkernel
def _squash(value: f32) -> f32:
    """Linear near zero and bounded, so that noise, creases and jumps all stay readable."""
    return f32(2) * value / (f32(1) + abs(value))
