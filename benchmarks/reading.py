"""Reading a frame against the bare library's decode, and a bag's memory over many frames.

It writes its recordings with the tests' writers, from one real frame.
"""

import io
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
from PIL import Image
from real_frames import raw_frames
from rosbags.highlevel import AnyReader
from speed import median_milliseconds, run_python

import planewise as pw

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import bags
import formats

Case = tuple[str, pw.Recording, Callable[[], object]]


def decoded(source: Path | bytes) -> np.ndarray:
    return np.asarray(Image.open(source if isinstance(source, Path) else io.BytesIO(source)))


def bare_bag(path: Path) -> None:
    with AnyReader([path]) as reader:
        images = [
            each
            for each in reader.connections
            if "image" in each.topic and "infra" not in each.topic
        ]
        for connection, _, data in reader.messages(images):
            message = reader.deserialize(data, connection.msgtype)
            if hasattr(message, "format"):
                decoded(bytes(message.data[12 * ("Depth" in message.format) :]))


def bare_video(path: Path) -> None:
    with av.open(path) as container:
        for frame in container.decode(video=0):
            frame.to_ndarray(format="rgb24")


def cases(root: Path) -> Iterator[Case]:
    for name in ("tum", "redwood", "raw", "png", "video"):
        (root / name).mkdir()
    for name in ("tum", "redwood"):
        path, options = getattr(formats, name)(root / name)
        recording = pw.read_frames(path, **options | {"camera": formats.clean().camera})
        files = [file for entry in recording.entries for file in (entry.color, entry.depth)]
        yield f"{name} folder", recording, lambda files=files: list(map(decoded, files))
    for name, depth in (("raw", "16UC1"), ("png", "png")):
        path = bags.write_bag(root / name, depth=depth, count=30)
        yield f"bag of {name} images", pw.read_frames(path), lambda path=path: bare_bag(path)
    path = root / "video/v.mp4"
    formats.write_video(
        path, [np.roll(formats.clean().color, shift, axis=1) for shift in range(30)]
    )
    yield "video", pw.read_frames(path), lambda: bare_video(path)


def main() -> None:
    frame = next(raw_frames("tum"))
    with tempfile.TemporaryDirectory() as scratch:
        real = lambda: frame  # noqa: E731
        with patch.object(formats, "clean", real), patch.object(bags, "clean", real):
            for name, recording, bare in cases(Path(scratch)):
                times = median_milliseconds(lambda r=recording: deque(r, 0), bare) / len(recording)
                print(f"{name}: {times[0]:.2f} ms a frame, {times[0] / times[1]:.2f} of the decode")
        for count in (100, 1000):
            (folder := Path(scratch, str(count))).mkdir()
            script = "import sys, planewise as pw\nfor frame in pw.read_frames(sys.argv[1]): pass"
            _, megabytes = run_python("-c", script, bags.write_bag(folder, "mcap", count=count))
            print(f"a bag of {count} frames: {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
