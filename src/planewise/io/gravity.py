"""Gravity as users and recordings state it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planewise.core.errors import PlanewiseError

Direction = tuple[float, float, float]
GravityOption = str | Sequence[float] | np.ndarray

Y_UP: Direction = (0, -1, 0)  # down, in a world whose y is up
Y_DOWN: Direction = (0, 1, 0)
Z_UP: Direction = (0, 0, -1)
_IN_WORLD = "world:"
_ESTIMATE = "estimate"
_UNTURNED = 1e-4  # from the identity, in each element of a rotation


class StatedGravity(NamedTuple):
    down: np.ndarray | None  # (3,); None leaves it to be estimated
    in_world: bool  # that of the poses, and not the camera frame

    def for_pose(self, pose: np.ndarray | None) -> np.ndarray | None:
        """(3,) down in the camera frame."""
        return gravity_of(pose, self.down) if self.in_world else self.down


def parse_gravity(given: GravityOption) -> StatedGravity:
    """From three numbers, or from "X,Y,Z", "world:X,Y,Z" or "estimate"."""
    is_text = isinstance(given, str)
    if is_text and given == _ESTIMATE:
        return StatedGravity(None, in_world=False)
    try:
        down = np.array(str(given).removeprefix(_IN_WORLD).split(",") if is_text else given, float)
    except (TypeError, ValueError):
        down = np.empty(0)
    if down.shape != (3,) or not 0 < abs(down).max() < np.inf:
        raise PlanewiseError(
            f"gravity {' '.join(str(given).split())}: not a direction; give three numbers that "
            f"point down in the camera frame, such as 0,1,0, or {_IN_WORLD}X,Y,Z or {_ESTIMATE}"
        )
    return StatedGravity(down / abs(down).max(), is_text and str(given).startswith(_IN_WORLD))


def gravity_of(
    pose: np.ndarray | None, world_down: Direction | np.ndarray | None
) -> np.ndarray | None:
    """(3,) down in the frame of a camera with this (4, 4) pose, if both are known."""
    if pose is None or world_down is None:
        return None
    return np.asarray(world_down, float) @ pose[:3, :3]


def scannet_down(first_pose: np.ndarray | None) -> Direction | None:
    """ScanNet's world has z up. Other programs write its formats too, mostly with the first
    camera's frame as their world, which may lie any way."""
    unturned = first_pose is not None and abs(first_pose[:3, :3] - np.eye(3)).max() < _UNTURNED
    return None if unturned else Z_UP
