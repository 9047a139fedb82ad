"""Videos, through PyAV. An Azure Kinect's has a track of depth too."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import naming, parse_json, reading
from planewise.io.cameras import FAULTS, choose_calibration, kinect
from planewise.io.cameras.calibration import Calibration
from planewise.io.cursor import Cursor
from planewise.io.depth.stored import StoredDepth
from planewise.io.entries import Entry
from planewise.io.listing import VIDEOS, Listing
from planewise.io.options import ReadOptions

_KINECT_DEPTH = "DEPTH"  # the title of its track
_INFRARED = ("IR", "DEPTH_IR")


@contextmanager
def _opened(path: Path, as_played: bool = True) -> Iterator[Any]:
    with needs_extra("recordings", f"{path}: reading it"):
        import av

    options = {} if as_played else {"ignore_editlist": "1"}
    with (
        reading(path, "video", av.FFmpegError, *FAULTS),
        path.open("rb") as file,
        av.open(file, "r", VIDEOS[path.suffix.lower()], options) as container,
    ):
        for stream in container.streams.video:
            check_size(stream.codec_context.width, stream.codec_context.height, path)
        yield container


class Track:
    """One of a file's videos. Unless it is read `as_played`, it is neither trimmed nor turned."""

    def __init__(self, path: Path, number: int = 0, as_played: bool = True) -> None:
        self._path = path
        self._as_played = as_played
        with _opened(path, as_played) as container:
            stream = container.streams.video[number]
            self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
            packets = (p for p in container.demux(stream) if p.size and not p.is_discard)
            stamps = (packet.dts if packet.pts is None else packet.pts for packet in packets)
            self.times = sorted(float((stamp or 0) * stream.time_base) for stamp in stamps)

        def start(index: int) -> Iterator[tuple[int, Any]]:
            with _opened(path, as_played) as container:
                yield from enumerate(container.decode(container.streams.video[number]))

        self._frames = Cursor(path, start, keep=1, far=math.inf)

    def color(self, index: int) -> np.ndarray:
        """(H, W, 3) RGB uint8."""
        frame = self._frames(index)
        if not self._as_played:
            return frame.to_ndarray(format="rgb24")
        width = max(1, round(frame.width * self._pixel_aspect))
        check_size(width, frame.height, self._path)
        pixels = frame.to_ndarray(format="rgb24", width=width, height=frame.height)
        return np.rot90(pixels, round(frame.rotation / 90))

    def depth(self, index: int) -> StoredDepth:
        return StoredDepth(self._frames(index).to_ndarray(format="gray16le"))


def open_video(path: Path, options: ReadOptions) -> Listing:
    with _opened(path) as container:
        streams = container.streams.video
        titles = [stream.metadata.get("title", "").upper() for stream in streams]
        forms = [stream.codec_context.pix_fmt or "" for stream in streams]
        shapes = [(stream.codec_context.height, stream.codec_context.width) for stream in streams]
        cameras = _attached_cameras(container, path) if options.camera is None else []
    numbers = [number for number, title in enumerate(titles) if title not in _INFRARED]
    depths = [n for n in numbers if forms[n].startswith("gray16") or "DEPTH" in titles[n]]
    colors = [number for number in numbers if number not in depths]
    if not numbers:
        raise PlanewiseError(f"{path}: has no track of colour or depth; record one")
    is_depth = bool(depths) and not (colors and options.ignore_depth)
    number = depths[0] if is_depth else colors[0]
    if is_depth and not forms[number].startswith("gray16"):
        raise PlanewiseError(
            f"{path}: its depth track is {forms[number] or 'of an unknown codec'}, not 16-bit "
            "grey; record it without loss, or pass --ignore-depth"
        )
    cameras = [each for each in cameras if each.name.startswith("depth") == is_depth]
    camera = choose_calibration(cameras, [path], shapes[number]) if cameras else None
    track = Track(path, number)
    common = Entry(
        "",
        camera=camera,
        unit=kinect.UNIT if titles[number] == _KINECT_DEPTH else None,
        container=path,
    )
    entries = [
        replace(
            common,
            name=f"{path.stem}_{index:06d}",
            color=None if is_depth else partial(track.color, index),
            depth=partial(track.depth, index) if is_depth else None,
            timestamp=time,
        )
        for index, time in enumerate(track.times)
    ]
    note = f"{path}: its colour is not registered to its depth track, so the depth alone is used"
    return Listing("video", entries, [note] if is_depth and colors else [])


def _attached_cameras(container: Any, path: Path) -> list[Calibration]:
    for stream in container.streams.attachments:
        if stream.name == "calibration.json":
            text = stream.data.rstrip(b"\0").decode(errors="replace")
            document = parse_json(text, path, "video with its calibration")
            with naming(path):
                cameras = kinect.kinect_cameras(document)
            return [replace(each, origin="the recording", file=path) for each in cameras]
    return []
