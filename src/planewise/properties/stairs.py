"""Which level surfaces are the treads of stairs."""

from itertools import product
from typing import NamedTuple

import numpy as np

# All in metres.
_RISES = (0.1, 0.25)
_UNEVEN = 0.05  # between two rises of one flight
_DEEPEST_TREAD = 0.5
_LEAST_WIDTH = 0.3
_GOINGS = (0.1, 0.6)  # from a tread's middle to the part of the next level that is seen
_BESIDE = 0.7  # by which a camera at the top may stand to one side
_RUNS_PER_RISE = (0.7, 3.5)
_LEAST_POINTS = 3


class Stairs(NamedTuple):
    treads: set[int]  # indices of planes
    descending: set[int]  # those of them that lead down from the camera


def find_stairs(levels: dict[int, float], points: dict[int, np.ndarray], up: np.ndarray) -> Stairs:
    """Among the planes that face up, by their `levels` in metres and their (P, 3) `points`.

    A flight shows as a narrow level with one a step lower before it, and one a step higher behind.
    """
    stairs = Stairs(set(), set())
    for middle, level in levels.items():
        lower = [i for i in levels if _RISES[0] < level - levels[i] < _RISES[1]]
        higher = [i for i in levels if _RISES[0] < levels[i] - level < _RISES[1]]
        pairs = [
            (below, above)
            for below, above in product(lower, higher)
            if abs(levels[below] + levels[above] - 2 * level) < _UNEVEN
        ]
        if not pairs or middle in stairs.treads or len(points[middle]) < _LEAST_POINTS:
            continue
        tread = _Tread(points[middle], up)
        sides = (tread.rising_side(points[below], points[above]) for below, above in pairs)
        if not tread.is_shaped_so or not (side := next(filter(None, sides), 0)):
            continue
        flight = {middle}
        flight |= {i for i in levels if tread.leads_to(points[i], side * (levels[i] - level))}
        stairs.treads.update(flight)
        if tread.is_seen_from(side):
            stairs.descending.update(flight)
    return stairs


class _Tread:
    """A level surface, with axes along its length and across it."""

    def __init__(self, points: np.ndarray, up: np.ndarray) -> None:
        self.centre = points.mean(axis=0)
        offsets = points - self.centre
        self.along = np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
        self.across = np.cross(up, self.along)
        self.half_width = np.ptp(points @ self.along) / 2
        is_narrow = np.ptp(points @ self.across) < _DEEPEST_TREAD
        self.is_shaped_so = is_narrow and 2 * self.half_width > _LEAST_WIDTH

    def runs_to(self, points: np.ndarray) -> np.ndarray:
        """Signed metres across, to those points that lie before or behind it."""
        offsets = points - self.centre
        return offsets[abs(offsets @ self.along) < self.half_width] @ self.across

    def rising_side(self, below: np.ndarray, above: np.ndarray) -> int:
        """The sign of the runs that lead up; 0 if the levels make no flight, as with shelves."""
        upper = self.runs_to(above)
        if not len(upper) or np.ptp(above @ self.along) < _LEAST_WIDTH:
            return 0
        side = 1 if upper.mean() > 0 else -1
        lower = -side * self.runs_to(below)
        adjoins = ((lower > _GOINGS[0]) & (lower < _GOINGS[1])).any()
        return side if adjoins and 0 < (side * upper).min() < _GOINGS[1] else 0

    def leads_to(self, points: np.ndarray, rise: float) -> bool:
        """Whether they are another tread of its flight. `rise` has the sign that its run should."""
        runs = self.runs_to(points)
        if abs(rise) < _RISES[0] or not len(runs) or np.ptp(points @ self.across) > _DEEPEST_TREAD:
            return False
        return bool(_RUNS_PER_RISE[0] < runs.mean() / rise < _RUNS_PER_RISE[1])

    def is_seen_from(self, side: int) -> bool:
        in_line = abs(self.centre @ self.along) < self.half_width + _BESIDE
        return bool(in_line and side * self.centre @ self.across < 0)
