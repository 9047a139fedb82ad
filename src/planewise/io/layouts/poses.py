"""Camera-to-world matrices from the forms in which recordings store them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.geometry.rigid import from_rotation_vector
from planewise.io.layouts.listing import PAIRED_SECONDS
from planewise.io.texts import finite, parse_numbers, read_lines

FROM_OPENGL = np.diag([1.0, -1.0, -1.0, 1.0])  # for cameras that look along -z, with y up
_MAX_BYTES = 256 * 2**20
_LONGEST_GAP = 0.25  # seconds between the two poses from which one is interpolated


def read_rows(path: Path, width: int, kind: str) -> np.ndarray:
    """(N, width) numbers of a trajectory file."""
    numbers = parse_numbers("\n".join(read_lines(path, _MAX_BYTES)), path)
    if len(numbers) % width:
        raise PlanewiseError(f"{path}: truncated or not {kind}; expected {width} numbers a pose")
    return numbers.reshape(-1, width)


def first_pose(
    poses: Iterable[np.ndarray | Callable[[], np.ndarray | None] | None],
) -> np.ndarray | None:
    """The first that is known. A damaged file is reported when its own frame is read."""
    for stored in poses:
        with suppress(PlanewiseError, OSError):
            if (pose := stored() if callable(stored) else stored) is not None:
                return pose
    return None


def pose_at(time: float, times: np.ndarray, poses: Sequence[np.ndarray]) -> np.ndarray | None:
    """Between the two poses around `time`, or one within 20 ms. `times` ascend."""
    after = int(np.searchsorted(times, time))
    if 0 < after < len(times) and times[after] - times[after - 1] <= _LONGEST_GAP:
        share = (time - times[after - 1]) / (times[after] - times[after - 1])
        step = np.linalg.pinv(np.nan_to_num(poses[after - 1])) @ poses[after]
        turn = cv2.Rodrigues(step[:3, :3].copy())[0]
        return finite(poses[after - 1] @ from_rotation_vector(share * turn, share * step[:3, 3]))
    near = [
        i
        for i in (after - 1, after)
        if 0 <= i < len(times) and abs(times[i] - time) <= PAIRED_SECONDS
    ]
    return finite(poses[near[0]]) if near else None
