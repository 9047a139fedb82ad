"""Find the planes in an indoor view."""

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.geometry.tracking import Tracker
from planewise.io.frames import Frame
from planewise.io.planes import Plane
from planewise.io.recordings import Recording, read_frames
from planewise.io.results import Segmentation
from planewise.runtime.segmenter import Segmenter, segment

__version__ = "0.2.0"
__all__ = [
    "Camera",
    "Frame",
    "Plane",
    "PlanewiseError",
    "Recording",
    "Segmentation",
    "Segmenter",
    "Tracker",
    "load",
    "read_frames",
    "segment",
]

load = Segmentation.load
