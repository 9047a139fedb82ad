"""What the `Segmenter` expects of each model."""

from typing import NamedTuple, Protocol

import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import Frame
from planewise.extraction.steps.statistics import PlaneTable


class Output(NamedTuple):
    labels: np.ndarray  # (H, W) int32
    planes: PlaneTable
    depth: np.ndarray | None = None  # (H, W) metres, from a model that predicts them
    up: np.ndarray | None = None  # (D,) probabilities over `geometry.directions.DIRECTIONS`
    kinds: list[str] | None = None  # of each plane, from a model that recognises them
    has_scale: bool = True


class Pipeline(Protocol):
    def __call__(self, frame: Frame, camera: Camera) -> Output:
        """The frame has every part that the model reads.

        A model that has several details also takes the keyword `detail`, and one that can be
        prompted takes `boxes` and `points`.
        """
