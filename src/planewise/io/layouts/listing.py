"""What a layout's reader returns, and the ways in which they pair files."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.io.entries import Entry

Key = TypeVar("Key")
PAIRED_SECONDS = 0.02
BAGS = (".bag", ".db3", ".mcap")
# The container is named, never probed: a playlist under a video's name could open other files.
VIDEOS = {
    ".mp4": "mov",
    ".mov": "mov",
    ".m4v": "mov",
    ".mkv": "matroska",
    ".webm": "matroska",
    ".avi": "avi",
}


@dataclass(frozen=True)
class Listing:
    layout: str
    entries: Sequence[Entry]
    notes: list[str] = field(default_factory=list)  # for the user, such as files left unpaired


def keyed(paths: Iterable[Path], key: Callable[[Path], Key]) -> dict[Key, Path]:
    found: dict[Key, Path] = {}
    for path in paths:
        if (other := found.setdefault(key(path), path)) != path:
            raise PlanewiseError(f"{other}: {path.name} is there too; keep one of them")
    return found


def frame_key(path: Path) -> int | str:
    """The number that ends a file's name, or failing that the name."""
    number = re.fullmatch(r"\D*(\d{1,18})", path.stem)
    return int(number[1]) if number else path.stem


def nearest_pairs(first: Sequence[float], second: Sequence[float], limit: float) -> dict[int, int]:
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


def leftovers(source: Path, colors: int, depths: int, pairs: int) -> list[str]:
    if colors and depths and not pairs:
        raise PlanewiseError(
            f"{source}: none of its {colors} colour and {depths} depth images pair up by name or "
            "time; check that they are from one recording"
        )
    if not (colors and depths) or colors == depths == pairs:
        return []
    return [
        f"{source}: {colors - pairs} colour and {depths - pairs} depth images have no partner, "
        "and are left out"
    ]


def paired(
    source: Path, colors: dict[Key, Path], depths: dict[Key, Path]
) -> tuple[list[tuple[Key, Path | None, Path | None]], list[str]]:
    """Frames by equal keys, and the note on the rest. One kind alone gives frames of that kind."""
    keys = [key for key in colors if key in depths] if colors and depths else [*colors, *depths]
    notes = leftovers(source, len(colors), len(depths), len(keys))
    return [(key, colors.get(key), depths.get(key)) for key in keys], notes
