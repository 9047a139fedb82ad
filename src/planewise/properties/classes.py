"""What each plane is: its orientation, and whether it is floor, wall, ceiling or table.

Floors, walls and ceilings bound a room, so little is seen beyond them. Heights are metres above
the camera.
"""

import numpy as np

ORIENTATIONS = ("horizontal", "vertical", "slanted", "unknown")
KINDS = ("floor", "wall", "ceiling", "table", "other", "unknown")

_TILT = np.radians(10)  # within which a plane is horizontal or vertical
_MARGIN = 0.1  # metres by which a point must lie beyond a plane to count
_MARGIN_GROWTH = 0.01  # more, for each metre of its range
_LEAST_AREAS = {"table": 0.1, "wall": 0.3, "ceiling": 0.3}  # square metres

_BELOW_FLOOR = 0.01  # share of the points that may lie lower
_STANDING = 1.0  # metres below the camera, from which the lowest surface is surely the floor
_FLOOR_SPAN = 2.5  # metres; a nearer surface must be this long
_FLOOR_THICKNESS = 0.15  # metres within which other pieces are floor too
_TABLE_HEIGHTS = (0.3, 1.25)  # metres above the floor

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
    planes: np.ndarray,  # (N, 4) normal and offset
    orientations: list[str],
    areas: np.ndarray,  # (N,) square metres
    points: np.ndarray,  # (P, 3) an even sample of the image's planar pixels
    owners: np.ndarray,  # (P,) index of each one's plane
    gravity: np.ndarray | None,
    slack: float,  # on the margins, for planes that were not measured
) -> list[str]:
    kinds = ["unknown" if gravity is None else "other"] * len(planes)
    if gravity is None or not len(points):
        return kinds
    room = _Room(planes, orientations, points, owners, gravity, slack)
    for index in room.owned:
        kind = room.kind_of(index, orientations[index])
        kinds[index] = kind if areas[index] >= _LEAST_AREAS.get(kind, 0) else "other"
    return kinds


class _Room:
    """The sampled points of one view, with the floor's height if that can be told."""

    def __init__(
        self,
        planes: np.ndarray,
        orientations: list[str],
        points: np.ndarray,
        owners: np.ndarray,
        gravity: np.ndarray,
        slack: float,
    ) -> None:
        self.planes = planes
        self.points = points
        self.slack = slack
        self.heights = -points @ gravity
        ranges = np.sqrt(np.einsum("ij,ij->i", points, points))
        self.margins = slack * (_MARGIN + _MARGIN_GROWTH * ranges)
        self.faces_up = planes[:, :3] @ gravity < 0
        self.owned = {int(index): owners == index for index in np.flatnonzero(np.bincount(owners))}
        self.levels = {
            index: float(np.sort(self.heights[own])[np.count_nonzero(own) // 2])
            for index, own in self.owned.items()
            if orientations[index] == "horizontal"
        }
        self.lowest = [
            index
            for index, level in self.levels.items()
            if self.faces_up[index] and np.mean(self.heights < level - self.margins) < _BELOW_FLOOR
        ]
        self.floor = self._floor_height()

    def kind_of(self, index: int, orientation: str) -> str:
        if orientation == "vertical":
            return "wall" if self._is_wall(index) else "other"
        if orientation != "horizontal":
            return "other"
        level = self.levels[index]
        if index in self.lowest:
            if self.floor is None:
                return "unknown"
            return "floor" if level < self.floor + _FLOOR_THICKNESS * self.slack else "other"
        if self.faces_up[index]:
            height = level - (self.heights.min() if self.floor is None else self.floor)
            return "table" if _TABLE_HEIGHTS[0] < height < _TABLE_HEIGHTS[1] else "other"
        return "ceiling" if self._is_ceiling(level) else "other"

    def _floor_height(self) -> float | None:
        """That of the lowest surface, unless it may as well be a desk."""
        if not self.lowest:
            return None
        span = max(
            np.linalg.norm(np.ptp(self.points.T.compress(self.owned[index], axis=1), axis=1))
            for index in self.lowest
        )
        level = min(self.levels[index] for index in self.lowest)
        return level if -level > _STANDING or span > _FLOOR_SPAN else None

    def _is_ceiling(self, level: float) -> bool:
        least = _CEILING_ABOVE_CAMERA if self.floor is None else self.floor + _CEILING_HEIGHT
        above = self.heights > level + _CEILING_MARGINS * self.margins
        return bool(level > least and np.mean(above) < _BEYOND_ROOM)

    def _is_wall(self, index: int) -> bool:
        """It reaches above furniture, or it is not overtopped by anything that stands behind it."""
        own = self.owned[index]
        top = self.heights[own].max()
        distances = self.points @ self.planes[index, :3] + self.planes[index, 3]
        behind = distances < -_WALL_MARGINS * self.margins
        bearings = self.points[:, 0] / self.points[:, 2]
        in_line = (bearings >= bearings[own].min()) & (bearings <= bearings[own].max())
        overtopping = behind & in_line & (self.heights > top)
        if np.count_nonzero(overtopping) > _OVERTOPPED * np.count_nonzero(own):
            return self.floor is not None and top - self.floor > _ABOVE_FURNITURE
        return bool(top > _LOW_WALL_TOP or np.mean(behind) < _BEYOND_ROOM)
