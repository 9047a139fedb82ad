"""Where a plane's pixels lie on it, and how much of it they cover."""

from dataclasses import dataclass

import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.labelmaps import run_end
from planewise.geometry.rays import rays_at, row_rays, slim_rays
from planewise.geometry.surfaces import FARTHEST
from planewise.jit import kernel


@dataclass(frozen=True, eq=False)
class Extents:
    """Rows are indexed by label."""

    boxes: np.ndarray  # (N, 4) left, top, right and bottom; the last two are exclusive
    areas: np.ndarray  # (N,) square metres
    centroids: np.ndarray  # (N, 3)


def measure_extents(labels: np.ndarray, fits: np.ndarray, camera: Camera) -> Extents:
    """Adds up the patch that each pixel covers on its plane."""
    boxes, sums = _tally(labels.astype(np.int32, copy=False), fits, slim_rays(camera))
    areas = sums[:, 0] * np.linalg.norm(fits, axis=1) / (camera.fx * camera.fy)
    return Extents(boxes, areas, sums[:, 1:] / np.maximum(sums[:, :1], 1e-30))


@kernel
def _tally(
    labels: np.ndarray, fits: np.ndarray, rays: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    height, width = labels.shape
    line = np.empty(labels.shape[1], np.float32)
    boxes = np.zeros((len(fits), 4), np.int64)
    sums = np.zeros((len(fits), 4))
    boxes[:, 0] = width
    boxes[:, 1] = height
    for v in range(height):
        end = 0
        xs, ys = row_rays(rays, v, line)
        while end < width:
            label = labels[v, end]
            start = end
            end = run_end(labels, v, start)
            if label == 0:
                continue
            box = boxes[label]
            a = fits[label, 0]
            b = fits[label, 1]
            c = fits[label, 2]
            box[0], box[1], box[2], box[3] = (
                min(box[0], start),
                min(box[1], v),
                max(box[2], end),
                v + 1,
            )
            total = sx = sy = sz = 0.0
            for u in range(np.uint64(start), np.uint64(end)):
                x = xs[u]
                y = ys[u]
                z = 1 / max(a * x + b * y + c, 1 / FARTHEST)
                patch = z * z * z  # a pixel covers z³ / (offset·fx·fy)
                total = total + patch
                sx = sx + patch * z * x
                sy = sy + patch * z * y
                sz = sz + patch * z
            for k, value in enumerate((total, sx, sy, sz)):
                sums[label, k] += value
    return boxes, sums


def points_on_plane(pixels: np.ndarray, equation: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 2) pixels to the (N, 3) points at which their rays meet the plane."""
    rays = rays_at(pixels, camera)
    normal = equation[:3]
    offset = equation[3]
    points = rays / np.maximum(-(rays @ normal) / offset, 1 / FARTHEST)[:, None]
    return points - (points @ normal + offset)[:, None] * normal  # for rays past the horizon


def plane_axes(normal: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """(3, 2) right-handed x and y on a plane, with x as near to `towards` as it can be."""
    x = towards - (towards @ normal) * normal
    a, b, c = normal.tolist()
    d, e, f = (x / np.sqrt(x @ x)).tolist()
    return np.array([[d, b * f - c * e], [e, c * d - a * f], [f, a * e - b * d]])
