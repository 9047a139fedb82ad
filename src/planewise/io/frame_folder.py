"""Writing a frame into a frame folder."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.errors import OptionError, PlanewiseError
from planewise.core.files import write_atomically, write_json
from planewise.core.frame import SATURATED, Frame
from planewise.io.cameras import FORMAT_VERSION, camera_to_json
from planewise.io.images import encode_image

_DEPTH_UNITS = (1e-4, 2e-4, 5e-4, 1e-3, 1e-2)  # metres per step; the finest that fits is used
_ENDINGS = (
    *("color.png", "color.jpg", "depth.png", "depth.npy", "camera.json"),
    *("planes.png", "planes.json", "ignore.png", "masks.json", "classes.png"),
)


def frame_files(folder: Path, name: str) -> list[Path]:
    """The files that a frame and its labels may have."""
    return [folder / f"{name}.{ending}" for ending in _ENDINGS]


def write_frame(folder: Path, name: str, frame: Frame) -> None:
    """Add the whole frame, under a name that the folder does not hold yet."""
    for path in frame_files(folder, name):
        if path.exists():
            raise PlanewiseError(f"{path}: already exists; choose another folder")
    if frame.camera is None:
        raise OptionError(f"{name}: a frame folder needs the frame's camera; pass --camera")
    fields: dict[str, Any] = {"format_version": FORMAT_VERSION, **camera_to_json(frame.camera)}
    images = {} if frame.color is None else {"color": frame.color}
    if frame.depth is not None:
        fitting = (unit for unit in _DEPTH_UNITS if frame.depth.max() < unit * (SATURATED - 1))
        fields["depth_unit"] = next(fitting, _DEPTH_UNITS[-1])
        steps = np.round(frame.depth / fields["depth_unit"])
        images["depth"] = np.where(steps < SATURATED, steps, 0).astype(np.uint16)
    write_json(folder / f"{name}.camera.json", fields | _optional_fields(frame))
    for part, pixels in images.items():
        write_atomically(folder / f"{name}.{part}.png", encode_image(pixels, "PNG"))


def _optional_fields(frame: Frame) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if frame.pose is not None:
        fields["pose"] = frame.pose.tolist()
    if frame.gravity is not None and frame.gravity.any():  # zeros mean that it is unknown
        fields["gravity"] = frame.gravity.tolist()
    if frame.timestamp is not None and math.isfinite(frame.timestamp):
        fields["timestamp"] = float(frame.timestamp)
    if not frame.source.registered:
        fields["registered"] = False
    return fields
