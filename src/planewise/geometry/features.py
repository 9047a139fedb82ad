"""What the `rgbd` network is shown. Training and inference both come through here."""

from typing import TypeVar

import cv2
import numpy as np

from planewise.geometry.grid import Grid
from planewise.jit import kernel

DEPTH_CHANNELS = 7  # validity, normal (3), fine and coarse relief, range
STEP = 1 / 64
ZERO = 128  # an input byte stands for STEP * (byte - ZERO)
_MULTIPLE = 16
_WINDOW = 7  # cells: the surroundings of coarse relief
f32 = np.float32
Image = TypeVar("Image")


def network_inputs(grid: Grid, color: np.ndarray | None) -> np.ndarray:
    """(10, h', w') uint8: colour and then depth features, padded to multiples of 16.

    `color` is (h, w, 3) uint8 on the grid; without it the colour input stands for zero.
    """
    height, width = grid.inverse.shape
    padded = (-(-height // _MULTIPLE) * _MULTIPLE, -(-width // _MULTIPLE) * _MULTIPLE)
    inputs = np.full((3 + DEPTH_CHANNELS, *padded), ZERO, np.uint8)
    if color is not None:
        cv2.split(color, list(inputs[:3, :height, :width]))
    border = (_WINDOW // 2,) * 4
    bordered = cv2.copyMakeBorder(grid.inverse, *border, cv2.BORDER_CONSTANT)
    _depth_features(bordered, grid.rays, f32(grid.camera.fx), f32(grid.camera.fy), inputs[3:])
    return inputs


def standardised(inputs: Image) -> Image:
    """The values, from -2 to 2, that input bytes stand for. They come as floats."""
    return (inputs - ZERO) * STEP  # type: ignore[operator, return-value]


@kernel
def _slope(before: f32, here: f32, after: f32) -> f32:
    """A central difference, or a one-sided one beside a hole."""
    low = before if before > 0 else here
    high = after if after > 0 else here
    return (high - low) * (f32(0.5) if before * after > 0 else f32(1))


@kernel
def _squash(value: f32) -> f32:
    """Linear near zero and bounded, so that noise, creases and jumps all stay readable."""
    return f32(2) * value / (f32(1) + abs(value))


@kernel
def _depth_features(
    bordered: np.ndarray, rays: np.ndarray, fx: f32, fy: f32, out: np.ndarray
) -> None:
    height, width = rays.shape[1:]
    focal = np.sqrt(fx * fy)
    half = _WINDOW // 2
    line = np.empty((DEPTH_CHANNELS, width), f32)
    valid = line[0]
    a = line[1]
    b = line[2]
    c = line[3]
    fine = line[4]
    coarse = line[5]
    near = line[6]
    total = np.empty(bordered.shape[1], f32)
    count = np.empty(bordered.shape[1], f32)  # of columns
    # Few arrays to a loop: with more, the compiler gives up on vectorising it.
    for v in range(height):
        above = bordered[v + half - 1, half:]
        below = bordered[v + half + 1, half:]
        row = bordered[v + half, half - 1 :]
        xs = rays[0, v]
        ys = rays[1, v]
        for u in range(width):
            valid[u] = f32(1) if row[u + 1] > 0 else f32(0)
            near[u] = valid[u] * _squash(f32(1.4) * np.sqrt(row[u + 1]) - f32(1))
        for u in range(width):
            a[u] = _slope(row[u], row[u + 1], row[u + 2]) * fx
        for u in range(width):
            b[u] = _slope(above[u], row[u + 1], below[u]) * fy
        for u in range(width):
            c[u] = row[u + 1] - a[u] * xs[u] - b[u] * ys[u]
        for u in range(width):
            scale = (
                f32(2) * valid[u] / np.sqrt(a[u] * a[u] + b[u] * b[u] + c[u] * c[u] + f32(1e-12))
            )
            a[u] = a[u] * scale
            b[u] = b[u] * scale
            c[u] = c[u] * scale - valid[u]
        # Relief is the height above the surroundings, in widths of a cell.
        for u in range(width):
            here = row[u + 1]
            across = here + here - row[u] - row[u + 2] if row[u] * row[u + 2] > 0 else f32(0)
            down = here + here - above[u] - below[u] if above[u] * below[u] > 0 else f32(0)
            fine[u] = _squash((across + down) * focal / here) if here > 0 else f32(0)
        for u in range(len(total)):
            summed = seen = f32(0)
            for k in range(_WINDOW):
                summed = summed + bordered[v + k, u]
                seen = seen + f32(bordered[v + k, u] > 0)
            total[u] = summed
            count[u] = seen
        for u in range(width):
            summed = seen = f32(0)
            for k in range(_WINDOW):
                summed = summed + total[np.uint64(u + k)]
                seen = seen + count[np.uint64(u + k)]
            relief = (f32(1) - summed / (seen * row[u + 1])) * focal
            coarse[u] = _squash(relief) if row[u + 1] > 0 else f32(0)
        for channel in range(DEPTH_CHANNELS):
            values = line[channel]
            stored = out[channel, v]
            for u in range(width):
                stored[u] = min(max(np.int32(values[u] * f32(1 / STEP) + f32(ZERO + 0.5)), 0), 255)


def depth_input(depth: np.ndarray, grid: Grid, size: tuple[int, int], kind: str) -> np.ndarray:
    """PlaneSAM's (C, height, width) at `size`: `depth` as "metres", or its `grid` as "features"."""
    if kind == "metres":
        return cv2.resize(depth, size)[None]
    rows, columns = grid.inverse.shape
    features = standardised(network_inputs(grid, None)[3:, :rows, :columns].astype(np.float32))
    return np.stack([cv2.resize(channel, size) for channel in features])
