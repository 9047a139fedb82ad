"""ROS's CameraInfo."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.io.cameras.calibration import Calibration, from_matrix
from planewise.io.cameras.distortion import opencv_distortion

_REGION = ("x_offset", "y_offset", "width", "height")


def ros_camera(info: Mapping[str, Any], rectified: bool) -> Calibration:
    """From its fields by their plain names: P for a rectified image, and K and D for a raw one."""
    size = (info["width"], info["height"])
    if rectified and np.any(info["p"]):
        whole = from_matrix(info["p"], size)
    else:
        distortion = opencv_distortion(info.get("distortionmodel"), info.get("d"))
        whole = from_matrix(info["k"], size, None if rectified else distortion)
    region = info.get("roi") or {}
    across, down = (int(info.get(key) or 1) for key in ("binningx", "binningy"))
    is_cropped = region.get("width") and region.get("height")
    if not is_cropped and across == down == 1:
        return whole
    left, top, width, height = (
        (int(region[key]) for key in _REGION) if is_cropped else (0, 0, *size)
    )

    if not (0 <= left <= size[0] - width and 0 <= top <= size[1] - height):
        raise PlanewiseError("the region of interest lies outside the image; correct roi")

    def build(*binned: int) -> Camera:
        return whole.camera().crop(left, top, width, height).resize(*binned)

    # Only the whole sensor's camera need be plausible.
    return replace(
        whole, build=build, size=(int(width // across), int(height // down)), trusted=True
    )
