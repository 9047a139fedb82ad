"""Organised point clouds, which are depth images with their rays written out."""

import re
import struct
from pathlib import Path

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import reading
from planewise.io.cameras.calibration import Calibration
from planewise.io.depth.stored import StoredDepth, check_shape

_HEADER_BYTES = 4096
_MOST_EXPANSION = 100  # LZF shrinks nothing by more
_MOST_POINT_BYTES = 256
_WORST_FIT = 1.5  # pixels, RMS
_FITTED_POINTS = 20_000  # at most, from which the camera is found


def _header_number(header: bytes, pattern: bytes) -> int:
    found = re.search(rb"^" + pattern + rb"[ \t]+(\d+)", header, re.MULTILINE)
    return int(found[1]) if found else 0


def _grid(path: Path, width: int, height: int, points: int) -> tuple[int, int]:
    if min(width, height) <= 1:
        raise PlanewiseError(
            f"{path}: an unorganised cloud; save it with its image grid, or as a depth image"
        )
    check_shape((height, width), path)
    if points != width * height or points > path.stat().st_size * _MOST_EXPANSION / 12:
        raise ValueError(f"its header claims {points} points in a grid of {width}x{height}")
    return height, width


def read_pcd(path: Path, part: str) -> StoredDepth:
    with needs_extra("formats", f"{path}: reading it"):
        from pypcd4 import PointCloud

    with reading(path, "PCD cloud with x, y and z", Exception), path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        data = re.search(rb"^DATA (\w+)\r?\n", header, re.MULTILINE)
        counts = re.search(rb"^COUNT (.*)", header, re.MULTILINE)
        if data is None or (counts and sum(map(int, counts[1].split())) > _MOST_POINT_BYTES // 4):
            raise ValueError("its header is incomplete, or its points are too wide")
        sizes = [_header_number(header, key) for key in (b"WIDTH", b"HEIGHT", b"POINTS")]
        shape = _grid(path, *sizes)
        if data[1] == b"binary_compressed":
            packed, whole = struct.unpack_from("<II", header, data.end())
            if packed > path.stat().st_size or whole > packed * _MOST_EXPANSION:
                raise ValueError("its compressed sizes cannot be right")
        cloud = PointCloud.from_path(path).pc_data.reshape(shape)
        points = np.dstack([cloud[axis] for axis in "xyz"])
        color = None
        for name in {"rgb", "rgba"} & set(cloud.dtype.names or ()):
            color = np.ascontiguousarray(cloud[name]).view(np.uint8).reshape(*shape, 4)[..., 2::-1]
        return _as_depth(points, color, path)


def read_ply(path: Path, part: str) -> StoredDepth:
    from trimesh.exchange.ply import load_ply  # slow to import

    with reading(path, "PLY cloud with x, y and z", Exception), path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if b"end_header" not in header:
            raise ValueError("its header is incomplete")
        keys = (b"obj_info num_cols", b"obj_info num_rows", b"element vertex")
        shape = _grid(path, *(_header_number(header, key) for key in keys))
        file.seek(0)
        cloud = load_ply(file, fix_texture=False, skip_materials=True)
        color = cloud.get("vertex_colors")
        color = None if color is None else color.reshape(*shape, -1)[..., :3].astype(np.uint8)
        return _as_depth(cloud["vertices"].reshape(*shape, 3), color, path)


def _as_depth(points: np.ndarray, color: np.ndarray | None, path: Path) -> StoredDepth:
    """The camera is the pinhole that puts each point on its own pixel."""
    rows, columns = np.nonzero(np.isfinite(points).all(axis=2) & (points[..., 2] > 0))
    some = slice(None, None, len(rows) // _FITTED_POINTS + 1)
    pixels = np.array([columns[some], rows[some]])
    seen = points[rows[some], columns[some]].astype(float)
    rays = seen.T[:2] / seen.T[2]
    lines = np.zeros((2, 2))
    error = np.inf
    if len(seen) >= 10 and np.ptp(rays, axis=1).all():
        lines = np.array(
            [np.polyfit(ray, pixel, 1) for ray, pixel in zip(rays, pixels, strict=True)]
        )
        error = np.sqrt(np.mean((rays * lines[:, :1] + lines[:, 1:] - pixels) ** 2))
    (fx, cx), (fy, cy) = lines.tolist()
    height, width = points.shape[:2]
    if not (error < _WORST_FIT and fx > 0 and fy > 0):
        raise PlanewiseError(
            f"{path}: its points do not lie on a pinhole camera's rays; save the cloud in the "
            "camera's frame (x right, y down, z forward), or use the depth image"
        )
    camera = Camera(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)
    calibration = Calibration.of(camera, "fitted to the cloud")
    return StoredDepth(np.ascontiguousarray(points[..., 2]), None, calibration, color)
