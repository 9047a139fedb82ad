"""Writing a frame and its labels into a frame folder."""

from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import write_atomically, write_json
from planewise.core.frame import SATURATED, Frame
from planewise.io.cameras import FORMAT_VERSION, camera_to_json
from planewise.io.images import encode_image

_DEPTH_UNITS = (1e-4, 2e-4, 5e-4, 1e-3, 1e-2)
_ENDINGS = (
    *("color.png", "color.jpg", "depth.png", "depth.npy", "camera.json"),
    *("planes.png", "planes.json", "ignore.png", "masks.json"),
)


def write_frame(
    folder: Path, name: str, frame: Frame, earlier: Container[str] | None = None
) -> None:
    """Add colour, depth and camera under a name that the folder does not hold yet.

    A job that may write a frame twice names the files that were there `earlier`, in lower case.
    """
    assert frame.camera is not None
    for ending in _ENDINGS:
        path = folder / f"{name}.{ending}"
        if (earlier is None or path.name.casefold() in earlier) and path.exists():
            raise PlanewiseError(f"{path}: already exists; choose another folder")
    fields: dict[str, Any] = {"format_version": FORMAT_VERSION, **camera_to_json(frame.camera)}
    images = {} if frame.color is None else {"color": frame.color}
    if frame.depth is not None:
        fitting = (unit for unit in _DEPTH_UNITS if frame.depth.max() < unit * (SATURATED - 1))
        fields["depth_unit"] = next(fitting, _DEPTH_UNITS[-1])
        steps = np.round(frame.depth / fields["depth_unit"])
        images["depth"] = np.where(steps < SATURATED, steps, 0).astype(np.uint16)
    if frame.pose is not None:
        fields["pose"] = frame.pose.tolist()
    write_json(folder / f"{name}.camera.json", fields)
    for part, pixels in images.items():
        write_atomically(folder / f"{name}.{part}.png", encode_image(pixels, "PNG"))
