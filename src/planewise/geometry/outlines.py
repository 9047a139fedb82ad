"""A plane's extent: its outline in the image and on the plane, and its size in metres."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from shapely import MultiPolygon

from planewise.core.camera import Camera
from planewise.geometry.grid import rays_at, row_rays, slim_rays
from planewise.geometry.jit import kernel
from planewise.geometry.labelmaps import run_end
from planewise.geometry.surfaces import FARTHEST

_TOLERANCE = 1 / 640  # of the image's longer side: how far an outline may stray
_LEAST_RING = 12  # squares of that tolerance; smaller pieces and holes are left out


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
    (height, width), line = labels.shape, np.empty(labels.shape[1], np.float32)
    boxes, sums = np.zeros((len(fits), 4), np.int64), np.zeros((len(fits), 4))
    boxes[:, 0], boxes[:, 1] = width, height
    for v in range(height):
        end, (xs, ys) = 0, row_rays(rays, v, line)
        while end < width:
            label, start = labels[v, end], end
            end = run_end(labels, v, start)
            if label == 0:
                continue
            box, a, b, c = boxes[label], fits[label, 0], fits[label, 1], fits[label, 2]
            box[0], box[1], box[2], box[3] = (
                min(box[0], start),
                min(box[1], v),
                max(box[2], end),
                v + 1,
            )
            total = sx = sy = sz = 0.0
            for u in range(np.uint64(start), np.uint64(end)):
                x, y = xs[u], ys[u]
                z = 1 / max(a * x + b * y + c, 1 / FARTHEST)
                patch = z * z * z  # a pixel covers z³ / (offset·fx·fy)
                total, sx, sy, sz = (
                    total + patch,
                    sx + patch * z * x,
                    sy + patch * z * y,
                    sz + patch * z,
                )
            for k, value in enumerate((total, sx, sy, sz)):
                sums[label, k] += value
    return boxes, sums


def trace_outline(labels: np.ndarray, label: int, box: np.ndarray) -> MultiPolygon:
    """Along the outer edges of the label's pixels, simplified."""
    left, top, right, bottom = box.tolist()
    mask = cv2.copyMakeBorder(
        (labels[top:bottom, left:right] == label).view(np.uint8), 0, 1, 0, 1, 0
    )
    # A pixel's four corners, so that the contour runs between pixels and not through them.
    corners = cv2.dilate(mask, np.ones((2, 2), np.uint8))
    rings, links = cv2.findContours(corners, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    tolerance, areas = max(1.0, _TOLERANCE * max(labels.shape)), [cv2.contourArea(r) for r in rings]
    least, pieces = min(_LEAST_RING * tolerance**2, max(areas)), dict[int, list[np.ndarray]]()
    for index, ring in enumerate(rings):
        if areas[index] >= least:
            simple, parent = (
                cv2.approxPolyDP(_unstepped(ring), 0.8 * tolerance, True),
                links[0, index, 3],
            )
            points = (simple if len(simple) > 2 else ring)[:, 0] + (left - 0.5, top - 0.5)
            if parent < 0:
                pieces.setdefault(index, []).insert(0, points)
            else:
                pieces.setdefault(parent, []).append(points)
    return _valid(
        MultiPolygon([shapely.Polygon(shell, holes) for shell, *holes in pieces.values()])
    )


def _unstepped(ring: np.ndarray) -> np.ndarray:
    """A slanted edge runs through the middles of its pixel steps, not through their corners."""
    ring = ring.astype(np.float32)
    ahead = np.concatenate([ring[1:], ring[:1]]) - ring
    halves = ahead * (abs(ahead).max(axis=2, keepdims=True) <= 1) / 2
    behind = np.concatenate([halves[-1:], halves[:-1]])
    return ring + np.where(halves.any(axis=2, keepdims=True), halves, -behind)


def points_on_plane(pixels: np.ndarray, equation: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 2) pixels to the (N, 3) points at which their rays meet the plane."""
    rays, (normal, offset) = rays_at(pixels, camera), np.split(equation, [3])
    points = rays / np.maximum(-(rays @ normal) / offset, 1 / FARTHEST)[:, None]
    return points - (points @ normal + offset)[:, None] * normal  # for rays past the horizon


def lay_out(
    outline: MultiPolygon, equation: np.ndarray, centroid: np.ndarray, camera: Camera
) -> tuple[np.ndarray, MultiPolygon, np.ndarray]:
    """The plane's (4, 4) pose, its outline in that frame, and its smallest rectangle's (4, 3)
    corners. The pose's origin is the centroid, z the normal, and x the rectangle's long side."""
    normal = equation[:3]
    points = points_on_plane(shapely.get_coordinates(outline), equation, camera) - centroid
    axes = plane_axes(normal, np.eye(3)[np.argmin(abs(normal))])
    _, (first, second), degrees = cv2.minAreaRect((points @ axes).astype(np.float32))
    angle = np.radians(degrees + 90 * (second > first))
    long_side = axes @ (np.cos(angle), np.sin(angle))
    axes = plane_axes(normal, long_side if long_side[0] >= 0 else -long_side)
    flat, pose = points @ axes, np.eye(4)
    pose[:3] = np.column_stack([axes, normal, centroid])
    (left, bottom), (right, top) = flat.min(axis=0), flat.max(axis=0)
    corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]]) @ axes.T
    return pose, _valid(shapely.transform(outline, lambda _: flat)), corners + centroid


def plane_axes(normal: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """(3, 2) right-handed x and y on a plane, with x as near to `towards` as it can be."""
    x = towards - (towards @ normal) * normal
    (a, b, c), (d, e, f) = normal.tolist(), (x / np.sqrt(x @ x)).tolist()
    return np.array([[d, b * f - c * e], [e, c * d - a * f], [f, a * e - b * d]])


def _valid(shape: MultiPolygon) -> MultiPolygon:
    if shape.is_valid:
        return shape
    mended = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    return MultiPolygon([part for part in shapely.get_parts(mended) if not part.is_empty])
