"""The rules that turn stored depth values into z-depth in metres."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from planewise.core.errors import OptionError, PlanewiseError
from planewise.core.frame import MAX_MEDIAN_DEPTH, SATURATED, median_depth

USUAL_MEDIAN = (0.15, 15.0)  # metres, indoors
_MIN_MEDIAN_DEPTH = 0.03  # metres
_BACKGROUND = 65504  # the largest half float; renderers write this or more where nothing was hit


@dataclass(frozen=True)
class Unit:
    metres: float  # per stored step
    origin: str = "argument"
    decode: Callable[[np.ndarray], np.ndarray] | None = None  # from what is stored to those steps
    ray_length: bool = False
    has_panoramas: bool = False  # its dataset also holds 2:1 images, which no pinhole describes
    integers_only: bool = False  # it says nothing about floats, which are mostly in metres


def _unrotated(stored: np.ndarray) -> np.ndarray:
    """SUN RGB-D stores millimetres with their 16 bits rotated left by three."""
    values = stored.astype(np.uint16)
    return values >> 3 | values << 13


def _from_kinect_codes(stored: np.ndarray) -> np.ndarray:
    """Metres from the Kinect's byte-swapped 11-bit disparity, by the NYUv2 toolbox's formula."""
    codes = stored.astype(np.uint16).byteswap()
    return np.where((codes > 0) & (codes < 1058), 351.3 / (1092.5 - codes), 0)  # up to 10 m


NAMED_UNITS = {
    **{name: Unit(metres) for name, metres in (("m", 1.0), ("cm", 0.01), ("mm", 0.001))},
    **dict.fromkeys(("scannet", "7-scenes", "redwood", "realsense-d400"), Unit(0.001)),
    **dict.fromkeys(("tum", "icl-nuim"), Unit(1 / 5000)),
    "matterport": Unit(1 / 4000),
    "2d-3d-s": Unit(1 / 512, has_panoramas=True),
    "kitti": Unit(1 / 256),
    "replica-slam": Unit(1 / 6553.5),
    "realsense-d405": Unit(0.0001),
    "realsense-l515": Unit(0.00025),
    "sun-rgbd": Unit(0.001, decode=_unrotated),
    "nyu-raw": Unit(1.0, decode=_from_kinect_codes),
    **dict.fromkeys(("hypersim", "icl-povray"), Unit(1.0, ray_length=True)),
}


def parse_unit(unit: object) -> Unit:
    """From a name, a number of metres per step, or a fraction such as "1/5000"."""
    text = str(unit).strip().lower()
    if text in NAMED_UNITS:
        return NAMED_UNITS[text]
    top, slash, bottom = text.partition("/")
    try:
        metres = float(top) / (float(bottom) if slash else 1)
    except (ValueError, ZeroDivisionError):
        metres = math.nan
    if not 0 < metres <= 1:
        raise PlanewiseError(
            f"{unit!r:.40} is not a depth unit; give metres per step such as 1/5000, or one of "
            f"{', '.join(NAMED_UNITS)}"
        )
    return Unit(metres)


def to_metres(stored: np.ndarray, unit: Unit | None, path: Path) -> np.ndarray:
    """Apply `unit`, or metres to floats without one."""
    if unit and unit.has_panoramas and stored.shape[1] == 2 * stored.shape[0]:
        raise PlanewiseError(f"{path}: a panorama; use the area's data folder in place of pano")
    if unit and unit.decode:
        stored = unit.decode(stored)
    depth = _without_markers(stored)
    if unit is None and stored.dtype.kind != "f":
        readings = _readings(stored, median_depth(depth))
        raise OptionError(f"{path}: integer depth with no unit{readings}; pass --depth-unit")
    if unit is None and (median := median_depth(depth)) is not None:
        _refuse_normalised(stored, median, path)
    with np.errstate(invalid="ignore"):
        depth *= np.float32(unit.metres if unit else 1)
    return depth


def check_median(depth: np.ndarray, unit: Unit | None, path: Path) -> None:
    """Values may refute a unit, though they never choose one."""
    median = median_depth(depth)
    nearest = 0 if unit and unit.origin == "argument" else _MIN_MEDIAN_DEPTH
    furthest = MAX_MEDIAN_DEPTH if unit else USUAL_MEDIAN[1]
    if median is not None and not nearest < median <= furthest:
        raise OptionError(
            f"{path}: at {unit.metres if unit else 1:g} m per step its median distance is "
            f"{median:g} m; pass the right --depth-unit"
        )


def from_disparity(stored: np.ndarray, focal: float, baseline: float, offset: float) -> np.ndarray:
    """Metres from disparity in pixels."""
    shifted = stored.astype(np.float32) + np.float32(offset)
    usable = (stored > 0) & (shifted > 0)
    return np.divide(baseline * focal, shifted, out=np.zeros_like(shifted), where=usable)


def looks_rotated(stored: np.ndarray) -> bool:
    """Whether the low three bits are all zero, as SUN RGB-D's nearly always are."""
    sample = stored[::8, ::8]
    return bool(
        stored.dtype == np.uint16 and not (sample & 7).any() and len(np.unique(sample)) > 20
    )


def _without_markers(stored: np.ndarray) -> np.ndarray:
    """A float32 copy, with 0 for the values that mean "no reading"."""
    if stored.dtype == np.uint16:
        _, measured = cv2.threshold(stored, SATURATED - 1, 0, cv2.THRESH_TOZERO_INV)
        return measured.astype(np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        values = stored.astype(np.float32)
    markers = values >= _BACKGROUND if stored.dtype.kind == "f" else values == SATURATED
    values[markers] = 0
    return values


def _refuse_normalised(stored: np.ndarray, median: float, path: Path) -> None:
    highest = np.fmax.reduce(stored, axis=None)
    if np.isinf(highest):
        highest = stored[np.isfinite(stored)].max()
    if highest in (1, 255) and median != highest and stored[np.isfinite(stored)].min() == 0:
        raise OptionError(
            f"{path}: spans exactly 0 to {highest:g}, so it looks normalised; "
            "export metric depth, or pass --depth-unit m if it is"
        )


def _readings(stored: np.ndarray, median: float | None) -> str:
    if median is None:
        return ""
    steps = {"mm": 1000, "1/5000": 5000, "1/4000": 4000, "0.0001": 10_000}
    steps |= {"sun-rgbd": 8000} if looks_rotated(stored) else {}
    return f" (median {', '.join(f'{median / n:.3g} m if {name}' for name, n in steps.items())})"
