"""Camera poses from a bag's tree of transforms."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from planewise.io.poses import Trajectory, quaternion_pose

_WORLD = re.compile(r"map|odom|world|earth", re.IGNORECASE)
_LONGEST_GAP = 1.0  # seconds; a map's correction of the odometry is published slowly
PoseAt = Callable[[float], np.ndarray | None]


class TransformTree:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        # By child frame: times, and the x, y, z, qx, qy, qz and qw that go with them.
        self._links: dict[str, dict[float, tuple[float, ...]]] = defaultdict(dict)

    def add(self, message: Any) -> None:
        for each in message.transforms:
            child = each.child_frame_id.lstrip("/")
            parent = each.header.frame_id.lstrip("/")
            if self._parents.setdefault(child, parent) == parent:
                move = each.transform.translation
                turn = each.transform.rotation
                time = each.header.stamp.sec + each.header.stamp.nanosec / 1e9
                self._links[child][time] = (move.x, move.y, move.z, turn.x, turn.y, turn.z, turn.w)

    def poses_of(self, frame: str) -> PoseAt | None:
        """None unless the frame has a camera's axes and is placed in a world.

        Drivers do stamp images with a frame whose x is forward, and a camera's mount alone would
        say that it never moves.
        """
        chain = [frame.lstrip("/")]
        while chain[-1] in self._parents and self._parents[chain[-1]] not in chain:
            chain.append(self._parents[chain[-1]])
        if "optical" not in frame.lower() or not any(map(_WORLD.search, chain[1:])):
            return None
        return partial(_along, [_link_poses(self._links[child]) for child in chain[-2::-1]])


def _link_poses(link: dict[float, tuple[float, ...]]) -> PoseAt:
    def pose(values: tuple[float, ...]) -> np.ndarray | None:
        return quaternion_pose(values[3:], values[:3])

    if len(distinct := {*link.values()}) == 1:
        fixed = pose(distinct.pop())
        return lambda time: fixed
    trajectory = Trajectory((time, pose(values)) for time, values in link.items())
    return partial(trajectory.at, longest_gap=_LONGEST_GAP)


def _along(links: list[PoseAt], time: float) -> np.ndarray | None:
    pose = np.eye(4)
    for link in links:
        if (step := link(time)) is None:
            return None
        pose = pose @ step
    return pose
