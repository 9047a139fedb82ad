"""The transforms.json of nerfstudio and instant-ngp."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from planewise.core.camera import Camera
from planewise.io.cameras.calibration import FROM_OPENGL, Calibration, from_numbers
from planewise.io.cameras.distortion import opencv_distortion, refuse_model
from planewise.io.poses import known
from planewise.io.units import Unit, parse_unit

Fields = Mapping[str, Any]
_FOCALS = {"fl_x", "fl_y", "camera_angle_x", "camera_angle_y"}
_OTHER_LENSES = ("is_fisheye", "latlong", "equirectangular", "ftheta_p0")  # instant-ngp's flags
_LISTED = ("k1", "k2", "k3", "k4", "p1", "p2")  # the order of `distortion_params`


def is_transforms(document: Fields) -> bool:
    frames = document.get("frames")
    first = frames[0] if isinstance(frames, list) and frames else {}
    return bool(_FOCALS & {*document, *(first if isinstance(first, dict) else ())})


def image_paths(frame: Fields) -> tuple[PurePosixPath, PurePosixPath | None]:
    """The colour's and the depth's, from the file's folder."""
    color = PurePosixPath(frame["file_path"].replace("\\", "/"))
    depth = frame.get("depth_file_path") or frame.get("depth_path")
    return color, depth and PurePosixPath(depth.replace("\\", "/"))


def transforms_cameras(document: Fields) -> Iterator[Calibration]:
    """The shared camera, and one for each image that the file names."""
    if shared := frame_camera(document, {}):
        yield shared
    for frame in document.get("frames") or ():
        if own := frame_camera(document, frame):
            paths = filter(None, image_paths(frame))
            yield from (replace(own, image=str(path.with_suffix(""))) for path in paths)


def frame_camera(document: Fields, frame: Fields, with_lens: bool = True) -> Calibration | None:
    """With its pose and its unit. The frame's own values go before the shared ones."""
    fields = {**document, **frame}
    if not _FOCALS & fields.keys():
        return None
    distortion = _distortion(fields) if with_lens else None

    def build(width: int, height: int) -> Camera:
        fx = _focal(fields, "x", width)
        fy = _focal(fields, "y", height)
        # Both programs count from the corner of the first pixel.
        cx = fields.get("cx", width / 2) - 0.5
        cy = fields.get("cy", height / 2) - 0.5
        return from_numbers(fx or fy, fy or fx, cx, cy, None, distortion).build(width, height)

    size = (int(fields["w"]), int(fields["h"])) if "w" in fields else None
    build(*size or (2, 2))  # a bad value is reported now, with the file's name
    return Calibration(build, size, unit=_unit(fields), pose=frame_pose(frame))


def frame_pose(frame: Fields) -> np.ndarray | None:
    if "transform_matrix" not in frame:
        return None
    rows = np.array(frame["transform_matrix"], float)
    pose = known(np.vstack([rows, (0, 0, 0, 1)]) if len(rows) == 3 else rows.reshape(4, 4))
    return None if pose is None else pose @ FROM_OPENGL


def _focal(fields: Fields, axis: str, side: int) -> float | None:
    angle = fields.get(f"camera_angle_{axis}")
    return fields.get(f"fl_{axis}") or (angle and side / 2 / math.tan(angle / 2))


def _distortion(fields: Fields) -> list[float] | None:
    for flag in _OTHER_LENSES:
        if fields.get(flag):
            refuse_model(flag.removeprefix("is_"))
    listed = fields.get("distortion_params")
    named = fields if listed is None else dict(zip(_LISTED, listed, strict=True))
    coefficients = [named.get(key, 0) for key in ("k1", "k2", "p1", "p2", "k3")]
    distortion = opencv_distortion(fields.get("camera_model"), coefficients)
    if named.get("k4"):  # a term in the eighth power, which OpenCV does not have
        refuse_model("with k1 to k4")
    return distortion


def _unit(fields: Fields) -> Unit | None:
    for key in ("depth_unit_scale_factor", "integer_depth_scale"):
        if key in fields:
            return parse_unit(fields[key])
    return None if "depth_path" in fields else Unit(0.001)  # instant-ngp has no default
