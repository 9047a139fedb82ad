"""Where a camera stands, where it points, and how it is rolled."""

import math
from typing import NamedTuple

import numpy as np

from planewise.synth.solids import Builder, Vector, rotation

LEVEL_ALONG_Y = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # the camera's axes in the world
# Ranges of pitch in radians, and the share of views in a room that each takes over.
_GLANCES = (
    ((0.3, 1.4), 0.05),  # at the ceiling
    ((-1.55, -0.8), 0.07),  # steeply down
    ((-0.8, 0.1), 0.2),  # at what stands beside the eye
)
_CLOSER = 0.15  # share of views


class Viewpoint(NamedTuple):
    eye: Vector
    target: Vector
    field_of_view: float  # degrees, across the longer side

    def pose(self, roll: float) -> np.ndarray:
        """(4, 4) camera to world."""
        x, y, z = np.subtract(self.target, self.eye)
        turn = rotation(math.atan2(-x, y), math.atan2(z, math.hypot(x, y)), roll)
        pose = np.eye(4)
        pose[:3, :3] = turn @ LEVEL_ALONG_Y
        pose[:3, 3] = self.eye
        return pose


def toward(start: Vector, bearing: float, pitch: float, distance: float = 1.0) -> Vector:
    """The point at `distance` from `start`. A bearing of 0 is along +y."""
    x, y, z = start + distance * rotation(bearing, pitch)[:, 1]
    return x, y, z


def looking_around(b: Builder, viewpoint: Viewpoint) -> Viewpoint:
    """Most views look into the room. The rest look up, down or aside, or step closer."""
    draw = b.random()
    if b.chance(_CLOSER):
        x, y, z = viewpoint.eye
        across, along, _ = np.subtract(viewpoint.target, viewpoint.eye) * b.uniform(0.3, 0.8)
        viewpoint = viewpoint._replace(eye=(x + across, y + along, z))
    for pitches, share in _GLANCES:
        if draw < share:
            target = toward(viewpoint.eye, b.uniform(-1.6, 1.6), b.uniform(*pitches))
            return viewpoint._replace(target=target)
        draw -= share
    return viewpoint
