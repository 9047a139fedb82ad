"""Organised point clouds, which are depth images with their rays written out."""

import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.camera import MAX_PIXELS
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import reading
from planewise.io.depth.points import depth_of_points
from planewise.io.depth.stored import StoredDepth, check_shape
from planewise.io.poses import known, quaternion_pose

_HEADER_BYTES = 4096
_MOST_EXPANSION = 100  # LZF shrinks nothing by more
_MOST_POINT_BYTES = 256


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
        return depth_of_points(points, color, path, _pcd_viewpoint(header))


def _pcd_viewpoint(header: bytes) -> np.ndarray | None:
    stated = re.search(rb"^VIEWPOINT (.*)", header, re.MULTILINE)
    if stated is None:
        return None
    x, y, z, qw, qx, qy, qz = map(float, stated[1].split())
    return quaternion_pose((qx, qy, qz, qw), (x, y, z))


def read_ply(path: Path, part: str) -> StoredDepth:
    from trimesh.exchange.ply import load_ply  # slow to import

    with reading(path, "PLY cloud with x, y and z", Exception), path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if b"end_header" not in header:
            raise ValueError("its header is incomplete")
        keys = (b"obj_info num_cols", b"obj_info num_rows", b"element vertex")
        width, height, count = (_header_number(header, key) for key in keys)
        has_camera = b"viewportx" in header  # PCL's, which holds the grid and the viewpoint
        if count > min(MAX_PIXELS, path.stat().st_size):
            raise ValueError(f"its header claims {count} points")
        if not has_camera:
            _grid(path, width, height, count)
        file.seek(0)
        cloud = load_ply(file, fix_texture=False, skip_materials=True)
        viewpoint = None
        if has_camera:
            width, height, viewpoint = _pcl_camera(cloud["metadata"]["_ply_raw"]["camera"]["data"])
        shape = _grid(path, width, height, count)
        color = cloud.get("vertex_colors")
        color = None if color is None else color.reshape(*shape, -1)[..., :3].astype(np.uint8)
        return depth_of_points(cloud["vertices"].reshape(*shape, 3), color, path, viewpoint)


def _pcl_camera(camera: Any) -> tuple[int, int, np.ndarray | None]:
    """The grid's width and height, and the (4, 4) viewpoint."""
    names = [[*(f"{row}_axis{column}" for column in "xyz"), f"view_p{row}"] for row in "xyz"]
    rows = [[np.ravel(camera[name])[0] for name in row] for row in names]
    width, height = (int(np.ravel(camera[f"viewport{axis}"])[0]) for axis in "xy")
    return width, height, known(np.array([*rows, (0, 0, 0, 1)], float))
