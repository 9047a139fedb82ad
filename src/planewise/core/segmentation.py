"""What every model returns: a label map and its planes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import FrameData, Source


@dataclass(frozen=True, eq=False)
class PlaneData:
    """The stored values of a `planewise.Plane`."""

    id: int  # its value in the label map
    normal: np.ndarray  # (3,) unit length, facing the camera
    offset: float  # metres; normal @ x + offset == 0
    pixels: int  # in the label map
    rms: float  # metres from the plane, over its pixels that have depth
    score: float  # 0 to 1: the network's mean probability that it is flat

    def signed_distance(self, points: np.ndarray) -> np.ndarray:
        """Metres in front of the plane: (..., 3) -> (...)."""
        return points @ self.normal + self.offset


@dataclass(frozen=True, eq=False, kw_only=True)
class SegmentationData:
    """The contents of a `planewise.Segmentation`."""

    labels: np.ndarray = field(repr=False)  # (H, W) int32; 0 is no plane
    planes: list[PlaneData]  # largest first
    camera: Camera
    model: str
    scale: Literal["measured", "estimated"] = "measured"
    depth: np.ndarray | None = field(default=None, repr=False)  # (H, W) metres, if predicted
    source: Source = field(default_factory=Source)
    frame: FrameData | None = field(default=None, repr=False)  # None after `load`

    @property
    def equations(self) -> np.ndarray:
        """(N, 4) normal and offset, indexed by id; zeros where no plane has that id."""
        return equations_of(self.planes)


def equations_of(planes: Sequence[PlaneData]) -> np.ndarray:
    rows = np.zeros((max((plane.id for plane in planes), default=0) + 1, 4))
    for plane in planes:
        rows[plane.id] = *plane.normal, plane.offset
    return rows
