"""Intrinsics as a file states them, which may be without the size of their image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import OptionError, PlanewiseError
from planewise.core.plausibility import OFF_CENTRE, doubt_about, off_centre
from planewise.io.units import Unit

FROM_OPENGL = np.diag([1.0, -1.0, -1.0, 1.0])  # for cameras that look along -z, with y up


@dataclass(frozen=True)
class Calibration:
    build: Callable[[int, int], Camera]  # from the width and height that it is meant for
    size: tuple[int, int] | None = None
    origin: str = "argument"
    unit: Unit | None = None
    file: Path | None = None
    name: str = ""  # among several in one file
    image: str = ""  # the path of the one image that it belongs to, without its ending
    pose: np.ndarray | None = field(default=None, compare=False)  # (4, 4) camera to world
    gravity: np.ndarray | None = field(default=None, compare=False)  # (3,) down
    timestamp: float | None = None  # seconds
    mirrored: bool = False  # its fy was negative, so y points up in the poses that go with it
    registered: bool = True  # whether colour and depth line up
    trusted: bool = False  # used even if it is implausible

    @classmethod
    def of(cls, camera: Camera, origin: str = "argument") -> "Calibration":
        size = (camera.width, camera.height)
        return cls(lambda width, height: camera, size, origin, trusted=True)

    def camera(self, *shapes: tuple[int, ...], has_depth: bool = False) -> Camera:
        """Without a stated size, it is for the first of `shapes` whose middle is its centre."""
        camera = self.build(*self.size) if self.size else self._centred(shapes)
        if not self.trusted and (doubt := doubt_about(camera, has_depth)):
            raise OptionError(
                f'{doubt}; correct the camera or, if it is right, give it with "trusted": true in '
                "a camera JSON file"
            )
        return camera

    def _centred(self, shapes: Sequence[tuple[int, ...]]) -> Camera:
        for height, width in (shape[:2] for shape in shapes):
            camera = self.build(width, height)
            if off_centre(camera) < OFF_CENTRE:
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
    turning = abs(matrix).max() < 2 and np.allclose(matrix @ matrix.T, np.eye(3), atol=0.01)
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


def same_lens(first: Calibration, second: Calibration, tolerance: float) -> bool:
    """Whether both show the same view, to a share of the focal length, at whatever resolution.

    Where a size is not stated, the centre is taken for the image's middle.
    """
    cameras = [each.build(*each.size or (1, 1)) for each in (first, second)]
    if first.size and second.size:
        cameras[0] = cameras[0].resize(*second.size)
        return np.allclose(cameras[0].matrix, cameras[1].matrix, 0, tolerance * cameras[1].fx)
    one, other = (np.array([each.cx / each.fx, each.cy / each.fy]) for each in cameras)
    return np.allclose(one, other, 0, tolerance)
