"""Signs in a depth image that it is being misread."""

from collections.abc import Iterator

import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import median_depth
from planewise.geometry.rays import rays_of
from planewise.io.units import USUAL_MEDIAN, Unit, looks_rotated

_SPARSE = 0.25  # of the pixels
_ROTATED_MEDIAN = 6.0  # metres; SUN RGB-D's rooms are further than this if read as millimetres
_BOW_SAMPLES = 24  # along the image's longer side
_LEAST_BENDS = 50  # measured ones, below which their median says little
_STRAIGHTER = 0.4  # share of the bend that may remain when the values are taken as ray length


def misreading(
    stored: np.ndarray, depth: np.ndarray, camera: Camera, unit: Unit | None, is_kind_given: bool
) -> str:
    """The cause and the remedy, if the values refute the way that they were read."""
    if _is_shifted(stored, unit) and (median_depth(depth) or 0) > _ROTATED_MEDIAN:
        return (
            "every value is a multiple of 8, and the scene far too large, as with SUN RGB-D's "
            "shifted bits; pass --depth-unit sun-rgbd, or give the depth as floats"
        )
    if not is_kind_given and _bowed(depth, camera):
        return (
            "its surfaces bow as if it held ray length; pass --depth-kind ray, or --depth-kind z "
            "if they really do"
        )
    return ""


def depth_warnings(stored: np.ndarray, depth: np.ndarray, unit: Unit | None) -> Iterator[str]:
    coverage = np.mean(depth[::7, ::7] > 0)
    median = median_depth(depth)
    if coverage < _SPARSE:
        yield f"only {coverage:.0%} of the pixels have depth, so planes will be missed"
    if median and not USUAL_MEDIAN[0] < median < USUAL_MEDIAN[1]:
        yield f"the median distance is {median:.3g} m, which is unusual indoors; check the unit"
    if _is_shifted(stored, unit):
        yield "every value is a multiple of 8; if this is SUN RGB-D, pass --depth-unit sun-rgbd"


def _is_shifted(stored: np.ndarray, unit: Unit | None) -> bool:
    return unit is not None and unit.decode is None and looks_rotated(stored)


def _bowed(depth: np.ndarray, camera: Camera) -> bool:
    """Whether inverse depth, which is linear on a plane, gets far straighter as ray length."""
    step = max(1, max(depth.shape) // _BOW_SAMPLES)
    z, x, y = (image[::step, ::step].astype(float) for image in (depth, *rays_of(camera)))
    inverse = 1 / np.where((z > 0) & np.isfinite(z), z, np.nan)
    bends = [
        abs(np.diff(w, 2) / w[:, 1:-1]) for w in (inverse, inverse * np.sqrt(x * x + y * y + 1))
    ]
    if np.isfinite(bends[0]).sum() < _LEAST_BENDS:
        return False
    return bool(np.nanmedian(bends[1]) < _STRAIGHTER * np.nanmedian(bends[0]))
