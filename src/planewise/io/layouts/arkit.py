"""iPhone and iPad LiDAR in folders: Stray Scanner and ARKitScenes."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import naming
from planewise.geometry.rigid import from_rotation_vector
from planewise.io.cameras import read_calibrations
from planewise.io.cameras.calibration import Calibration, from_numbers
from planewise.io.depth import read_stored_depth
from planewise.io.depth.stored import StoredDepth
from planewise.io.entries import Entry
from planewise.io.folders import child, listed
from planewise.io.gravity import Y_UP, Z_UP
from planewise.io.images import PHOTOS, read_labels
from planewise.io.layouts.video import Track
from planewise.io.listing import (
    Listing,
    frame_key,
    keyed,
    nearest_pairs,
    paired,
    partnered,
    unused_poses,
)
from planewise.io.options import ReadOptions
from planewise.io.poses import (
    MAX_TRAJECTORY_BYTES,
    Trajectory,
    known,
    quaternion_pose,
    read_trajectory,
)
from planewise.io.texts import parse_table, read_lines
from planewise.io.units import Unit

_CLOSE = 0.005  # seconds between the names of one frame's files
_STRAY_SIZE = (1920, 1440)  # of the video, which its intrinsics describe
_STRAY_POSE = ("timestamp", "frame", "x", "y", "z", "qx", "qy", "qz", "qw")
_STRAY_LENS = ("fx", "fy", "cx", "cy")  # in newer files


def confident(depth: StoredDepth, confidence: np.ndarray, path: Path) -> StoredDepth:
    if confidence.size != depth.values.size:
        raise PlanewiseError(
            f"{path}: its confidence has another size than its depth; export both again"
        )
    return replace(depth, values=np.where(confidence.reshape(depth.values.shape), depth.values, 0))


def _read_depth(depth: Path, confidence: Path | None) -> StoredDepth:
    stored = read_stored_depth(depth)
    return confident(stored, read_labels(confidence), confidence) if confidence else stored


def find_stray(folder: Path, options: ReadOptions) -> Listing:
    video = child(folder, "rgb.mp4")
    odometry = child(folder, "odometry.csv")
    matrix = child(folder, "camera_matrix.csv")
    depths = keyed(listed(child(folder, "depth"), (".png", ".npy")), frame_key)
    if not depths or not (video or (odometry and matrix)):
        return Listing("Stray Scanner", [])
    colors, notes = _stray_colors(video) if video else ({}, [])
    frames, unpaired = paired(folder, colors, depths)
    confidences = keyed(listed(child(folder, "confidence"), [".png"]), frame_key)
    rows = _odometry(odometry) if odometry else {}
    shared = read_calibrations(matrix)[0] if matrix and options.camera is None else None
    unit = Unit(0.001, "the Stray Scanner layout")
    entries = []
    for key, color, _ in frames:
        row = rows.get(key, {})
        camera = _stray_camera(row, odometry) or shared
        entry = Entry(
            depths[key].stem,
            color,
            partial(_read_depth, depths[key], confidences.get(key)),
            replace(camera, size=_STRAY_SIZE) if camera and color is None else camera,
            unit=unit,
            container=depths[key],
            world_down=Y_UP,
        )
        if row:
            time, _, x, y, z, *turn = (row[name] for name in _STRAY_POSE)
            entry = replace(entry, pose=quaternion_pose(turn, (x, y, z)), timestamp=time)
        entries.append(entry)
    return Listing("Stray Scanner", entries, notes + unpaired + unused_poses(odometry, entries))


def _stray_colors(video: Path) -> tuple[dict[int | str, Callable[[], np.ndarray]], list[str]]:
    """By frame number. The first frame is stamped before 0, so a player would hide it."""
    try:
        track = Track(video, as_played=False)
    except PlanewiseError as error:
        if isinstance(error.__cause__, ModuleNotFoundError):
            raise
        return {}, [f"{video}: was cut short or is damaged, so the depth alone is used"]
    return {index: partial(track.color, index) for index in range(len(track.times))}, []


def _stray_camera(row: dict[str, float], odometry: Path | None) -> Calibration | None:
    if odometry is None or not set(_STRAY_LENS) <= row.keys():
        return None
    fx, fy, cx, cy = (row[name] for name in _STRAY_LENS)
    with naming(odometry):
        return replace(from_numbers(fx, fy, cx, cy), origin=f"file {odometry.name}")


def _odometry(path: Path) -> dict[Any, dict[str, float]]:
    """Each frame's values, by their columns' names."""
    table = parse_table(read_lines(path, MAX_TRAJECTORY_BYTES), path)
    rows = table.columns(_STRAY_POSE, _STRAY_LENS)
    named = [dict(zip(_STRAY_POSE + _STRAY_LENS, row, strict=False)) for row in rows]
    if len(named) > 1 and len(named[-1]) < len(named[0]):
        named.pop()  # the recording was cut short
    if not all(set(_STRAY_POSE) <= row.keys() for row in named):
        raise PlanewiseError(f"{path}: a row is short; give {', '.join(_STRAY_POSE)} in each")
    return {row["frame"]: row for row in named}


def find_arkitscenes(folder: Path, options: ReadOptions) -> Listing:
    def timed(name: str, *suffixes: str) -> tuple[list[float], list[Path]]:
        stamps = (
            (re.search(r"\d+\.\d+$", p.stem), p) for p in listed(child(folder, name), suffixes)
        )
        found = [(float(stamp[0]), path) for stamp, path in stamps if stamp]
        return [time for time, _ in found], [path for _, path in found]

    times, depths = timed("lowres_depth", ".png")

    def partners(name: str, *suffixes: str) -> dict[int, Path]:
        own, paths = timed(name, *suffixes)
        return {i: paths[j] for i, j in nearest_pairs(times, own, _CLOSE).items()}

    if not depths:
        return Listing("ARKitScenes", [])
    color_times, colors = timed("lowres_wide", *PHOTOS)
    pairs = nearest_pairs(color_times, times, _CLOSE)
    frames, notes = partnered(folder, colors, range(len(depths)), pairs)
    cameras = partners("lowres_wide_intrinsics", ".pincam")
    confidences = partners("confidence", ".png")
    path = child(folder, "lowres_wide.traj")
    rows = read_trajectory(path, "an ARKitScenes trajectory", [7]) if path else ()
    # The file holds world-to-camera transforms.
    stored = ((row[0], known(from_rotation_vector(row[1:4], row[4:]))) for row in rows)
    trajectory = Trajectory((time, np.linalg.inv(m)) for time, m in stored if m is not None)
    entries = [
        Entry(
            depths[index].stem,
            color,
            partial(_read_depth, depths[index], confidences.get(index)),
            cameras.get(index),
            partial(trajectory.at, times[index]),
            times[index],
            Unit(0.001, "the ARKitScenes layout"),
            depths[index],
            world_down=Z_UP,  # unlike ARKit itself
        )
        for color, index in frames
        if index is not None
    ]
    return Listing("ARKitScenes", entries, notes + unused_poses(path, entries))
