"""The one place where a frame's parts are read and put together."""

import logging
import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from planewise.core.camera import Camera, same_aspect
from planewise.core.errors import OptionError, PlanewiseError, check_choice
from planewise.core.files import AnyPath, naming, split_selector
from planewise.core.frame import Frame, Source
from planewise.geometry.rays import rays_of
from planewise.io.cameras import choose_calibration, read_calibrations
from planewise.io.cameras.calibration import Calibration
from planewise.io.depth import read_stored_depth
from planewise.io.depth.checks import depth_warnings
from planewise.io.depth.stored import StoredDepth
from planewise.io.entries import Entry
from planewise.io.gravity import gravity_of, parse_gravity
from planewise.io.images import read_photo
from planewise.io.options import DEPTH_KINDS, ReadOptions
from planewise.io.units import Unit, from_disparity, parse_unit, to_metres

log = logging.getLogger("planewise")
_LONGEST_BASELINE = 10  # metres; a larger number was given in another unit
_MIRROR_Y = np.diag([1, -1, 1, 1])


@dataclass(frozen=True, eq=False)
class _Images:
    """An entry's images as they are stored."""

    color: np.ndarray | None
    depth: StoredDepth | None
    exif_camera: Camera | None
    files: list[Path]  # the last is the one that holds the depth

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The colour's and then the depth's, of those that there are."""
        values = self.depth.values if self.depth else None
        return [image.shape for image in (self.color, values) if image is not None]


class Assembler:
    """Reads entries under one set of options. It gives each warning once."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.warned = set[str]()
        self._given = None if options.camera is None else read_calibrations(options.camera)
        self._unit = None if options.depth_unit is None else parse_unit(options.depth_unit)
        self._gravity = None if options.gravity is None else parse_gravity(options.gravity)
        self._read_calibrations = lru_cache(maxsize=2)(read_calibrations)
        self._examined = False
        check_choice("depth kind", options.depth_kind or "z", DEPTH_KINDS)
        has_baseline = 0 < (options.baseline or 0) < _LONGEST_BASELINE
        if options.depth_kind == "disparity" and not has_baseline:
            raise PlanewiseError(
                "disparity needs the stereo pair's --baseline in metres, below "
                f"{_LONGEST_BASELINE}; a network's relative disparity has none, and cannot give "
                "distances"
            )

    def warn(self, message: str) -> None:
        if message not in self.warned:
            self.warned.add(message)
            log.warning(message)

    def __call__(self, entry: Entry) -> Frame:
        images = self._read_images(entry)
        calibration = self._find_calibration(entry, images)
        pose, gravity = self._pose_and_gravity(entry, calibration)
        if calibration is None:  # a photo alone
            source = Source("none", 1.0, "no depth", tuple(images.files), entry.registered)
            with naming(*images.files):
                return Frame(
                    color=images.color,
                    pose=pose,
                    gravity=gravity,
                    timestamp=entry.timestamp,
                    source=source,
                )

        files = images.files + ([calibration.file] if calibration.file else [])
        with naming(*files):
            color, camera = _color_and_camera(images, calibration, entry.at_depth_size)
        depth = None
        unit = Unit(1.0, "no depth")
        if images.depth:
            depth, unit = self._metres(images.depth, entry, calibration, camera, images.files[-1])
        note = images.depth.note if images.depth else ""
        source = Source(
            camera=calibration.origin,
            depth_unit=unit.metres,
            depth_unit_origin=f"{unit.origin}; {note}" if note else unit.origin,
            files=tuple(files),
            registered=entry.registered and calibration.registered,
        )
        with naming(*files):
            return Frame(
                color=color,
                depth=depth,
                camera=camera,
                pose=pose,
                gravity=gravity,
                timestamp=calibration.timestamp if entry.timestamp is None else entry.timestamp,
                source=source,
            )

    def _read_images(self, entry: Entry) -> _Images:
        depth_part = None if self.options.ignore_depth and entry.color else entry.depth
        if entry.color is None and depth_part is None:
            raise PlanewiseError("the frame has neither colour nor depth; give at least one")
        color = None
        exif_camera = None
        if isinstance(entry.color, Path):
            color, exif_camera = read_photo(entry.color, depth_part is not None, self.warn)
        elif entry.color is not None:
            color = entry.color()
        depth = None
        if isinstance(depth_part, Path):
            depth = read_stored_depth(depth_part)
        elif depth_part is not None:
            depth = depth_part()
        if color is None and depth:
            color = depth.color
        parts = (entry.color, depth_part, entry.container)
        files = [split_selector(part)[0] for part in parts if isinstance(part, Path)]
        return _Images(color, depth, exif_camera, files)

    def _find_calibration(self, entry: Entry, images: _Images) -> Calibration | None:
        """The user's, then the layout's, the depth file's own and, for a photo alone, EXIF's."""
        listed = self._given
        if not listed and isinstance(entry.camera, Path):
            listed = self._read_calibrations(entry.camera)
        if listed is not None:
            return choose_calibration(listed, images.files, images.shapes[0])
        if isinstance(entry.camera, Calibration):
            return entry.camera
        if images.depth:
            if images.depth.calibration is None:
                raise OptionError(
                    f"{images.files[-1]}: depth needs its camera; pass --camera with a file or a "
                    "preset"
                )
            return images.depth.calibration
        if images.exif_camera:
            return Calibration.of(images.exif_camera, "EXIF focal length, approximate")
        return None

    def _pose_and_gravity(
        self, entry: Entry, calibration: Calibration | None
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """With y down. The user goes before the layout, and the layout before the camera file."""
        pose = entry.pose() if callable(entry.pose) else entry.pose
        gravity = gravity_of(pose, entry.world_down)
        if calibration:
            pose = calibration.pose if pose is None else pose
            gravity = calibration.gravity if gravity is None else gravity
        if calibration and calibration.mirrored:
            if calibration.file:
                self.warn(
                    f"{calibration.file}: fy is negative; using its size, and mirroring poses"
                )
            if isinstance(pose, np.ndarray):
                pose = _MIRROR_Y @ pose @ _MIRROR_Y
            if gravity is not None:
                gravity = _MIRROR_Y[:3, :3] @ gravity
        if self._gravity is None:
            return pose, gravity
        if self._gravity.in_world and pose is None:
            self.warn("gravity is given in the world, but a frame has no pose; estimating it there")
        return pose, self._gravity.for_pose(pose)

    def _metres(
        self,
        stored: StoredDepth,
        entry: Entry,
        calibration: Calibration,
        camera: Camera,
        path: Path,
    ) -> tuple[np.ndarray, Unit]:
        """(h, w) z-depth, and the unit that was applied."""
        kind = self.options.depth_kind
        values = stored.values
        camera = camera.resize(*values.shape[::-1])
        if kind == "disparity":
            return self._from_disparity(values, camera, path)
        if stored.error_if_unexplained and kind is None and self._unit is None:
            raise OptionError(f"{path}: {stored.error_if_unexplained}")
        unit = self._choose_unit(stored, entry, calibration)
        if stored.error_if_undecoded and not (unit and unit.decode):
            raise OptionError(f"{path}: {stored.error_if_undecoded}")
        depth = to_metres(values, unit, path)
        if kind == "ray" or (not kind and unit and unit.ray_length):
            x, y = rays_of(camera)
            depth /= np.sqrt(x * x + y * y + 1)
        if not self._examined:
            self._examined = True
            for warning in depth_warnings(values, depth, camera, unit):
                self.warn(f"{path}: {warning}")
        return depth, unit or Unit(1.0, "float values taken as metres")

    def _from_disparity(
        self, values: np.ndarray, camera: Camera, path: Path
    ) -> tuple[np.ndarray, Unit]:
        baseline = self.options.baseline
        assert baseline is not None
        if values.dtype.kind != "f" and self._unit is None:
            raise OptionError(
                f"{path}: integer disparity with no unit; pass its pixels per step as "
                "--depth-unit, such as 1/256 or 1"
            )
        with np.errstate(invalid="ignore"):  # a file may mark holes with any kind of NaN
            pixels = values * np.float32(self._unit.metres if self._unit else 1)
        depth = from_disparity(pixels, camera.fx, baseline, self.options.disparity_offset)
        return depth, Unit(1.0, f"disparity, with a baseline of {baseline:g} m")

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


def _color_and_camera(
    images: _Images, calibration: Calibration, at_depth_size: bool
) -> tuple[np.ndarray | None, Camera]:
    if at_depth_size and images.depth and images.color is not None:
        color = _at_size(images.color, images.depth.values.shape)
        return color, calibration.camera(color.shape)
    return images.color, calibration.camera(*images.shapes)


def _at_size(color: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if not same_aspect(color.shape, shape):
        raise PlanewiseError("colour and depth have different aspect ratios; check the pair")
    size = shape[::-1]
    # Halving first is far quicker than one step of area averaging, and as smooth.
    if color.shape[1] >= 2 * size[0]:
        color = cv2.resize(color, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return color if color.shape[:2] == shape else cv2.resize(color, size)
