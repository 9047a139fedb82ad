"""Record3D's .r3d archives. Nothing is extracted: members are read into memory."""

import json
import math
import re
import struct
import zipfile
import zlib
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import naming, reading
from planewise.geometry import rigid
from planewise.io.cameras.calibration import from_matrix, from_numbers
from planewise.io.depth.stored import StoredDepth
from planewise.io.entries import Entry
from planewise.io.images import decode_color
from planewise.io.layouts import poses
from planewise.io.layouts.arkit import confident
from planewise.io.layouts.listing import Listing, leftovers
from planewise.io.options import ReadOptions
from planewise.io.texts import finite
from planewise.io.units import Unit

MAX_MEMBER_BYTES = 64 * 2**20
_FAULTS = (
    *(zipfile.BadZipFile, zlib.error, struct.error, RuntimeError),
    *(KeyError, TypeError, IndexError, AttributeError, ArithmeticError),
)


def open_record3d(path: Path, options: ReadOptions) -> Listing:
    with needs_extra("recordings", f"{path}: reading it"):
        import lzfse

    def guarded() -> AbstractContextManager[None]:
        return reading(path, "Record3D archive", *_FAULTS, lzfse.error)

    def member(name: str) -> bytes:
        info = archive.getinfo(name)
        if info.file_size > MAX_MEMBER_BYTES or info.compress_type not in (0, zipfile.ZIP_DEFLATED):
            raise PlanewiseError(f"{path}: {name} is over 64 MB or oddly packed; export it again")
        with archive.open(info) as file:
            return file.read(info.file_size)

    def unpacked(name: str) -> bytes:
        packed = member(name)
        if _unpacked_size(packed) > MAX_MEMBER_BYTES:
            raise PlanewiseError(f"{path}: {name} unpacks to over 64 MB; export it again")
        return lzfse.decompress(packed)

    def color(stem: str) -> np.ndarray:
        with guarded():
            return decode_color(member(f"{stem}.jpg"), path)

    def depth(stem: str) -> StoredDepth:
        with guarded():
            values = np.frombuffer(unpacked(f"{stem}.depth"), "<f4")
            rows = metadata.get("dh") or round(math.sqrt(len(values) * size[1] / size[0]))
            stored = StoredDepth(
                values.reshape(rows, metadata.get("dw", -1)), Unit(1.0, "Record3D's format")
            )
            if f"{stem}.conf" not in names:
                return stored
            return confident(stored, np.frombuffer(unpacked(f"{stem}.conf"), np.uint8), path)

    with guarded():
        archive = zipfile.ZipFile(path)
        names = set(archive.namelist())
        entries = []
        root = min(
            (name for name in names if Path(name).name == "metadata"), key=len, default="metadata"
        )
        metadata = json.loads(member(root))
        root = root.removesuffix("metadata")
        size = metadata["w"], metadata["h"]
        check_size(*size, path)
        found = (re.fullmatch(rf"{re.escape(root)}rgbd/(\d+)\.(jpg|depth)", name) for name in names)
        kinds = [(int(match[1]), match[1], match[2]) for match in found if match]
        colors, depths = (
            {kind[:2] for kind in kinds if kind[2] == end} for end in ("jpg", "depth")
        )
        lenses, placed, times = (
            metadata.get(key) or []
            for key in ("perFrameIntrinsicCoeffs", "poses", "frameTimestamps")
        )
        for index, text in sorted(colors & depths):
            with naming(path):
                fx, fy, cx, cy = lenses[index] if index < len(lenses) else [None] * 4
                camera = (
                    from_numbers(fx, fy, cx, cy, size) if fx else from_matrix(metadata["K"], size)
                )
            pose = None
            stem = f"{root}rgbd/{text}"
            if index < len(placed):  # in some versions from the first pose, so they tell no gravity
                pose = (
                    rigid.from_quaternion(placed[index][:4], placed[index][4:]) @ poses.FROM_OPENGL
                )
            entries.append(
                Entry(
                    f"{path.stem}_{index:06d}",
                    partial(color, stem),
                    partial(depth, stem),
                    replace(camera, origin="the recording"),
                    finite(pose),
                    float(times[index]) if index < len(times) else None,
                    container=path,
                )
            )
    return Listing("Record3D", entries, leftovers(path, len(colors), len(depths), len(entries)))


def _unpacked_size(packed: bytes) -> int:
    """From the LZFSE blocks' headers, because the library takes no limit."""
    at = 0
    total = 0
    while (kind := packed[at : at + 4]) != b"bvx$":
        (size,) = struct.unpack_from("<I", packed, at + 4)
        if kind == b"bvx-":
            length = 8 + size
        elif kind == b"bvxn":
            length = 12 + struct.unpack_from("<I", packed, at + 8)[0]
        elif kind == b"bvx2":
            literals, matches, header = struct.unpack_from("<QQI", packed, at + 8)
            length = max(header, 28) + (literals >> 20 & 0xFFFFF) + (matches >> 40 & 0xFFFFF)
        else:
            raise ValueError("its depth is not LZFSE")
        at = at + length
        total = total + size
    return total
