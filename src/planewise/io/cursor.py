"""Reading a stream by index: on from the last item when that is near, and afresh otherwise."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

from planewise.core.errors import PlanewiseError

Item = TypeVar("Item")


class Cursor(Generic[Item]):
    """`start(index)` yields numbered items from that index or before. The last `keep` stay at
    hand, and a jump of more than `far` starts afresh."""

    def __init__(
        self, path: Path, start: Callable[[int], Iterator[tuple[int, Item]]], keep: int, far: float
    ) -> None:
        self._path = path
        self._start = start
        self._keep = keep
        self._far = far
        self._recent: dict[int, Item] = {}
        self._stream: Iterator[tuple[int, Item]] | None = None
        self._position = -1

    def __call__(self, index: int) -> Item:
        if index in self._recent:
            return self._recent[index]
        stream = self._stream
        self._stream = None  # a stream that fails is not used again
        if stream is None or not 0 < index - self._position <= self._far:
            stream = self._start(index)
        for self._position, item in stream:
            self._recent[self._position] = item
            if len(self._recent) > self._keep:
                del self._recent[next(iter(self._recent))]
            if self._position == index:
                self._stream = stream
                return item
        raise PlanewiseError(f"{self._path}: ends before item {index}; copy or export it again")
