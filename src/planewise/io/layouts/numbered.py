"""Folders of colour and depth images that pair by number: Replica, Redwood and the like."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.io.depth import READERS
from planewise.io.entries import Entry
from planewise.io.folders import child, listed
from planewise.io.images import PHOTOS
from planewise.io.listing import (
    Listing,
    camera_file,
    frame_key,
    keyed,
    paired,
    unused_poses,
)
from planewise.io.options import ReadOptions
from planewise.io.poses import known, read_trajectory
from planewise.io.units import NAMED_UNITS

_COLOR_FOLDERS = ("color", "rgb", "image", "images", "colors", "colour")
_DEPTH_FOLDERS = ("depth", "depths")


def frame_name(color: Path | None, depth: Path | None) -> str:
    return (color or depth or Path()).stem


def image_pairs(folder: Path) -> tuple[list[tuple[int | str, Path | None, Path | None]], list[str]]:
    colors = listed(child(folder, *_COLOR_FOLDERS), PHOTOS)
    depths = listed(child(folder, *_DEPTH_FOLDERS), READERS)
    return paired(folder, keyed(colors, frame_key), keyed(depths, frame_key))


def find_replica(folder: Path, options: ReadOptions) -> Listing:
    files = listed(child(folder, "results"), PHOTOS)
    colors, depths = (
        keyed((path for path in files if path.stem.rstrip("0123456789") == kind), frame_key)
        for kind in ("frame", "depth")
    )
    if not depths:
        return Listing("Replica", [])
    frames, notes = paired(folder, colors, depths)
    trajectory = child(folder, "traj.txt")
    rows = read_trajectory(trajectory, "a Replica trajectory", [16]) if trajectory else ()
    poses: dict[int | str, np.ndarray | None] = {
        index: known(row.reshape(4, 4)) for index, row in enumerate(rows)
    }
    camera = child(folder, "cam_params.json") or child(folder.resolve().parent, "cam_params.json")
    unit = replace(NAMED_UNITS["replica-slam"], origin="the Replica layout")
    entries = [
        Entry(frame_name(color, depth), color, depth, camera, poses.get(key), unit=unit)
        for key, color, depth in frames
    ]
    return Listing("Replica", entries, notes + unused_poses(trajectory, entries))


def find_redwood(folder: Path, options: ReadOptions) -> Listing:
    """Any tool may name its folders so, which is why they imply no unit."""
    if child(folder, *_DEPTH_FOLDERS) is None:
        return Listing("colour and depth folders", [])
    frames, notes = image_pairs(folder)
    log, rows = _redwood_trajectory(folder)
    # A trajectory counts from 0, and some copies' files from 1.
    keys = map(frame_key, listed(child(folder, *_DEPTH_FOLDERS), READERS))
    numbers = [key for key in keys if isinstance(key, int)] or [0]
    is_from_zero = len(rows) > 0 and rows[0, 0] == 0
    shift = int(is_from_zero and min(numbers) == 1 and max(numbers) > rows[-1, 0])
    poses = {row[0] + shift: known(row[3:].reshape(4, 4)) for row in rows}
    camera = camera_file(folder)
    entries = [
        Entry(frame_name(color, depth), color, depth, camera, poses.get(key))
        for key, color, depth in frames
    ]
    return Listing("colour and depth folders", entries, notes + unused_poses(log, entries))


def _redwood_trajectory(folder: Path) -> tuple[Path | None, np.ndarray]:
    """The file, and (N, 19) rows of three counters and a pose. Another .log may be any log."""
    read = partial(read_trajectory, kind="a Redwood trajectory", widths=[3, 4, 4, 4, 4])
    if named := child(folder, "trajectory.log"):
        return named, read(named)
    if len(logs := listed(folder, [".log"])) == 1:
        with suppress(PlanewiseError):
            return logs[0], read(logs[0])
    return None, np.empty((0, 0))
