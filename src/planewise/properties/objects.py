"""The objects that stand on a plane, from the depth above it.

What rises above the plane, less the walls, is cut into pieces at steps in depth. Pieces that belong
together are grouped, and a group is an object if the plane carries it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from planewise.properties.pieces import cut_into_pieces, grouped, thinned
from planewise.properties.relief import Relief
from planewise.properties.support import Support, hull_of

_ROOM_SURFACES = ("wall", "floor", "ceiling")
_PARALLEL = 0.9  # cosines between another plane's normal and this one's
_UPRIGHT = 0.3
_RISE_SIGMAS = np.float32(4.0)
_LEAST_PIXELS = 40
# The plane's own label is evidence against an object, so there it must be higher and larger.
_RISE_SIGMAS_ON_PLANE = np.float32(7.0)
_LEAST_PIXELS_ON_PLANE = 400
_STRAY_PIXELS = 2  # that may lie above an object's top
_SPIKE_WINDOW = 5  # pixels; a narrower peak may be noise
_SPIKE_SIGMAS = 20.0  # the most that noise adds to a peak
_STEEPEST_PEAK = 1.6  # pixel widths by which a true peak rises within that window
_BASE_SIGMAS = 1.5
_LEAST_BASE = 0.1  # of the cutoff: lower pixels stay the plane's
_BASE_REACH = 2.0  # cutoffs from the object


class Found(NamedTuple):
    numbers: np.ndarray  # (h, w) int32: an object's number from 1, or 0
    heights: list[float]  # metres, in the order of the numbers
    hulls: list[np.ndarray]  # (K, 2) corners of each footprint


def find_objects(
    relief: Relief, equations: np.ndarray, kinds: Mapping[int, str], min_height: float
) -> Found:
    """`equations` (N, 4) and `kinds` are those of all the view's planes, by label."""
    support = Support(relief, min_height, boundless=kinds[relief.label] == "floor")
    sigmas = np.where(relief.on_plane, _RISE_SIGMAS_ON_PLANE, _RISE_SIGMAS)
    cutoff = np.maximum(min_height, sigmas * relief.noise * relief.depth)
    risen = relief.heights > cutoff
    risen &= ~_walls(relief, support, risen, equations, kinds)
    groups = grouped(cut_into_pieces(relief, risen, cutoff), support)
    objects = [pixels for pixels in groups if _is_object(pixels, relief, support)]

    numbers = np.zeros(relief.depth.shape, np.int32)
    for number, pixels in enumerate(objects, start=1):
        numbers.ravel()[pixels] = number
    points = relief.points.reshape(-1, 3)
    ceilings = _highest_possible(relief).ravel()
    heights = [max(_top(points[pixels, 2], ceilings[pixels]), min_height) for pixels in objects]
    hulls = [hull_of(points[pixels]) for pixels in objects]
    return Found(_with_bases(relief, numbers, cutoff), heights, hulls)


def _walls(
    relief: Relief,
    support: Support,
    risen: np.ndarray,
    equations: np.ndarray,
    kinds: Mapping[int, str],
) -> np.ndarray:
    """(h, w) bool: the pixels on or close to a surface that bounds the room or the plane."""
    walls = np.zeros_like(risen)
    labels = relief.labels[support.lattice & risen]
    points = relief.points[support.lattice & risen]
    trim = support.trim(relief.depth)
    for label in np.unique(labels[labels > 0]).tolist():
        equation = equations[label] @ relief.pose  # in the plane's axes
        cosine = equation[2]
        if cosine > _PARALLEL:
            continue
        bounds = abs(cosine) < _UPRIGHT and support.is_wall(points[labels == label])
        if bounds or kinds[label] in _ROOM_SURFACES:
            near = abs(cv2.transform(relief.points, equation[None])) < trim
            own = relief.labels == label
            # Its plane runs on through the room, so only what joins its own pixels counts.
            _, parts = cv2.connectedComponents((own | (near & risen)).view(np.uint8))
            walls |= np.bincount(parts[own], minlength=parts.max() + 1).astype(bool)[parts]
    return walls


def _is_object(pixels: np.ndarray, relief: Relief, support: Support) -> bool:
    has_label = relief.on_plane.ravel()[pixels].mean() > 0.5
    if len(pixels) < (_LEAST_PIXELS_ON_PLANE if has_label else _LEAST_PIXELS):
        return False
    points = relief.points.reshape(-1, 3)
    # A curtain is a wall that is no plane.
    is_wall = support.is_wall(points[pixels[support.lattice.ravel()[pixels]]])
    return not is_wall and support.carries(points[thinned(pixels)])


def _highest_possible(relief: Relief) -> np.ndarray:
    """(h, w) metres: how high a top may be, going by the lowest reading around each pixel."""
    heights = np.where(np.isnan(relief.depth), np.float32(np.inf), relief.heights)
    lowest = cv2.erode(heights, np.ones((_SPIKE_WINDOW, _SPIKE_WINDOW)))
    beyond_noise = relief.heights - _SPIKE_SIGMAS * relief.noise * relief.depth
    return np.maximum(lowest + _STEEPEST_PEAK * relief.pixel_width(relief.depth), beyond_noise)


def _top(heights: np.ndarray, ceilings: np.ndarray) -> float:
    """Both are (N,) over an object's pixels."""
    rank = len(heights) - 1 - _STRAY_PIXELS
    return float(min(np.partition(heights, rank)[rank], ceilings.max()))


def _with_bases(relief: Relief, numbers: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
    """Give each object back the pixels between the plane and the height where it was cut off."""
    inside = numbers > 0
    if not inside.any():
        return numbers
    _, nearest = cv2.distanceTransformWithLabels(
        (~inside).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    lowest = _BASE_SIGMAS * relief.noise * relief.depth + _LEAST_BASE * cutoff
    base = np.flatnonzero(~inside & ~relief.on_plane & (relief.heights > lowest))
    owners = np.flatnonzero(inside)[nearest.ravel()[base].astype(int) - 1]
    points = relief.points.reshape(-1, 3)
    near = (
        np.linalg.norm(points[base] - points[owners], axis=1) < _BASE_REACH * cutoff.ravel()[base]
    )
    grown = numbers.copy()
    grown.ravel()[base[near]] = numbers.ravel()[owners[near]]
    return grown
