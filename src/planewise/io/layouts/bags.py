"""ROS 1 bags, and ROS 2 bags in SQLite or MCAP."""

import re
from pathlib import Path

from planewise.core.errors import needs_extra
from planewise.io.folders import listed
from planewise.io.layouts.loose import photos_in
from planewise.io.listing import Listing
from planewise.io.options import ReadOptions


def find_bag_folder(folder: Path, options: ReadOptions) -> Listing:
    """A recorder that was cut short has not written its metadata yet."""
    parts = listed(folder, (".db3", ".mcap", ".zstd"))
    if not parts:
        return Listing("ROS bag", [])
    is_one_bag = len({re.sub(r"_\d+$", "", path.stem) for path in parts}) == 1
    is_bag = (folder / "metadata.yaml").is_file() or (is_one_bag and not photos_in(folder))
    return open_bag(folder, options) if is_bag else Listing("ROS bag", [])


def open_bag(path: Path, options: ReadOptions) -> Listing:
    with needs_extra("recordings", f"{path}: reading it"):
        from planewise.io.ros.frames import bag_frames
    return bag_frames(path, options)
