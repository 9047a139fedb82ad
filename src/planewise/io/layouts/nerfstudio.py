"""nerfstudio's folder, which transforms.json describes."""

from pathlib import Path

import numpy as np

from planewise.core.files import read_json, reading
from planewise.io.entries import Entry
from planewise.io.folders import child
from planewise.io.layouts.listing import Listing
from planewise.io.layouts.poses import FROM_OPENGL
from planewise.io.options import ReadOptions
from planewise.io.texts import finite


def find_nerfstudio(folder: Path, options: ReadOptions) -> Listing:
    path = child(folder, "transforms.json")
    entries = []
    if path is not None:
        with reading(path, "transforms.json with frames", KeyError, TypeError, AttributeError):
            for frame in read_json(path, "transforms.json")["frames"]:
                color = folder / frame["file_path"]
                depth = frame.get("depth_file_path")
                color = color if color.suffix else color.with_suffix(".png")
                pose = finite(np.array(frame["transform_matrix"], float) @ FROM_OPENGL)
                entries.append(Entry(color.stem, color, depth and folder / depth, path, pose))
    return Listing("nerfstudio", entries)
