"""What a depth file holds, before any unit is applied."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError
from planewise.io.cameras.calibration import Calibration
from planewise.io.units import Unit


@dataclass(frozen=True, eq=False)
class StoredDepth:
    values: np.ndarray  # (H, W)
    unit: Unit | None = None  # if the format states one
    calibration: Calibration | None = None
    color: np.ndarray | None = None  # (H, W, 3) uint8
    viewpoint: np.ndarray | None = None  # (4, 4) camera to world, in the values' unit
    note: str = ""  # for the result's account of where its depth came from
    # A reader that knows its values to be easily misread gives the error to raise:
    error_if_unexplained: str = ""  # if the user gives neither a unit nor a depth kind
    error_if_undecoded: str = ""  # if the unit is a mere scale


def check_shape(shape: tuple[int, ...], path: Path) -> None:
    """Refuse what is no image, or too large a one, before it is read."""
    sides = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
    if 0 in sides or not (len(sides) == 2 or (len(sides) == 3 and sides[2] in (1, 3, 4))):
        raise PlanewiseError(f"{path}: has shape {shape}; save (height, width) numbers")
    check_size(sides[1], sides[0], path)


def one_channel(values: np.ndarray, path: Path) -> np.ndarray:
    if values.dtype.itemsize == 1 or values.dtype.kind not in "fiu":
        raise PlanewiseError(
            f"{path}: 8-bit or colour-mapped, so a preview and not a measurement; use the "
            "recording or its .raw file, or export a 16-bit PNG or a .npy"
        )
    if values.ndim == 3 and len(values) == 1:
        values = values[0]
    elif values.ndim == 3:
        first, *others = values.T[:3]
        if not all(np.array_equal(first, other, equal_nan=True) for other in others):
            raise PlanewiseError(
                f"{path}: its channels differ, so it is not depth; save one channel"
            )
        values = values[..., 0]
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))


def choose_part(path: Path, names: list[str], wanted: str, likely: list[str]) -> str:
    """The channel or array that the user named, or the only one that is `likely` to be depth."""
    chosen = [name for name in names if name == wanted] if wanted else likely or names
    if len(chosen) != 1:
        cause = f"has no {wanted}" if wanted else "it is unclear which part is the depth"
        raise PlanewiseError(
            f"{path}: {cause}; give {path.name}#NAME, with one of {', '.join(names[:20])}"
        )
    return chosen[0]
