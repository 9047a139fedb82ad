"""Finding the cameras in a document of keys and values, whichever program wrote it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeGuard

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.io.cameras import kinect, nerfstudio, ros
from planewise.io.cameras.calibration import Calibration, from_matrix, from_numbers
from planewise.io.cameras.distortion import COEFFICIENTS, stated_distortion
from planewise.io.texts import plain_name
from planewise.io.units import Unit, parse_unit

Fields = Mapping[str, Any]
NOT_A_KNOWN_FORMAT = (
    "holds no camera in a format that planewise reads; write a JSON file with width, height, fx, "
    "fy, cx and cy"
)
_OURS = ("width", "height", "fx", "fy", "cx", "cy")
_ALIASES = {
    alias: name
    for name, aliases in {
        "width": ("w", "imagewidth", "imgwidth", "resolutionx", "cols"),
        "height": ("h", "imageheight", "imgheight", "resolutiony", "rows"),
        "fx": ("fu", "focalx", "focallengthx"),
        "fy": ("fv", "focaly", "focallengthy"),
        "cx": ("ppx", "cu", "u0", "centerx", "principalpointx"),
        "cy": ("ppy", "cv", "v0", "centery", "principalpointy"),
        "resolution": ("imagesize",),
        "depthscale": ("pngdepthscale", "depthfactor", "depthshift"),
    }.items()
    for alias in aliases
}
_MATRIX = re.compile(r"(?:k|m(?=\d)|camk|camerak?matrix|intrinsics?(?:matrix)?|mtx)(.*)")
_MOST_KEYS = 100  # for which work is done for each camera, so that it stays linear
_LEAST_STEPS = 100  # in a metre, in any stored depth


def document_cameras(document: Any) -> list[Calibration]:
    """Every camera that the document describes."""
    if isinstance(document, list) and document and not isinstance(document[0], dict):
        return [from_matrix(document)]
    if not isinstance(document, dict):
        raise PlanewiseError(NOT_A_KNOWN_FORMAT)
    if found := find_cameras(document):
        return found
    if re.search("controls-|param-|viewer", " ".join(document)):
        raise PlanewiseError(
            "holds RealSense settings but no intrinsics; export the calibration instead"
        )
    lacking = [name for name in _OURS if name not in plain_fields(document)]
    if {"fx", "fy", "cx", "cy"} <= set(lacking):
        raise PlanewiseError(NOT_A_KNOWN_FORMAT)
    raise PlanewiseError(
        f"the camera lacks {', '.join(lacking)}; write one object with {', '.join(_OURS)}"
    )


def find_cameras(document: Fields) -> list[Calibration]:
    """The same, and none if it is of another kind."""
    if "CalibrationInformation" in document:
        return kinect.kinect_cameras(document)
    if nerfstudio.is_transforms(document):
        return list(nerfstudio.transforms_cameras(document))
    return list(_search(_nested(document), {}, "", levels=2))


def _nested(document: Fields) -> Fields:
    """Flat keys that name their camera, as a map for each camera."""
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    unit = {}
    for key, value in document.items():
        if named := re.fullmatch(r"(Camera\d?)\.(\w+)", key):  # ORB-SLAM
            groups[named[1]][named[2]] = value
        elif named := re.fullmatch(r"rectified\.(\d+)\.(\w+)", key):  # RealSense's export
            groups[named[1]][named[2]] = float(value)
        elif named := re.fullmatch(r"m_(?:calibration)?([Dd]epth|[Cc]olor)([WHI]\w+)", key):
            groups[named[1].lower()][named[2]] = value  # ScanNet's _info.txt
        elif key.endswith(("DepthMapFactor", "m_depthShift")):
            unit["depthscale"] = value
    cameras = {
        name: groups.get("Camera", {}) | group
        for name, group in groups.items()
        if (group.get("fx") and group.get("width") != 0) or "Intrinsic" in group
    }
    return unit | cameras if cameras else document


def plain_fields(fields: Fields) -> dict[str, Any]:
    """With plain names for its keys. A name itself goes before an alias of it."""
    named = {plain_name(key): value for key, value in fields.items()}
    return {_ALIASES[key]: value for key, value in named.items() if key in _ALIASES} | named


def _search(given: Fields, inherited: Fields, name: str, levels: int) -> Iterator[Calibration]:
    """A camera's size, lens and unit often stand beside the map that holds its intrinsics."""
    fields = {**inherited, **plain_fields(given)}
    own = list(_own_cameras(fields))
    keys = {plain_name(key): key for key in given}
    for each in own:
        title = f"{name}.{keys.get(each.name, each.name)}".strip(".") if len(own) > 1 else name
        yield _with_frame_fields(replace(each, name=title), fields)
    if levels and not own:
        kept = (
            (key, value)
            for key, value in fields.items()
            if COEFFICIENTS.fullmatch(key) or not isinstance(value, dict)
        )
        shared = dict(islice(kept, _MOST_KEYS))
        for key, value in given.items():
            if isinstance(value, dict):
                own_lens = _with_lens_of(shared, plain_name(key).partition("intrinsic")[0])
                yield from _search(value, own_lens, f"{name}.{key}".lstrip("."), levels - 1)


def _with_lens_of(fields: Fields, prefix: str) -> Fields:
    """Without other cameras' lenses, where `depth_distortion` goes with `depth_intrinsic`."""
    lenses = {key for key in fields if COEFFICIENTS.fullmatch(key)}
    own = {key for key in lenses if key.startswith(prefix)}
    return {key: value for key, value in fields.items() if not own or key not in lenses - own}


def _own_cameras(fields: Fields) -> Iterator[Calibration]:
    listed = fields.get("intrinsics")
    is_kalibr = {"cameramodel", "distortionmodel"} & fields.keys()
    if isinstance(listed, list) and is_kalibr and len(listed) not in (3, 9, 12, 16):
        distortion = stated_distortion(fields)  # Kalibr and EuRoC, whose other models are refused
        fx, fy, cx, cy = listed
        yield from_numbers(fx, fy, cx, cy, _size(fields), distortion)
    elif {"fx", "fy", "cx", "cy"} <= fields.keys():
        fx, fy, cx, cy = (fields[key] for key in _OURS[2:])
        yield from_numbers(fx, fy, cx, cy, _size(fields), stated_distortion(fields))
    elif {"width", "height", "k", "p"} <= fields.keys():
        yield ros.ros_camera(fields, rectified=False)
        if np.any(fields["p"]):
            yield replace(ros.ros_camera(fields, rectified=True), name="rectified")
    else:
        yield from _matrices(fields)


def _size(fields: Fields) -> list[Any] | None:
    if "width" in fields and "height" in fields:
        return [fields["width"], fields["height"]]
    size = _numbers(fields.get("resolution"))
    return size if isinstance(size, list) and len(size) == 2 else None


def _numbers(value: Any) -> Any:
    return value.get("data") if isinstance(value, dict) else value  # OpenCV's and ROS's matrices


def _matrices(fields: Fields) -> Iterator[Calibration]:
    size = _size(fields)
    endings = {
        key: match[1]
        for key, value in fields.items()
        if (match := _MATRIX.fullmatch(key))
        and isinstance(_numbers(value), list)
        and (not match[1] or np.size(_numbers(value)) in (9, 12, 16))
    }
    if len(endings) > _MOST_KEYS:
        raise PlanewiseError(f"holds over {_MOST_KEYS} matrices; save one camera as a file")
    for key, ending in endings.items():
        lens = dict(fields)
        if len(endings) > 1:  # a stereo pair's D1 goes with its M1
            own = {name.removesuffix(ending): lens[name] for name in lens if name.endswith(ending)}
            lens = {name: lens[name] for name in lens if not COEFFICIENTS.fullmatch(name)} | own
        camera = from_matrix(_numbers(fields[key]), size, stated_distortion(lens))
        yield replace(camera, name=key)
    projection = _numbers(fields.get("projectionmatrix", fields.get("projection")))
    if endings and size and isinstance(projection, list):  # ROS: for rectified images
        yield replace(from_matrix(projection, size), name="rectified")


def _stated_pose(fields: Fields) -> np.ndarray | None:
    """(4, 4) camera to world. 2D-3D-S states its inverse by rows, and Open3D by columns."""
    if fields.get("pose") is not None:
        return _checked_pose(fields["pose"])
    inverse = None
    if "camerartmatrix" in fields:
        inverse = _checked_pose([*fields["camerartmatrix"], [0, 0, 0, 1]])
    elif fields.get("classname") == "PinholeCameraParameters":
        inverse = _checked_pose(np.reshape(fields["extrinsic"], (4, 4)).T.tolist())
    return None if inverse is None else np.linalg.inv(inverse)


def _stated_unit(fields: Fields) -> Unit | None:
    """`depth_scale` is steps in a metre or metres in a step. Where its size does not tell which,
    as with BOP's millimetres in a step, there is no unit."""
    if fields.get("depthunit") is not None:
        return parse_unit(fields["depthunit"])
    steps = fields.get("depthscale", fields.get("depthunits", fields.get("scale")))
    if not _is_finite_number(steps) or steps <= 0 or 1 / _LEAST_STEPS <= steps < _LEAST_STEPS:
        return None
    return Unit(min(steps, 1 / steps), integers_only=True)


def _with_frame_fields(camera: Calibration, fields: Fields) -> Calibration:
    """A camera's file may also hold what else is known of its frame."""
    timestamp = fields.get("timestamp")
    return replace(
        camera,
        unit=_stated_unit(fields),
        pose=_stated_pose(fields),
        gravity=_checked_gravity(fields.get("gravity")),
        # Other programs write the date of the calibration under this key.
        timestamp=float(timestamp) if _is_finite_number(timestamp) else None,
        registered=_checked_flag(fields, "registered", default=True),
        trusted=_checked_flag(fields, "trusted", default=camera.trusted),
    )


def _is_finite_number(value: Any) -> TypeGuard[float]:
    return type(value) in (int, float) and abs(value) < 2**63


def _checked_pose(given: Any) -> np.ndarray:
    cells = np.array(given, object)
    if cells.shape != (4, 4) or not all(map(_is_finite_number, cells.flat)):
        raise PlanewiseError("pose is not four rows of four numbers; correct it, or remove the key")
    return cells.astype(float)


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


def _checked_flag(fields: Fields, key: str, default: bool) -> bool:
    given = fields.get(key)
    word = str(default if given is None else given).lower()  # YAML and XML come as text
    if word not in ("true", "false"):
        raise PlanewiseError(f"{key} is neither true nor false; write one of the two")
    return word == "true"
