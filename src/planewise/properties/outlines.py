"""A plane's outline, in the image and on the plane."""

import cv2
import numpy as np
import shapely
from shapely import MultiPolygon

from planewise.core.camera import Camera
from planewise.jit import kernel
from planewise.properties.extents import plane_axes, points_on_plane, smallest_rectangle

_TOLERANCE = 1 / 640  # of the image's longer side: how far an outline may stray
_LEAST_RING = 12  # squares of that tolerance; smaller pieces and holes are left out
_SIMPLIFICATION = 0.8  # of that tolerance; the rest is lost to the pixel steps
_PARENT = 3  # in OpenCV's hierarchy of contours
_AXES = np.eye(3)


def trace_outline(labels: np.ndarray, label: int, box: np.ndarray) -> MultiPolygon:
    """Along the outer edges of the label's pixels, simplified. `box` is its `Extents.boxes` row."""
    left, top, right, bottom = box.tolist()
    mask = (labels[top:bottom, left:right] == label).view(np.uint8)
    # A pixel's four corners, so that the contour runs between pixels and not through them.
    padded = cv2.copyMakeBorder(mask, 0, 1, 0, 1, cv2.BORDER_CONSTANT)
    corners = cv2.dilate(padded, np.ones((2, 2), np.uint8))
    rings, hierarchy = cv2.findContours(corners, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    tolerance = max(1.0, _TOLERANCE * max(labels.shape))
    areas = [cv2.contourArea(ring) for ring in rings]
    least_area = min(_LEAST_RING * tolerance**2, max(areas))
    pieces: dict[int, list[shapely.LinearRing]] = {}  # a shell and then its holes
    for index, ring in enumerate(rings):
        if areas[index] < least_area:
            continue
        simple = cv2.approxPolyDP(_unstepped(ring), _SIMPLIFICATION * tolerance, True)
        points = (simple if len(simple) > 2 else ring)[:, 0] + (left - 0.5, top - 0.5)
        parent = hierarchy[0, index, _PARENT]
        if parent < 0:
            pieces.setdefault(index, []).insert(0, shapely.linearrings(points))
        else:
            pieces.setdefault(parent, []).append(shapely.linearrings(points))
    polygons = [shapely.polygons(shell, holes or None) for shell, *holes in pieces.values()]
    return _valid(shapely.multipolygons(polygons))


@kernel
def _unstepped(ring: np.ndarray) -> np.ndarray:
    """(K, 1, 2) float32 from an int32 contour, in which a slanted edge runs through the middles of
    its pixel steps and not through their corners."""
    points = np.empty(ring.shape, np.float32)
    for i in range(len(ring)):
        x = ring[i, 0, 0]
        y = ring[i, 0, 1]
        points[i, 0, 0] = x
        points[i, 0, 1] = y
        for other in (i - 1, (i + 1) % len(ring)):
            across = ring[other, 0, 0] - x
            down = ring[other, 0, 1] - y
            if max(abs(across), abs(down)) == 1:
                points[i, 0, 0] = x + across / 2
                points[i, 0, 1] = y + down / 2
    return points


def lay_out(
    outline: MultiPolygon, equation: np.ndarray, centroid: np.ndarray, camera: Camera
) -> tuple[np.ndarray, MultiPolygon, np.ndarray]:
    """The plane's (4, 4) pose, its outline in that frame, and its smallest rectangle's (4, 3)
    corners. The pose's origin is the centroid, z the normal, and x the rectangle's long side."""
    normal = equation[:3]
    points = points_on_plane(shapely.get_coordinates(outline), equation, camera) - centroid
    axes = plane_axes(normal, _AXES[abs(normal).argmin()])
    long_side = axes @ smallest_rectangle(points @ axes).direction
    axes = plane_axes(normal, long_side if long_side[0] >= 0 else -long_side)
    flat = points @ axes
    pose = np.eye(4)
    pose[:3, :2] = axes
    pose[:3, 2] = normal
    pose[:3, 3] = centroid
    (left, right), (bottom, top) = ((each.min(), each.max()) for each in flat.T)
    corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]]) @ axes.T
    return pose, _valid(shapely.set_coordinates(outline, flat)), corners + centroid


def _valid(shape: MultiPolygon) -> MultiPolygon:
    if shape.is_valid:
        return shape
    mended = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    return MultiPolygon([part for part in shapely.get_parts(mended) if not part.is_empty])
