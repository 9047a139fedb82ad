"""Raw ScanNet, SUN RGB-D and 2D-3D-S. They have no plane labels until `label` makes some."""

from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.datasets.dataset import LabelledFrame, Options, Readers
from planewise.datasets.parts import make_frame, read_depth
from planewise.io.depth import read_stored_depth
from planewise.io.files import read_json, reading
from planewise.io.folders import visible
from planewise.io.images import read_color
from planewise.io.texts import read_matrix, read_pose


def find_scannet(folder: Path, options: Options) -> Readers:
    readers: Readers = {}
    for name in ("intrinsic/intrinsic_depth.txt", "intrinsics_depth.txt"):
        for intrinsics in visible(folder, name, f"*/{name}", f"scans/*/{name}"):
            scene = intrinsics.parents[name.count("/")].resolve()
            for depth in visible(scene, "depth/*.png"):
                readers[f"{scene.name}_{depth.stem}"] = partial(_read_scannet, depth, intrinsics)
    return readers


def find_sun_rgbd(folder: Path, options: Options) -> Readers:
    # Its sensors' folders nest to different depths.
    found = visible(folder, *(f"{'*/' * depth}intrinsics.txt" for depth in range(7)))
    frames = [path.parent for path in found if (path.parent / "image").is_dir()]
    return {
        "_".join(frame.relative_to(folder).parts) or "frame": partial(_read_sun_rgbd, frame)
        for frame in frames
    }


def find_2d3ds(folder: Path, options: Options) -> Readers:
    name = "depth/*_domain_depth.png"
    paths = visible(folder, name, f"data/{name}", f"*/data/{name}")
    return {path.stem.removesuffix("_domain_depth"): partial(_read_2d3ds, path) for path in paths}


def _read_scannet(depth: Path, intrinsics: Path) -> LabelledFrame:
    scene = depth.parent.parent
    color, pose = scene / f"color/{depth.stem}.jpg", scene / f"pose/{depth.stem}.txt"
    pixels, metres = read_color(color, with_depth=True), read_depth(depth, 0.001)
    placed = read_pose(pose) if pose.is_file() else None
    matrix = read_matrix(intrinsics)
    return LabelledFrame(make_frame((color, depth), pixels, metres, matrix, 0.001, placed))


def _read_sun_rgbd(folder: Path) -> LabelledFrame:
    files = tuple(visible(folder, "image/*.jpg") + visible(folder, "depth/*.png"))
    if [path.suffix for path in files] != [".jpg", ".png"]:
        raise PlanewiseError(f"{folder}: expected one image/*.jpg and one depth/*.png")
    stored = read_stored_depth(files[1]).astype(np.uint16)
    metres = (stored >> 3 | stored << 13).astype(np.float32) / 1000
    color, matrix = read_color(files[0], with_depth=True), read_matrix(folder / "intrinsics.txt")
    return LabelledFrame(make_frame(files, color, metres, matrix, 0.001))


def _read_2d3ds(depth: Path) -> LabelledFrame:
    if "equirectangular" in depth.name:
        raise PlanewiseError(f"{depth}: a panorama; use the area's data folder in place of pano")
    name, area = depth.stem.removesuffix("depth"), depth.parent.parent
    color, listing = area / f"rgb/{name}rgb.png", area / f"pose/{name}pose.json"
    with reading(listing, "2D-3D-S pose file with camera_k_matrix", KeyError, TypeError):
        matrix = np.array(read_json(listing, "pose file")["camera_k_matrix"], float).reshape(3, 3)
    pixels, metres = read_color(color, with_depth=True), read_depth(depth, 1 / 512)
    return LabelledFrame(make_frame((color, depth), pixels, metres, matrix, 1 / 512))
