"""PlaneRCNN's ScanNet: planes in world coordinates, drawn into every frame."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.frame import Frame
from planewise.datasets.dataset import (
    HELD_OUT,
    LabelledFrame,
    Options,
    Readers,
    VideoFrame,
    choose_split,
    make_truth,
)
from planewise.datasets.parts import from_nearest_points, make_frame, read_depth
from planewise.geometry.rays import rays_of
from planewise.io.folders import visible
from planewise.io.images import read_color
from planewise.io.poses import read_pose
from planewise.io.texts import map_array, read_lines, read_settings

_OFF_PLANE = 0.1  # metres
_LEAST_PIXELS = 500
_LEAST_WIDTH = 10  # at 640×480


def find_planercnn(folder: Path, options: Options) -> Readers:
    found = visible(folder, *(f"{up}annotation/planes.npy" for up in ("", "*/", "scans/*/")))
    scenes = [path.parent.parent.resolve() for path in found]
    if splits := _splits(folder, scenes):
        scenes = choose_split(folder, splits, options)
    return {
        f"{scene.name}_{path.stem}": VideoFrame(
            partial(_read, scene, path.stem), scene.name, _color_file(scene, path.stem)
        )
        for scene in scenes
        for path in visible(scene, "annotation/segmentation/*.png")
    }


def _splits(folder: Path, scenes: list[Path]) -> dict[str, list[Path]]:
    """The scenes of each split that has any. No held-out scene is ever a training scene."""
    lists = _split_lists(folder, "scannetv1") or _split_lists(folder, "scannetv2")
    if not (scenes and lists):
        return {}
    named = {path.stem.split("_")[-1]: set(" ".join(read_lines(path)).split()) for path in lists}
    everything = {scene.name for scene in scenes}
    held_out = set().union(*(named.get(split, ()) for split in HELD_OUT))
    # Where only one side has a list, the other scenes are the other side.
    named["train"] = named.get("train", everything) - held_out
    if not held_out:
        named["val"] = everything - named["train"]
    splits = {split: [s for s in scenes if s.name in names] for split, names in named.items()}
    if not any(splits.values()):
        raise PlanewiseError(f"{lists[0]}: names none of the scenes in {folder}; check both")
    return {split: own for split, own in splits.items() if own}


def _split_lists(folder: Path, version: str) -> list[Path]:
    return visible(folder, f"{version}_*.txt", f"ScanNet/Tasks/Benchmark/{version}_*.txt")


def _color_file(scene: Path, index: str) -> Path:
    return scene / f"frames/color/{index}.jpg"


def _read(scene: Path, index: str) -> LabelledFrame:
    files = (_color_file(scene, index), scene / f"frames/depth/{index}.png")
    keys = ("fx_depth", "fy_depth", "mx_depth", "my_depth")
    fx, fy, cx, cy = read_settings(scene / f"{scene.name}.txt", keys)
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    pose = read_pose(scene / f"frames/pose/{index}.txt")
    color = read_color(files[0])
    depth = read_depth(files[1], 0.001)
    frame = make_frame(files, color, depth, matrix, 0.001, pose)
    if pose is None:  # tracking was lost, so the planes cannot be placed
        return LabelledFrame(frame)

    points = map_array(scene / "annotation/planes.npy")
    if points.ndim != 2 or points.shape[1] != 3:
        raise PlanewiseError(f"{scene}/annotation/planes.npy: is {points.shape}; expected (M, 3)")
    distances = np.linalg.norm(points, axis=1, keepdims=True)
    normals = points / np.maximum(distances, 1e-12)
    planes = from_nearest_points(normals @ pose[:3, :3] * (distances - normals @ pose[:3, 3:]))

    path = scene / f"annotation/segmentation/{index}.png"
    # A pixel's colour, read as one 24-bit number, is 100 times its label. One that the list of
    # planes lacks, as white's always is, is no plane.
    labels = read_color(path) @ np.array([65536, 256, 1]) // 100
    truth = make_truth(path, frame, labels * (labels < len(planes)), planes)
    assert truth.planes is not None
    labels = _trimmed(truth.labels, truth.planes, frame)
    return LabelledFrame(frame, make_truth(path, frame, labels, truth.planes))


def _trimmed(labels: np.ndarray, planes: np.ndarray, frame: Frame) -> np.ndarray:
    """Drop what the mesh's projection got wrong: pixels off their plane, slivers and specks."""
    assert frame.depth is not None and frame.camera is not None
    x, y = rays_of(frame.camera)
    scale = labels.size / (640 * 480)
    a, b, c, offset = (column.take(labels) for column in planes.T)
    close = (abs((a * x + b * y + c) * frame.depth + offset) <= _OFF_PLANE) | (frame.depth == 0)
    kept = np.zeros_like(labels)
    for label, area in enumerate(np.bincount(labels.ravel())[1:], start=1):
        mask = (labels == label) & close
        if mask.sum() >= area / 2:
            _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
            diagonals = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
            wide = stats[:, cv2.CC_STAT_AREA] >= _LEAST_WIDTH * scale**0.5 * diagonals
            mask &= wide[parts]
            kept[mask] = label * (mask.sum() >= _LEAST_PIXELS * scale)
    return kept
