"""Find the planes in an indoor view."""

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.core.segmentation import Plane
from planewise.io.frames import Frame
from planewise.io.results import Segmentation
from planewise.runtime.segmenter import Segmenter, segment

__version__ = "0.1.0"
__all__ = [
    "Camera",
    "Frame",
    "Plane",
    "PlanewiseError",
    "Segmentation",
    "Segmenter",
    "load",
    "segment",
]

load = Segmentation.load
