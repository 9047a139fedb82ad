"""The real frames under PLANEWISE_DATA. docs/benchmarks.md describes the folders."""

import os
from collections.abc import Iterator
from pathlib import Path

import planewise as pw
from planewise.io.folders import list_frames


def data_folder(name: str) -> Path:
    folder = Path(os.environ.get("PLANEWISE_DATA", "")) / name
    if "PLANEWISE_DATA" not in os.environ or not folder.is_dir():
        raise SystemExit(f"set PLANEWISE_DATA to a folder that holds {name}/")
    return folder


def raw_frames(name: str) -> Iterator[pw.Frame]:
    """The frames of `tum`, or of any frame folder."""
    if name != "tum":
        yield from (files.read() for files in list_frames(data_folder(name)))
        return
    sequence = data_folder("tum") / "rgbd_dataset_freiburg1_rpy"
    colors = {float(path.stem): path for path in (sequence / "rgb").iterdir()}
    for depth in sorted((sequence / "depth").iterdir()):
        _, color = min((abs(time - float(depth.stem)), path) for time, path in colors.items())
        yield pw.Frame.read(color, depth=depth, camera="tum-fr1")
