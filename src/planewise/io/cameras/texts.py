"""Cameras in plain text: matrices, six numbers, COLMAP, RealSense's CSV and Matterport's .conf."""

import re
import struct
from dataclasses import replace
from pathlib import Path

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.core.files import MAX_JSON_BYTES, naming, reading
from planewise.io.cameras.calibration import Calibration, from_matrix, from_numbers
from planewise.io.cameras.distortion import opencv_distortion
from planewise.io.texts import parse_numbers, read_lines
from planewise.io.units import NAMED_UNITS

# COLMAP's models that are OpenCV's: their number, focal lengths and distortion coefficients.
_COLMAP = {
    "SIMPLE_PINHOLE": (0, 1, 0),
    "PINHOLE": (1, 2, 0),
    "SIMPLE_RADIAL": (2, 1, 1),
    "RADIAL": (3, 1, 2),
    "OPENCV": (4, 2, 4),
    "FULL_OPENCV": (6, 2, 8),
}


def text_cameras(path: Path) -> list[Calibration]:
    lines = [text for line in read_lines(path) if (text := line.partition("#")[0].strip())]
    if any(line.lower().startswith(("resolution x", '"resolution x')) for line in lines):
        return [read_sidecar(path)]
    if any(line.startswith("intrinsics_matrix") for line in lines):
        return _matterport(lines, path)
    if lines and re.match(r"\d+[\s,;]+[A-Z_]{4,}", lines[0]):
        rows = [re.split(r"[\s,;]+", line, maxsplit=2) for line in lines]
        values = [parse_numbers(row[-1], path).tolist() for row in rows]
        with naming(path):
            return [_colmap(row[0], row[1], own) for row, own in zip(rows, values, strict=True)]
    numbers = parse_numbers("\n".join(lines), path).tolist()
    if path.suffix.lower() == ".pincam":
        numbers = numbers[2:] + numbers[:2]
    with naming(path):
        if len(numbers) in (4, 6) and len(lines) in (1, len(numbers)):
            fx, fy, cx, cy, *size = numbers
            return [from_numbers(fx, fy, cx, cy, size)]
        if len(numbers) not in (9, 12, 16):
            raise PlanewiseError(
                f"holds {len(numbers)} numbers; write a 3x3 or 4x4 matrix, or fx fy cx cy width "
                "height, with points for decimals"
            )
        return [from_matrix(numbers)]


def read_sidecar(path: Path) -> Calibration:
    """The CSV that the RealSense Viewer saves beside a frame. It has no distortion coefficients."""
    cells = (re.split(r"[,;\t]+", line.replace('"', "")) for line in read_lines(path))
    texts = {row[0].strip(" :").lower(): row[1] for row in cells if len(row) > 1}
    keys = ("fx", "fy", "ppx", "ppy", "resolution x", "resolution y")
    with reading(path, f"RealSense metadata file with {', '.join(keys)}", KeyError):
        fx, fy, cx, cy, *size = (float(texts[key]) for key in keys)
    with naming(path):
        return from_numbers(fx, fy, cx, cy, size)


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
        opencv_distortion(f"COLMAP {model}", None)
    _, focals, coefficients = _COLMAP[model]
    if len(values) != 4 + focals + coefficients:
        raise PlanewiseError(f"camera {name} has the wrong number of values for {model}; check it")
    fx = values[2]
    fy = values[1 + focals]
    cx, cy, *rest = values[2 + focals :]
    distortion = rest + [0.0] * (4 - len(rest))
    # COLMAP's first pixel has its centre at 0.5.
    return replace(from_numbers(fx, fy, cx - 0.5, cy - 0.5, values[:2], distortion), name=name)


def _matterport(lines: list[str], path: Path) -> list[Calibration]:
    """Each `scan` line takes the matrix before it. Its rows count from the bottom."""
    cameras = []
    latest = None
    for key, *words in map(str.split, lines):
        if key == "intrinsics_matrix":
            numbers = parse_numbers(" ".join(words), path)
            with naming(path):
                latest = _from_the_bottom(from_matrix(numbers))
        elif key == "scan" and latest:
            cameras += [replace(latest, image=Path(name).stem) for name in words[:2]]
    if not cameras:
        raise PlanewiseError(f"{path}: lists no scan; give a whole undistorted camera file")
    return cameras


def _from_the_bottom(stated: Calibration) -> Calibration:
    def build(width: int, height: int) -> Camera:
        camera = stated.build(width, height)
        return replace(camera, cy=height - 1 - camera.cy)

    return Calibration(build, unit=NAMED_UNITS["matterport"])
