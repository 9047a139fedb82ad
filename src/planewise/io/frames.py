"""The public `Frame`: checked arrays that can also be read from files."""

import logging
import math
from pathlib import Path
from typing import Self

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.core.frame import FrameData, Source
from planewise.io.cameras import Calibration, read_calibration
from planewise.io.depth import parse_unit, read_stored_depth, to_metres
from planewise.io.files import AnyPath, naming
from planewise.io.images import read_color, read_exif_camera

log = logging.getLogger(__name__)


class Frame(FrameData):
    """One view: `color` (H, W, 3) RGB uint8, `depth` (h, w) in float metres, and its `camera`.

    Colour or depth may be left out. NaN, infinity, 0 and 65535 in the depth mean missing.
    """

    @classmethod
    def read(
        cls,
        color: AnyPath | None = None,
        *,
        depth: AnyPath | None = None,
        camera: Camera | AnyPath | None = None,
        depth_unit: str | float | None = None,
    ) -> Self:
        """Read a frame. `camera` is a `Camera`, a JSON file or a preset's name.

        `depth_unit` is "mm", "m" or metres per step. It overrides the camera's.
        """
        files = [Path(path) for path in (color, depth) if path is not None]
        pixels = None if color is None else read_color(Path(color), with_depth=depth is not None)
        calibration = None if camera is None else read_calibration(camera)
        if calibration and calibration.file:
            files.append(calibration.file)
        elif camera is None and depth is None and pixels is not None:
            stated = read_exif_camera(files[0], pixels.shape)
            calibration = (
                Calibration(stated, None, "EXIF focal length, approximate") if stated else None
            )
        metres, unit, unit_origin = None, None, "no depth"
        if depth is not None:
            stored = read_stored_depth(Path(depth))
            if calibration is None:
                raise PlanewiseError(
                    f"{depth}: depth needs its camera; pass --camera with a JSON file or a preset"
                )
            unit, unit_origin = _choose_unit(depth_unit, calibration)
            metres = to_metres(stored, unit, Path(depth), stated=depth_unit is not None)
        source = Source(
            camera=calibration.origin if calibration else "none",
            depth_unit=unit or 1.0,
            depth_unit_origin=unit_origin,
            files=tuple(path.resolve() for path in files),
        )
        with naming(*files):
            return cls(
                color=pixels,
                depth=metres,
                camera=calibration.camera if calibration else None,
                pose=calibration.pose if calibration else None,
                source=source,
            )


def _choose_unit(stated: str | float | None, calibration: Calibration) -> tuple[float | None, str]:
    known = calibration.depth_unit
    if stated is None:
        return known, calibration.origin if known else "float values taken as metres"
    unit = parse_unit(stated)
    if known and not math.isclose(unit, known):
        log.warning(
            f"using the depth unit {unit:g} m, although {calibration.origin} says {known:g}"
        )
    return unit, "argument"
