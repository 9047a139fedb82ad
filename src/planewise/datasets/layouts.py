"""Recognising a dataset's layout from its folder."""

from collections.abc import Callable
from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.datasets import coco, native, nyu, planenet, planercnn, planesam, raw
from planewise.datasets.dataset import Dataset, Options, Readers
from planewise.io.files import AnyPath

# The first that finds frames wins, so labelled layouts stand before the raw ones that they extend.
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
    "raw ScanNet": raw.find_scannet,
    "raw 2D-3D-S": raw.find_2d3ds,
    "raw SUN RGB-D": raw.find_sun_rgbd,
}
_WITHOUT_CAMERA = ("frame folder", "PlaneSAM 2D-3D-S", "PlaneSAM npy")


def open_dataset(
    path: AnyPath, split: str = "val", camera: str | None = None, depth_unit: str | None = None
) -> Dataset:
    """The frames of a folder in any known layout. A folder with a single split gives that one."""
    folder, options = Path(path), Options(split, camera, depth_unit)
    if not folder.is_dir():
        cause = (
            "is a file; give its folder" if folder.exists() else "no such folder; check the path"
        )
        raise PlanewiseError(f"{folder}: {cause}")
    for layout, find in LAYOUTS.items():
        if readers := find(folder, options):
            if camera is not None and layout not in _WITHOUT_CAMERA:
                raise PlanewiseError(f"{folder}: {layout} has its own camera; leave out --camera")
            if depth_unit is not None and layout != "frame folder":
                raise PlanewiseError(f"{folder}: {layout} has its own unit; leave out --depth-unit")
            return Dataset(folder, layout, readers)
    raise PlanewiseError(
        f"{folder}: holds no frames in a known layout; expected NAME.depth.png and NAME.color.jpg "
        f"with NAME.planes.png, or one of: {', '.join(list(LAYOUTS)[1:])}"
    )
