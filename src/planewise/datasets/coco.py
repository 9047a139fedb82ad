"""The two COCO-style layouts: PlaneRecNet's ScanNet and PlaneSAM's 2D-3D-S."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import read_json, reading
from planewise.core.frame import Frame
from planewise.datasets.dataset import LabelledFrame, Options, Readers, choose_split, make_truth
from planewise.datasets.parts import make_frame, read_depth
from planewise.geometry.rays import rays_of
from planewise.io.folders import visible
from planewise.io.images import read_color
from planewise.io.masks import decode_mask
from planewise.io.texts import parse_table, read_lines

Annotations = list[dict[str, Any]]
_MAX_BYTES = 2 * 2**30
_FAULTS = (KeyError, TypeError, IndexError, AttributeError)


def find_planerecnet(folder: Path, options: Options) -> Readers:
    readers: Readers = {}
    root = folder / "scans" if (folder / "scans").is_dir() else folder
    for path, file, annotations in _images(folder, "scannet", options):
        color = (folder if file.parts[0] == "scans" else root) / file
        name = f"{color.parents[2].name}_{color.stem}"
        readers[name] = partial(_read_planerecnet, path, color, annotations)
    return readers


def find_s2d3ds(folder: Path, options: Options) -> Readers:
    return {
        file.stem: partial(_read_s2d3ds, path, Path(file.name), annotations, options.camera)
        for path, file, annotations in _images(folder, "s2d3ds", options)
    }


def _images(
    folder: Path, prefix: str, options: Options
) -> Iterator[tuple[Path, Path, Annotations]]:
    """For each image: the COCO file, the image's relative path, and its annotations."""
    splits = {path.stem.split("_")[-1]: path for path in visible(folder, f"{prefix}_*.json")}
    if not splits:
        return
    path = choose_split(folder, splits, options)
    with reading(path, "COCO file with images and annotations", *_FAULTS):
        stored = read_json(path, "COCO file", _MAX_BYTES)
        grouped = defaultdict(list)
        for annotation in stored["annotations"]:
            grouped[annotation["image_id"]].append(annotation)
        for image in stored["images"]:
            file = Path(image["file_name"])
            if not file.name or (prefix == "scannet" and len(file.parts) < 4):
                raise ValueError(f"{file} is not an image's path in this layout")
            yield path, file, grouped[image["id"]]


def _read_planerecnet(path: Path, color: Path, annotations: Annotations) -> LabelledFrame:
    depth = color.parent.parent / "depth" / f"{color.stem}.png"
    listing = color.parent.parent / "intrinsic" / f"{color.parents[2].name}.txt"
    line = "".join(read_lines(listing)[9:10]).rpartition("=")[2]
    matrix = np.array(parse_table([line], listing).numbers())
    if len(matrix) != 16:
        raise PlanewiseError(f"{listing}: expected the 16 numbers of a 4x4 matrix on line 10")
    pixels = read_color(color)
    metres = read_depth(depth, 0.001)
    frame = make_frame((color, depth), pixels, metres, matrix.reshape(4, 4), 0.001)
    labels = _painted(path, annotations, frame)
    with reading(path, "COCO file with plane_paras", *_FAULTS):
        rows = [np.ravel(annotation["plane_paras"])[:4] for annotation in annotations]
        planes = np.array([np.zeros(4), *rows], float)
    # The file's signs are not documented, but a plane that is seen faces the camera.
    assert frame.camera is not None
    x, y = rays_of(frame.camera)
    a, b, c = (column.take(labels) for column in planes.T[:3])
    away = np.bincount(labels.ravel(), (a * x + b * y + c).ravel(), len(planes)) > 0
    planes[away, :3] *= -1
    planes[:, 3] = abs(planes[:, 3])
    planes /= np.maximum(np.linalg.norm(planes[:, :3], axis=1, keepdims=True), 1e-12)
    return LabelledFrame(frame, make_truth(path, frame, labels, planes))


def _read_s2d3ds(
    path: Path, file: Path, annotations: Annotations, camera: str | None
) -> LabelledFrame:
    split = path.stem.split("_")[-1]
    color = path.with_name(f"images_{split}") / file
    depth = path.with_name(f"depths_{split}") / f"{file.stem.replace('rgb', 'depth')}.png"
    pixels = read_color(color)
    metres = read_depth(depth, 1 / 512)
    frame = make_frame((color, depth), pixels, metres, camera, 1 / 512)
    return LabelledFrame(frame, make_truth(path, frame, _painted(path, annotations, frame)))


def _painted(path: Path, annotations: Annotations, frame: Frame) -> np.ndarray:
    labels = np.zeros(frame.shape, np.int32)
    for label, annotation in enumerate(annotations, start=1):
        labels[decode_mask(annotation.get("segmentation"), frame.shape, path)] = label
    return labels
