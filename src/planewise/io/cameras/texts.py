"""Cameras in plain text: numbers, named values, COLMAP's lists and Matterport's .conf."""

import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.core.files import MAX_JSON_BYTES, naming, reading
from planewise.io.cameras.calibration import FROM_OPENGL, Calibration, from_matrix, from_numbers
from planewise.io.cameras.distortion import refuse_model
from planewise.io.cameras.documents import (
    NOT_A_KNOWN_FORMAT,
    document_cameras,
    find_cameras,
    plain_fields,
)
from planewise.io.gravity import Z_UP, gravity_of
from planewise.io.poses import known
from planewise.io.texts import Table, parse_settings, parse_table, plain_name, split_cells
from planewise.io.units import NAMED_UNITS

_MOST_HEADERS = 3  # lines, such as names, units and an empty comment
# COLMAP's models that are OpenCV's: their number, focal lengths and distortion coefficients.
_COLMAP = {
    "SIMPLE_PINHOLE": (0, 1, 0),
    "PINHOLE": (1, 2, 0),
    "SIMPLE_RADIAL": (2, 1, 1),
    "RADIAL": (3, 1, 2),
    "OPENCV": (4, 2, 4),
    "FULL_OPENCV": (6, 2, 8),
}


def text_cameras(lines: list[str], path: Path) -> list[Calibration]:
    rows: list[list[Any]] = [row for row in split_cells(lines) if row]
    with naming(path):
        if any(row[0] == "intrinsics_matrix" for row in rows):
            return _matterport(rows)
        if listed := [row for row in rows if _is_colmap(row)]:
            return [_colmap(f"{row[0]:.0f}", row[1], row[2:]) for row in listed]
        table = parse_table(lines, path)
        if found := _headed_cameras(table) or _named_cameras(lines):
            return found
        if sum(isinstance(row[0], str) and isinstance(row[-1], float) for row in rows) > 1:
            raise PlanewiseError(NOT_A_KNOWN_FORMAT)
    numbers = table.rows()
    with naming(path):
        return [_plain_camera(numbers, size_first=path.suffix.lower() == ".pincam")]


def _is_colmap(row: list[Any]) -> bool:
    is_numbered = len(row) > 2 and isinstance(row[0], float)
    return is_numbered and bool(re.fullmatch("[A-Z_]{3,}", str(row[1])))


def _named_cameras(lines: list[str]) -> list[Calibration]:
    """Lines such as `fx = 525`, the RealSense Viewer's metadata, and .ini files such as ROS's."""
    sections: dict[str, list[str]] = {"": []}
    own = sections[""]
    for line in lines:
        if title := re.fullmatch(r"\[([A-Za-z][^\]]*)\]", line.strip()):
            own = sections.setdefault("" if title[1] == "image" else title[1], [])
        else:
            own.append(line)
    settings = {title: parse_settings(own) for title, own in sections.items()}
    for pairs in settings.values():
        names = [plain_name(name) for name, _ in pairs]
        if max(names.count(name) for name in ("fx", "cameramatrix", "k")) > 1:
            raise PlanewiseError("holds several cameras; save the depth camera's part as a file")
    shared = dict(settings.pop(""))
    return find_cameras(shared | {title: dict(pairs) for title, pairs in settings.items()})


def _headed_cameras(table: Table) -> list[Calibration]:
    """One in each row of a table whose header names the columns. A comment may be the header."""
    rows = list(table.lines.values())
    for header in table.headers[-_MOST_HEADERS:]:
        if not rows or not {"fx", "fy"} <= plain_fields(dict.fromkeys(header)).keys():
            continue
        if any(len(row) != len(header) for row in rows):
            raise PlanewiseError(f"a row does not have the header's {len(header)} values; mend it")
        named = [document_cameras(dict(zip(header, row, strict=True)))[0] for row in rows]
        return [replace(each, name=str(number)) for number, each in enumerate(named, start=1)]
    if len(rows) == 1 and table.headers and len(table.headers[-1]) == len(rows[0]) < 9:
        raise PlanewiseError(NOT_A_KNOWN_FORMAT)  # columns of other names may be in any order
    return []


def _plain_camera(rows: list[list[float]], size_first: bool) -> Calibration:
    numbers = [number for row in rows for number in row]
    if not numbers:
        raise PlanewiseError(NOT_A_KNOWN_FORMAT)
    if len(numbers) in (4, 6) and len(rows) in (1, len(numbers)):
        fx, fy, cx, cy, *size = numbers[2:] + numbers[:2] if size_first else numbers
        return from_numbers(fx, fy, cx, cy, size)
    if len(numbers) not in (9, 12, 16):
        raise PlanewiseError(
            f"holds {len(numbers)} numbers; write a 3x3 or 4x4 matrix, or fx fy cx cy width height"
        )
    return from_matrix(numbers)


def colmap_binary_cameras(path: Path) -> list[Calibration]:
    with reading(path, "COLMAP cameras.bin", struct.error), path.open("rb") as file, naming(path):
        cameras = []
        names = {number: name for name, (number, *_) in _COLMAP.items()}
        for _ in range(min(struct.unpack("<Q", file.read(8))[0], MAX_JSON_BYTES // 48)):
            camera, number, *size = struct.unpack("<iiQQ", file.read(24))
            model = names.get(number, f"number {number}")
            count = 2 + sum(_COLMAP.get(model, (0, 0, 0))[1:])
            values = struct.unpack(f"<{count}d", file.read(8 * count))
            cameras.append(_colmap(str(camera), model, [*size, *values]))
        if not cameras:
            raise ValueError("it lists no camera")
        return cameras


def _colmap(name: str, model: str, values: list[float]) -> Calibration:
    if model not in _COLMAP:
        refuse_model(f"COLMAP {model}")
    _, focals, coefficients = _COLMAP[model]
    if len(values) != 4 + focals + coefficients:
        raise PlanewiseError(f"camera {name} has the wrong number of values for {model}; check it")
    fx = values[2]
    fy = values[1 + focals]
    cx, cy, *rest = values[2 + focals :]
    distortion = rest + [0.0] * (4 - len(rest))
    # COLMAP's first pixel has its centre at 0.5.
    return replace(from_numbers(fx, fy, cx - 0.5, cy - 0.5, values[:2], distortion), name=name)


def _matterport(rows: list[list[Any]]) -> list[Calibration]:
    """Each `scan` line takes the matrix before it, and holds two images and their pose."""
    cameras = []
    latest = None
    for key, *cells in rows:
        if key == "intrinsics_matrix":
            latest = _from_the_bottom(from_matrix(cells))
        elif key == "scan" and latest:
            stored = known(np.array(cells[2:], float).reshape(4, 4)) if cells[2:] else None
            pose = None if stored is None else stored @ FROM_OPENGL
            placed = replace(latest, pose=pose, gravity=gravity_of(pose, Z_UP))
            cameras += [replace(placed, image=Path(name).stem) for name in cells[:2]]
    if not cameras:
        raise PlanewiseError("lists no scan; give a whole undistorted camera file")
    return cameras


def _from_the_bottom(stated: Calibration) -> Calibration:
    def build(width: int, height: int) -> Camera:
        camera = stated.build(width, height)
        return replace(camera, cy=height - 1 - camera.cy)

    return Calibration(build, unit=NAMED_UNITS["matterport"])
