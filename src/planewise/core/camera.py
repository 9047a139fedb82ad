"""Pinhole intrinsics."""

import math
import reprlib
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from planewise.core.errors import PlanewiseError

MAX_PIXELS = 100_000_000
_WIDEST_VIEW = 20  # focal lengths across the image, which is 168 degrees
_LARGEST_NUMBER = 2**31  # in a camera


def check_size(width: int, height: int, name: object) -> None:
    if width * height > MAX_PIXELS:
        raise PlanewiseError(
            f"{name}: {width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels; "
            "scale it down"
        )


def same_aspect(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether two image sizes have one aspect ratio, to 1%."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= 0.01


@dataclass(frozen=True, kw_only=True)
class Camera:
    """Intrinsics in pixels. The centre of the top-left pixel is (0, 0)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] | None = None  # OpenCV's order: k1, k2, p1, p2, k3, ...

    def __post_init__(self) -> None:
        for name in ("width", "height", "fx", "fy", "cx", "cy"):
            value = getattr(self, name)
            if not _is_usable(value):
                raise PlanewiseError(
                    f"camera {name} is {reprlib.repr(value)}; give a finite number of pixels, "
                    "unquoted"
                )
            if name not in ("cx", "cy") and value <= 0:
                raise PlanewiseError(f"camera {name} is {value}; give a positive number of pixels")
            kind = int if name in ("width", "height") else float
            if kind(float(value)) != value:
                raise PlanewiseError(f"camera {name} is {value}; give a whole number of pixels")
            object.__setattr__(self, name, kind(float(value)))
        if self.distortion is not None:
            object.__setattr__(self, "distortion", _checked_distortion(self.distortion))

    @classmethod
    def from_matrix(cls, matrix: np.ndarray, width: int, height: int) -> "Camera":
        (fx, _, cx), (_, fy, cy) = matrix[:2, :3].tolist()
        return cls(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)

    @classmethod
    def from_field_of_view(cls, width: int, height: int, degrees: float = 75.0) -> "Camera":
        """A centred camera with square pixels. The angle is along the diagonal."""
        focal = math.hypot(width, height) / 2 / math.tan(math.radians(degrees) / 2)
        cx = (width - 1) / 2
        cy = (height - 1) / 2
        return cls(width=width, height=height, fx=focal, fy=focal, cx=cx, cy=cy)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def resize(self, width: int, height: int) -> "Camera":
        """The camera of the same view at another resolution."""
        if (height, width) == self.shape:
            return self
        across = width / self.width
        down = height / self.height
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx * across,
            fy=self.fy * down,
            cx=(self.cx + 0.5) * across - 0.5,
            cy=(self.cy + 0.5) * down - 0.5,
        )

    def crop(self, left: int, top: int, width: int, height: int) -> "Camera":
        return replace(self, width=width, height=height, cx=self.cx - left, cy=self.cy - top)

    def mirror(self) -> "Camera":
        """The camera of the image flipped left to right."""
        odd_in_x = (3, 8, 9, 13)  # p2, s1, s2 and the tilt about y
        flipped = [-k if i in odd_in_x else k for i, k in enumerate(self.distortion or ())]
        return replace(self, cx=self.width - 1 - self.cx, distortion=tuple(flipped) or None)


def check_view(camera: Camera) -> None:
    """Refuse a view that no pinhole has."""
    if max(camera.width / camera.fx, camera.height / camera.fy) > _WIDEST_VIEW:
        raise PlanewiseError(
            f"the camera's focal lengths {camera.fx:g} and {camera.fy:g} would give a view over "
            "168 degrees wide; give them in pixels"
        )


def _is_usable(value: Any) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and abs(value) < _LARGEST_NUMBER


def _checked_distortion(coefficients: object) -> tuple[float, ...] | None:
    values = np.ravel(np.asarray(coefficients, dtype=object))
    if not all(map(_is_usable, values)) or len(values) not in (0, 4, 5, 8, 12, 14):
        raise PlanewiseError(
            "camera distortion is not 4, 5, 8, 12 or 14 finite numbers; "
            "give OpenCV's k1, k2, p1, p2, k3, ..."
        )
    return tuple(map(float, values)) if any(values) else None
