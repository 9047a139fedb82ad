"""ScanNet's .sens files, version 4."""

import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import naming, reading
from planewise.io.cameras.calibration import from_matrix
from planewise.io.depth.stored import StoredDepth, check_shape
from planewise.io.entries import Entry
from planewise.io.images import decode_color
from planewise.io.layouts.scannet import scannet_listing
from planewise.io.listing import Listing
from planewise.io.options import ReadOptions
from planewise.io.poses import known
from planewise.io.units import Unit

_MATRICES = struct.Struct("<64f")  # intrinsics and extrinsics of the colour, then of the depth
_HEADER = struct.Struct("<2i4IfQ")  # two compressions, two sizes, steps per metre, frames
_FRAME = struct.Struct("<16f4Q")  # the pose, two times in microseconds, two lengths
_RAW = 0
_ZLIB = 1
_MAX_IMAGE_BYTES = 256 * 2**20
_KIND = "ScanNet .sens file"


def open_sens(path: Path, options: ReadOptions) -> Listing:
    def stored(offset: int, length: int) -> bytes:
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def color(offset: int, length: int) -> np.ndarray:
        with reading(path, _KIND):
            if color_kind == _RAW:
                return np.frombuffer(stored(offset, length), np.uint8).reshape(*color_size[::-1], 3)
            return decode_color(stored(offset, length), path)

    def depth(offset: int, length: int) -> StoredDepth:
        with reading(path, _KIND, zlib.error):
            data = stored(offset, length)
            if depth_kind == _ZLIB:
                data = zlib.decompressobj().decompress(data, 2 * depth_size[0] * depth_size[1] + 1)
            return StoredDepth(np.frombuffer(data, "<u2").reshape(depth_size[::-1]), unit)

    with reading(path, _KIND, struct.error, OverflowError), path.open("rb") as file:
        version, name_length = struct.unpack("<IQ", file.read(12))
        if version != 4:
            raise ValueError(f"it has version {version}, not 4")
        file.seek(name_length, 1)
        matrices = _MATRICES.unpack(file.read(_MATRICES.size))
        color_kind, depth_kind, *sides, steps, count = _HEADER.unpack(file.read(_HEADER.size))
        color_size = sides[:2]
        depth_size = sides[2:]
        check_shape(tuple(depth_size[::-1]), path)
        if depth_kind not in (_RAW, _ZLIB) or not 1 <= steps < 1e6:
            raise PlanewiseError(
                f"{path}: its depth is neither raw nor zlib, or has no unit; "
                "convert it with SensReader"
            )
        color_lens = (matrices[:16], color_size)
        with naming(path):
            lens = color_lens if options.ignore_depth else (matrices[32:48], depth_size)
            camera = replace(from_matrix(*lens), origin="the recording")
        color_camera = None
        with suppress(PlanewiseError):  # some writers leave the colour's camera empty
            color_camera = from_matrix(*color_lens)
        unit = Unit(1 / steps, "the recording")
        entries = list[Entry]()
        size = path.stat().st_size
        while len(entries) < count and file.tell() + _FRAME.size <= size:
            *pose, _, time, first, second = _FRAME.unpack(file.read(_FRAME.size))
            offset = file.tell()
            if offset + first + second > size or not 0 < first + second <= _MAX_IMAGE_BYTES:
                break
            file.seek(first + second, 1)
            entries.append(
                Entry(
                    f"{path.stem}_{len(entries):06d}",
                    partial(color, offset, first) if first else None,
                    partial(depth, offset + first, second),
                    camera,
                    known(np.reshape(pose, (4, 4))),
                    time / 1e6,
                    container=path,
                )
            )
    if len(entries) < count:  # the frames before the damage are still good
        entries.append(
            Entry(
                f"{path.stem}_{len(entries):06d}",
                depth=partial(_cut_short, path, len(entries), count),
            )
        )
    return scannet_listing("ScanNet .sens", path, entries, color_camera)


def _cut_short(path: Path, whole: int, count: int) -> StoredDepth:
    raise PlanewiseError(
        f"{path}: truncated or damaged after {whole} of {count} frames; copy it again"
    )
