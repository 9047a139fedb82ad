"""The public `Material`, and how its texture lies on a plane."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import AnyPath
from planewise.properties.extents import plane_axes
from planewise.results.choices import Choice
from planewise.results.plane import Plane

Look = AnyPath | np.ndarray | Sequence[int]
_WIDTHS = (0.001, 1000)  # metres
_IMAGE_DOWN = np.array([1e-6, 1, 1e-6])
_LEVEL = np.cos(np.radians(40))  # a plane whose normal is nearer to the vertical lies, or hangs
_UPRIGHT = 0.2  # the largest cosine between a wall's normal and a floor's


@dataclass(frozen=True, eq=False)
class Material:
    """A texture or a colour for the planes of some ids or classes.

    `texture` is an image, its file, RGB from 0 to 255, or a colour such as "#c0d8e0". It repeats
    every `width` metres, and is turned anticlockwise by `rotation` degrees.
    """

    planes: Choice | Iterable[Choice]
    texture: Look
    width: float = 1.0
    rotation: float = 0.0

    def __post_init__(self) -> None:
        least, most = _WIDTHS
        if not least <= self.width <= most:
            raise PlanewiseError(f"a texture's width is {self.width:g} m; give {least} to {most}")
        if not math.isfinite(self.rotation):
            raise PlanewiseError(f"a texture's rotation is {self.rotation}; give it in degrees")

    def to_repeats(self, axes: np.ndarray, plane: Plane, aspect: float) -> np.ndarray:
        """(3, 3) from a ray to (u, v, 1) over its depth, in repeats of a texture whose width over
        its height is `aspect`. `axes` (3, 2) are its right and up before the rotation."""
        angle = math.radians(self.rotation)
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        sides = axes @ turn * [self.width, -self.width / aspect]
        # From the point nearest to the camera, a pattern runs on across pieces of one surface.
        return np.linalg.inv(np.column_stack([sides, -plane.offset * plane.normal]))


def materials_of(
    planes: Any, texture: Look | None, width: float, rotation: float
) -> list[Material]:
    """From the arguments of `retexture`, in either of their forms."""
    if texture is not None:
        return [Material(planes, texture, width, rotation)]
    materials = list(planes) if isinstance(planes, Iterable) else [planes]
    if not materials or not all(isinstance(material, Material) for material in materials):
        raise PlanewiseError("nothing to lay; give planes and a texture, or a list of materials")
    if (width, rotation) != (Material.width, Material.rotation):
        raise PlanewiseError("each Material has its own width and rotation; give them there")
    return materials


def texture_axes(plane: Plane, planes: Sequence[Plane], gravity: np.ndarray | None) -> np.ndarray:
    """(3, 2) right and up. Wallpaper hangs straight, and boards run along the largest wall."""
    down = _IMAGE_DOWN if gravity is None else gravity
    if abs(plane.normal @ down) < _LEVEL:
        return plane_axes(plane.normal, np.cross(plane.normal, down))
    walls = (other for other in planes if other.kind == "wall")
    wall = next((other for other in walls if abs(other.normal @ plane.normal) < _UPRIGHT), None)
    right = plane.pose[:3, 0] if wall is None else np.cross(wall.normal, down)
    return plane_axes(plane.normal, right)
