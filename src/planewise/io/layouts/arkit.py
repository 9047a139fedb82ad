"""iPhone and iPad LiDAR in folders: Stray Scanner and ARKitScenes."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import naming
from planewise.geometry import rigid
from planewise.io.cameras.calibration import from_numbers
from planewise.io.depth import read_stored_depth
from planewise.io.depth.stored import StoredDepth
from planewise.io.entries import Entry
from planewise.io.folders import PHOTOS, child, listed
from planewise.io.gravity import Y_UP, Z_UP
from planewise.io.images import read_labels
from planewise.io.layouts import poses
from planewise.io.layouts.listing import Listing, frame_key, keyed, leftovers, nearest_pairs
from planewise.io.layouts.video import video_frames
from planewise.io.options import ReadOptions
from planewise.io.texts import finite, parse_numbers, read_lines
from planewise.io.units import Unit

_CLOSE = 0.005  # seconds between the names of one frame's files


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
    depths = keyed(listed(child(folder, "depth"), (".png", ".npy")), frame_key)
    if video is None or not depths:
        return Listing("Stray Scanner", [])
    confidences = keyed(listed(child(folder, "confidence"), [".png"]), frame_key)
    times, read_color = video_frames(video, upright=False)  # the depth is never turned
    rows = _odometry(odometry) if odometry else {}
    entries = []
    shared = child(folder, "camera_matrix.csv")
    unit = Unit(0.001, "the Stray Scanner layout")
    for index in (index for index in range(len(times)) if index in depths):
        row = rows.get(index, [])
        pose = None
        camera = None
        if len(row) >= 9:
            pose = finite(rigid.from_quaternion(row[5:9], row[2:5]))
        if len(row) >= 13 and odometry:
            with naming(odometry):
                camera = replace(
                    from_numbers(row[9], row[10], row[11], row[12]), origin=f"file {odometry.name}"
                )
        depth = partial(_read_depth, depths[index], confidences.get(index))
        time = row[0] if row else times[index]
        color = partial(read_color, index)
        entries.append(
            Entry(
                depths[index].stem,
                color,
                depth,
                camera or shared,
                pose,
                time,
                unit,
                depths[index],
                world_down=Y_UP,
            )
        )
    return Listing(
        "Stray Scanner", entries, leftovers(folder, len(times), len(depths), len(entries))
    )


def _odometry(path: Path) -> dict[float, list[float]]:
    """By frame: timestamp, frame, x, y, z, qx, qy, qz, qw and, in newer files, fx, fy, cx, cy."""
    lines = (line for line in read_lines(path) if "timestamp" not in line.lower())
    rows = [row for line in lines if (row := parse_numbers(line, path).tolist())]
    if any(len(row) < 9 for row in rows):
        raise PlanewiseError(
            f"{path}: truncated; expected a timestamp, a frame and a pose in each row"
        )
    return {row[1]: row for row in rows}


def find_arkitscenes(folder: Path, options: ReadOptions) -> Listing:
    def timed(name: str, *suffixes: str) -> tuple[list[float], list[Path]]:
        stamps = (
            (re.search(r"\d+\.\d+$", p.stem), p) for p in listed(child(folder, name), suffixes)
        )
        found = [(float(stamp[0]), path) for stamp, path in stamps if stamp]
        return [time for time, _ in found], [path for _, path in found]

    times, depths = timed("lowres_depth", ".png")

    def partners(name: str, *suffixes: str) -> tuple[dict[int, Path], int]:
        own, paths = timed(name, *suffixes)
        return {i: paths[j] for i, j in nearest_pairs(times, own, _CLOSE).items()}, len(paths)

    if not depths:
        return Listing("ARKitScenes", [])
    colors, count = partners("lowres_wide", *PHOTOS)
    cameras = partners("lowres_wide_intrinsics", ".pincam")[0]
    confidences = partners("confidence", ".png")[0]
    trajectory = child(folder, "lowres_wide.traj")
    unit = Unit(0.001, "the ARKitScenes layout")
    rows = (
        poses.read_rows(trajectory, 7, "an ARKitScenes trajectory")
        if trajectory
        else np.empty((0, 7))
    )
    rows = rows[np.isfinite(rows).all(axis=1)]
    # The file holds world-to-camera transforms.
    placed = [np.linalg.inv(rigid.from_rotation_vector(row[1:4], row[4:])) for row in rows]
    entries = [
        Entry(
            depths[index].stem,
            colors.get(index),
            partial(_read_depth, depths[index], confidences.get(index)),
            cameras.get(index),
            partial(poses.pose_at, times[index], rows[:, 0], placed),
            times[index],
            unit,
            depths[index],
            world_down=Z_UP,  # unlike ARKit itself
        )
        for index in colors or range(len(depths))
    ]
    return Listing("ARKitScenes", entries, leftovers(folder, count, len(depths), len(colors)))
