"""Depth as plain arrays: NumPy, HDF5, RealSense's .raw and ICL-NUIM's text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.errors import OptionError, PlanewiseError, needs_extra
from planewise.core.files import head_of, reading
from planewise.io.cameras import read_calibrations
from planewise.io.depth.stored import StoredDepth, check_shape, choose_part, one_channel
from planewise.io.folders import child
from planewise.io.texts import map_array, read_numbers
from planewise.io.units import NAMED_UNITS, Unit


def read_npy(path: Path, part: str) -> StoredDepth:
    mapped = map_array(path)
    check_shape(mapped.shape, path)
    return StoredDepth(one_channel(np.array(mapped), path))


@contextmanager
def open_hdf5(path: Path, kind: str) -> Iterator[dict[str, Any]]:
    """Its arrays of numbers by name, not yet read. Those stored in other files are left out."""
    with needs_extra("formats", f"{path}: reading it"):
        import h5py

    if head_of(path).startswith(b"MATLAB 5.0"):
        raise PlanewiseError(f"{path}: an older MATLAB format; save it with -v7.3, or as .npy")
    arrays = {}

    def visit(name: str, member: Any) -> None:
        is_array = isinstance(member, h5py.Dataset) and member.dtype.kind in "fiu"
        if is_array and not member.external and not member.is_virtual:
            arrays[name] = member

    with (
        reading(path, kind, KeyError, IndexError, TypeError, RuntimeError),
        h5py.File(path) as file,
    ):
        file.visititems(visit)
        yield arrays


def read_hdf5(path: Path, part: str) -> StoredDepth:
    with open_hdf5(path, "HDF5 file") as arrays:
        if "depths" in arrays and "images" in arrays:
            raise OptionError(f"{path}: holds many frames; give it as the input, not as --depth")
        likely = [name for name in arrays if "depth" in name.lower()]
        name = choose_part(path, list(arrays), part, likely)
        color = None
        check_shape(arrays[name].shape, path)
        values = one_channel(arrays[name][()], path)
        if "rgb" in arrays and arrays["rgb"].shape == (3, *values.shape):
            color = arrays["rgb"][()].transpose(1, 2, 0)
        elif "rgb" in arrays and arrays["rgb"].shape == (*values.shape, 3):
            color = arrays["rgb"][()]
        unit = _attribute_unit(arrays[name].attrs)
    if path.name.endswith(".depth_meters.hdf5"):
        unit = replace(NAMED_UNITS["hypersim"], origin="Hypersim's file name")
    return StoredDepth(values, unit, color=color, note=f"depth is the array {name}")


def _attribute_unit(attributes: Any) -> Unit | None:
    stated = attributes.get("units", attributes.get("unit"))
    word = stated.decode() if isinstance(stated, bytes) else str(stated)
    length = re.fullmatch(r"(mm|milli|cm|centi|m)?(met(er|re)s?)?", word.lower())
    if not word or length is None:
        return None
    name = {"milli": "mm", "centi": "cm", None: "m"}.get(length[1], length[1])
    return replace(NAMED_UNITS[name], origin="the array's attribute")


def read_raw(path: Path, part: str) -> StoredDepth:
    with reading(path, "RealSense depth frame"):
        stems = (f"{path.stem}_metadata", re.sub(r"(_[\d.]+)$", r"_metadata\1", path.stem))
        names = [f"{stem}.csv" for stem in (*stems, path.stem)]
        sidecar = child(path.parent, *names)
        if sidecar is None:
            raise PlanewiseError(f"{path}: its size is unknown; put {names[0]} beside it")
        calibration = read_calibrations(sidecar)[0]
        if calibration.size is None:
            raise PlanewiseError(f"{sidecar}: states no resolution; save the frame again")
        width, height = calibration.size
        check_shape((height, width), path)
        if path.stat().st_size != 2 * width * height:
            raise ValueError(f"{sidecar.name} says {width}x{height} at two bytes each")
        return StoredDepth(np.fromfile(path, "<u2").reshape(height, width), None, calibration)


def read_povray(path: Path, part: str) -> StoredDepth:
    values = np.array(read_numbers(path))
    if len(values) != 640 * 480:
        raise PlanewiseError(
            f"{path}: holds {len(values)} numbers; expected ICL-NUIM's 640x480 ray lengths"
        )
    unit = replace(NAMED_UNITS["icl-povray"], origin="ICL-NUIM's format")
    return StoredDepth(values.reshape(480, 640), unit)
