"""PlaneNet's ScanNet, as .npz files or as its source tfrecords."""

from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.camera import Camera
from planewise.core.files import naming, reading
from planewise.datasets.dataset import LabelledFrame, Options, Readers, choose_split, make_truth
from planewise.datasets.parts import from_nearest_points, make_frame, read_arrays
from planewise.datasets.tfrecords import read_record, record_offsets
from planewise.io.folders import visible
from planewise.io.texts import read_lines

_SHAPE = (192, 256)
_NO_PLANE = 20
_INTRINSICS = [0, 2, 5, 6, 16, 17]  # in `info`, which starts with a 4x4 matrix and the image's size


def find_npz(folder: Path, options: Options) -> Readers:
    parts = (folder / name for name in ("train", "val"))
    splits = {part.name: part for part in parts if visible(part, "[0-9]*.npz")}
    part = choose_split(folder, splits, options) if splits else folder
    paths = visible(part, "[0-9]*.npz")
    listing = Path(f"{part.resolve()}.txt")
    if paths and listing.is_file():
        names = " ".join(read_lines(listing)).split()
        paths = [part / f"{Path(name).stem}.npz" for name in names]
    return {path.stem: partial(_read_npz, path) for path in paths}


def find_tfrecords(folder: Path, options: Options) -> Readers:
    splits = {path.stem.split("_")[-1]: path for path in visible(folder, "*.tfrecords")}
    if not splits:
        return {}
    path = choose_split(folder, splits, options)
    return {
        str(index): partial(_read_record, path, offset)
        for index, offset in enumerate(record_offsets(path))
    }


def _read_npz(path: Path) -> LabelledFrame:
    keys = ("image", "depth", "segmentation", "plane", "num_planes", "info")
    return _convert(path, *read_arrays(path, *keys))


def _read_record(path: Path, offset: int) -> LabelledFrame:
    keys = ("image_raw", "depth", "segmentation_raw", "plane", "num_planes", "info")
    image, *others = read_record(path, offset, keys)
    with reading(path, "PlaneNet record of 256x192 pixels"):
        return _convert(path, image.reshape(*_SHAPE, 3), *others)


def _convert(
    path: Path,
    image: np.ndarray,
    depth: np.ndarray,
    segmentation: np.ndarray,
    points: np.ndarray,
    count: np.ndarray,
    info: np.ndarray,
) -> LabelledFrame:
    with reading(path, "PlaneNet frame whose arrays have one size", IndexError):
        shape = image.shape[:2]
        depth = depth.reshape(shape)
        segmentation = segmentation.reshape(shape).astype(np.int32)
        x, forward, up = points.reshape(-1, 3)[: int(count.item())].astype(float).T
        fx, cx, fy, cy, width, height = info.ravel()[_INTRINSICS].tolist()
    with naming(path):
        camera = Camera(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)
    frame = make_frame((path,), image[..., ::-1], depth, camera)
    labels = np.where(segmentation < min(len(x), _NO_PLANE), segmentation + 1, 0)
    planes = from_nearest_points(np.column_stack([x, -up, forward]))
    return LabelledFrame(frame, make_truth(path, frame, labels, planes))
