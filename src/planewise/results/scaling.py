"""One thing that the user measured in a photo, and how large the planes make it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.results.plane import Plane

# Two pixels (x, y), and the metres between what they show.
KnownLength = tuple[Sequence[float], Sequence[float], float]

_METRES = (0.001, 1000)
_LEAST_PIXELS = 5  # between the ends of a length
_LOOKING_DOWN = np.array([0, 0.7, 0.7])  # gravity, for a close-up that does not tell
_FACING_UP = 0.65  # cosine of the largest angle between the ground's normal and up


@dataclass(frozen=True)
class ScaleReference:
    """One of the two is given."""

    camera_height: float | None  # metres above the floor
    length: KnownLength | None

    def __post_init__(self) -> None:
        if (self.camera_height is None) == (self.length is None):
            raise PlanewiseError(
                "the scale comes from a camera height or a length; give one of them"
            )
        least, most = _METRES
        if not least <= self.metres <= most:
            raise PlanewiseError(f"{self.name} is {self.metres:g} m; give {least} to {most} metres")

    @property
    def name(self) -> str:
        return "the camera's height" if self.length is None else "the known length"

    @property
    def metres(self) -> float:
        return self.length[2] if self.length else (self.camera_height or 0)


def length_between(length: KnownLength, point_at: Callable[..., np.ndarray | None]) -> float:
    """As the planes have it."""
    first, second, _ = length
    ends = []
    for x, y in (first, second):
        if (point := point_at(x, y)) is None:
            raise PlanewiseError(
                f"({x:g}, {y:g}) lies on no plane; put the length's ends on planes"
            )
        ends.append(point)
    if np.linalg.norm(np.subtract(first, second)) < _LEAST_PIXELS:
        raise PlanewiseError(f"the length is under {_LEAST_PIXELS} pixels; choose a longer one")
    return float(np.linalg.norm(ends[0] - ends[1]))


def height_above_ground(planes: Sequence[Plane], gravity: np.ndarray | None) -> float:
    """A view that is no room has no classes. Its ground is the largest plane that faces up."""
    down = _LOOKING_DOWN if gravity is None else gravity
    floors = [plane for kind in ("floor", "rug") for plane in planes if plane.kind == kind]
    unknown = (plane for plane in planes if plane.kind == "unknown")
    floors += [plane for plane in unknown if -plane.normal @ down > _FACING_UP]
    if not floors:
        raise PlanewiseError("no floor is in view for the camera's height; give a known length")
    return floors[0].offset
