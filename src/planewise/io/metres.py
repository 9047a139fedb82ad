"""Choosing the unit and the kind of a sequence's depth, and applying them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from planewise.core.camera import Camera
from planewise.core.clipping import drop_clipped
from planewise.core.errors import OptionError, PlanewiseError, check_choice
from planewise.geometry.rays import rays_of
from planewise.io.cameras.calibration import Calibration
from planewise.io.depth.checks import depth_warnings, misreading
from planewise.io.depth.stored import StoredDepth
from planewise.io.options import DEPTH_KINDS, ReadOptions
from planewise.io.units import Unit, check_median, from_disparity, parse_unit, to_metres

_LONGEST_BASELINE = 10  # metres; a larger number was given in another unit
_SAME_UNIT = 1e-4  # relative difference


class DepthConverter:
    """Turns stored depth into z-depth in metres. The first frame's values speak for them all."""

    def __init__(self, options: ReadOptions, warn: Callable[[str], None]) -> None:
        self._options = options
        self._warn = warn
        self._unit = None if options.depth_unit is None else parse_unit(options.depth_unit)
        self._misreading: str | None = None  # empty once a frame has shown none
        check_choice("depth kind", options.depth_kind or "z", DEPTH_KINDS)
        has_baseline = 0 < (options.baseline or 0) < _LONGEST_BASELINE
        if options.depth_kind == "disparity" and not has_baseline:
            raise PlanewiseError(
                "disparity needs the stereo pair's --baseline in metres, below "
                f"{_LONGEST_BASELINE}; a network's relative disparity has none, and cannot give "
                "distances"
            )
        if options.depth_kind != "disparity" and (options.baseline or options.disparity_offset):
            raise PlanewiseError("--baseline is for disparity; add --depth-kind disparity")

    def __call__(
        self,
        stored: StoredDepth,
        camera: Camera,
        calibrations: Sequence[Calibration],
        layout_unit: Unit | None,
        path: Path,
    ) -> tuple[np.ndarray, Unit]:
        """(h, w) z-depth, and the unit that was applied."""
        kind = self._options.depth_kind
        values = stored.values
        camera = camera.resize(*values.shape[::-1])
        if kind == "disparity":
            return self._from_disparity(values, camera, path)
        if stored.error_if_unexplained and kind is None and self._unit is None:
            raise OptionError(f"{path}: {stored.error_if_unexplained}")
        unit = self._choose_unit(stored, calibrations, layout_unit, path)
        if stored.error_if_undecoded and not (unit and unit.decode):
            raise OptionError(f"{path}: {stored.error_if_undecoded}")
        depth = to_metres(values, unit, path)
        step = unit.metres if unit else 1.0
        clipped = [] if self._options.keep_plateaus else drop_clipped(depth, step)
        check_median(depth, unit, path)
        for warning in clipped:
            self._warn(warning)
        if kind == "ray" or (not kind and unit and unit.ray_length):
            x, y = rays_of(camera)
            depth /= np.sqrt(x * x + y * y + 1)
        if self._misreading is None:
            self._misreading = misreading(values, depth, camera, unit, is_kind_given=bool(kind))
            for warning in () if self._misreading else depth_warnings(values, depth, unit):
                self._warn(f"{path}: {warning}")
        if self._misreading:
            raise OptionError(f"{path}: {self._misreading}")
        return depth, unit or Unit(1.0, "float values taken as metres")

    def _from_disparity(
        self, values: np.ndarray, camera: Camera, path: Path
    ) -> tuple[np.ndarray, Unit]:
        baseline = self._options.baseline
        assert baseline is not None
        if values.dtype.kind != "f" and self._unit is None:
            raise OptionError(
                f"{path}: integer disparity with no unit; pass its pixels per step as "
                "--depth-unit, such as 1/256 or 1"
            )
        with np.errstate(invalid="ignore"):  # a file may mark holes with any kind of NaN
            pixels = values * np.float32(self._unit.metres if self._unit else 1)
        depth = from_disparity(pixels, camera.fx, baseline, self._options.disparity_offset)
        return depth, Unit(1.0, f"disparity, with a baseline of {baseline:g} m")

    def _choose_unit(
        self,
        stored: StoredDepth,
        calibrations: Sequence[Calibration],
        layout_unit: Unit | None,
        path: Path,
    ) -> Unit | None:
        """The user's, then a preset's, the file's own, a camera file's and the layout's."""
        is_float = stored.values.dtype.kind == "f"
        preset = next((each.unit for each in calibrations if each.file is None), None)
        if stored.unit and is_float:
            preset = None  # a preset's steps are those of its dataset's integer files
        stated = [stored.unit, *(each.unit for each in calibrations if each.file)]
        units = [
            unit
            for unit in (self._unit, preset, *stated, layout_unit)
            if unit and not (is_float and unit.integers_only)
        ]
        if not units:
            return None
        unit, *others = units
        for other in others:
            if math.isclose(unit.metres, other.metres, rel_tol=_SAME_UNIT):
                if not (unit.decode or unit.ray_length):
                    unit = replace(unit, decode=other.decode, ray_length=other.ray_length)
            elif self._unit is None and preset and other is not layout_unit:
                raise OptionError(
                    f"{path}: {unit.origin} has the depth unit {unit.metres:g} m, but "
                    f"{other.origin} says {other.metres:g}; pass the right one as --depth-unit"
                )
            else:
                self._warn(
                    f"using the depth unit {unit.metres:g} m from {unit.origin}, although "
                    f"{other.origin} says {other.metres:g}"
                )
        return unit
