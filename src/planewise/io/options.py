"""What the user says about the frames to be read."""

from dataclasses import dataclass

from planewise.core.camera import Camera
from planewise.core.files import AnyPath
from planewise.io.gravity import GravityOption

DEPTH_KINDS = ("z", "ray", "disparity")


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about the frames. It overrides what their files say."""

    camera: Camera | AnyPath | None = None
    depth_unit: str | float | None = None
    depth_kind: str | None = None  # one of DEPTH_KINDS
    baseline: float | None = None  # metres between a stereo pair
    disparity_offset: float = 0.0  # pixels; Middlebury's doffs
    gravity: GravityOption | None = None
    keep_plateaus: bool = False
    ignore_depth: bool = False
    color_topic: str | None = None
    depth_topic: str | None = None
