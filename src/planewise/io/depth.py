"""Depth files, and the rules that give their values a unit."""

import math
from pathlib import Path

import cv2
import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError
from planewise.core.frame import MAX_MEDIAN_DEPTH, SATURATED, median_depth
from planewise.io.images import open_image
from planewise.io.texts import map_array

_NAMED_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_MIN_MEDIAN_DEPTH = 0.03  # metres


def parse_unit(unit: object) -> float:
    """Metres per stored step, from "mm", "m", a number, or a fraction such as "1/5000"."""
    text = str(unit).strip().lower()
    top, slash, bottom = text.partition("/")
    try:
        metres = _NAMED_UNITS.get(text) or float(top) / (float(bottom) if slash else 1)
    except (ValueError, ZeroDivisionError):
        metres = math.nan
    if not 0 < metres <= 1:
        raise PlanewiseError(
            f"{unit!r} is not a depth unit; give mm, m, or metres per step such as 1/5000"
        )
    return metres


def read_stored_depth(path: Path) -> np.ndarray:
    """(H, W) values as the file holds them."""
    stored = _read_array(path) if path.suffix.lower() == ".npy" else _read_png(path)
    if stored.dtype.itemsize == 1:
        raise PlanewiseError(
            f"{path}: 8-bit or colour-mapped, so a preview and not a measurement; "
            "export the depth as a 16-bit PNG or a .npy"
        )
    if stored.ndim == 3:
        first, *others = stored.T[:3]
        if not all(np.array_equal(first, other, equal_nan=True) for other in others):
            raise PlanewiseError(
                f"{path}: its channels differ, so it is not depth; save one channel"
            )
        stored = stored[..., 0]
    return stored


def to_metres(stored: np.ndarray, unit: float | None, path: Path, stated: bool) -> np.ndarray:
    """Apply `unit`, or metres to floats without one. `stated` says that the user gave it.

    The values may show a unit to be wrong, but never choose one.
    """
    median = median_depth(stored)
    if unit is None and stored.dtype.kind != "f":
        raise PlanewiseError(
            f"{path}: integer depth with no unit{_readings(median)}; pass --depth-unit"
        )
    if unit is None and median is not None:
        finite = stored[np.isfinite(stored)]
        if finite.min() == 0 and finite.max() in (1, 255) and median != finite.max():
            raise PlanewiseError(
                f"{path}: spans exactly 0 to {finite.max():g}, so it looks normalised; "
                "export metric depth, or pass --depth-unit m if it is"
            )
    unit = unit or 1.0
    nearest = 0 if stated else _MIN_MEDIAN_DEPTH
    if median is not None and not nearest < median * unit <= MAX_MEDIAN_DEPTH:
        raise PlanewiseError(
            f"{path}: at {unit:g} m per step its median distance is {median * unit:g} m; "
            "pass the right --depth-unit"
        )
    with np.errstate(over="ignore"):  # the largest float marks a missing value, as infinity does
        metres = stored.astype(np.float32)
    metres[metres == SATURATED] = 0
    return metres * np.float32(unit)


def _readings(median: float | None) -> str:
    if median is None:
        return ""
    return f" (median {median / 1000:.3g} m if mm, {median / 5000:.3g} m if 1/5000)"


def _read_png(path: Path) -> np.ndarray:
    with open_image(path, "16-bit PNG or .npy depth file") as image:
        stored = np.asarray(image)
        if image.format != "PNG" and stored.dtype.itemsize > 1:
            raise PlanewiseError(f"{path}: {image.format} depth is not read; save a 16-bit PNG")
        if image.format == "PNG" and stored.ndim == 3:  # Pillow cuts 16-bit colour to 8 bits
            return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED))
        return stored


def _read_array(path: Path) -> np.ndarray:
    mapped = map_array(path)
    if mapped.ndim == 3 and mapped.shape[0] == 1:
        mapped = mapped[0]
    is_image = mapped.ndim == 2 or (mapped.ndim == 3 and mapped.shape[2] in (1, 3))
    if not is_image:
        raise PlanewiseError(
            f"{path}: holds {mapped.dtype} of shape {mapped.shape}; save (height, width) numbers"
        )
    check_size(mapped.shape[1], mapped.shape[0], path)
    return np.array(mapped)
