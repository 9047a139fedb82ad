"""Solid textures and lighting. They give colour edges that are not plane edges, and the reverse."""

import math
from typing import Any

import numpy as np

from planewise.jit import kernel
from planewise.synth.solids import BLOTCHES, GRAIN, PATCHES, POSTERS, STRIPES, TILES, Vector


@kernel
def _cell_noise(x: float, y: float, z: float) -> float:
    """A value in [0, 1) for each unit cube."""
    i = int(math.floor(x))  # noqa: RUF046
    j = int(math.floor(y))  # noqa: RUF046
    k = int(math.floor(z))  # noqa: RUF046  floats on a GPU
    code = i * 73856093 ^ j * 19349663 ^ k * 83492791
    code = ((code ^ code >> 13) & 0xFFFFFFF) * 1274126177
    return (code >> 16 & 1023) / 1024


@kernel
def _waves(x: float, y: float, z: float) -> float:
    return math.sin(x + 1.7 * math.sin(0.8 * y + 0.5 * z)) * math.sin(z + 0.6 * y - 0.3 * x)


@kernel
def _pattern(solid: Any, point: Vector) -> float:
    """How much of the solid's second colour shows at a point in its own frame."""
    shift = solid.item * 0.618 + 0.123
    x = point[0] * solid.repeat + shift
    y = point[1] * solid.repeat + shift
    z = point[2] * solid.repeat + shift
    if solid.pattern == STRIPES:
        return 1.0 * ((x if solid.item % 2 else z + y) % 1 < 0.3)
    if solid.pattern == TILES:
        return (
            1.0
            if min(x / 2 % 1, y / 2 % 1, z / 2 % 1) < 0.06
            else 0.3 * _cell_noise(x / 2, y / 2, z / 2)
        )
    if solid.pattern == BLOTCHES:
        return min(max(0.5 + 2 * _waves(4 * x, 4 * y, 4 * z), 0.0), 1.0)
    if solid.pattern == GRAIN:
        return 0.5 * _cell_noise(x / 5, 2 * y, 2 * z) + 0.25 + 0.25 * _waves(x, 15 * y, 15 * z)
    if solid.pattern == PATCHES:
        return _cell_noise(x, y, z) * _cell_noise(x * 0.37, y * 0.37, z * 0.37) * 1.5
    if solid.pattern == POSTERS and _cell_noise(point[0] * 2 + shift, 0.0, point[2] * 1.6) > 0.85:
        return 0.4 + 0.6 * _cell_noise(x, 0.0, z)
    return 0.0


@kernel
def shade(
    solid: Any, own_point: Vector, point: Vector, normal: Vector, lights: np.ndarray, ambient: float
) -> Vector:
    """RGB, about 0 to 1. `own_point` is in the solid's frame; the rest is in the camera's."""
    light = ambient * (1 - 0.2 * normal[1] + 0.1 * normal[0])
    for i in range(len(lights)):
        x = lights[i, 0] - point[0]
        y = lights[i, 1] - point[1]
        z = lights[i, 2] - point[2]
        distance = math.sqrt(x * x + y * y + z * z) + 1e-6
        lit = max(normal[0] * x + normal[1] * y + normal[2] * z, 0.0) / distance
        if i == 0:  # a mask in front of one light stands in for cast shadows
            lit *= min(
                max(2 + 6 * _waves(5 * x / distance, 5 * y / distance, 5 * z / distance), 0.2), 1.0
            )
        light += lights[i, 3] * lit * 1.6 / (1 + 0.2 * distance)
    mix = min(_pattern(solid, own_point), 1.0)
    colors = solid.colors
    return (
        light * (colors[0, 0] + mix * (colors[1, 0] - colors[0, 0])),
        light * (colors[0, 1] + mix * (colors[1, 1] - colors[0, 1])),
        light * (colors[0, 2] + mix * (colors[1, 2] - colors[0, 2])),
    )
