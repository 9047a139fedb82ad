"""Whether a plane carries something that rises above it.

A wall, a chair behind a desk and a lamp over it all rise above the desk too. Points here are
(N, 3) in the plane's axes, and a point's foot is the place on the plane straight under it.
"""

import math

import cv2
import numpy as np

from planewise.properties.relief import Relief

_LATTICE_POINTS = 10_000  # that stand for the whole view
_OFF, _HIDDEN, _ON, _OUT_OF_VIEW = range(4)  # what the image shows in a foot's place
_FOOT_REACH = 1 / 160  # of the image's width: how far a foot may miss the plane's pixels
_BEYOND_VIEW = 0.3  # metres for which a plane is taken to run on outside the image
_LEAST_CARRIED = 0.1  # of a thing's points

_SIGMAS = 4.0
_CLEARANCE = 0.02  # of a place's depth: how far beyond it the camera must see for it to be empty
_PROBES = np.linspace(0, 1, 8, endpoint=False)  # heights, as shares of a point's own
_LEAST_SOLID = 0.02  # share of a standing thing's points that have no gap under them
_MOST_UNSEEN = 2.0  # length of a hidden base in the image, over the size of what shows

_TRIM = 0.03  # metres by which a wall's skirting and frames stand out
_TRIM_SHARE = 0.02  # of the wall's distance, which limits that in a close-up
_LEAST_WALL_POINTS = 20
_ENDS = (2, 98)  # percentiles
_MOST_WALL_THICKNESS = 0.12  # of its length
_LEAST_WALL_SPAN = 0.3  # of the plane's own, along the wall
_OVERSHOOT = 0.25  # of its length or height: where to look for its end
_TALL = 1.0  # metres; a lower sheet whose top edge shows is a screen or a board
_BODY_DEPTH = 0.3  # metres behind a face, within which a body shows its top or side
_MOST_BODY = 0.15  # of a wall's points
_MOST_BEHIND = 0.03  # of the plane's points


class Support:
    """What the view shows of the place that a plane offers.

    A floor is `boundless`: it runs on under whatever hides it.
    """

    def __init__(self, relief: Relief, min_height: float, boundless: bool) -> None:
        self._relief = relief
        self._min_height = min_height
        self._boundless = boundless
        step = math.ceil(math.sqrt(relief.depth.size / _LATTICE_POINTS))
        self.lattice = np.zeros(relief.depth.shape, bool)  # an even sample of the measured pixels
        self.lattice[::step, ::step] = np.isfinite(relief.depth[::step, ::step])
        self._all = relief.points[self.lattice]
        self._plane = self._all[relief.on_plane[self.lattice]]
        self._hull = hull_of(self._plane)
        below = relief.heights < -np.maximum(min_height, _SIGMAS * relief.noise * relief.depth)
        window = 2 * math.ceil(_FOOT_REACH * relief.camera.width) + 1
        near_plane = cv2.dilate(relief.on_plane.view(np.uint8), np.ones((window, window))) > 0
        self._sights = np.where(below, np.uint8(_OFF), np.uint8(_HIDDEN))
        self._sights[near_plane] = _ON

    def carries(self, points: np.ndarray) -> bool:
        return self._reaches_down(points) and self._is_over_plane(points)

    def is_wall(self, points: np.ndarray) -> bool:
        """Whether these points of the lattice make a long, upright sheet at which the plane ends.

        A cupboard's front is none, since its top or side shows behind it.
        """
        if min(len(points), len(self._plane)) < _LEAST_WALL_POINTS or self._is_low(points):
            return False
        centre = points[:, :2].mean(axis=0)
        away = centre - self._relief.eye[:2]
        axes = np.linalg.eigh(np.cov(points[:, :2].T))[1]  # across it, and along it
        axes[:, 0] *= np.sign(away @ axes[:, 0])
        own = (points[:, :2] - centre) @ axes
        plane = (self._plane[:, :2] - centre) @ axes
        (front, start), (back, end) = np.percentile(own, _ENDS, axis=0)
        length = end - start
        beyond = np.outer([start - _OVERSHOOT * length, end + _OVERSHOOT * length], axes[:, 1])
        crosses_view = (self._sights_at(centre + beyond) == _OUT_OF_VIEW).all()
        spans_plane = length > _LEAST_WALL_SPAN * np.ptp(np.percentile(plane[:, 1], _ENDS))
        if back - front > _MOST_WALL_THICKNESS * length or not (crosses_view or spans_plane):
            return False

        back += self.trim(np.hypot(*away))
        places = np.column_stack([(self._all[:, :2] - centre) @ axes, self._all[:, 2]])
        low = (back, start, self._min_height)
        high = (back + _BODY_DEPTH, end, points[:, 2].max() + self._min_height)
        body = ((places > low) & (places < high)).all(axis=1).sum()
        return bool(np.mean(plane[:, 0] > back) < _MOST_BEHIND and body < _MOST_BODY * len(points))

    def trim(self, depth: np.ndarray) -> np.ndarray:
        """Metres from a wall within which a point at this depth belongs to it."""
        return np.minimum(_TRIM, _TRIM_SHARE * depth) + self._relief.depth_noise(depth)

    def _is_low(self, points: np.ndarray) -> bool:
        top = points[:, 2].max()
        over_top = points.copy()
        over_top[:, 2] = top * (1 + _OVERSHOOT)
        return bool(top < _TALL and self._is_empty(over_top).mean() > 0.5)

    def _is_over_plane(self, points: np.ndarray) -> bool:
        """A hidden foot is taken to be on the plane if the plane is seen around it."""
        sights = self._sights_at(points[:, :2])
        if self._boundless:
            on = sights != _OFF
        else:
            outside = distances_outside(self._hull, points)
            on = (sights == _ON) | ((sights == _HIDDEN) & (outside < 0))
            on |= (sights == _OUT_OF_VIEW) & (outside < _BEYOND_VIEW)
        return bool(on.mean() > max(_LEAST_CARRIED, np.mean(sights == _OFF)))

    def _reaches_down(self, points: np.ndarray) -> bool:
        """A base may be hidden, but not seen through, nor be far larger than what shows."""
        lowest = points[points[:, 2].argmin()]
        if lowest[2] < 2 * self._min_height:
            return True
        ray = lowest - self._relief.eye
        unseen = lowest[2] * np.linalg.norm(ray[:2]) / np.linalg.norm(ray)  # 0 from straight above
        if unseen > _MOST_UNSEEN * np.linalg.norm(np.ptp(points, axis=0)):
            return False
        probes = np.repeat(points, len(_PROBES), axis=0)
        probes[:, 2] *= np.tile(_PROBES, len(points))
        has_gap = self._is_empty(probes).reshape(len(points), -1).any(axis=1)
        return bool(np.mean(~has_gap) >= _LEAST_SOLID)

    def _is_empty(self, places: np.ndarray) -> np.ndarray:
        """(N,) whether the camera sees through each of (N, 3) places."""
        relief = self._relief
        depth = places @ relief.pose[2, :3] + relief.pose[2, 3]
        clear = depth * (1 + _CLEARANCE) + _SIGMAS * relief.depth_noise(depth)
        return relief.look_up(relief.depth, places, np.nan) > clear

    def _sights_at(self, feet: np.ndarray) -> np.ndarray:
        places = np.column_stack([feet, np.zeros(len(feet))])
        return self._relief.look_up(self._sights, places, _OUT_OF_VIEW)


def hull_of(points: np.ndarray) -> np.ndarray:
    """(K, 2) corners of the convex hull of the points' feet."""
    return cv2.convexHull(points[:, :2].copy()).reshape(-1, 2) if len(points) else points[:, :2]


def distances_outside(hull: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N,) metres from each point's foot to a hull. They are negative inside it."""
    if not len(hull):
        return np.full(len(points), np.inf)
    return -np.array([cv2.pointPolygonTest(hull, foot, True) for foot in points[:, :2].tolist()])
