"""What each plane is: its orientation, and whether it is floor, wall, ceiling or table."""

import numpy as np

ORIENTATIONS = ("horizontal", "vertical", "slanted", "unknown")
KINDS = ("floor", "wall", "ceiling", "table", "other", "unknown")
_TILT = np.radians(10)
_STEP = 0.1  # metres by which something must lie beyond a plane to count
_STANDING = 1.0  # metres below the camera, from which the lowest surface is surely the floor
_FLOOR_SPAN = 2.5  # metres; a nearer surface must be this long
_TABLE_HEIGHTS = (0.3, 1.25)  # metres
_LEAST_AREAS = {"table": 0.1, "wall": 0.3, "ceiling": 0.3}  # square metres


def orientations_of(normals: np.ndarray, gravity: np.ndarray | None, slack: float) -> list[str]:
    if gravity is None:
        return ["unknown"] * len(normals)
    angles = np.arccos(np.minimum(abs(normals @ gravity), 1))
    tilt = _TILT * slack**0.5
    return np.select(
        [angles < tilt, angles > np.pi / 2 - tilt], ORIENTATIONS[:2], "slanted"
    ).tolist()


def classify(
    planes: np.ndarray,
    orientations: list[str],
    areas: np.ndarray,
    points: np.ndarray,
    owners: np.ndarray,
    gravity: np.ndarray | None,
    slack: float,
) -> list[str]:
    """`points` (P, 3) sample the image's planar pixels evenly; `owners` index their `planes`.

    Floors, walls and ceilings bound a room, so little is seen beyond them.
    """
    kinds = ["unknown" if gravity is None else "other"] * len(planes)
    if gravity is None or not len(points):
        return kinds
    heights = -points @ gravity
    ranges = np.sqrt(np.einsum("ij,ij->i", points, points))
    owned = {int(index): owners == index for index in np.flatnonzero(np.bincount(owners))}
    levels = {
        index: float(np.sort(heights[own])[np.count_nonzero(own) // 2])
        for index, own in owned.items()
    }
    margins = slack * (_STEP + 0.01 * ranges)
    facing_up = planes[:, :3] @ gravity < 0
    lower = {
        i: np.count_nonzero(heights < levels[i] - margins) / len(heights)
        for i in owned
        if orientations[i] == "horizontal"
    }
    lowest = [index for index, share in lower.items() if facing_up[index] and share < 0.01]
    floor = None
    if lowest:
        span = max(
            np.linalg.norm(np.ptp(points.T.compress(owned[index], axis=1), axis=1))
            for index in lowest
        )
        level = min(levels[index] for index in lowest)
        floor = level if -level > _STANDING or span > _FLOOR_SPAN else None

    for index, own in owned.items():
        level = levels[index]
        kind = "other"
        if index in lowest:
            kind = (
                "unknown"
                if floor is None
                else "floor"
                if level < floor + 1.5 * _STEP * slack
                else kind
            )
        elif index in lower and facing_up[index]:
            drop = level - (heights.min() if floor is None else floor)
            kind = "table" if _TABLE_HEIGHTS[0] < drop < _TABLE_HEIGHTS[1] else kind
        elif index in lower:
            high = level > 0.2 if floor is None else level - floor > 1.9
            kind = "ceiling" if high and np.mean(heights > level + 4 * margins) < 0.02 else kind
        elif orientations[index] == "vertical":
            kind = "wall" if _is_wall(planes[index], own, points, heights, margins, floor) else kind
        kinds[index] = kind if areas[index] >= _LEAST_AREAS.get(kind, 0) else "other"
    return kinds


def _is_wall(
    plane: np.ndarray,
    own: np.ndarray,
    points: np.ndarray,
    heights: np.ndarray,
    margins: np.ndarray,
    floor: float | None,
) -> bool:
    """It reaches above furniture, or it is not overtopped by anything that stands behind it."""
    top = heights[own].max()
    behind = points @ plane[:3] + plane[3] < -1.5 * margins
    bearings = points[:, 0] / points[:, 2]
    columns = (bearings >= bearings[own].min()) & (bearings <= bearings[own].max())
    overtopping = behind & columns & (heights > top)
    if np.count_nonzero(overtopping) > 0.1 * np.count_nonzero(own):
        return floor is not None and top - floor > 2.3
    return bool(top > -0.4 or np.mean(behind) < 0.02)
