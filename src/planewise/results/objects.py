"""The public `StandingObject`: something that stands on a plane."""

from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from planewise.geometry.resample import resize_nearest
from planewise.properties.extents import smallest_rectangle
from planewise.properties.objects import Found

if TYPE_CHECKING:
    from shapely import Polygon

# Of a box of size 1 around the origin: the bottom four, counter-clockwise, and then the top four.
_CORNERS = (
    np.array([(x, y, z) for z, (x, y) in product((-1, 1), ((-1, -1), (1, -1), (1, 1), (-1, 1)))])
    / 2
)
_LEAST_WIDTH = 0.001  # metres; a single face, seen head-on, would have a footprint with no area


@dataclass(frozen=True, eq=False)
class StandingObject:
    """It describes the part that is in view. Things that touch are one object."""

    height: float  # metres from the plane to its highest point
    size: tuple[float, float, float]  # metres along its box's x, y and z: length, width, height
    pixels: int
    footprint: "Polygon" = field(repr=False)  # convex, in metres along the plane's own x and y
    pose: np.ndarray = field(repr=False)  # (4, 4) box to camera, from the box's centre; z is up
    _numbers: np.ndarray = field(repr=False)  # (H, W), shared by the objects of one plane
    _number: int = field(repr=False)

    @property
    def mask(self) -> np.ndarray:
        """(H, W) bool, at the size of the labels."""
        return self._numbers == self._number

    @property
    def box(self) -> np.ndarray:
        """(8, 3) corners in the camera frame: four on the plane, and then the four above them."""
        return (_CORNERS * self.size) @ self.pose[:3, :3].T + self.pose[:3, 3]


def describe_objects(
    found: Found, plane_pose: np.ndarray, shape: tuple[int, ...]
) -> list[StandingObject]:
    """Largest in the image first, with masks of this `shape`."""
    import shapely

    numbers = resize_nearest(found.numbers, shape)
    pixels = np.bincount(numbers.ravel(), minlength=len(found.heights) + 1).tolist()
    objects = []
    for number, (height, hull) in enumerate(zip(found.heights, found.hulls, strict=True), start=1):
        footprint = shapely.multipoints(hull).convex_hull.buffer(_LEAST_WIDTH / 2, quad_segs=1)
        size, pose = _box(shapely.get_coordinates(footprint), height)
        objects.append(
            StandingObject(
                height, size, pixels[number], footprint, plane_pose @ pose, numbers, number
            )
        )
    return sorted((each for each in objects if each.pixels), key=lambda each: -each.pixels)


def _box(outline: np.ndarray, height: float) -> tuple[tuple[float, float, float], np.ndarray]:
    """The size of the smallest upright box over an (N, 2) outline, and its (4, 4) pose."""
    centre, length, width, (cosine, sine) = smallest_rectangle(outline)
    pose = np.eye(4)
    pose[:2, :2] = [[cosine, -sine], [sine, cosine]]
    pose[:3, 3] = (*centre, height / 2)
    return (length, width, height), pose
