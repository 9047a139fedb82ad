"""The table of solids that makes a scene, and a builder that fills it. World z is up; metres."""

import colorsys
import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Vector = tuple[float, float, float]

BOX, CONE, BALL, SOFT = range(4)
PLAIN, STRIPES, TILES, BLOTCHES, GRAIN, PATCHES, POSTERS = range(7)
MAX_CUTS = 3
FACES = 6 + MAX_CUTS  # a box's sides (-x, +x, -y, +y, -z, +z), then its cuts

SOLID = np.dtype(
    [
        ("shape", "i4"),
        ("item", "i4"),  # coplanar faces of one item are one surface
        ("centre", "f8", 3),
        ("axes", "f8", (3, 3)),  # columns: the solid's own axes
        ("half", "f8", 3),  # half the bounding box along those axes
        ("cuts", "f8", (MAX_CUTS, 4)),  # BOX keeps n·x <= d; zero rows cut nothing
        ("taper", "f8"),  # CONE: top radius over bottom radius
        ("rounding", "f8"),  # SOFT: corner radius
        ("bump", "f8"),  # SOFT: height of the folds
        ("wave", "f8", 3),  # SOFT: the folds' radians per metre along each axis
        ("bend", "f8"),  # SOFT: how far the ends bow along y
        ("colors", "f8", (2, 3)),
        ("pattern", "i4"),
        ("repeat", "f8"),  # pattern periods per metre
    ],
    align=True,
)
_NO_CUTS = [(0.0, 0.0, 0.0, 0.0)] * MAX_CUTS


class Material(NamedTuple):
    colors: tuple[Vector, Vector]
    pattern: int
    repeat: float


def rotation(yaw: float = 0.0, pitch: float = 0.0, roll: float = 0.0) -> np.ndarray:
    """Turn about y by `roll`, then about x by `pitch`, then about z by `yaw`: (3, 3)."""
    cy = math.cos(yaw)
    sy = math.sin(yaw)
    cp = math.cos(pitch)
    sp = math.sin(pitch)
    cr = math.cos(roll)
    sr = math.sin(roll)
    return np.array(
        [
            [cy * cr - sy * sp * sr, -sy * cp, cy * sr + sy * sp * cr],
            [sy * cr + cy * sp * sr, cy * cp, sy * sr - cy * sp * cr],
            [-cp * sr, sp, cp * cr],
        ]
    )


class Builder(random.Random):
    """A seeded source of random choices that also collects solids, one item at a time."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self._rows: list[tuple[object, ...]] = []
        self._item = 0
        self.begin((0, 0, 0), 0)

    def table(self) -> np.ndarray:
        return np.array(self._rows, dtype=SOLID)

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random()

    def angle(self) -> float:
        return self.uniform(-math.pi, math.pi)

    def begin(
        self, origin: Vector, yaw: float, paint: Material | None = None, bevel: float = 0
    ) -> None:
        """Start an item. Its solids are placed relative to `origin`, turned by `yaw`.

        Most items with a `bevel` get the edges of their boxes rounded by up to that radius.
        """
        self._bevel = bevel * self.uniform(0.3, 1) * self.chance(0.7)
        self._item += 1
        self.origin = origin
        self.yaw = yaw
        self._axes = rotation(yaw)
        self.paint = paint or self.material()

    def to_world(self, point: Vector) -> Vector:
        cos = math.cos(self.yaw)
        sin = math.sin(self.yaw)
        x, y, z = point
        origin = self.origin
        return origin[0] + cos * x - sin * y, origin[1] + sin * x + cos * y, origin[2] + z

    def material(self, patterns: Sequence[int] = (PLAIN, PLAIN, PLAIN, *range(6))) -> Material:
        first = self._color()
        second = self._color()
        if self.chance(0.5):
            dim = self.uniform(0.5, 0.95)
            second = (first[0] * dim, first[1] * dim, first[2] * dim)
        return Material((first, second), self.choice(patterns), self.log_uniform(1.5, 25))

    def black(self) -> Material:
        grey = self.uniform(0.005, 0.06)
        return Material(((grey,) * 3, (2 * grey,) * 3), PLAIN, 1)

    def _color(self) -> Vector:
        if self.chance(0.3):  # many real things are white, so neighbours often match
            return colorsys.hsv_to_rgb(self.random(), self.uniform(0, 0.1), self.uniform(0.75, 0.9))
        hue = self.uniform(0.03, 0.14) if self.chance(0.5) else self.random()
        return colorsys.hsv_to_rgb(hue, 0.9 * self.random() ** 1.5, self.uniform(0.05, 0.95))

    def add(
        self,
        shape: int,
        centre: Vector,
        size: Vector,
        *,
        turn: np.ndarray | None = None,
        paint: Material | None = None,
        cuts: Sequence[tuple[float, ...]] = (),
        taper: float = 1.0,
        rounding: float = 0.0,
        bump: float = 0.0,
        wave: Vector = (0, 0, 0),
        bend: float = 0.0,
    ) -> None:
        """Add a solid to the current item. `size` leaves out the room that folds and bends take."""
        if shape == BOX and self._bevel and not cuts:
            shape = SOFT
            rounding = min(self._bevel, 0.4 * min(size))
        axes = self._axes if turn is None else self._axes @ turn
        half = (size[0] / 2 + bump, size[1] / 2 + bump + abs(bend) / 2, size[2] / 2 + bump)
        form = (
            [*cuts, *_NO_CUTS][:MAX_CUTS],
            taper,
            min(rounding, min(size) / 2),
            bump,
            wave,
            bend,
        )
        place = (self.to_world(centre), axes, half)
        self._rows.append((shape, self._item, *place, *form, *(paint or self.paint)))

    def slab(
        self,
        x: tuple[float, float],
        y: tuple[float, float],
        z: tuple[float, float],
        paint: Material | None = None,
    ) -> None:
        """Add a box by its extent along each of the item's axes."""
        centre = (sum(x) / 2, sum(y) / 2, sum(z) / 2)
        self.add(BOX, centre, (abs(x[1] - x[0]), abs(y[1] - y[0]), abs(z[1] - z[0])), paint=paint)

    def lump(self, centre: Vector, size: Vector, turn: np.ndarray | None = None) -> None:
        """Add a rounded, folded thing such as a cushion, a bag or a limb."""
        extent = sorted(size)[1]
        wave = self.uniform(5, 14) / extent
        self.add(
            SOFT,
            centre,
            size,
            turn=turn,
            rounding=min(size) * self.uniform(0.3, 0.5),
            bump=extent * self.uniform(0.03, 0.08),
            wave=(wave * self.uniform(0.5, 1), wave * self.uniform(0.5, 1), wave * 0.7),
        )
