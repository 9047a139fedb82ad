"""What the `Segmenter` expects of each model."""

from typing import NamedTuple, Protocol

import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import FrameData
from planewise.core.segmentation import PlaneData


class Output(NamedTuple):
    labels: np.ndarray  # (H, W) int32
    planes: list[PlaneData]
    depth: np.ndarray | None = None  # (H, W) metres, from a model that predicts them


class Pipeline(Protocol):
    def __call__(self, frame: FrameData, camera: Camera) -> Output:
        """The frame has every part that the model reads."""
