"""A frame that is not read yet."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planewise.io.cameras.calibration import Calibration
from planewise.io.depth.stored import StoredDepth
from planewise.io.gravity import Direction
from planewise.io.units import Unit


@dataclass(frozen=True, slots=True)
class Entry:
    """Each part is a file, or a call that reads it."""

    name: str
    color: Path | Callable[[], np.ndarray] | None = None
    depth: Path | Callable[[], StoredDepth] | None = None
    camera: Path | Calibration | None = None
    pose: np.ndarray | Callable[[], np.ndarray | None] | None = None
    timestamp: float | None = None
    unit: Unit | None = None  # that a distinctive layout implies
    container: Path | None = None  # the file that holds the parts which are calls
    registered: bool = True  # whether colour and depth line up
    at_depth_size: bool = False  # resize the colour, because the camera is the depth's
    world_down: Direction | None = None  # in the pose's world, where the layout fixes it
