"""The public `Recording`: the frames of a folder or a file, read one at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, overload

from planewise.core.errors import PlanewiseError
from planewise.core.files import AnyPath, split_selector
from planewise.core.frame import Frame
from planewise.io.assemble import Assembler
from planewise.io.entries import Entry
from planewise.io.layouts import is_sequence, list_entries
from planewise.io.layouts.listing import Listing
from planewise.io.layouts.named import single_frame
from planewise.io.options import ReadOptions


class Recording(Sequence[Frame]):
    """Index it, slice it or loop over it. A frame is read when it is asked for, and not kept."""

    def __init__(self, layout: str, entries: Sequence[Entry], assemble: Assembler) -> None:
        self.layout = layout
        self.entries = entries
        self.assemble = assemble

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> "Recording": ...
    def __getitem__(self, index: int | slice) -> "Frame | Recording":
        if isinstance(index, slice):
            return Recording(self.layout, self.entries[index], self.assemble)
        return self.assemble(self.entries[index])

    def __iter__(self) -> Iterator[Frame]:
        return (self[index] for index in range(len(self)))


def read_frames(
    source: AnyPath | None, *, depth: AnyPath | None = None, **options: Any
) -> Recording:
    """The frames of a folder in a known layout, a recording, or one image with its `depth`.

    The options are those of `Frame.read`, with `ignore_depth` and a bag's `color_topic` and
    `depth_topic`.
    """
    path = None if source is None else Path(source)
    assemble = Assembler(ReadOptions(**options))
    if path is None or not is_sequence(path):
        entry = single_frame(path, None if depth is None else Path(depth))
        return Recording("single frame", [entry], assemble)
    if depth is not None:
        raise PlanewiseError(f"{path}: brings its own depth; leave out --depth")
    if not split_selector(path)[0].exists():
        raise PlanewiseError(f"{path}: no such file; check the path")
    listing = list_entries(path, assemble.options)
    if listing is None or not listing.entries:
        raise PlanewiseError(
            f"{path}: holds no frames in a known layout; name them NAME.depth.png and "
            "NAME.color.jpg, or see the files page of the manual"
        )
    return recording_of(path, listing, assemble)


def recording_of(path: Path, listing: Listing, assemble: Assembler) -> Recording:
    ((name, count),) = Counter(entry.name for entry in listing.entries).most_common(1)
    if count > 1:
        raise PlanewiseError(f"{path}: {count} frames would be named {name}; rename their files")
    for note in listing.notes:
        assemble.warn(note)
    return Recording(listing.layout, listing.entries, assemble)
