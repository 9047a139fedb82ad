"""Cameras in JSON, YAML and XML: ours, and those of Open3D, ROS, OpenCV, RealSense, nerfstudio
and ARKit apps."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.core.files import read_json, reading
from planewise.io.cameras.calibration import Calibration, from_matrix, from_numbers
from planewise.io.cameras.distortion import opencv_distortion
from planewise.io.texts import read_lines
from planewise.io.units import Unit, parse_unit

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

Fields = Mapping[str, Any]
MAX_MARKUP_BYTES = 2**16  # of YAML and XML, which parse slowly
_DEEPEST = 20
_MATRIX = re.compile(r"k\d?|m\d|cam_k|camera_?(k_)?matrix.*|intrinsics?(_?matrix)?|mtx|k_.*", re.I)
_SIZES = (
    ("width", "height"),
    ("image_width", "image_height"),
    ("w", "h"),
    ("imageWidth", "imageHeight"),
)
_OURS = ("width", "height", "fx", "fy", "cx", "cy")


def load_document(path: Path) -> Any:
    if path.suffix.lower() not in (".yaml", ".yml", ".xml"):
        return read_json(path, "camera JSON file")
    from xml.etree import ElementTree

    import yaml

    text = "\n".join(read_lines(path, MAX_MARKUP_BYTES))
    faults = (yaml.YAMLError, ElementTree.ParseError, RecursionError)
    with reading(path, "YAML or XML camera file", *faults):
        if "<!DOCTYPE" in text:
            raise ValueError("it declares entities")
        if path.suffix.lower() == ".xml":
            return _numeric(_from_xml(ElementTree.fromstring(text)))
        # The base loader builds only text, lists and maps, and passes over OpenCV's tags.
        text = re.sub(r"\A\s*%YAML.*", "", text)
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST or isinstance(event, yaml.AliasEvent):
                raise ValueError("it nests too deeply or uses aliases")
        return _numeric(next(filter(None, yaml.load_all(text, yaml.BaseLoader)), None))


def _from_xml(element: "Element") -> Any:
    words = (element.text or "").split()
    if len(element):
        return {part.tag: _from_xml(part) for part in element}
    return words[0] if len(words) == 1 else words


def _numeric(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _numeric(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_numeric(part) for part in value]
    is_number = isinstance(value, str) and re.fullmatch(
        r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value
    )
    return float(value) if is_number else value


def document_cameras(document: Any) -> list[Calibration]:
    """Every camera that the document describes."""
    if isinstance(document, list) and document and not isinstance(document[0], dict):
        return [from_matrix(document)]
    if isinstance(document, dict) and (found := list(_search(document, "", 2))):
        return found
    if isinstance(document, dict) and re.search("controls-|param-|viewer", " ".join(document)):
        raise PlanewiseError(
            "holds RealSense settings but no intrinsics; export the calibration instead"
        )
    lacking = [name for name in _OURS if not isinstance(document, dict) or name not in document]
    raise PlanewiseError(
        f"the camera lacks {', '.join(lacking)}; write one object with {', '.join(_OURS)}"
    )


def _search(fields: Fields, name: str, depth: int) -> Iterator[Calibration]:
    if own := list(_own_cameras(fields)):
        yield from (replace(each, name=each.name if len(own) > 1 else name) for each in own)
    elif depth:
        for key, value in fields.items():
            if isinstance(value, dict):
                yield from _search(value, f"{name}.{key}".lstrip("."), depth - 1)


def _own_cameras(fields: Fields) -> Iterator[Calibration]:
    sizes = ([fields[key] for key in pair] for pair in _SIZES if set(pair) <= fields.keys())
    size = next(sizes, None)
    if {"fl_x", "camera_angle_x", "frames"} & fields.keys():
        yield from _nerfstudio(fields)
    elif {"fx", "fy", "ppx", "ppy"} <= fields.keys():
        yield realsense_camera(fields, size)
    elif {"fx", "fy", "cx", "cy"} <= fields.keys():
        yield _native_camera(fields, size)
    elif size and ({"K", "P"} <= fields.keys() or {"k", "p"} <= fields.keys()):
        yield ros_camera({key.lower(): value for key, value in fields.items()}, rectified=False)
    elif "rectified.0.fx" in fields:
        for index in (
            key.split(".")[1] for key in fields if re.fullmatch(r"rectified.\d+.fx", key)
        ):
            keys = ("fx", "fy", "ppx", "ppy", "width", "height")
            fx, fy, cx, cy, *sides = (float(fields[f"rectified.{index}.{key}"]) for key in keys)
            if fx and all(sides):
                yield replace(from_numbers(fx, fy, cx, cy, sides), name=index)
    else:
        yield from _matrices(fields, size)


def _native_camera(fields: Fields, size: list[Any] | None) -> Calibration:
    """Our own form, which may also hold what else is known of its frame."""
    fx, fy, cx, cy = (fields[key] for key in _OURS[2:])
    unit = fields.get("depth_unit")
    timestamp = fields.get("timestamp")
    return replace(
        from_numbers(fx, fy, cx, cy, size, fields.get("distortion")),
        unit=None if unit is None else parse_unit(unit),
        pose=fields.get("pose"),
        gravity=_checked_gravity(fields.get("gravity")),
        # Other programs write the date of the calibration under this key.
        timestamp=float(timestamp) if _is_finite_number(timestamp) else None,
        registered=_checked_registered(fields.get("registered")),
    )


def _is_finite_number(value: Any) -> TypeGuard[float]:
    return type(value) in (int, float) and math.isfinite(value)


def _checked_gravity(given: Any) -> np.ndarray | None:
    if given is None:
        return None
    is_vector = isinstance(given, list) and len(given) == 3 and all(map(_is_finite_number, given))
    if not is_vector or not 0 < sum(value * value for value in given) < math.inf:
        raise PlanewiseError(
            "gravity is not a direction; give three numbers that point down in the camera frame, "
            "such as [0, 1, 0], or remove the key"
        )
    return np.array(given, float)


def _checked_registered(given: Any) -> bool:
    word = "true" if given is None else str(given).lower()  # YAML and XML come as text
    if word not in ("true", "false"):
        raise PlanewiseError(
            "registered is neither true nor false; write whether colour and depth line up"
        )
    return word == "true"


def _matrices(fields: Fields, size: list[Any] | None) -> Iterator[Calibration]:
    def data(value: Any) -> Any:
        return value.get("data") if isinstance(value, dict) else value

    keys = [key for key in fields if _MATRIX.fullmatch(key) and isinstance(data(fields[key]), list)]
    for key in keys:
        ending = re.sub(r"^(camera_?matrix|[km])", "", key, flags=re.I) if len(keys) > 1 else ""
        pattern = rf"(d|dist\w*?){re.escape(ending)}"
        listed = [fields[other] for other in fields if re.fullmatch(pattern, other, re.I)]
        coefficients = next((data(v) for v in listed if isinstance(data(v), list)), None)
        model = "fisheye" if fields.get("fisheye_model") else fields.get("distortion_model")
        found = from_matrix(data(fields[key]), size, opencv_distortion(model, coefficients))
        yield replace(found, name=key)
    if keys and size and "projection_matrix" in fields:  # ROS: for the images after rectification
        yield replace(from_matrix(data(fields["projection_matrix"]), size), name="rectified")


def realsense_camera(fields: Fields, size: list[Any] | None) -> Calibration:
    numbers = [fields[key] for key in ("fx", "fy", "ppx", "ppy")]
    extent = numbers[2] / (numbers[0] or 1)
    distortion = opencv_distortion(fields.get("model"), fields.get("coeffs"), extent)
    return from_numbers(numbers[0], numbers[1], numbers[2], numbers[3], size, distortion)


def ros_camera(info: Fields, rectified: bool) -> Calibration:
    """From a CameraInfo's fields in lower case: P for a rectified image, K and D for a raw one."""
    size = (info["width"], info["height"])
    if rectified and np.any(info["p"]):
        whole = from_matrix(info["p"], size)
    else:
        distortion = opencv_distortion(info.get("distortion_model"), info.get("d"))
        whole = from_matrix(info["k"], size, None if rectified else distortion)
    camera = whole.camera()
    roi = info.get("roi") or {}
    if roi.get("width") and roi.get("height"):
        camera = camera.crop(
            *(int(roi[key]) for key in ("x_offset", "y_offset", "width", "height"))
        )
    across, down = (int(info.get(key) or 1) for key in ("binning_x", "binning_y"))
    return Calibration.of(camera.resize(camera.width // across, camera.height // down))


def _nerfstudio(fields: Fields) -> Iterator[Calibration]:
    """One camera for each frame that has its own values, and one for all the others."""
    frames: list[Fields] = fields["frames"] if isinstance(fields.get("frames"), list) else []
    for frame in [{}, *frames]:
        own = {**fields, **frame}
        images = ("file_path", "depth_file_path")
        if ("fl_x" in own or "camera_angle_x" in own) and (not frame or frame.keys() & _PER_FRAME):
            found = replace(
                _nerfstudio_camera(own), unit=Unit(own.get("depth_unit_scale_factor", 0.001))
            )
            stems = {PurePosixPath(frame[key]).stem for key in images if key in frame} or {""}
            yield from (replace(found, image=stem) for stem in stems)


_PER_FRAME = {"fl_x", "fl_y", "cx", "cy", "w", "h", "k1", "k2", "p1", "p2", "camera_angle_x"}


def _nerfstudio_camera(fields: Fields) -> Calibration:
    coefficients = [fields.get(key, 0) for key in ("k1", "k2", "p1", "p2", "k3")]
    distortion = opencv_distortion(fields.get("camera_model"), coefficients)

    def build(width: int, height: int) -> Camera:
        fx = fields.get("fl_x") or width / 2 / math.tan(fields["camera_angle_x"] / 2)
        cx = fields.get("cx", (width - 1) / 2)
        cy = fields.get("cy", (height - 1) / 2)
        return from_numbers(fx, fields.get("fl_y", fx), cx, cy, None, distortion).build(
            width, height
        )

    size = (int(fields["w"]), int(fields["h"])) if "w" in fields else None
    build(*size or (2, 2))  # a bad value is reported now, with the file's name
    return Calibration(build, size)
