"""What `load` requires of a result's JSON. Other keys are passed over."""

import math
from pathlib import Path
from typing import Annotated, Any

import msgspec

from planewise.core.detail import Detail
from planewise.core.errors import PlanewiseError
from planewise.properties.measurements import Scale

_UNIT_LENGTH = 0.01  # the error that rounding may explain

Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
Size = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Vector = tuple[Number, Number, Number]
Row = tuple[Number, Number, Number, Number]


def _check_unit_length(name: str, vector: Vector) -> None:
    if abs(math.hypot(*vector) - 1) > _UNIT_LENGTH:
        raise ValueError(f"Expected `{name}` of length 1")


class StoredCamera(msgspec.Struct):
    width: int
    height: int
    fx: Number
    fy: Number
    cx: Number
    cy: Number
    distortion: tuple[Number, ...] | None = None


class StoredPlane(msgspec.Struct):
    id: Annotated[int, msgspec.Meta(ge=1, le=2**16 - 1)]
    normal: Vector
    offset: Annotated[float, msgspec.Meta(ge=1e-30, le=1e30)]
    pixels: int
    rms: Size
    score: Number
    kind: str = msgspec.field(default="unknown", name="class")
    orientation: str = "unknown"

    def __post_init__(self) -> None:
        _check_unit_length("normal", self.normal)


class StoredResult(msgspec.Struct):
    camera: StoredCamera
    camera_source: str
    depth_unit: Size
    depth_unit_source: str
    model: str
    scale: Scale
    planes: list[StoredPlane]
    detail: Detail = "coarse"  # the only one up to version 0.3
    class_source: str = "geometry"
    gravity: Vector | None = None
    gravity_source: str | None = None  # None in files that hold no classes
    pose: tuple[Row, Row, Row, Row] | None = None
    fingerprint: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")] | None = None

    def __post_init__(self) -> None:
        if self.gravity is not None:
            _check_unit_length("gravity", self.gravity)
        if len({plane.id for plane in self.planes}) < len(self.planes):
            raise ValueError("Expected each plane to have an `id` of its own")


def validated(document: Any, path: Path) -> StoredResult:
    try:
        return msgspec.convert(document, StoredResult)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise PlanewiseError(
            f"{path}: not a planewise result ({error!s:.150}); correct that, or segment the frame "
            "again"
        ) from error
