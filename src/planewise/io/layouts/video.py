"""Colour video, through PyAV."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import needs_extra
from planewise.core.files import reading
from planewise.io.entries import Entry
from planewise.io.layouts.cursor import Cursor
from planewise.io.layouts.listing import VIDEOS, Listing
from planewise.io.options import ReadOptions


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with needs_extra("recordings", f"{path}: reading it"):
        import av

    with (
        reading(path, "video", av.FFmpegError, IndexError, AttributeError),
        path.open("rb") as file,
        av.open(file, "r", format=VIDEOS[path.suffix.lower()]) as container,
    ):
        stream = container.streams.video[0]
        check_size(stream.codec_context.width, stream.codec_context.height, path)
        yield stream


def video_frames(
    path: Path, upright: bool = True
) -> tuple[list[float], Callable[[int], np.ndarray]]:
    """Each frame's time in seconds, and a call that gives its RGB by index."""
    with _opened(path) as stream:
        packets = (p for p in stream.container.demux(stream) if p.size and not p.is_discard)
        times = sorted(
            float((packet.pts or packet.dts or 0) * stream.time_base) for packet in packets
        )

    def start(index: int) -> Iterator[tuple[int, Any]]:
        with _opened(path) as stream:
            yield from enumerate(stream.container.decode(stream))

    cursor = Cursor(path, start, keep=1, far=math.inf)

    def read(index: int) -> np.ndarray:
        frame = cursor(index)
        return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90) * upright)

    return times, read


def open_video(path: Path, options: ReadOptions) -> Listing:
    times, read = video_frames(path)
    entries = [
        Entry(f"{path.stem}_{index:06d}", partial(read, index), timestamp=time, container=path)
        for index, time in enumerate(times)
    ]
    return Listing("video", entries)
