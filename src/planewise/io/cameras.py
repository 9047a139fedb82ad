"""Camera files and named presets."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.io.depth import parse_unit
from planewise.io.files import AnyPath, check_version, naming, read_json

FORMAT_VERSION = 1  # of a frame folder; a camera file without one is version 1
_FIELDS = ("width", "height", "fx", "fy", "cx", "cy")


@dataclass(frozen=True)
class Calibration:
    camera: Camera
    depth_unit: float | None  # metres per stored step
    origin: str
    file: Path | None = None
    pose: Any = None  # (4, 4) camera to world, as the file gives it


# fx, fy, cx, cy at 640×480, and the depth unit where the name settles it.
PRESETS = {
    "tum-fr1": (517.3, 516.5, 318.6, 255.3, 1 / 5000),
    "tum-fr2": (520.9, 521.0, 325.1, 249.7, 1 / 5000),
    "tum-fr3": (535.4, 539.2, 320.1, 247.6, 1 / 5000),
    "icl-nuim": (481.2, 480.0, 319.5, 239.5, 1 / 5000),
    "7-scenes": (585.0, 585.0, 320.0, 240.0, 1 / 1000),
    "nyu": (518.858, 519.470, 325.582, 253.736, None),
    "kinect-v1": (525.0, 525.0, 319.5, 239.5, None),
}


def read_calibration(camera: Camera | AnyPath) -> Calibration:
    """`camera` is a `Camera`, a preset's name or a JSON file."""
    if isinstance(camera, Camera):
        return Calibration(camera, None, "argument")
    if isinstance(camera, str) and camera.lower() in PRESETS:
        fx, fy, cx, cy, unit = PRESETS[camera.lower()]
        preset = Camera(width=640, height=480, fx=fx, fy=fy, cx=cx, cy=cy)
        return Calibration(preset, unit, f"preset {camera.lower()}")
    path = Path(camera)
    if not path.is_file():
        raise PlanewiseError(
            f"{path}: no such camera file or preset; give a file or one of {', '.join(PRESETS)}"
        )
    fields = read_json(path, "camera JSON file")
    if isinstance(fields, dict):
        check_version(path, fields.get("format_version", 1), FORMAT_VERSION)
    with naming(path):
        found = camera_from_json(fields)
        if not (0.05 < found.cx / found.width < 0.95 and 0.05 < found.cy / found.height < 0.95):
            raise PlanewiseError(
                f"the centre ({found.cx:g}, {found.cy:g}) does not fit a {found.width}x"
                f"{found.height} image; state the size that these intrinsics are for"
            )
        unit = None if fields.get("depth_unit") is None else parse_unit(fields["depth_unit"])
    return Calibration(found, unit, f"file {path.name}", path, fields.get("pose"))


def camera_from_json(fields: Any) -> Camera:
    missing = [name for name in _FIELDS if not isinstance(fields, dict) or name not in fields]
    if missing:
        raise PlanewiseError(
            f"the camera lacks {', '.join(missing)}; write one object with {', '.join(_FIELDS)}"
        )
    return Camera(**{name: fields[name] for name in _FIELDS}, distortion=fields.get("distortion"))


def camera_to_json(camera: Camera) -> dict[str, Any]:
    return {name: value for name, value in asdict(camera).items() if value is not None}
