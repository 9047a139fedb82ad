"""Folders of colour and depth images that pair by number: ScanNet, Replica and Redwood."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from planewise.io.depth import READERS
from planewise.io.entries import Entry
from planewise.io.folders import PHOTOS, child, listed
from planewise.io.gravity import scannet_down
from planewise.io.layouts.listing import Listing, frame_key, keyed, paired
from planewise.io.layouts.poses import first_pose, read_rows
from planewise.io.options import ReadOptions
from planewise.io.texts import finite, read_pose
from planewise.io.units import NAMED_UNITS

_CAMERA_FILES = (
    *("camera.json", "intrinsic.json", "intrinsics.json", "camera_intrinsic.json"),
    *("camera_primesense.json", "camera.txt", "intrinsics.txt"),
)


def _name(color: Path | None, depth: Path | None) -> str:
    return (color or depth or Path()).stem


def _pairs(folder: Path) -> tuple[list[tuple[int | str, Path | None, Path | None]], list[str]]:
    colors = listed(child(folder, "color", "rgb", "image", "images"), PHOTOS)
    depths = listed(child(folder, "depth"), READERS)
    return paired(folder, keyed(colors, frame_key), keyed(depths, frame_key))


def find_scannet(folder: Path, options: ReadOptions) -> Listing:
    def intrinsics(kind: str) -> Path | None:
        nested = child(folder / "intrinsic", f"intrinsic_{kind}.txt")
        return nested or child(folder, f"intrinsics_{kind}.txt")

    if intrinsics("depth") is None:
        return Listing("ScanNet", [])
    frames, notes = _pairs(folder)
    entries = []
    camera = intrinsics("color" if options.ignore_depth else "depth")
    poses = keyed(listed(child(folder, "pose"), [".txt"]), frame_key)
    unit = replace(NAMED_UNITS["scannet"], origin="the ScanNet layout")
    for key, color, depth in frames:
        pose = partial(read_pose, poses[key]) if key in poses else None
        name = _name(color, depth)
        entries.append(Entry(name, color, depth, camera, pose, unit=unit, at_depth_size=True))
    down = scannet_down(first_pose(entry.pose for entry in entries))
    return Listing("ScanNet", [replace(entry, world_down=down) for entry in entries], notes)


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
    rows = read_rows(trajectory, 16, "a Replica trajectory") if trajectory else np.empty((0, 0))
    poses: dict[int | str, np.ndarray | None] = {
        index: finite(row.reshape(4, 4)) for index, row in enumerate(rows)
    }
    camera = child(folder, "cam_params.json") or child(folder.resolve().parent, "cam_params.json")
    unit = replace(NAMED_UNITS["replica-slam"], origin="the Replica layout")
    entries = [
        Entry(_name(color, depth), color, depth, camera, poses.get(key), unit=unit)
        for key, color, depth in frames
    ]
    return Listing("Replica", entries, notes)


def find_redwood(folder: Path, options: ReadOptions) -> Listing:
    """Any tool may name its folders so, which is why they imply no unit."""
    if child(folder, "depth") is None:
        return Listing("colour and depth folders", [])
    frames, notes = _pairs(folder)
    logs = listed(folder, [".log"])
    log = child(folder, "trajectory.log") or (logs[0] if len(logs) == 1 else None)
    rows = read_rows(log, 3 + 16, "a Redwood trajectory") if log else np.empty((0, 0))
    # A trajectory counts from 0, and some copies' files from 1.
    first = min((key for key, _, _ in frames if isinstance(key, int)), default=0)
    shift = int(first == 1 and len(rows) == len(frames))
    poses = {row[0] + shift: finite(row[3:].reshape(4, 4)) for row in rows}
    camera = child(folder, *_CAMERA_FILES)
    entries = [
        Entry(_name(color, depth), color, depth, camera, poses.get(key))
        for key, color, depth in frames
    ]
    return Listing("colour and depth folders", entries, notes)
