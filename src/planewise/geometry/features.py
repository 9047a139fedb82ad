"""What the `rgbd` network is shown. Training and inference both come through here."""

import cv2
import numpy as np

from planewise.geometry.grid import Grid
from planewise.geometry.jit import kernel

DEPTH_CHANNELS = 7  # validity, normal (3), fine and coarse relief, range
_MULTIPLE = 16
f32 = np.float32


def network_inputs(grid: Grid, color: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Colour (3, h', w') and depth features (7, h', w'), zero-padded to multiples of 16.

    `color` is (h, w, 3) uint8 on the grid; without it the colour input is zero.
    """
    height, width = grid.inverse.shape
    padded = (-(-height // _MULTIPLE) * _MULTIPLE, -(-width // _MULTIPLE) * _MULTIPLE)
    colors = np.zeros((3, *padded), f32)
    if color is not None:
        _spread_color(color, colors)
    features = np.zeros((DEPTH_CHANNELS, *padded), f32)
    valid = (grid.inverse > 0).astype(f32)
    total, count = (
        cv2.boxFilter(image, -1, (7, 7), normalize=False, borderType=cv2.BORDER_CONSTANT)
        for image in (grid.inverse, valid)
    )
    bordered = cv2.copyMakeBorder(grid.inverse, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    _depth_features(
        bordered, total, count, grid.rays, f32(grid.camera.fx), f32(grid.camera.fy), features
    )
    return colors, features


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


@kernel
def _spread_color(color: np.ndarray, out: np.ndarray) -> None:
    for v in range(color.shape[0]):
        for channel in range(3):
            for u in range(color.shape[1]):
                out[channel, v, u] = f32(color[v, u, channel]) * f32(1 / 64) - f32(2)


@kernel
def _slope(before: f32, here: f32, after: f32) -> f32:
    """A central difference, or a one-sided one beside a hole."""
    low, high = before if before > 0 else here, after if after > 0 else here
    return (high - low) * (f32(0.5) if before * after > 0 else f32(1))


@kernel
def _squash(value: f32) -> f32:
    """Linear near zero and bounded, so that noise, creases and jumps all stay readable."""
    return f32(2) * value / (f32(1) + abs(value))


@kernel
def _depth_features(
    bordered: np.ndarray,
    total: np.ndarray,
    count: np.ndarray,
    rays: np.ndarray,
    fx: f32,
    fy: f32,
    out: np.ndarray,
) -> None:
    height, width = total.shape
    focal = np.sqrt(fx * fy)
    # Few arrays to a loop: with more, the compiler gives up on vectorising it.
    for v in range(height):
        above, row, below = bordered[v], bordered[v + 1], bordered[v + 2]
        valid, a, b, c = out[0, v], out[1, v], out[2, v], out[3, v]
        fine, coarse, near = out[4, v], out[5, v], out[6, v]
        for u in range(width):
            valid[u] = f32(1) if row[u + 1] > 0 else f32(0)
            near[u] = valid[u] * _squash(f32(1.4) * np.sqrt(row[u + 1]) - f32(1))
        for u in range(width):
            a[u] = _slope(row[u], row[u + 1], row[u + 2]) * fx
        for u in range(width):
            b[u] = _slope(above[u + 1], row[u + 1], below[u + 1]) * fy
        for u in range(width):
            c[u] = row[u + 1] - a[u] * rays[0, v, u] - b[u] * rays[1, v, u]
        for u in range(width):
            scale = (
                f32(2) * valid[u] / np.sqrt(a[u] * a[u] + b[u] * b[u] + c[u] * c[u] + f32(1e-12))
            )
            a[u], b[u], c[u] = a[u] * scale, b[u] * scale, c[u] * scale - valid[u]
        # Relief is the height above the surroundings, in widths of a cell.
        for u in range(width):
            here = row[u + 1]
            across = here + here - row[u] - row[u + 2] if row[u] * row[u + 2] > 0 else f32(0)
            down = (
                here + here - above[u + 1] - below[u + 1]
                if above[u + 1] * below[u + 1] > 0
                else f32(0)
            )
            fine[u] = _squash((across + down) * focal / here) if here > 0 else f32(0)
        for u in range(width):
            relief = (f32(1) - total[v, u] / (count[v, u] * row[u + 1])) * focal
            coarse[u] = _squash(relief) if row[u + 1] > 0 else f32(0)
