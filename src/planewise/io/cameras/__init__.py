"""Cameras from files and named presets, and choosing among several."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import islice
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

from planewise.core.arrays import as_camera
from planewise.core.camera import Camera, same_aspect
from planewise.core.errors import PlanewiseError
from planewise.core.files import (
    AnyPath,
    check_version,
    naming,
    parse_json,
    read_text,
    reading,
    split_selector,
)
from planewise.io.cameras import documents, texts
from planewise.io.cameras.calibration import Calibration, from_matrix
from planewise.io.cameras.markup import read_markup
from planewise.io.texts import map_array, plain_name
from planewise.io.units import NAMED_UNITS

FORMAT_VERSION = 1  # of a frame folder; a camera file without one is version 1
_AS_WRITTEN = [
    *((key, int) for key in ("format_version", "width", "height")),
    *((key, float) for key in ("fx", "fy", "cx", "cy")),
]
_MARKUP = (".yaml", ".yml", ".xml")
_LARGEST_MATRIX = 16  # numbers
# What a document of the wrong shape raises in the code that picks values out of it.
FAULTS = (KeyError, TypeError, IndexError, AttributeError, ArithmeticError, RecursionError)
_RECTIFIED = re.compile(r"(^|[^a-z])rect(ified)?([^a-z]|$)", re.IGNORECASE)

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
    chosen = [each for each in found if _is_named(each, plain_name(wanted))]
    if not chosen:
        names = ", ".join(each.name for each in found[:20])
        raise PlanewiseError(f"{path}: has no camera {wanted}; name one of {names}")
    return [from_file(each, path) for each in chosen]


def _is_named(calibration: Calibration, wanted: str) -> bool:
    """By its whole name, or by any part of it between dots."""
    names = (calibration.name, *calibration.name.split("."))
    return not wanted or wanted in map(plain_name, names)


def from_file(calibration: Calibration, path: Path) -> Calibration:
    origin = f"file {path.name}"
    unit = calibration.unit and replace(calibration.unit, origin=origin)
    return replace(calibration, origin=origin, file=path, unit=unit)


def is_rectified(name: str) -> bool:
    """Whether a ROS topic's or an image's name says so."""
    return bool(_RECTIFIED.search(name))


def _read_file(path: Path) -> list[Calibration]:
    ending = path.suffix.lower()
    with reading(path, "camera file", *FAULTS):
        if ending == ".bin":
            return texts.colmap_binary_cameras(path)
        if ending == ".npy":
            matrix = map_array(path).reshape(-1)[: _LARGEST_MATRIX + 1]
            with naming(path):
                return [from_matrix(matrix)]
        if ending in _MARKUP:
            document = read_markup(path)
        else:
            text = read_text(path, "camera file")
            if "\0" in text:
                raise PlanewiseError(f"{path}: {documents.NOT_A_KNOWN_FORMAT}")
            if ending != ".json" and not text.lstrip().startswith("{"):
                return texts.text_cameras(text.splitlines(), path)
            document = parse_json(text, path, "camera file")
            if _is_as_written(document, path):  # rendered frames have stretched pixels
                document["trusted"] = True
        if isinstance(document, dict):
            check_version(path, document.get("format_version", 1), FORMAT_VERSION)
        with naming(path):
            return documents.document_cameras(document)


def _is_as_written(document: Any, path: Path) -> bool:
    """Whether it has the name, keys and types with which planewise stores a frame's camera."""
    pairs = document.items() if isinstance(document, dict) else ()
    types = [(key, type(value)) for key, value in islice(pairs, len(_AS_WRITTEN))]
    return path.name.endswith(".camera.json") and types == _AS_WRITTEN


def choose_calibration(
    found: list[Calibration], files: Sequence[Path], shape: tuple[int, ...]
) -> Calibration:
    """The one that belongs to these images, by their names or their size."""
    if len(found) == 1 and not found[0].image:
        return found[0]
    path = found[0].file
    if own := _of_the_image(found, files, shape):
        return own
    general = [each for each in found if not each.image]
    if not general:
        raise PlanewiseError(f"{path}: has no camera for {files[0].name}; check the file names")
    if len(general) == 2 and general[-1].name.endswith("rectified"):  # as in ROS's files
        return general[-1 if any(is_rectified(file.name) for file in files) else 0]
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


def _of_the_image(
    found: list[Calibration], files: Sequence[Path], shape: tuple[int, ...]
) -> Calibration | None:
    """The camera whose image has the name of one of the files, and most of its folders."""
    stems = {file.stem: file for file in files}
    named = [each for each in found if each.image.rpartition("/")[2] in stems]

    def shared_folders(each: Calibration) -> int:
        image = PurePosixPath(each.image)
        return len({*image.parent.parts} & {*stems[image.name].resolve().parent.parts})

    most = max(map(shared_folders, named), default=0)
    best = [each for each in named if shared_folders(each) == most]
    if len({each.build(*each.size or shape[1::-1]) for each in best}) > 1:
        raise PlanewiseError(
            f"{best[0].file}: lists several images named like {files[0].name}; keep it in its "
            "own folder"
        )
    return best[0] if best else None


def camera_to_json(camera: Camera) -> dict[str, Any]:
    return {name: value for name, value in asdict(camera).items() if value is not None}
