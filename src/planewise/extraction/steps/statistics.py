"""From a label map and fits to the planes that a user sees."""

from typing import NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.fitting import equations
from planewise.geometry.labelmaps import keep_largest, run_end
from planewise.geometry.rays import row_rays, slim_rays
from planewise.geometry.resample import resize_nearest
from planewise.jit import kernel

f32 = np.float32


class PlaneTable(NamedTuple):
    """A row for each plane, largest first. Row k belongs to label k + 1."""

    normals: np.ndarray  # (P, 3) unit length, facing the camera
    offsets: np.ndarray  # (P,) metres
    pixels: np.ndarray  # (P,) int64
    rms: np.ndarray  # (P,) metres from the plane, over the pixels that have depth
    scores: np.ndarray  # (P,) from 0 to 1


def describe(
    labels: np.ndarray, fits: np.ndarray, scores: np.ndarray, depth: np.ndarray, camera: Camera
) -> tuple[np.ndarray, PlaneTable]:
    """Measure each plane, and renumber them from 1, largest first. Row 0 of `fits` is unused."""
    normals, offsets = equations(fits)
    depth = resize_nearest(depth, labels.shape)
    pixels, measured, squares = _tally(labels, normals, offsets, depth, slim_rays(camera))
    rms = np.sqrt(squares / np.maximum(measured, 1))
    table = np.column_stack([normals, offsets, pixels, rms, scores])
    labels, table = keep_largest(labels, table, pixels * (measured > 0), len(fits))
    rows = table[1:]
    return labels, PlaneTable(
        rows[:, :3], rows[:, 3], rows[:, 4].astype(int), rows[:, 5], rows[:, 6]
    )


@kernel
def _tally(
    labels: np.ndarray,
    normals: np.ndarray,
    offsets: np.ndarray,
    depth: np.ndarray,
    rays: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each plane: its pixels, those with depth, and their summed squared distance."""
    count = len(offsets)
    height, width = labels.shape
    line = np.empty(labels.shape[1], f32)
    pixels = np.zeros(count, np.int64)
    measured = np.zeros(count, np.int64)
    squares = np.zeros(count)
    for v in range(height):
        end = 0
        xs, ys = row_rays(rays, v, line)
        while end < width:
            label = labels[v, end]
            start = end
            end = run_end(labels, v, start)
            if label == 0:
                continue
            a = f32(normals[label, 0])
            b = f32(normals[label, 1])
            c = f32(normals[label, 2])
            d = f32(offsets[label])
            seen = f32(0)
            total = f32(0)
            for u in range(np.uint64(start), np.uint64(end)):
                distance = (a * xs[u] + b * ys[u] + c) * depth[v, u] + d
                seen += f32(depth[v, u] > 0)
                total += distance * distance if depth[v, u] > 0 else f32(0)
            pixels[label] += end - start
            measured[label] += seen
            squares[label] += total
    return pixels, measured, squares
