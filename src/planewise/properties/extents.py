"""Where a plane's pixels lie on it, and how much of it they cover."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.fitting import fit_of, predict
from planewise.geometry.labelmaps import run_end
from planewise.geometry.rays import SlimRays, lens_stretch, rays_at, row_rays, slim_rays
from planewise.geometry.surfaces import FARTHEST
from planewise.jit import kernel

_LEFT, _TOP, _RIGHT, _BOTTOM = range(4)


@dataclass(frozen=True, eq=False)
class Extents:
    """Rows are indexed by label."""

    boxes: np.ndarray  # (N, 4) left, top, right and bottom; the last two are exclusive
    areas: np.ndarray  # (N,) square metres
    centroids: np.ndarray  # (N, 3)


class Rectangle(NamedTuple):
    centre: tuple[float, float]
    length: float
    width: float
    direction: np.ndarray  # (2,) unit vector along its length


def measure_extents(labels: np.ndarray, fits: np.ndarray, camera: Camera) -> Extents:
    """Adds up the patch that each pixel covers on its plane."""
    boxes = np.zeros((len(fits), 4), np.int64)
    boxes[:, [_TOP, _LEFT]] = labels.shape
    sums = _tally(
        labels.astype(np.int32, copy=False), fits, slim_rays(camera), _pixel_sizes(camera), boxes
    )
    # A pixel covers z³ / (offset·fx·fy), and a fit's length is 1 / offset.
    areas = sums[:, 0] * np.linalg.norm(fits, axis=1) / (camera.fx * camera.fy)
    return Extents(boxes, areas, sums[:, 1:] / np.maximum(sums[:, :1], 1e-30))


def _pixel_sizes(camera: Camera) -> np.ndarray:
    """(H, W), or (1, W) for all rows: a pixel's area among the rays, over a pinhole camera's."""
    if camera.distortion is None:
        return np.ones((1, camera.width), np.float32)
    (x_across, y_across), (x_down, y_down) = lens_stretch(camera)
    return abs(x_across * y_down - y_across * x_down)


@kernel
def _tally(
    labels: np.ndarray, fits: np.ndarray, rays: SlimRays, sizes: np.ndarray, boxes: np.ndarray
) -> np.ndarray:
    """Widen the (N, 4) `boxes` around each label. Returns (N, 4) sums over its pixels: of z³, to
    which a pixel's patch is proportional, and of that times the point's x, y and z."""
    height, width = labels.shape
    scratch = np.empty(width, np.float32)
    sums = np.zeros((len(fits), 4))
    for v in range(height):
        xs, ys = row_rays(rays, v, scratch)
        row_sizes = sizes[min(v, len(sizes) - 1)]
        end = 0
        while end < width:
            start = end
            end = run_end(labels, v, start)
            label = labels[v, start]
            if label == 0:
                continue
            boxes[label, _LEFT] = min(boxes[label, _LEFT], start)
            boxes[label, _TOP] = min(boxes[label, _TOP], v)
            boxes[label, _RIGHT] = max(boxes[label, _RIGHT], end)
            boxes[label, _BOTTOM] = v + 1
            fit = fit_of(fits, label)
            patches, x_sum, y_sum, z_sum = (0.0,) * 4
            for u in range(np.uint64(start), np.uint64(end)):
                z = 1 / max(predict(fit, xs[u], ys[u]), 1 / FARTHEST)
                patch = z * z * z * row_sizes[u]
                patches += patch
                x_sum += patch * z * xs[u]
                y_sum += patch * z * ys[u]
                z_sum += patch * z
            sums[label, 0] += patches
            sums[label, 1] += x_sum
            sums[label, 2] += y_sum
            sums[label, 3] += z_sum
    return sums


def points_on_plane(pixels: np.ndarray, equation: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 2) pixels to the (N, 3) points at which their rays meet the plane."""
    rays = rays_at(pixels, camera)
    normal = equation[:3]
    offset = equation[3]
    points = rays / np.maximum(-(rays @ normal) / offset, 1 / FARTHEST)[:, None]
    return points - (points @ normal + offset)[:, None] * normal  # for rays past the horizon


def smallest_rectangle(points: np.ndarray) -> Rectangle:
    """Around (N, 2) points, in their units."""
    (x, y), (first, second), degrees = cv2.minAreaRect(points.astype(np.float32))
    angle = math.radians(degrees + 90 * (second > first))
    direction = np.array([math.cos(angle), math.sin(angle)])
    return Rectangle((x, y), max(first, second), min(first, second), direction)


def plane_axes(normal: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """(3, 2) right-handed x and y on a plane, with x as near to `towards` as it can be."""
    x = towards - (towards @ normal) * normal
    a, b, c = normal.tolist()
    d, e, f = (x / np.sqrt(x @ x)).tolist()
    return np.array([[d, b * f - c * e], [e, c * d - a * f], [f, a * e - b * d]])
