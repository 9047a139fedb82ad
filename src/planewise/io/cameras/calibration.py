"""Intrinsics as a file states them, which may be without the size of their image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.io.units import Unit

_OFF_CENTRE = 0.13  # of a side: how far the centre may be from the middle, if no size is stated


@dataclass(frozen=True)
class Calibration:
    build: Callable[[int, int], Camera]  # from the width and height that it is meant for
    size: tuple[int, int] | None = None
    origin: str = "argument"
    unit: Unit | None = None
    file: Path | None = None
    name: str = ""  # among several in one file
    image: str = ""  # the stem of the one image that it belongs to
    pose: Any = field(default=None, compare=False)  # (4, 4) camera to world
    gravity: np.ndarray | None = field(default=None, compare=False)  # (3,) down
    timestamp: float | None = None  # seconds
    mirrored: bool = False  # its fy was negative, so y points up in the poses that go with it
    registered: bool = True  # whether colour and depth line up

    @classmethod
    def of(cls, camera: Camera, origin: str = "argument") -> "Calibration":
        return cls(lambda width, height: camera, (camera.width, camera.height), origin)

    def camera(self, *shapes: tuple[int, ...]) -> Camera:
        """Without a stated size, it is for the first of `shapes` whose middle is its centre."""
        if self.size is not None:
            return self.build(*self.size)
        for height, width in (shape[:2] for shape in shapes):
            camera = self.build(width, height)
            if max(abs(camera.cx / width - 0.5), abs(camera.cy / height - 0.5)) < _OFF_CENTRE:
                return camera
        raise PlanewiseError(
            f"the camera states no size, and its centre ({camera.cx:g}, {camera.cy:g}) suits "
            f"not {width}x{height} but about {2 * camera.cx:.0f}x{2 * camera.cy:.0f}; "
            "state the size by writing the six numbers fx fy cx cy width height"
        )


def from_numbers(
    fx: Any, fy: Any, cx: Any, cy: Any, size: Sequence[Any] | None = None, distortion: Any = None
) -> Calibration:
    if fx == 0 and fy == 0:
        raise PlanewiseError("the camera's matrix is zero, so it is uncalibrated; calibrate it")
    mirrored = isinstance(fy, float | int) and fy < 0
    width, height = (
        int(side) if isinstance(side, float) and side.is_integer() else side
        for side in size or (1, 1)
    )
    camera = Camera(
        width=width,
        height=height,
        fx=fx,
        fy=-fy if mirrored else fy,
        cx=cx,
        cy=cy,
        distortion=distortion,
    )
    if size and not (0.05 < camera.cx / width < 0.95 and 0.05 < camera.cy / height < 0.95):
        raise PlanewiseError(
            f"the centre ({cx:g}, {cy:g}) does not fit a {width}x{height} image; "
            "state the size that these intrinsics are for"
        )
    return Calibration(
        lambda width, height: replace(camera, width=width, height=height),
        (camera.width, camera.height) if size else None,
        mirrored=mirrored,
    )


def from_matrix(
    numbers: Any, size: Sequence[Any] | None = None, distortion: Any = None
) -> Calibration:
    """3×3, 3×4 or 4×4, by rows or by columns: the zeros tell which."""
    values = np.array(numbers, float).ravel()
    if len(values) not in (9, 12, 16):
        raise PlanewiseError(f"the camera's matrix has {len(values)} numbers; give 3x3 or 4x4")
    whole = values.reshape(-1, 3 if len(values) == 9 else 4)
    matrix = whole[:3, :3]
    turning = np.isfinite(matrix).all() and np.allclose(matrix @ matrix.T, np.eye(3), atol=0.01)
    if turning or np.isinf(matrix).all():
        raise PlanewiseError(
            "holds a pose or an identity, not intrinsics; give the intrinsics file"
        )
    if matrix[2, :2].any():
        matrix = matrix.T
    (fx, skew, cx), (below, fy, cy), last = matrix.tolist()
    if matrix.any() and (below or last != [0, 0, 1] or abs(skew) > 0.002 * abs(fx)):
        raise PlanewiseError(
            "the camera's matrix is skewed, tilted or no pinhole's; give [fx 0 cx; 0 fy cy; 0 0 1]"
        )
    return from_numbers(fx, fy, cx, cy, size, distortion)
