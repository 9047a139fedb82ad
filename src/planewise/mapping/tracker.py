"""Giving each surface one id through a sequence."""

from dataclasses import dataclass, field, replace

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.geometry.labelmaps import relabel
from planewise.jit import kernel
from planewise.mapping.odometry import SmallView, estimate_motion, small_view
from planewise.properties.measurements import Measurements
from planewise.results.segmentation import Segmentation

_LAST_ID = 65535  # label maps are stored in 16 bits
_MEMORY = 30  # frames for which a surface that is not seen keeps its id
_POINTS = 96  # kept of each surface
_LEAST_OVERLAP = 0.25  # of the smaller of a surface and a plane
_NEAR = 0.3  # metres between two pieces of one surface that do not overlap


@dataclass(eq=False)
class _Place:
    """The surfaces of one place, in the camera frame of its latest view."""

    view: SmallView
    pose: np.ndarray | None
    motion: np.ndarray = field(default_factory=lambda: np.eye(4))  # into that view
    ids: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    normals: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    points: np.ndarray = field(default_factory=lambda: np.empty((0, _POINTS, 3)))
    shares: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the image, when last seen
    seen: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # in this frame


class Tracker:
    """Call it with each result of a sequence, in order. It returns the result with lasting ids.

    It uses the frames' poses where they have any, and otherwise estimates the motion.
    """

    def __init__(self) -> None:
        self._places: list[_Place] = []  # the latest first; the other waits out an occlusion
        self._frames = self._ids = 0

    def __call__(self, result: Segmentation) -> Segmentation:
        self._frames += 1
        self._places = [p for p in self._places if self._frames - p.seen.max() <= _MEMORY + 1]
        if not result.planes:
            return result
        scene = result.measurements
        view = small_view(result, scene)
        pose = None if result.frame is None else result.frame.pose
        place = self._locate(view, pose)
        points = _spread(scene)
        ids = self._assign(place, points, scene.shares)

        unseen = ~np.isin(place.ids, ids) & (self._frames - place.seen <= _MEMORY)
        now = (ids, view.planes[:, :3], points, scene.shares, np.full(len(ids), self._frames))
        for name, values in zip(("ids", "normals", "points", "shares", "seen"), now, strict=True):
            setattr(place, name, np.concatenate([values, getattr(place, name)[unseen]]))
        names = np.zeros(len(scene.by_id), np.int32)
        names[scene.ids] = ids
        planes = [replace(plane, id=int(names[plane.id])) for plane in result.planes]
        labels = relabel(result.labels.astype(np.int32, order="C"), names)
        return replace(result, labels=labels, planes=planes, counted=True)

    def _locate(self, view: SmallView, pose: np.ndarray | None) -> _Place:
        """The place that the view shows, moved into the view's frame; or a new one."""
        for place in self._places:
            if pose is not None and place.pose is not None:
                motion = np.linalg.pinv(pose) @ place.pose
            elif (motion := estimate_motion(place.view, view, place.motion)) is None:
                continue
            place.view = view
            place.pose = pose
            place.motion = motion
            place.normals = place.normals @ motion[:3, :3].T
            place.points = place.points @ motion[:3, :3].T + motion[:3, 3]
            break
        else:
            place = _Place(view, pose)
        others = [other for other in self._places if other is not place]
        self._places = [place, *sorted(others, key=lambda other: -len(other.ids))[:1]]
        return place

    def _assign(self, place: _Place, points: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """An id for each plane. The largest overlaps choose first, and no id goes twice."""
        votes, lying = _compare(place.points, place.normals, place.view)
        overlaps = votes * place.shares[:, None]
        claims = np.where(
            overlaps >= _LEAST_OVERLAP * np.minimum.outer(place.shares, shares), overlaps, 0
        )
        # After a wide turn, the part of a surface in view may only adjoin the part seen before.
        for track, plane in np.argwhere(
            (lying > 0.8) & (claims.sum(axis=1) == 0)[:, None] & (shares > 0.01)
        ):
            gaps = place.points[track, ::3, None] - points[plane, ::3]
            if np.sum(gaps**2, axis=2).min() < _NEAR**2:
                claims[track, plane] = 0.01 * min(place.shares[track], shares[plane])
        claims *= np.where(place.seen < place.seen.max(initial=0), 0.5, 1)[:, None]
        ids = np.zeros(len(shares), int)
        tracks, planes = np.nonzero(claims)
        for pair in np.argsort(-claims[tracks, planes], kind="stable"):
            if not ids[planes[pair]] and place.ids[tracks[pair]] not in ids:
                ids[planes[pair]] = place.ids[tracks[pair]]
        new = np.flatnonzero(ids == 0)
        if self._ids + len(new) > _LAST_ID:
            raise PlanewiseError(
                f"all {_LAST_ID} ids are used up; track the sequence in shorter parts"
            )
        ids[new] = self._ids + 1 + np.arange(len(new))
        self._ids = self._ids + len(new)
        return ids


def _spread(scene: Measurements) -> np.ndarray:
    """(planes, _POINTS, 3) points all over each plane. A tiny one has only its centre."""
    points, owners = scene.samples
    count = len(scene.ids)
    sizes = np.bincount(owners, minlength=count)
    points = points[np.argsort(owners, kind="stable")]
    picks = (sizes.cumsum() - sizes)[:, None] + np.arange(_POINTS) * sizes[:, None] // _POINTS
    spread = np.vstack([points, np.zeros(3)])[picks]
    if not sizes.all():
        spread[sizes == 0] = scene.extents.centroids[scene.ids[sizes == 0], None]
    return spread


@kernel
def _compare(
    points: np.ndarray, normals: np.ndarray, view: SmallView
) -> tuple[np.ndarray, np.ndarray]:
    """(surfaces, planes): the share of a surface's points that are seen on a plane, and the share
    that lie on it, seen or not."""
    fx, fy, cx, cy = view.lens
    height, width = view.owners.shape
    votes, lying = np.zeros((2, len(points), len(view.planes)))
    for track in range(len(points)):
        for plane in range(len(view.planes)):
            a, b, c, d = view.planes[plane]
            if (
                a * normals[track, 0] + b * normals[track, 1] + c * normals[track, 2]
                < 1 - 0.03 * view.slack
            ):
                continue
            for k in range(_POINTS):
                x = points[track, k, 0]
                y = points[track, k, 1]
                z = points[track, k, 2]
                if abs(a * x + b * y + c * z + d) < view.slack**2 * (0.025 + 0.02 * abs(z)):
                    lying[track, plane] += 1 / _POINTS
                    row = y / z * fy + cy + 0.5
                    column = x / z * fx + cx + 0.5
                    if z > 0 and 0 <= row < height and 0 <= column < width:
                        votes[track, plane] += (
                            view.owners[int(row), int(column)] == plane
                        ) / _POINTS
    return votes, lying
