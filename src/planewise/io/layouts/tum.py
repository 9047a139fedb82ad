"""TUM RGB-D and ICL-NUIM: two lists of timed files, and a trajectory."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.geometry.rigid import from_quaternion
from planewise.io.entries import Entry
from planewise.io.folders import child, visible
from planewise.io.layouts.listing import PAIRED_SECONDS, Listing, leftovers, nearest_pairs
from planewise.io.layouts.poses import pose_at, read_rows
from planewise.io.options import ReadOptions
from planewise.io.texts import read_lines
from planewise.io.units import NAMED_UNITS

_UNIT = replace(NAMED_UNITS["tum"], origin="the TUM layout")
_TIMED_FILE = re.compile(r'"?(\d{1,12}(?:\.\d*)?)"?[\s,;]+"?([^\s,;"\0]+)"?[\s,;]*')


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
    pairs = nearest_pairs(
        [time for time, _ in colors], [time for time, _ in depths], PAIRED_SECONDS
    )
    notes = leftovers(folder, len(colors), len(depths), len(pairs))
    trajectory = child(folder, "groundtruth.txt") or next(
        iter(visible(folder, "*.gt.freiburg")), None
    )
    rows = read_rows(trajectory, 8, "a TUM trajectory") if trajectory else np.empty((0, 8))
    rows = rows[np.argsort(rows[:, 0])]
    poses = [from_quaternion(row[4:], row[1:4]) for row in rows]
    entries = []
    for first, second in pairs.items():
        time, color = colors[first]
        depth_time, depth = depths[second]
        pose = partial(pose_at, depth_time, rows[:, 0], poses)
        entries.append(Entry(color.stem, color, depth, None, pose, time, _UNIT))
    return Listing("TUM", entries, notes)


def _timed_files(path: Path) -> list[tuple[float, Path]]:
    found = []
    for number, line in enumerate(read_lines(path), start=1):
        text = line.partition("#")[0].strip(" \t,;")
        at = 0
        while at < len(text):
            pair = _TIMED_FILE.match(text, at)
            if pair is None:
                raise PlanewiseError(f"{path}: line {number} is not 'timestamp file'; mend it")
            found.append((float(pair[1]), path.parent / pair[2].replace("\\", "/")))
            at = pair.end()
    return found
