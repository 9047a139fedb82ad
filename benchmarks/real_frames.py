"""The real frames under PLANEWISE_DATA. docs/benchmarks.md describes the folders."""

import os
from collections.abc import Iterator
from pathlib import Path

import planewise as pw

NYU_CLASSES = {"wall": 0, "floor": 1, "ceiling": 21}  # in NYU40, from 0
UNLABELLED = 39


def data_folder(name: str) -> Path:
    folder = Path(os.environ.get("PLANEWISE_DATA", "")) / name
    if "PLANEWISE_DATA" not in os.environ or not folder.is_dir():
        raise SystemExit(f"set PLANEWISE_DATA to a folder that holds {name}/")
    return folder


def raw_frames(name: str) -> Iterator[pw.Frame]:
    return iter(pw.read_frames(data_folder(name), camera="tum-fr1" if name == "tum" else None))
