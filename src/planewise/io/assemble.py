"""The one place where a frame's parts are read and put together."""

import logging
import math
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from planewise.core.camera import Camera, same_aspect
from planewise.core.errors import PlanewiseError, check_choice
from planewise.core.files import AnyPath, naming, split_selector
from planewise.core.frame import Frame, Source
from planewise.geometry.rays import rays_of
from planewise.io.cameras import choose_calibration, read_calibrations
from planewise.io.cameras.calibration import Calibration
from planewise.io.depth import read_stored_depth
from planewise.io.depth.checks import depth_doubts
from planewise.io.depth.stored import StoredDepth
from planewise.io.entries import Entry
from planewise.io.images import read_photo
from planewise.io.options import DEPTH_KINDS, ReadOptions
from planewise.io.units import Unit, from_disparity, parse_unit, to_metres

log = logging.getLogger("planewise")


class Assembler:
    """Reads entries under one set of options. It warns of each doubt once."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.warned = set[str]()
        self._given = None if options.camera is None else read_calibrations(options.camera)
        self._unit = None if options.depth_unit is None else parse_unit(options.depth_unit)
        self._read_calibrations = lru_cache(maxsize=2)(read_calibrations)
        self._examined = False
        check_choice("depth kind", options.depth_kind or "z", DEPTH_KINDS)
        if options.depth_kind == "disparity" and not 0 < (options.baseline or 0) < 10:
            raise PlanewiseError(
                "disparity needs the stereo pair's --baseline in metres, below 10; a network's "
                "relative disparity has none, and cannot give distances"
            )

    def warn(self, message: str) -> None:
        if message not in self.warned:
            self.warned.add(message)
            log.warning(message)

    def __call__(self, entry: Entry) -> Frame:
        depth_part = None if self.options.ignore_depth and entry.color else entry.depth
        parts = (entry.color, depth_part, entry.container)
        files = [split_selector(part)[0] for part in parts if isinstance(part, Path)]
        color = None
        exif = None
        if isinstance(entry.color, Path):
            color, exif = read_photo(entry.color, depth_part is not None, self.warn)
        elif entry.color is not None:
            color = entry.color()
        stored = (
            read_stored_depth(depth_part)
            if isinstance(depth_part, Path)
            else depth_part and depth_part()
        )
        color = stored.color if color is None and stored else color
        values = stored.values if stored else None
        shapes = [image.shape for image in (color, values) if image is not None]
        if not shapes:
            raise PlanewiseError("the frame has neither colour nor depth; give at least one")

        calibration = self._calibration(entry, files, shapes[0], stored)
        if calibration is None and stored is not None:
            raise PlanewiseError(
                f"{files[-1]}: depth needs its camera; pass --camera with a file or a preset"
            )
        if calibration is None and exif is not None:
            calibration = Calibration.of(exif, "EXIF focal length, approximate")
        depth_file = files[-1]
        camera = None
        pose = entry.pose() if callable(entry.pose) else entry.pose
        if calibration is not None:
            files += [calibration.file] if calibration.file else []
            with naming(*files):
                if entry.at_depth_size and stored and color is not None:
                    color = _at_size(color, shapes.pop())
                    shapes = [color.shape]
                camera = calibration.camera(*shapes)
            pose = calibration.pose if pose is None else pose
            if calibration.mirrored and calibration.file:
                self.warn(
                    f"{calibration.file}: fy is negative; using its size, and mirroring poses"
                )
            if calibration.mirrored and isinstance(pose, np.ndarray):
                pose = np.diag([1, -1, 1, 1]) @ pose @ np.diag([1, -1, 1, 1])

        depth = None
        unit = Unit(1.0, "no depth")
        if stored and calibration and camera:
            depth, unit = self._metres(stored, entry, calibration, camera, depth_file)
        source = Source(
            camera=calibration.origin if calibration else "none",
            depth_unit=unit.metres,
            depth_unit_origin=unit.origin + (f"; {stored.note}" if stored and stored.note else ""),
            files=tuple(files),
            registered=entry.registered and (calibration is None or calibration.registered),
        )
        with naming(*files):
            return Frame(
                color=color,
                depth=depth,
                camera=camera,
                pose=pose,
                timestamp=entry.timestamp,
                source=source,
            )

    def _calibration(
        self, entry: Entry, files: list[Path], shape: tuple[int, ...], stored: StoredDepth | None
    ) -> Calibration | None:
        if self._given:
            return choose_calibration(self._given, files, shape)
        if isinstance(entry.camera, Path):
            return choose_calibration(self._read_calibrations(entry.camera), files, shape)
        return entry.camera or (stored.calibration if stored else None)

    def _metres(
        self,
        stored: StoredDepth,
        entry: Entry,
        calibration: Calibration,
        camera: Camera,
        path: Path,
    ) -> tuple[np.ndarray, Unit]:
        options = self.options
        values = stored.values
        camera = camera.resize(*values.shape[::-1])
        if options.depth_kind == "disparity" and options.baseline:
            if values.dtype.kind != "f" and self._unit is None:
                raise PlanewiseError(
                    f"{path}: integer disparity with no unit; pass its pixels per step as "
                    "--depth-unit, such as 1/256 or 1"
                )
            with np.errstate(invalid="ignore"):  # a file may mark holes with any kind of NaN
                pixels = values * np.float32(self._unit.metres if self._unit else 1)
            depth = from_disparity(pixels, camera.fx, options.baseline, options.disparity_offset)
            return depth, Unit(1.0, f"disparity, with a baseline of {options.baseline:g} m")
        if path.suffix.lower() == ".pfm" and options.depth_kind is None and self._unit is None:
            raise PlanewiseError(
                f"{path}: a PFM file may hold depth or disparity; pass --depth-unit m, or "
                "--depth-kind disparity with --baseline"
            )
        unit = self._choose_unit(stored, entry, calibration)
        if path.suffix.lower() == ".pgm" and path.name[:2] == "d-" and not (unit and unit.decode):
            raise PlanewiseError(
                f"{path}: NYU's raw frames hold sensor codes, which no scale fits; "
                "pass --depth-unit nyu-raw"
            )
        depth = to_metres(values, unit, path)
        if (options.depth_kind or ("ray" if unit and unit.ray_length else "z")) == "ray":
            x, y = rays_of(camera)
            depth /= np.sqrt(x * x + y * y + 1)
        if not self._examined:
            self._examined = True
            for doubt in depth_doubts(values, depth, camera, unit):
                self.warn(f"{path}: {doubt}")
        return depth, unit or Unit(1.0, "float values taken as metres")

    def _choose_unit(
        self, stored: StoredDepth, entry: Entry, calibration: Calibration
    ) -> Unit | None:
        """The user's, then a preset's, then the file's own, the camera file's and the layout's."""
        from_preset = calibration.unit if calibration.file is None else None
        if stored.unit and stored.values.dtype.kind == "f":
            from_preset = None  # a preset's steps are those of its dataset's integer files
        stated = (self._unit, from_preset, stored.unit, calibration.unit, entry.unit)
        if not any(stated):
            return None
        unit, *others = filter(None, stated)
        for other in others:
            if not math.isclose(unit.metres, other.metres):
                self.warn(
                    f"using the depth unit {unit.metres:g} m from {unit.origin}, although "
                    f"{other.origin} says {other.metres:g}"
                )
            elif not (unit.decode or unit.ray_length):
                unit = replace(unit, decode=other.decode, ray_length=other.ray_length)
        return unit


def read_frame(color: AnyPath | None, depth: AnyPath | None, **options: Any) -> Frame:
    """One frame from its files. `options` are the fields of `ReadOptions`."""
    color_file, depth_file = (None if path is None else Path(path) for path in (color, depth))
    return Assembler(ReadOptions(**options))(Entry("", color_file, depth_file))


def _at_size(color: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if not same_aspect(color.shape, shape):
        raise PlanewiseError("colour and depth have different aspect ratios; check the pair")
    size = shape[::-1]
    # Halving first is far quicker than one step of area averaging, and as smooth.
    if color.shape[1] >= 2 * size[0]:
        color = cv2.resize(color, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return color if color.shape[:2] == shape else cv2.resize(color, size)
