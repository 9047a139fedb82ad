"""From a label map and fits to the planes that a user sees."""

import numpy as np

from planewise.core.camera import Camera
from planewise.core.segmentation import PlaneData
from planewise.geometry.fitting import equations
from planewise.geometry.grid import row_rays, slim_rays
from planewise.geometry.jit import kernel
from planewise.geometry.labelmaps import keep_largest, run_end, sampled

f32 = np.float32


def describe(
    labels: np.ndarray, fits: np.ndarray, scores: np.ndarray, depth: np.ndarray, camera: Camera
) -> tuple[np.ndarray, list[PlaneData]]:
    """Measure each plane, and renumber them from 1, largest first. Row 0 of `fits` is unused."""
    normals, offsets = equations(fits)
    depth = sampled(depth, labels.shape)
    pixels, measured, squares = _tally(labels, normals, offsets, depth, slim_rays(camera))
    rms = np.sqrt(squares / np.maximum(measured, 1))
    table = np.column_stack([normals, offsets, pixels, rms, scores])
    labels, table = keep_largest(labels, table, pixels * (measured > 0), len(fits))
    return labels, [
        PlaneData(label, np.array(normal), offset, int(area), error, score)
        for label, (*normal, offset, area, error, score) in enumerate(table[1:].tolist(), start=1)
    ]


@kernel
def _tally(
    labels: np.ndarray,
    normals: np.ndarray,
    offsets: np.ndarray,
    depth: np.ndarray,
    rays: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each plane: its pixels, those with depth, and their summed squared distance."""
    count, (height, width), line = len(offsets), labels.shape, np.empty(labels.shape[1], f32)
    pixels, measured, squares = (
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
        np.zeros(count),
    )
    for v in range(height):
        end, (xs, ys) = 0, row_rays(rays, v, line)
        while end < width:
            label, start = labels[v, end], end
            end = run_end(labels, v, start)
            if label == 0:
                continue
            a, b, c = f32(normals[label, 0]), f32(normals[label, 1]), f32(normals[label, 2])
            d, seen, total = f32(offsets[label]), f32(0), f32(0)
            for u in range(np.uint64(start), np.uint64(end)):
                distance = (a * xs[u] + b * ys[u] + c) * depth[v, u] + d
                seen += f32(depth[v, u] > 0)
                total += distance * distance if depth[v, u] > 0 else f32(0)
            pixels[label] += end - start
            measured[label] += seen
            squares[label] += total
    return pixels, measured, squares
