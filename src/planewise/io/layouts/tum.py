"""TUM RGB-D and ICL-NUIM: two lists of timed files, and a trajectory."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.io.entries import Entry
from planewise.io.folders import child, visible
from planewise.io.listing import (
    Listing,
    camera_file,
    nearest_pairs,
    partnered,
    unused_poses,
)
from planewise.io.options import ReadOptions
from planewise.io.poses import Trajectory, quaternion_pose, read_trajectory
from planewise.io.texts import read_lines
from planewise.io.units import NAMED_UNITS

_UNIT = replace(NAMED_UNITS["tum"], origin="the TUM layout")
_COLUMNS = ("timestamp", "x", "y", "z", "qx", "qy", "qz", "qw")
_TIMED_FILE = re.compile(
    r'"?(\d{1,12}(?:[.,]\d+)?(?:[eE]\+?\d\d?)?)"?[\s,;]+"?([^\s,;"\0]+)"?[\s,;]*'
)


def find_tum(folder: Path, options: ReadOptions) -> Listing:
    rgb, depth, joined = (child(folder, f"{name}.txt") for name in ("rgb", "depth", "associations"))
    if rgb and depth:
        colors = _timed_files(rgb)
        depths = _timed_files(depth)
    elif joined:
        both = _timed_files(joined)
        colors, depths = (
            [each for each in both if ("depth" in each[1].parent.name) == is_depth]
            for is_depth in (False, True)
        )
    else:
        return Listing("TUM", [])
    pairs = nearest_pairs([time for time, _ in colors], [time for time, _ in depths])
    frames, notes = partnered(folder, colors, depths, pairs)
    path = child(folder, "groundtruth.txt") or next(iter(visible(folder, "*.gt.freiburg")), None)
    rows = read_trajectory(path, "a TUM trajectory", [8], _COLUMNS).tolist() if path else []
    trajectory = Trajectory((row[0], quaternion_pose(row[4:], row[1:4])) for row in rows)
    camera = camera_file(folder)
    entries = []
    for parts in frames:
        timed = [part for part in parts if part]
        time, first = timed[0]
        color, depth = (part[1] if part else None for part in parts)
        pose = partial(trajectory.at, timed[-1][0])
        entries.append(Entry(first.stem, color, depth, camera, pose, time, _UNIT))
    return Listing("TUM", entries, notes + unused_poses(path, entries))


def _timed_files(path: Path) -> list[tuple[float, Path]]:
    found: list[tuple[float, Path]] = []
    for number, line in enumerate(read_lines(path), start=1):
        text = line.partition("#")[0].strip(' \t,;"')
        is_header = not found and not text[:1].isdigit()
        at = len(text) if is_header else 0
        while at < len(text):
            pair = _TIMED_FILE.match(text, at)
            if pair is None:
                raise PlanewiseError(f"{path}: line {number} is not 'timestamp file'; mend it")
            time = float(pair[1].replace(",", "."))
            found.append((time, path.parent / pair[2].replace("\\", "/")))
            at = pair.end()
    if not found and path.stem.lower() != "rgb":
        raise PlanewiseError(f"{path}: has no line 'timestamp file'; list the depth images in it")
    return found
