"""The public `Recording`: the frames of a folder or a file, read one at a time."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, overload

from planewise.core.errors import PlanewiseError
from planewise.core.files import AnyPath, split_selector
from planewise.core.frame import Frame
from planewise.io.assemble import Assembler
from planewise.io.entries import Entry
from planewise.io.layouts import is_sequence, list_entries
from planewise.io.layouts.named import single_frame
from planewise.io.layouts.unread import unread_depth
from planewise.io.listing import Listing
from planewise.io.options import ReadOptions


class Recording(Sequence[Frame]):
    """Index it, slice it or loop over it. A frame is read when it is asked for, and not kept.

    It can be sent or forked to another process, which opens the files anew.
    """

    def __init__(
        self, listing: Listing, assemble: Assembler, list_again: Callable[[], Listing]
    ) -> None:
        self.layout = listing.layout
        self.entries = listing.entries
        self.assemble = assemble
        self._list_again = list_again
        self._process = os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (
            self._list_again,
            self.assemble.options,
            self.names,
            self.assemble.warned,
        )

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
        if self._process != os.getpid():  # a fork shares each open file's position with its parent
            self.entries = _entries_named(self._list_again(), self.names)
            self._process = os.getpid()
        if isinstance(index, slice):
            listing = Listing(self.layout, self.entries[index])
            return Recording(listing, self.assemble, self._list_again)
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
    path, depth_file = (None if given is None else Path(given) for given in (source, depth))
    assemble = Assembler(ReadOptions(**options))
    list_frames = partial(_list_frames, path, depth_file, assemble.options)
    listing = list_frames()
    for note in listing.notes:
        assemble.warn(note)
    return Recording(listing, assemble, list_frames)


class NoFramesError(PlanewiseError):
    """A folder or recording in which no layout finds anything."""


def _list_frames(path: Path | None, depth: Path | None, options: ReadOptions) -> Listing:
    if path is None or not is_sequence(path):
        listing = Listing("single frame", [single_frame(path, depth)])
    elif depth is not None:
        raise PlanewiseError(f"{path}: brings its own depth; leave out --depth")
    elif not split_selector(path)[0].exists():
        raise PlanewiseError(f"{path}: no such file; check the path")
    else:
        listing = list_entries(path, options)
    if not listing.entries:
        raise NoFramesError(
            f"{path}: holds no frames in a known layout; name them NAME.depth.png and "
            "NAME.color.jpg, or see the files page of the manual"
        )
    if path and not options.ignore_depth and not any(entry.depth for entry in listing.entries):
        listing.notes.extend(unread_depth(path, listing.entries))
    ((name, count),) = Counter(entry.name for entry in listing.entries).most_common(1)
    if count > 1:
        raise PlanewiseError(f"{path}: {count} frames would be named {name}; rename their files")
    return listing


def _reopened(
    list_again: Callable[[], Listing], options: ReadOptions, names: list[str], warned: set[str]
) -> Recording:
    listing = list_again()
    assemble = Assembler(options)
    assemble.warned |= warned
    return Recording(Listing(listing.layout, _entries_named(listing, names)), assemble, list_again)


def _entries_named(listing: Listing, names: list[str]) -> list[Entry]:
    by_name = {entry.name: entry for entry in listing.entries}
    if gone := [name for name in names if name not in by_name]:
        raise PlanewiseError(f"{gone[0]}: this frame is gone since its recording was opened")
    return [by_name[name] for name in names]
