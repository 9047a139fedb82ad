"""What each plane is: its orientation, and whether it is floor, wall, ceiling, table or step.

Floors, walls and ceilings bound a room, so little is seen beyond them. Heights are metres above
the camera.
"""

from functools import cached_property

import numpy as np

from planewise.properties.gravity import floor_probabilities
from planewise.properties.layout import Layout
from planewise.properties.stairs import find_stairs

ORIENTATIONS = ("horizontal", "vertical", "slanted", "unknown")
# COCO's category ids follow this order, so a new class goes last.
KINDS = (
    *("floor", "wall", "ceiling", "table", "other", "unknown", "step"),
    *("door", "window", "picture", "cabinet", "rug"),
)

_TILT = np.radians(10)  # within which a plane is horizontal or vertical
_MARGIN = 0.1  # metres by which a point must lie beyond a plane to count
_MARGIN_GROWTH = 0.01  # more, for each metre of its range
_LEAST_AREAS = {"table": 0.1, "wall": 0.3, "ceiling": 0.3}  # square metres

_BELOW_FLOOR = 0.01  # share of the points that may lie lower
# Metres below the camera. How far down the lowest surface lies decides what makes it the floor.
_SURELY_FLOOR = 1.3
_USUALLY_FLOOR = 1.0
_ROBOT_HEIGHT = 0.5  # from here to _USUALLY_FLOOR, a standing person sees desks and counters
_CERTAIN = 0.99  # probabilities of being the floor, by the layout
_LIKELY = 0.8
_UNLIKELY = 0.05
_LONGER_THAN_DESKS = 1.5  # metres
_LONGER_THAN_TABLES = 2.5
_FLOOR_THICKNESS = 0.15  # metres within which other pieces are floor too
_FIRM_AREA = 1.0  # square metres, from which a floor's own tilt is trusted
_HEIGHT_ERROR = 0.07  # metres between a smaller floor's offset and its depth along gravity
_TABLE_HEIGHTS = (0.3, 1.25)  # metres above the floor
_STOREY_BELOW = 2.3  # metres below the camera, from which the lowest surface may be downstairs
_LANDING_SHARE = 0.1  # of the points, on a level that is then the one underfoot

_CEILING_HEIGHT = 1.9  # least metres above the floor
_CEILING_ABOVE_CAMERA = 0.2  # the same where there is no floor
_CEILING_MARGINS = 4  # a beam or a dropped ceiling has some room above it
_BEYOND_ROOM = 0.02  # share of the points that may lie beyond a ceiling or a low piece of wall

_WALL_MARGINS = 1.5
_OVERTOPPED = 0.1  # points that rise behind a plane, over its own, from which it is furniture
_ABOVE_FURNITURE = 2.3  # metres above the floor
_LOW_WALL_TOP = -0.4  # a height


def orientations_of(normals: np.ndarray, gravity: np.ndarray | None, slack: float) -> list[str]:
    if gravity is None:
        return ["unknown"] * len(normals)
    angles = np.arccos(np.minimum(abs(normals @ gravity), 1))
    tilt = _TILT * slack**0.5
    return np.select(
        [angles < tilt, angles > np.pi / 2 - tilt], ORIENTATIONS[:2], "slanted"
    ).tolist()


def classify(
    layout: Layout,
    orientations: list[str],
    areas: np.ndarray,  # (N,) square metres
    gravity: np.ndarray | None,
    known_floor: float | None = None,  # its height, if earlier views showed it
) -> list[str]:
    kinds = ["unknown" if gravity is None else "other"] * len(orientations)
    if gravity is None or not len(layout.samples[0]):
        return kinds
    room = _Room(layout, orientations, gravity, known_floor)
    for index in room.owned:
        kind = room.kind_of(index, orientations[index], areas[index])
        kinds[index] = kind if areas[index] >= _LEAST_AREAS.get(kind, 0) else "other"
    # The largest floor's offset is the camera's height, which a small, far patch may get wrong.
    for index in (index for index, kind in enumerate(kinds) if kind == "floor"):
        error = abs(layout.equations[index, 3] + room.levels[index])
        if areas[index] >= _FIRM_AREA or error < _HEIGHT_ERROR * layout.slack**2:
            break
        kinds[index] = "unknown"
    return kinds


class _Room:
    """The sampled points of one view, with the floor's height if that can be told."""

    def __init__(
        self,
        layout: Layout,
        orientations: list[str],
        gravity: np.ndarray,
        known_floor: float | None,
    ) -> None:
        self.layout = layout
        self.gravity = gravity
        self.points, owners = layout.samples
        self.heights = -self.points @ gravity
        ranges = np.sqrt(np.einsum("ij,ij->i", self.points, self.points))
        self.margins = layout.slack * (_MARGIN + _MARGIN_GROWTH * ranges)
        self.thickness = layout.slack * _FLOOR_THICKNESS
        self.owned = {
            int(index): np.flatnonzero(owners == index)
            for index in np.flatnonzero(np.bincount(owners))
        }
        self.levels = {
            index: float(np.sort(self.heights[own])[len(own) // 2])
            for index, own in self.owned.items()
            if orientations[index] == "horizontal"
        }
        faces_up = layout.equations[:, :3] @ gravity < 0
        tops = {index: level for index, level in self.levels.items() if faces_up[index]}
        self.stairs = find_stairs(tops, {i: self.points[self.owned[i]] for i in tops}, -gravity)
        self.tops = {i: level for i, level in tops.items() if i not in self.stairs.treads}
        self.lowest = [
            index
            for index, level in self.tops.items()
            if np.mean(self.heights < level - self.margins) < _BELOW_FLOOR
        ]
        self.landing = self._landing()
        self.floor = self._floor_height(known_floor)

    def kind_of(self, index: int, orientation: str, area: float) -> str:
        if orientation == "vertical":
            return "wall" if area >= _LEAST_AREAS["wall"] and self._is_wall(index) else "other"
        if orientation != "horizontal":
            return "other"
        if index in self.stairs.treads:
            return "step"
        if index in self.tops:
            return self._kind_of_top(index)
        return "ceiling" if self._is_ceiling(self.levels[index]) else "other"

    def _kind_of_top(self, index: int) -> str:
        if self.floor is None and index in self.lowest:
            return "unknown"
        height = self.tops[index] - (self.heights.min() if self.floor is None else self.floor)
        may_be_floor = index in self.lowest or self.landing is not None
        if may_be_floor and abs(height) < self.thickness:
            return "floor"
        return "table" if _TABLE_HEIGHTS[0] < height < _TABLE_HEIGHTS[1] else "other"

    def _landing(self) -> float | None:
        """The height of the level underfoot, where the view goes down stairs or over an edge."""
        if self.stairs.descending:
            least = max(self.levels[index] for index in self.stairs.descending)
            levels = [index for index, level in self.tops.items() if level > least]
        elif self.heights.min() < -_STOREY_BELOW:
            least = self.heights.min() + _TABLE_HEIGHTS[1]
            levels = [
                index
                for index, level in self.tops.items()
                if level > least and len(self.owned[index]) > _LANDING_SHARE * len(self.points)
            ]
        else:
            return None
        # The level underfoot is the one that is seen most steeply.
        steepest = max(self.tops, key=self._steepest_sine, default=None)
        return self.tops[steepest] if steepest is not None and steepest in levels else None

    def _steepest_sine(self, index: int) -> float:
        own = self.owned[index]
        return float(np.max(-self.heights[own] / np.linalg.norm(self.points[own], axis=1)))

    def _floor_height(self, known: float | None) -> float | None:
        """That of the lowest surface, unless it may as well be a desk or lies downstairs."""
        if self.landing is not None or self.stairs.descending:
            return self.landing
        if not self.lowest:
            return known
        level = min(self.tops[index] for index in self.lowest)
        if known is not None and abs(level - known) < self.thickness:
            return level
        if known is not None and known < level and -level < _SURELY_FLOOR:
            return known
        return level if self._is_floor(-level) else None

    def _is_floor(self, drop: float) -> bool:
        """Whether the lowest surface is, which lies this many metres below the camera."""
        slack = self.layout.slack  # a photo's scale is rough
        if drop > max(_SURELY_FLOOR / slack, _USUALLY_FLOOR):
            return True
        probability = floor_probabilities(self.layout, self.gravity)[self.lowest].max()
        if drop > _USUALLY_FLOOR:
            return probability > _UNLIKELY
        span = max(np.linalg.norm(np.ptp(self.points[self.owned[i]], axis=0)) for i in self.lowest)
        if drop > _ROBOT_HEIGHT * slack:
            return probability > (_LIKELY if span > _LONGER_THAN_DESKS else _CERTAIN)
        return probability > _LIKELY or bool(span > _LONGER_THAN_TABLES)

    def _is_ceiling(self, level: float) -> bool:
        least = _CEILING_ABOVE_CAMERA if self.floor is None else self.floor + _CEILING_HEIGHT
        above = self.heights > level + _CEILING_MARGINS * self.margins
        return bool(level > least and np.mean(above) < _BEYOND_ROOM)

    @cached_property
    def bearings(self) -> np.ndarray:
        """(P,) radians about the vertical, from the middle of the view."""
        ahead = self.points.mean(axis=0)
        ahead -= self.gravity * (ahead @ self.gravity)
        return np.arctan2(self.points @ np.cross(self.gravity, ahead), self.points @ ahead)

    def _is_wall(self, index: int) -> bool:
        """It reaches above furniture, or it is not overtopped by anything that stands behind it."""
        own = self.owned[index]
        top = self.heights[own].max()
        plane = self.layout.equations[index]
        behind = self.points @ plane[:3] + plane[3] < -_WALL_MARGINS * self.margins
        bearings = self.bearings
        in_line = (bearings >= bearings[own].min()) & (bearings <= bearings[own].max())
        overtopping = behind & in_line & (self.heights > top)
        if np.count_nonzero(overtopping) > _OVERTOPPED * len(own):
            return self.floor is not None and top - self.floor > _ABOVE_FURNITURE
        return bool(top > _LOW_WALL_TOP or np.mean(behind) < _BEYOND_ROOM)
