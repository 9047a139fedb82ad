"""Recognising a dataset's layout from its folder."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from planewise.core.errors import PlanewiseError
from planewise.core.files import AnyPath
from planewise.datasets import coco, native, nyu, planenet, planercnn, planesam
from planewise.datasets.dataset import Dataset, Options, Readers, unlabelled
from planewise.io.layouts import is_sequence
from planewise.io.options import ReadOptions
from planewise.io.recordings import NoFramesError, read_frames

# The first that finds frames wins.
LAYOUTS: dict[str, Callable[[Path, Options], Readers]] = {
    "frame folder": native.find_frame_folder,
    "NYUv2 planes": nyu.find_nyu_planes,
    "NYUv2 .mat": nyu.find_nyu_source,
    "PlaneNet npz": planenet.find_npz,
    "PlaneNet tfrecords": planenet.find_tfrecords,
    "PlaneRecNet COCO": coco.find_planerecnet,
    "PlaneRCNN ScanNet": planercnn.find_planercnn,
    "PlaneSAM 2D-3D-S": coco.find_s2d3ds,
    "PlaneSAM npy": planesam.find_arrays,
}
SCANNET_LAYOUTS = ("PlaneNet npz", "PlaneNet tfrecords", "PlaneRecNet COCO", "PlaneRCNN ScanNet")
_WITHOUT_CAMERA = ("PlaneSAM 2D-3D-S", "PlaneSAM npy")


def open_dataset(
    path: AnyPath, split: str = "val", *, only_that_split: bool = False, **reading: Any
) -> Dataset:
    """The frames of a folder in any known layout. A folder with a single split gives that one,
    with a warning, or is refused if `only_that_split` will do.

    Whatever else `read_frames` takes comes without labels. `reading` holds its options.
    """
    folder = Path(path)
    options = Options(split, ReadOptions(**reading), only_that_split)
    if not folder.exists():
        raise PlanewiseError(f"{folder}: no such folder; check the path")
    if not is_sequence(folder):
        raise PlanewiseError(f"{folder}: is a file; give its folder")
    for layout, find in LAYOUTS.items() if folder.is_dir() else ():
        if readers := find(folder, options):
            if layout != "frame folder":
                _check_options_apply(folder, layout, options.reading)
            return Dataset(folder, layout, readers)
    with suppress(NoFramesError):
        recording = read_frames(folder, **reading)
        if recording.layout != "photos":
            return Dataset(folder, recording.layout, unlabelled(recording, range(len(recording))))
    raise PlanewiseError(
        f"{folder}: holds no frames in a known layout; expected NAME.depth.png and NAME.color.jpg "
        f"with NAME.planes.png, or one of: {', '.join(list(LAYOUTS)[1:])}"
    )


def _check_options_apply(folder: Path, layout: str, reading: ReadOptions) -> None:
    """A benchmark's layout settles how it is read, so an option would be silently ignored."""
    if reading.camera is not None and layout not in _WITHOUT_CAMERA:
        raise PlanewiseError(f"{folder}: {layout} has its own camera; leave out --camera")
    if reading.depth_unit is not None:
        raise PlanewiseError(f"{folder}: {layout} has its own unit; leave out --depth-unit")
    if reading.depth_kind not in (None, "z"):
        raise PlanewiseError(f"{folder}: {layout} holds z-depth; leave out --depth-kind")
    if reading.keep_plateaus:
        raise PlanewiseError(
            f"{folder}: {layout} holds a sensor's depth; leave out --keep-plateaus"
        )
    if reading.gravity is not None:
        raise PlanewiseError(f"{folder}: {layout} takes no gravity; leave out --gravity")
