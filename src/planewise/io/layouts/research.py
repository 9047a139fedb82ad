"""SUN RGB-D, 2D-3D-S and NYUv2's labelled .mat file."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import split_selector
from planewise.io.cameras import preset
from planewise.io.depth.arrays import open_hdf5
from planewise.io.depth.stored import StoredDepth, check_shape
from planewise.io.entries import Entry
from planewise.io.folders import visible
from planewise.io.gravity import Y_DOWN, Z_UP
from planewise.io.listing import Listing
from planewise.io.options import ReadOptions
from planewise.io.poses import read_pose
from planewise.io.units import NAMED_UNITS, Unit

_SUN_FOLDERS = {"SUNRGBD", "kv1", "kv2"}
_NYU = "NYUv2 file with images (N, 3, 640, 480) and depths (N, 640, 480)"


def find_sun_rgbd(folder: Path, options: ReadOptions) -> Listing:
    """One frame's folder. Its further files, or the folders above it, tell it from any other."""
    unit = replace(NAMED_UNITS["sun-rgbd"], origin="the SUN RGB-D layout")
    entries = []
    marks = visible(folder, "extrinsics", "scene.txt", "depth_bfx")
    is_in_dataset = not _SUN_FOLDERS.isdisjoint(folder.resolve().parts)
    files = visible(folder, "image/*.jpg") + visible(folder, "depth/*.png")
    camera = folder / "intrinsics.txt"
    if camera.is_file() and (folder / "image").is_dir() and (marks or is_in_dataset):
        if [path.suffix for path in files] != [".jpg", ".png"]:
            raise PlanewiseError(f"{folder}: expected one image/*.jpg and one depth/*.png")
        tilts = visible(folder, "extrinsics/*.txt")  # of which the toolbox takes the last
        pose = partial(read_pose, tilts[-1]) if tilts else None
        color, depth = files
        entries.append(Entry(color.stem, color, depth, camera, pose, unit=unit, world_down=Y_DOWN))
    return Listing("SUN RGB-D", entries)


def find_2d3ds(folder: Path, options: ReadOptions) -> Listing:
    unit = replace(NAMED_UNITS["2d-3d-s"], origin="the 2D-3D-S layout")
    entries = []
    folder = folder / "data" if (folder / "data").is_dir() else folder
    for depth in visible(folder, "depth/*_domain_depth.png"):
        if "equirectangular" in depth.name:
            raise PlanewiseError(
                f"{depth}: a panorama; use the area's data folder in place of pano"
            )
        name = depth.stem.removesuffix("_depth")
        color = folder / f"rgb/{name}_rgb.png"
        camera = folder / f"pose/{name}_pose.json"
        entries.append(Entry(color.stem, color, depth, camera, unit=unit, world_down=Z_UP))
    return Listing("2D-3D-S", entries)


def open_nyu(source: Path, options: ReadOptions) -> Listing:
    """FILE#rawDepths picks the depth whose holes are not filled."""
    path, array = split_selector(source)
    with open_hdf5(path, _NYU) as arrays:
        for key in ("images", array or "depths"):
            check_shape(arrays[key].shape[-2:], path)
        count = min(len(arrays["images"]), 10**6)

    def read(key: str, index: int) -> np.ndarray:
        with open_hdf5(path, _NYU) as arrays:
            return np.ascontiguousarray(arrays[key][index].T)

    def depth(index: int) -> StoredDepth:
        key = array or "depths"
        return StoredDepth(
            read(key, index), Unit(1.0, "NYUv2's format"), note=f"depth is the array {key}"
        )

    camera = preset("nyu")
    entries = [
        Entry(f"{i + 1:04d}", partial(read, "images", i), partial(depth, i), camera, container=path)
        for i in range(count)
    ]
    return Listing("NYUv2 .mat", entries)
