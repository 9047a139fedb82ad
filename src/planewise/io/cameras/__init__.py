"""Cameras from files and named presets, and choosing among several."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

from planewise.core.arrays import as_camera
from planewise.core.camera import Camera, same_aspect
from planewise.core.errors import PlanewiseError
from planewise.core.files import AnyPath, check_version, naming, reading, split_selector
from planewise.io.cameras import documents, texts
from planewise.io.cameras.calibration import Calibration
from planewise.io.units import NAMED_UNITS

FORMAT_VERSION = 1  # of a frame folder; a camera file without one is version 1
_TEXT = (".txt", ".csv", ".pincam", ".conf", ".tsv")

# Width, height, fx, fy, cx, cy, and the depth unit where the name settles it.
PRESETS = {
    "tum-fr1": (640, 480, 517.3, 516.5, 318.6, 255.3, "tum"),
    "tum-fr2": (640, 480, 520.9, 521.0, 325.1, 249.7, "tum"),
    "tum-fr3": (640, 480, 535.4, 539.2, 320.1, 247.6, "tum"),
    "tum": (640, 480, 525.0, 525.0, 319.5, 239.5, "tum"),
    "icl-nuim": (640, 480, 481.2, 480.0, 319.5, 239.5, "icl-nuim"),
    "7-scenes": (640, 480, 585.0, 585.0, 320.0, 240.0, "7-scenes"),
    "redwood": (640, 480, 525.0, 525.0, 319.5, 239.5, "redwood"),
    "replica-slam": (1200, 680, 600.0, 600.0, 599.5, 339.5, "replica-slam"),
    "nyu": (640, 480, 518.858, 519.470, 325.582, 253.736, None),
    "nyu-depth": (640, 480, 582.624, 582.691, 313.045, 238.444, None),
    "kinect-v1": (640, 480, 525.0, 525.0, 319.5, 239.5, None),
}


def preset(name: str) -> Calibration:
    width, height, fx, fy, cx, cy, unit = PRESETS[name]
    camera = Camera(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)
    origin = f"preset {name}"
    return replace(
        Calibration.of(camera, origin),
        unit=replace(NAMED_UNITS[unit], origin=origin) if unit else None,
        mirrored=name == "icl-nuim",
        registered=name not in ("7-scenes", "nyu-depth"),
    )


def read_calibrations(camera: Camera | AnyPath) -> list[Calibration]:
    """`camera` is a camera, a preset's name or a file. FILE#NAME picks one of a file's cameras."""
    if not isinstance(camera, str | PathLike):
        return [Calibration.of(as_camera(camera))]
    if isinstance(camera, str) and camera.lower() in PRESETS:
        return [preset(camera.lower())]
    path, wanted = split_selector(Path(camera))
    if not path.is_file():
        if str(camera).lower() in NAMED_UNITS:
            raise PlanewiseError(
                f"{camera}: has no fixed camera; give this scene's own camera file, and "
                f"--depth-unit {camera}"
            )
        raise PlanewiseError(
            f"{path}: no such camera file or preset; give a file or one of {', '.join(PRESETS)}"
        )
    found = _read_file(path)
    origin = f"file {path.name}"
    if wanted and wanted not in (names := [each.name for each in found]):
        raise PlanewiseError(f"{path}: has no camera {wanted}; name one of {', '.join(names[:20])}")
    return [
        replace(
            each, origin=origin, file=path, unit=each.unit and replace(each.unit, origin=origin)
        )
        for each in found
        if wanted in ("", each.name)
    ]


def _read_file(path: Path) -> list[Calibration]:
    faults = (KeyError, TypeError, IndexError, AttributeError, ArithmeticError)
    with reading(path, "camera file", *faults):
        if path.suffix.lower() in _TEXT:
            return texts.text_cameras(path)
        if path.suffix.lower() == ".bin":
            return texts.colmap_binary_cameras(path)
        document = documents.load_document(path)
        if isinstance(document, dict):
            check_version(path, document.get("format_version", 1), FORMAT_VERSION)
        with naming(path):
            return documents.document_cameras(document)


def choose_calibration(
    found: list[Calibration], files: Sequence[Path], shape: tuple[int, ...]
) -> Calibration:
    """The one that belongs to these images, by their names or their size."""
    if len(found) == 1 and not found[0].image:
        return found[0]
    stems = {file.stem for file in files}
    path = found[0].file
    if own := next((each for each in found if each.image in stems), None):
        return own
    general = [each for each in found if not each.image]
    if not general:
        raise PlanewiseError(f"{path}: has no camera for {files[0].name}; check the file names")
    if len(general) > 1 and general[-1].name == "rectified":  # ROS: the raw and the rectified image
        return general[-1 if any("rect" in file.name for file in files) else 0]
    exact = [each for each in general if each.size == (shape[1], shape[0])]
    fitting = exact or [e for e in general if not e.size or same_aspect(e.size[::-1], shape)]
    if not fitting:
        raise PlanewiseError(f"{path}: has no camera for {shape[1]}x{shape[0]}; export that size's")
    if len({each.build(*each.size or shape[1::-1]) for each in fitting}) > 1:
        raise PlanewiseError(
            f"{path}: holds several cameras; give {path}#NAME, with one of "
            f"{', '.join(each.name for each in fitting[:20])}"
        )
    return fitting[0]


def camera_to_json(camera: Camera) -> dict[str, Any]:
    return {name: value for name, value in asdict(camera).items() if value is not None}
