"""Record3D: .r3d archives, the same unpacked, and its export as EXR and JPEG files.

Nothing is extracted from an archive: members are read into memory.
"""

import json
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import naming, read_json, reading
from planewise.io.cameras.calibration import FROM_OPENGL, from_matrix, from_numbers
from planewise.io.depth.stored import StoredDepth
from planewise.io.entries import Entry
from planewise.io.folders import child, visible
from planewise.io.images import decode_color
from planewise.io.layouts.arkit import confident
from planewise.io.layouts.numbered import frame_name, image_pairs
from planewise.io.listing import Listing, paired
from planewise.io.options import ReadOptions
from planewise.io.poses import quaternion_pose
from planewise.io.units import Unit

MAX_MEMBER_BYTES = 64 * 2**20
_KIND = "Record3D recording"
# On some damage, lzfse doubles its buffer until it cannot.
_FAULTS = (zipfile.BadZipFile, zlib.error, struct.error, RuntimeError, KeyError, MemoryError)
_Side = Annotated[int, msgspec.Meta(ge=1, le=2**16)]


class _Metadata(msgspec.Struct):
    w: _Side  # of the colour
    h: _Side
    dw: _Side | None = None  # of the depth
    dh: _Side | None = None
    matrix: list[float] = msgspec.field(default=[], name="K")
    lenses: list[tuple[float, float, float, float]] | None = msgspec.field(
        default=None, name="perFrameIntrinsicCoeffs"
    )
    poses: list[tuple[float, float, float, float, float, float, float]] | None = None
    times: list[float] | None = msgspec.field(default=None, name="frameTimestamps")


def open_record3d(path: Path, options: ReadOptions) -> Listing:
    def member(name: str) -> bytes:
        info = archive.getinfo(name)
        if info.file_size > MAX_MEMBER_BYTES or info.compress_type not in (0, zipfile.ZIP_DEFLATED):
            raise PlanewiseError(f"{path}: {name} is over 64 MB or oddly packed; export it again")
        with archive.open(info) as file:
            return file.read(info.file_size)

    with reading(path, _KIND, *_FAULTS):
        archive = zipfile.ZipFile(path)
    return _packed_frames(path, set(archive.namelist()), member)


def find_record3d_folder(folder: Path, options: ReadOptions) -> Listing:
    def member(name: str) -> bytes:
        with (folder / name).open("rb") as file:
            return file.read(MAX_MEMBER_BYTES)

    if (folder / "metadata").is_file() and (files := visible(folder, "rgbd/*")):
        return _packed_frames(folder, {"metadata", *(f"rgbd/{p.name}" for p in files)}, member)
    path = child(folder, "metadata.json") if visible(folder, "depth/*.exr") else None
    document = read_json(path, _KIND) if path else None
    if path is None or not isinstance(document, dict) or not {"K", "poses"} <= document.keys():
        return Listing("Record3D", [])
    frames, notes = image_pairs(folder)
    with reading(path, _KIND, *_FAULTS), naming(path):
        metadata = msgspec.convert(document, _Metadata, strict=False)
        entries = [
            _described(Entry(frame_name(color, depth), color, depth), metadata, int(index))
            for index, color, depth in frames
        ]
    return Listing("Record3D", entries, notes)


def _described(entry: Entry, metadata: _Metadata, index: int) -> Entry:
    """With the camera, pose and time of the recording's frame of that `index`."""
    size = (metadata.w, metadata.h)
    lenses = metadata.lenses or []
    if index < len(lenses) and lenses[index][0]:
        camera = from_numbers(*lenses[index], size)
    else:
        camera = from_matrix(metadata.matrix, size)
    entry = replace(entry, camera=replace(camera, origin="the recording"))
    if metadata.times and index < len(metadata.times):
        entry = replace(entry, timestamp=metadata.times[index])
    # Some versions measure from the first pose, so the poses tell no gravity.
    placed = metadata.poses[index] if metadata.poses and index < len(metadata.poses) else None
    pose = quaternion_pose(placed[:4], placed[4:]) if placed else None
    return entry if pose is None else replace(entry, pose=pose @ FROM_OPENGL)


def _packed_frames(path: Path, names: Collection[str], member: Callable[[str], bytes]) -> Listing:
    """`member` reads the file of one of the `names`."""
    with needs_extra("recordings", f"{path}: reading it"):
        import lzfse

    def guarded() -> AbstractContextManager[None]:
        return reading(path, _KIND, *_FAULTS, lzfse.error, folder=True)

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
            rows = metadata.dh or round(math.sqrt(len(values) * metadata.h / metadata.w))
            stored = StoredDepth(
                values.reshape(rows, metadata.dw or -1), Unit(1.0, "Record3D's format")
            )
            if f"{stem}.conf" not in names:
                return stored
            return confident(stored, np.frombuffer(unpacked(f"{stem}.conf"), np.uint8), path)

    def readers(ending: str, read: Callable[[str], Any]) -> dict[int, Callable[[], Any]]:
        pattern = rf"({re.escape(root.removesuffix('metadata'))}rgbd/(\d+))\.{ending}"
        found = filter(None, (re.fullmatch(pattern, name) for name in names))
        stems = sorted((int(match[2]), match[1]) for match in found)
        return {index: partial(read, stem) for index, stem in stems}

    with guarded():
        root = min((n for n in names if Path(n).name == "metadata"), key=len, default="metadata")
        metadata = msgspec.convert(json.loads(member(root)), _Metadata, strict=False)
        check_size(metadata.w, metadata.h, path)
        frames, notes = paired(path, readers("jpg", color), readers("depth", depth))
        stem = path.stem or path.resolve().stem
        with naming(path):
            entries = [
                _described(Entry(f"{stem}_{i:06d}", first, second, container=path), metadata, i)
                for i, first, second in frames
            ]
    return Listing("Record3D", entries, notes)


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
