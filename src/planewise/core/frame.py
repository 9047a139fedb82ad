"""One view: colour, depth or both, with the camera that took it."""

import logging
from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from planewise.core.arrays import as_array, as_camera, as_color
from planewise.core.camera import Camera, check_size, check_view, same_aspect
from planewise.core.clipping import drop_clipped
from planewise.core.errors import PlanewiseError, check_choice
from planewise.core.files import AnyPath

SATURATED = 65535  # what 16-bit sensors write where they have no reading
MAX_MEDIAN_DEPTH = 100.0  # metres
ASSUMED_CAMERA = "assumed field of view"  # a `Source.camera`
_DEPTH_RANGE = (1e-4, 1e4)  # metres; a value outside is a sensor's marker, not a distance
_MEDIAN_SAMPLES = 2500
_RIGID = 0.03  # the error that rounding leaves in a pose
_MID_GREY = np.uint8(128)


@dataclass(frozen=True)
class Source:
    """Where a frame's parts came from. Results record it."""

    camera: str = "argument"
    depth_unit: float = 1.0  # metres per stored step
    depth_unit_origin: str = "array in metres"
    files: tuple[Path, ...] = field(default=(), compare=False)
    registered: bool = True  # if not, the colour is shown but says nothing about the depth


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    """One view: `color` (H, W, 3) RGB uint8, `depth` (h, w) in float metres, and its `camera`.

    Colour or depth may be left out. NaN, infinity, 0, 65535 and a clipped limit in the depth mean
    missing. Images may also be PyTorch's, Pillow's or Open3D's. `color_order="bgr"` takes OpenCV's.
    The frame keeps copies of its arrays.
    """

    color: np.ndarray | None = field(default=None, repr=False)  # (H, W, 3) RGB uint8
    depth: np.ndarray | None = field(default=None, repr=False)  # (h, w) float32 metres; 0 missing
    camera: Camera | None = None  # of the colour image, or of the depth image without one
    pose: np.ndarray | None = None  # (4, 4) camera to world
    gravity: np.ndarray | None = None  # (3,) down, in the camera frame
    timestamp: float | None = None  # seconds
    source: Source = Source()
    keep_plateaus: bool = False  # whether depth that looks clipped is taken as it is
    color_order: InitVar[str] = "rgb"  # of the `color` that is passed in

    def __post_init__(self, color_order: str) -> None:
        check_choice("colour order", color_order, ("rgb", "bgr"))
        if self.color is None and self.depth is None:
            raise PlanewiseError("the frame has neither colour nor depth; give at least one")
        if self.color is not None:
            object.__setattr__(self, "color", _checked_color(as_color(self.color), color_order))
        if self.depth is not None:
            object.__setattr__(self, "depth", _checked_depth(self.depth, self.keep_plateaus))
            if not same_aspect(self.depth.shape, self.shape):
                raise PlanewiseError(
                    f"depth is {_size(self.depth.shape)} but colour is {_size(self.shape)} as "
                    "displayed, another aspect ratio; register the depth to the colour image"
                )
        if self.camera is not None or self.depth is not None:
            object.__setattr__(self, "camera", _fitted(as_camera(self.camera), self.shape))
        for name, shape in (("pose", (4, 4)), ("gravity", (3,))):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _checked_numbers(name, getattr(self, name), shape))
        if self.pose is not None and not is_rigid(self.pose):
            raise PlanewiseError(
                "the pose is no rotation and translation; give a camera-to-world matrix by rows, "
                "without a scale, whose last row is 0 0 0 1"
            )

    @staticmethod
    def read(
        color: AnyPath | None = None,
        *,
        depth: AnyPath | None = None,
        camera: Camera | AnyPath | None = None,
        depth_unit: str | float | None = None,
        depth_kind: str | None = None,
        baseline: float | None = None,
        disparity_offset: float = 0.0,
        gravity: str | Sequence[float] | np.ndarray | None = None,
        keep_plateaus: bool = False,
    ) -> "Frame":
        """Read a frame. `camera` is a `Camera`, a file or a preset's name.

        `depth_unit` is "mm", "m", a preset or metres per step, and overrides what the files say.
        `depth_kind` is "z", "ray" for ray length, or "disparity" with its `baseline` in metres.
        `gravity` is the direction down in the camera frame, and overrides the camera file's.
        """
        from planewise.io.assemble import read_frame  # here, since the readers build on this class

        return read_frame(
            color,
            depth,
            camera=camera,
            depth_unit=depth_unit,
            depth_kind=depth_kind,
            baseline=baseline,
            disparity_offset=disparity_offset,
            gravity=gravity,
            keep_plateaus=keep_plateaus,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width of the image that the camera and the labels describe."""
        image = self.depth if self.color is None else self.color
        assert image is not None
        return image.shape[0], image.shape[1]

    @cached_property
    def points(self) -> np.ndarray | None:
        """(H, W, 3) float32 metres in the camera frame, for each pixel of `shape`. Read-only.

        It is NaN where the depth is missing, and None for a frame without depth.
        """
        from planewise.geometry.points import points_of  # here, since undistortion is compiled

        if self.depth is None or self.camera is None:
            return None
        points = points_of(self.depth, self.camera)
        points.flags.writeable = False
        return points


def median_depth(depth: np.ndarray) -> float | None:
    """The median of a sample of the measured values; None if there are none."""
    stride = int((depth.size / _MEDIAN_SAMPLES) ** 0.5) | 1  # odd, to miss regular patterns
    for sample in (depth[::stride, ::stride], depth):
        measured = sample[(sample > 0) & np.isfinite(sample) & (sample != np.float32(SATURATED))]
        if measured.size:
            return float(np.median(measured))
    return None


def is_rigid(pose: np.ndarray) -> bool:
    """Whether a (4, 4) matrix only turns and moves. It may also mirror."""
    with np.errstate(all="ignore"):
        errors = (pose[:3, :3] @ pose[:3, :3].T - np.eye(3), pose[3] - (0, 0, 0, 1))
    return all(abs(error).max() < _RIGID for error in errors)


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}x{shape[0]}"


def _checked_numbers(name: str, given: object, shape: tuple[int, ...]) -> np.ndarray:
    try:
        value = as_array(given).astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise PlanewiseError(f"{name} is not an array of numbers; give shape {shape}") from error
    if value.shape != shape or not np.isfinite(value).all():
        raise PlanewiseError(f"{name} has shape {value.shape}; give {shape}, all finite")
    return value


def _checked_color(color: np.ndarray, order: str) -> np.ndarray:
    if color.ndim == 2:
        color = color[..., None]
    if color.ndim != 3 or color.shape[2] not in (1, 3, 4) or color.size == 0:
        raise PlanewiseError(f"colour has shape {color.shape}; give (height, width, 3) RGB")
    if color.dtype != np.uint8:
        raise PlanewiseError(f"colour is {color.dtype}; give uint8 RGB from 0 to 255")
    check_size(color.shape[1], color.shape[0], "colour")
    if color.shape[2] == 4:  # what is transparent is no evidence; an unused alpha is all zeros
        alpha = color[..., 3:]
        color = color[..., :3]
        color = np.where(alpha, color, _MID_GREY) if alpha.any() else color
    color = np.broadcast_to(color, (*color.shape[:2], 3))
    # Always a copy: capture libraries write the next image into the same buffer.
    return np.array(color[..., ::-1] if order == "bgr" else color, order="C")


def _checked_depth(given: np.ndarray, keep_plateaus: bool) -> np.ndarray:
    depth = as_array(given)
    if depth.ndim == 3 and 1 in (depth.shape[0], depth.shape[2]):
        depth = depth[..., 0] if depth.shape[2] == 1 else depth[0]
    if depth.ndim != 2 or depth.size == 0:
        raise PlanewiseError(f"depth has shape {depth.shape}; give (height, width) in metres")
    if depth.dtype.kind != "f":
        raise PlanewiseError(
            f"depth is {depth.dtype}, which has no unit; give float metres, such as depth / 1000 "
            "for millimetres, with 0 wherever the sensor wrote 65535"
        )
    check_size(depth.shape[1], depth.shape[0], "depth")
    measured = (depth > _DEPTH_RANGE[0]) & (depth < _DEPTH_RANGE[1])
    if isinstance(given, np.ma.MaskedArray):
        measured &= ~np.ma.getmaskarray(given).reshape(depth.shape)
    with np.errstate(over="ignore"):
        bits = np.ascontiguousarray(depth, np.float32).view(np.uint32)
    metres = np.multiply(bits, measured, order="C").view(np.float32)  # far quicker than np.where
    for warning in () if keep_plateaus else drop_clipped(metres):
        _warn_once(warning)
    median = median_depth(metres) or median_depth(depth)
    if median is not None and median > MAX_MEDIAN_DEPTH:
        raise PlanewiseError(
            f"the median depth is {median:g} m, too far to be real; check the depth unit"
        )
    return metres


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("planewise").warning(message)


def _fitted(camera: Camera, shape: tuple[int, int]) -> Camera:
    if not same_aspect(camera.shape, shape):
        raise PlanewiseError(
            f"the camera is for {_size(camera.shape)} but the image is {_size(shape)}, "
            "another aspect ratio; give the intrinsics of this image"
        )
    check_view(camera)
    return camera.resize(shape[1], shape[0])
