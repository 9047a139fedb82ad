"""Other libraries' distortion models, as OpenCV's coefficients."""

import re
from typing import Any

import cv2
import numpy as np

from planewise.core.errors import PlanewiseError

_OPENCV = (
    "",
    "none",
    "plumbbob",
    "rationalpolynomial",
    "radtan",
    "opencv",
    "pinhole",
    "brownconrady",
    "modifiedbrownconrady",
    "simplepinhole",
)
_REALSENSE = ("none", "modified brown conrady", "inverse brown conrady", "f-theta", "brown conrady")


def opencv_distortion(model: Any, coefficients: Any, extent: float = 0.7) -> list[float] | None:
    """`model` is a name or RealSense's number. `extent` is the largest x or y of a ray."""
    values = np.array([] if coefficients is None else coefficients, float).ravel()
    name = _REALSENSE[model] if model in range(len(_REALSENSE)) else str(model or "")
    key = re.sub(r"[^a-z0-9]|rs2|distortion", "", name.lower())
    if key == "inversebrownconrady":
        return _inverted(values, extent) if values.any() else None
    if key not in _OPENCV:
        raise PlanewiseError(
            f"the distortion model {name} is not supported; rectify the images, and give the "
            "rectified camera"
        )
    return values.tolist() if values.any() and key != "none" else None


def _inverted(values: np.ndarray, extent: float) -> list[float]:
    """Fit k1, k2, p1, p2 and k3 to a model that maps the other way, from pixels to rays."""
    steps = np.linspace(-extent, extent, 21)
    seen = np.dstack(np.meshgrid(steps, 0.75 * steps)).reshape(-1, 2)

    def distorted(points: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        rays = np.column_stack([points, np.ones(len(points))])
        still = np.zeros(3)
        return cv2.projectPoints(rays, still, still, np.eye(3), coefficients)[0][:, 0]

    rays = distorted(seen, values)
    effects = np.column_stack([(distorted(rays, unit) - rays).ravel() for unit in np.eye(5)])
    return np.linalg.lstsq(effects, (seen - rays).ravel())[0].tolist()
