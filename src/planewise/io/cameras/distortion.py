"""Other libraries' distortion models, as OpenCV's coefficients."""

import re
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.io.texts import plain_name

# librealsense takes rays to pixels with its "inverse" model too, whatever the name says. That and
# its "modified" one differ from OpenCV's only by products of radial and tangential terms.
_OPENCV = (
    *("", "none", "plumbbob", "rationalpolynomial", "radtan", "radialtangential", "opencv"),
    *("pinhole", "simplepinhole", "perspective", "fullopencv", "simpleradial", "radial"),
    *("brownconrady", "modifiedbrownconrady", "inversebrownconrady"),
)
_REALSENSE = (
    *("none", "modified brown conrady", "inverse brown conrady", "f-theta", "brown conrady"),
    "Kannala-Brandt",
)
_ORDER = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
COEFFICIENTS = re.compile(r"(cam)?d|kc|d?coeffs|coefficients|.*dist(?!ance).*")
# Keys such as `model` also name devices, so there only these mean that the lens is no pinhole.
_MODEL_KEYS = ("model", "type", "projection")  # and keys that end so
_FISHEYE_FLAGS = ("fisheye", "isfisheye", "fisheyemodel")
_OTHER_MODELS = re.compile(
    r".*(fisheye|equi|kannala|theta|omni|spher|scaramuzza).*|ds|e?ucm|mei|fov|kb4"
)


def refuse_model(name: object) -> NoReturn:
    raise PlanewiseError(
        f"the lens model {name!s:.40} is not supported; rectify the images, and give the "
        "rectified camera"
    )


def opencv_distortion(model: Any, coefficients: Any) -> list[float] | None:
    """`model` is a name or RealSense's number."""
    values = np.array([] if coefficients is None else coefficients, float).ravel()
    name = _REALSENSE[int(model)] if model in range(len(_REALSENSE)) else model or ""
    key = re.sub("rs2|distortion", "", plain_name(name))
    if key not in _OPENCV:
        refuse_model(name)
    return values.tolist() if values.any() and key != "none" else None


def stated_distortion(fields: Mapping[str, Any]) -> list[float] | None:
    """From whichever keys a camera's document uses for it. The keys are plain names."""
    if any(fields.get(key) not in (None, 0, "false") for key in _FISHEYE_FLAGS):
        refuse_model("fisheye")
    for key, value in fields.items():
        if not isinstance(value, str):
            continue
        if key.endswith(_MODEL_KEYS) and _OTHER_MODELS.fullmatch(plain_name(value)):
            refuse_model(value)
        if COEFFICIENTS.fullmatch(key) and re.search(r"\d\.\d", value):
            raise PlanewiseError("its distortion is text; give a list of numbers, unquoted")
    model = fields.get("distortionmodel", fields.get("model") if "coeffs" in fields else None)
    listed = [
        value
        for key, value in fields.items()
        if COEFFICIENTS.fullmatch(key) and isinstance(value, list | dict)
    ]
    if len(listed) > 1 and any(each != listed[0] for each in listed):
        raise PlanewiseError("has several lists of distortion; give one, in OpenCV's order")
    stated = listed[0] if listed else fields
    if not isinstance(stated, dict):
        return opencv_distortion(model, stated)
    named = {plain_name(key): value for key, value in stated.items()}
    if listed and "data" in named:
        return opencv_distortion(model, named["data"])
    if listed and "k1" not in named:
        return _nested_distortion(named)
    return opencv_distortion(model, _by_name(named))


def _nested_distortion(named: Mapping[str, Any]) -> list[float] | None:
    """From a map that holds a model and its list."""
    found = stated_distortion(named)
    numbers = (value for value in named.values() if isinstance(value, float | list))
    if found is None and any(map(np.any, numbers)):
        raise PlanewiseError("its distortion is not understood; give OpenCV's k1, k2, p1, p2, k3")
    return found


def _by_name(named: Mapping[str, Any]) -> list[float]:
    if isinstance(named.get("d0"), int | float):  # as TUM and libfreenect number them
        named = {key: named.get(f"d{index}") for index, key in enumerate(_ORDER)}
    # A list under one of these names is a stereo pair's matrix.
    values = {key: named[key] for key in _ORDER if isinstance(named.get(key), int | float | str)}
    if words := [key for key, value in values.items() if isinstance(value, str)]:
        raise PlanewiseError(f"{words[0]} is {values[words[0]][:20]!r}; give a number, unquoted")
    if values.get("k4") and "k5" not in values:  # only the fisheye model ends at k4
        refuse_model("with k1 to k4")
    return [values.get(key, 0) for key in _ORDER[: 8 if "k5" in values else 5]]
