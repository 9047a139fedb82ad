"""From a label map and fits to the planes that a user sees."""

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.segmentation import PlaneData
from planewise.geometry.fitting import equations
from planewise.geometry.grid import rays_of
from planewise.geometry.jit import kernel
from planewise.geometry.labelmaps import keep_largest, run_end


def describe(
    labels: np.ndarray, fits: np.ndarray, scores: np.ndarray, depth: np.ndarray, camera: Camera
) -> tuple[np.ndarray, list[PlaneData]]:
    """Measure each plane, and renumber them from 1, largest first. Row 0 of `fits` is unused."""
    normals, offsets = equations(fits)
    if depth.shape != labels.shape:
        depth = cv2.resize(depth, labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    pixels, measured, squares = _tally(labels, normals, offsets, depth, rays_of(camera))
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
    count, (height, width), (ray_x, ray_y) = len(offsets), labels.shape, rays
    pixels, measured, squares = (
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
        np.zeros(count),
    )
    for v in range(height):
        end = 0
        while end < width:
            label, start = labels[v, end], end
            end = run_end(labels, v, start)
            if label == 0:
                continue
            a, b, c, d = normals[label, 0], normals[label, 1], normals[label, 2], offsets[label]
            seen, total = 0, 0.0
            for u in range(np.uint64(start), np.uint64(end)):
                distance = (a * ray_x[v, u] + b * ray_y[v, u] + c) * depth[v, u] + d
                seen += depth[v, u] > 0
                total += distance * distance if depth[v, u] > 0 else 0.0
            pixels[label] += end - start
            measured[label] += seen
            squares[label] += total
    return pixels, measured, squares
