"""What a layout's reader returns, and the ways in which they pair files."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.io.entries import Entry
from planewise.io.folders import child
from planewise.io.poses import PAIRED_SECONDS, first_pose

Key = TypeVar("Key")
Color = TypeVar("Color")
Depth = TypeVar("Depth")
_SAMPLED_POSES = 100
BAGS = (".bag", ".db3", ".mcap", ".active")  # the last is a ROS 1 bag that was never closed
# The container is named, never probed: a playlist under a video's name could open other files.
VIDEOS = {
    ".mp4": "mov",
    ".mov": "mov",
    ".m4v": "mov",
    ".mkv": "matroska",
    ".webm": "matroska",
    ".avi": "avi",
}
_CAMERA_FILES = (
    *("camera.json", "intrinsic.json", "intrinsics.json", "camera_intrinsic.json"),
    *("camera_primesense.json", "camera.txt", "intrinsics.txt", "calibration.txt"),
)


@dataclass(frozen=True)
class Listing:
    layout: str
    entries: Sequence[Entry]
    notes: list[str] = field(default_factory=list)  # for the user, such as files left unpaired


def camera_file(folder: Path) -> Path | None:
    return child(folder, *_CAMERA_FILES)


def keyed(paths: Iterable[Path], key: Callable[[Path], Key]) -> dict[Key, Path]:
    found: dict[Key, Path] = {}
    for path in paths:
        if (other := found.setdefault(key(path), path)) != path:
            raise PlanewiseError(f"{other}: {path.name} is there too; keep one of them")
    return found


def frame_key(path: Path) -> int | str:
    """The number in a file's name, or failing that the name."""
    number = re.fullmatch(r"\D*(\d{1,18})([._-]?(colou?r|rgb|depth|d))?", path.stem, re.I)
    return int(number[1]) if number else path.stem


def nearest_pairs(
    first: Sequence[float], second: Sequence[float], limit: float = PAIRED_SECONDS
) -> dict[int, int]:
    """Indices of `first` to those of `second`, one to one, the closest in time first."""
    order = np.argsort(second)
    times = np.asarray(second, float)[order]
    candidates = []
    for index, place in enumerate(np.searchsorted(times, first).tolist()):
        for near in range(max(place - 2, 0), min(place + 2, len(times))):
            if (gap := abs(first[index] - times[near])) <= limit:
                candidates.append((gap, index, int(order[near])))
    pairs = dict[int, int]()
    taken = set[int]()
    for _, index, other in sorted(candidates):
        if index not in pairs and other not in taken:
            pairs[index] = other
            taken.add(other)
    return dict(sorted(pairs.items(), key=lambda pair: first[pair[0]]))


def partnered(
    source: Path, colors: Sequence[Color], depths: Sequence[Depth], pairs: dict[int, int]
) -> tuple[list[tuple[Color | None, Depth | None]], list[str]]:
    """Each frame's colour and depth from `pairs` of their indices, and a note on the rest.

    One kind alone gives frames of that kind. So does depth that mostly finds no colour.
    """
    if not depths:
        return [(color, None) for color in colors], []
    alone: list[tuple[Color | None, Depth | None]] = [(None, depth) for depth in depths]
    if not colors:
        return alone, []
    if 2 * len(pairs) < min(len(colors), len(depths)):
        return alone, [
            f"{source}: {len(pairs)} of its {len(colors)} colour and {len(depths)} depth images "
            "pair up by name or time, so the depth alone is used"
        ]
    notes = []
    if len(pairs) < max(len(colors), len(depths)):
        notes.append(
            f"{source}: {len(colors) - len(pairs)} colour and {len(depths) - len(pairs)} depth "
            "images have no partner, and are left out"
        )
    return [(colors[first], depths[second]) for first, second in pairs.items()], notes


def paired(
    source: Path, colors: Mapping[Key, Color], depths: Mapping[Key, Depth]
) -> tuple[list[tuple[Key, Color | None, Depth | None]], list[str]]:
    """The same by equal keys, with each frame's key."""
    places = {key: index for index, key in enumerate(depths)}
    pairs = {index: places[key] for index, key in enumerate(colors) if key in places}
    found, notes = partnered(source, [*colors.items()], [*depths.items()], pairs)
    frames = []
    for color, depth in found:
        key = next(part[0] for part in (color, depth) if part)
        frames.append((key, color[1] if color else None, depth[1] if depth else None))
    return frames, notes


def has_poses(entries: Sequence[Entry]) -> bool:
    """Whether any of a sample of them has."""
    sample = entries[:: len(entries) // _SAMPLED_POSES + 1]
    return first_pose(entry.pose for entry in sample) is not None


def unused_poses(trajectory: Path | None, entries: Sequence[Entry]) -> list[str]:
    """A note, if there is a file of poses and yet the frames have none."""
    if trajectory is None or has_poses(entries):
        return []
    return [f"{trajectory}: has no pose for the frames' times or numbers, so they get none"]
