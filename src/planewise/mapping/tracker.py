"""Giving each surface one id and one class through a sequence."""

from dataclasses import dataclass, field, replace

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.geometry.labelmaps import relabel
from planewise.mapping.association import NO_TRACKS, Tracks, associate, surface_points
from planewise.mapping.belief import Belief
from planewise.mapping.odometry import estimate_motion
from planewise.mapping.thumbnail import Thumbnail, thumbnail_of
from planewise.results.fingerprint import TRACKED
from planewise.results.segmentation import Segmentation

_LAST_ID = 65535  # label maps are stored in 16 bits
_MEMORY = 30  # frames for which a surface that is not seen keeps its id


@dataclass(eq=False)
class _Place:
    """The surfaces of one place, in the camera frame of its latest view."""

    view: Thumbnail
    pose: np.ndarray | None  # (4, 4) of that view
    motion: np.ndarray = field(default_factory=lambda: np.eye(4))  # into it from the one before
    tracks: Tracks = NO_TRACKS
    belief: Belief = field(default_factory=Belief)


class Tracker:
    """Call it with each result of a sequence, in order. It returns the result with lasting ids,
    and with the gravity and classes that the sequence so far agrees on.

    It uses the frames' poses where they have any, and otherwise estimates the motion.
    """

    def __init__(self) -> None:
        self._places: list[_Place] = []  # the latest first; the other waits out an occlusion
        self._frame_number = 0
        self._last_id = 0

    def __call__(self, result: Segmentation) -> Segmentation:
        self._frame_number += 1
        oldest = self._frame_number - _MEMORY
        self._places = [place for place in self._places if place.tracks.seen.max() >= oldest - 1]
        if not result.planes:
            return result
        measurements = result.measurements
        view = thumbnail_of(result)
        place = self._locate(view, None if result.frame is None else result.frame.pose)
        points = surface_points(measurements)
        ids = self._with_new_ids(associate(place.tracks, view, points, measurements.shares))

        classes = place.belief.update(measurements, ids.tolist(), place.tracks)

        seen = np.full(len(ids), self._frame_number)
        in_view = Tracks(ids, view.planes[:, :3], points, measurements.shares, seen)
        remembered = ~np.isin(place.tracks.ids, ids) & (place.tracks.seen >= oldest)
        columns = zip(in_view, place.tracks, strict=True)
        place.tracks = Tracks(*(np.concatenate([new, old[remembered]]) for new, old in columns))

        label_lut = np.zeros(len(measurements.by_id), np.int32)
        label_lut[measurements.ids] = ids
        planes = [replace(plane, id=int(label_lut[plane.id])) for plane in result.planes]
        labels = relabel(result.labels.astype(np.int32, order="C"), label_lut)
        steps = (*result.steps, TRACKED)
        tracked = replace(result, labels=labels, planes=planes, steps=steps, counted=True)
        tracked.measurements.adopt(classes)
        return tracked

    def _locate(self, view: Thumbnail, pose: np.ndarray | None) -> _Place:
        """The place that the view shows, moved into the view's frame; or a new one."""
        for place in self._places:
            if pose is not None and place.pose is not None:
                motion = np.linalg.pinv(pose) @ place.pose
            elif (motion := estimate_motion(place.view, view, place.motion)) is None:
                continue
            place.belief.move(motion, estimated=pose is None or place.pose is None)
            place.view = view
            place.pose = pose
            place.motion = motion
            place.tracks = place.tracks.moved(motion)
            break
        else:
            place = _Place(view, pose)
        others = [other for other in self._places if other is not place]
        self._places = [place, *sorted(others, key=lambda other: -len(other.tracks.ids))[:1]]
        return place

    def _with_new_ids(self, ids: np.ndarray) -> np.ndarray:
        """Replace the zeros, in place."""
        new = np.flatnonzero(ids == 0)
        if self._last_id + len(new) > _LAST_ID:
            raise PlanewiseError(
                f"all {_LAST_ID} ids are used up; track the sequence in shorter parts"
            )
        ids[new] = self._last_id + 1 + np.arange(len(new))
        self._last_id += len(new)
        return ids
