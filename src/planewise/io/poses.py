"""Camera-to-world matrices from the text files in which recordings store them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.geometry.rigid import from_quaternion, from_rotation_vector
from planewise.io.texts import parse_table, read_lines, read_numbers

PAIRED_SECONDS = 0.02  # between things that were recorded at the same moment
MAX_TRAJECTORY_BYTES = 256 * 2**20
_LONGEST_GAP = 0.25  # seconds between the two poses from which one is interpolated
_FURTHEST = 1e9  # metres; trackers mark a lost pose with larger numbers
_UNIT_LENGTH = 0.05  # the error in a quaternion's length that rounding may explain


def known(pose: np.ndarray | None) -> np.ndarray | None:
    """None where infinities or zeros mark lost tracking."""
    is_known = pose is not None and abs(pose).max() < _FURTHEST and pose[:3, :3].any()
    return pose if is_known else None


def quaternion_pose(xyzw: Sequence[float], position: Sequence[float]) -> np.ndarray | None:
    """(4, 4), or None if the numbers are no rotation."""
    is_unit = abs(np.hypot.reduce(xyzw) - 1) < _UNIT_LENGTH
    return known(from_quaternion(xyzw, position)) if is_unit else None


def read_pose(path: Path) -> np.ndarray | None:
    """(4, 4) from a file that holds one matrix, whose last row may be left out."""
    numbers = read_numbers(path)
    if len(numbers) not in (12, 16):
        raise PlanewiseError(f"{path}: holds {len(numbers)} numbers; expected a 4x4 pose")
    return known(np.reshape([*numbers, 0, 0, 0, 1][:16], (4, 4)))


def read_trajectory(
    path: Path, kind: str, widths: Sequence[int], columns: Sequence[str] = ()
) -> np.ndarray:
    """(N, sum of widths) numbers, where a pose takes lines of those `widths`.

    A header that names all the `columns` gives their order, and may name others too. A last pose
    that was cut short is left out.
    """
    table = parse_table(read_lines(path, MAX_TRAJECTORY_BYTES), path)
    rows = table.columns(columns) if columns else table.rows()
    if len(rows) > 1 and len(rows[-1]) < widths[(len(rows) - 1) % len(widths)]:
        rows.pop()
    for index, row in enumerate(rows):
        if len(row) != (width := widths[index % len(widths)]):
            raise PlanewiseError(
                f"{path}: row {index + 1} has {len(row)} numbers, where {kind} has {width}; "
                "correct the file, or move it away"
            )
    whole = rows[: len(rows) - len(rows) % len(widths)]
    return np.array([number for row in whole for number in row]).reshape(-1, sum(widths))


def first_pose(
    poses: Iterable[np.ndarray | Callable[[], np.ndarray | None] | None],
) -> np.ndarray | None:
    """The first that is known. A damaged file is reported when its own frame is read."""
    for stored in poses:
        with suppress(PlanewiseError, OSError):
            if (pose := stored() if callable(stored) else stored) is not None:
                return pose
    return None


class Trajectory:
    """Poses at known times, in seconds."""

    def __init__(self, timed: Iterable[tuple[float, np.ndarray | None]]) -> None:
        kept = [(time, pose) for time, pose in timed if pose is not None and np.isfinite(time)]
        kept.sort(key=lambda each: each[0])
        self._times = np.array([time for time, _ in kept])
        self._poses = [pose for _, pose in kept]

    def at(self, time: float, longest_gap: float = _LONGEST_GAP) -> np.ndarray | None:
        """Between the two poses around `time`, or one within 20 ms."""
        times = self._times
        after = int(np.searchsorted(times, time))
        if 0 < after < len(times) and times[after] - times[after - 1] <= longest_gap:
            before = self._poses[after - 1]
            share = (time - times[after - 1]) / (times[after] - times[after - 1])
            step = np.linalg.inv(before) @ self._poses[after]
            turn = cv2.Rodrigues(step[:3, :3].copy())[0]
            return before @ from_rotation_vector(share * turn, share * step[:3, 3])
        around = (index for index in (after, after - 1) if 0 <= index < len(times))
        near = [index for index in around if abs(times[index] - time) <= PAIRED_SECONDS]
        return self._poses[near[0]] if near else None
