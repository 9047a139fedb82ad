"""The one place where a frame's parts are read and put together."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from planewise.core.camera import Camera, same_aspect
from planewise.core.errors import OptionError, PlanewiseError
from planewise.core.files import AnyPath, naming, split_selector
from planewise.core.frame import Frame, Source
from planewise.io.cameras import choose_calibration, read_calibrations
from planewise.io.cameras.calibration import Calibration
from planewise.io.depth import read_stored_depth
from planewise.io.depth.stored import StoredDepth
from planewise.io.entries import Entry
from planewise.io.gravity import gravity_of, parse_gravity
from planewise.io.images import read_photo
from planewise.io.metres import DepthConverter
from planewise.io.options import ReadOptions
from planewise.io.units import Unit

log = logging.getLogger("planewise")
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
        self._to_metres = DepthConverter(options, self.warn)
        self._gravity = None if options.gravity is None else parse_gravity(options.gravity)
        self._read_calibrations = lru_cache(maxsize=2)(read_calibrations)

    def warn(self, message: str) -> None:
        if message not in self.warned:
            self.warned.add(message)
            log.warning(message)

    def __call__(self, entry: Entry) -> Frame:
        images = self._read_images(entry)
        calibrations = self._find_calibrations(entry, images)
        files = images.files + [each.file for each in calibrations if each.file]
        color = images.color
        camera = None
        if calibrations:
            with naming(*files):
                color, camera = _color_and_camera(images, calibrations[0], entry.at_depth_size)
        depth = None
        unit = Unit(1.0, "no depth")
        if images.depth and camera:
            path = images.files[-1]
            depth, unit = self._to_metres(images.depth, camera, calibrations, entry.unit, path)
        pose, gravity = self._pose_and_gravity(entry, calibrations, images.depth, unit)
        note = images.depth.note if images.depth else ""
        source = Source(
            camera=calibrations[0].origin if calibrations else "none",
            depth_unit=unit.metres,
            depth_unit_origin=f"{unit.origin}; {note}" if note else unit.origin,
            files=tuple(files),
            registered=entry.registered and all(each.registered for each in calibrations),
        )
        with naming(*files):
            return Frame(
                color=color,
                depth=depth,
                camera=camera,
                pose=pose,
                gravity=gravity,
                timestamp=_first(entry.timestamp, *(each.timestamp for each in calibrations)),
                source=source,
                keep_plateaus=self.options.keep_plateaus,
            )

    def _read_images(self, entry: Entry) -> _Images:
        depth_part = None if self.options.ignore_depth and entry.color else entry.depth
        if entry.color is None and depth_part is None:
            raise PlanewiseError("the frame has neither colour nor depth; give at least one")
        color = None
        exif_camera = None
        if isinstance(entry.color, Path):
            is_alone = depth_part is None and not self.options.ignore_depth
            color, exif_camera = read_photo(
                entry.color, depth_part is not None, self.warn, may_hold_depth=is_alone
            )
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

    def _find_calibrations(self, entry: Entry, images: _Images) -> list[Calibration]:
        """The user's, the layout's, the depth file's own and, for a photo alone, EXIF's.

        The first gives the camera. The others may still know the frame's unit or pose.
        """
        found = []
        if self._given:
            found.append(choose_calibration(self._given, images.files, images.shapes[0]))
        if isinstance(entry.camera, Path):
            try:
                listed = self._read_calibrations(entry.camera)
                found.append(choose_calibration(listed, images.files, images.shapes[0]))
            except PlanewiseError:
                if not self._given:  # or else the user is replacing that bad file
                    raise
        elif entry.camera:
            found.append(entry.camera)
        if images.depth and images.depth.calibration:
            found.append(images.depth.calibration)
        if images.depth and not found:
            raise OptionError(
                f"{images.files[-1]}: depth needs its camera; pass --camera with a file or a preset"
            )
        if images.exif_camera and not found:
            found.append(Calibration.of(images.exif_camera, "EXIF focal length, approximate"))
        return found

    def _pose_and_gravity(
        self, entry: Entry, calibrations: list[Calibration], depth: StoredDepth | None, unit: Unit
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """With y down. The user goes before the layout, and the layout before the camera file."""
        pose = entry.pose() if callable(entry.pose) else entry.pose
        viewpoint = None
        if depth and depth.viewpoint is not None:
            viewpoint = depth.viewpoint.copy()
            viewpoint[:3, 3] *= unit.metres
        pose = _first(pose, *(each.pose for each in calibrations), viewpoint)
        gravity = _first(gravity_of(pose, entry.world_down), *(c.gravity for c in calibrations))
        if calibrations and calibrations[0].mirrored:
            if path := calibrations[0].file:
                self.warn(f"{path}: fy is negative; using its size, and mirroring poses")
            if pose is not None:
                pose = _MIRROR_Y @ pose @ _MIRROR_Y
            if gravity is not None:
                gravity = _MIRROR_Y[:3, :3] @ gravity
        if self._gravity is None:
            return pose, gravity
        if self._gravity.in_world and pose is None:
            self.warn("gravity is given in the world, but a frame has no pose; estimating it there")
        return pose, self._gravity.for_pose(pose)


def _first(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


def read_frame(color: AnyPath | None, depth: AnyPath | None, **options: Any) -> Frame:
    """One frame from its files. `options` are the fields of `ReadOptions`."""
    color_file, depth_file = (None if path is None else Path(path) for path in (color, depth))
    return Assembler(ReadOptions(**options))(Entry("", color_file, depth_file))


def _color_and_camera(
    images: _Images, calibration: Calibration, at_depth_size: bool
) -> tuple[np.ndarray | None, Camera]:
    if at_depth_size and images.depth and images.color is not None:
        color = _at_size(images.color, images.depth.values.shape)
        return color, calibration.camera(color.shape, has_depth=True)
    return images.color, calibration.camera(*images.shapes, has_depth=images.depth is not None)


def _at_size(color: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if not same_aspect(color.shape, shape):
        raise PlanewiseError("colour and depth have different aspect ratios; check the pair")
    size = shape[::-1]
    # Halving first is far quicker than one step of area averaging, and as smooth.
    if color.shape[1] >= 2 * size[0]:
        color = cv2.resize(color, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return color if color.shape[:2] == shape else cv2.resize(color, size)
