"""Time against OpenCV's `findPlanes` in the same run, and the command's time and memory."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from peers import opencv
from real_frames import data_folder, raw_frames

import planewise as pw
from planewise.io.frame_folder import write_frame

_YARDSTICK = {"block_size": 20, "min_size": 1000, "threshold": 0.01, "sensor_error_a": 0.0015}

# Linux counts a parent's memory in its child's peak, so a small process starts the command.
_PEAK_OF_CHILD = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
unit = 1 if sys.platform == "darwin" else 1024
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""


def median_milliseconds(*calls: Callable[[], object], rounds: int = 7) -> np.ndarray:
    """Time the calls in turn, so that a busy machine slows them alike."""
    times = np.empty((rounds + 1, len(calls)))
    for turn, which in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[which]()
        times[turn, which] = time.perf_counter() - start
    return 1000 * np.median(times[1:], axis=0)


def find_planes_call(frame: pw.Frame) -> Callable[[], object]:
    return opencv(frame, **_YARDSTICK)


def frames() -> None:
    segmenter = pw.Segmenter()
    every = []
    for name in ("tum", "sensors"):
        chosen = [frame for frame in raw_frames(name) if frame.shape == (480, 640)]
        times = [
            median_milliseconds(partial(segmenter, frame), opencv(frame), find_planes_call(frame))
            for frame in chosen
        ]
        every += [row[0] for row in times]
        ours, at_defaults, tuned = np.median(times, axis=0)
        print(
            f"{name}, {len(chosen)} frames at 640x480: planewise {ours:.1f} ms; "
            f"findPlanes at its defaults {at_defaults:.1f} ms, ratio {ours / at_defaults:.2f}; "
            f"tuned {tuned:.1f} ms, ratio {ours / tuned:.2f}"
        )
    print(f"slowest frame over the median: {max(every) / np.median(every):.2f}")


def scale() -> None:
    """One frame enlarged by about ten times the pixels, twice."""
    segmenter = pw.Segmenter()
    frame = next(raw_frames("tum"))
    before = None
    for size in ((640, 480), (2024, 1518), (6400, 4800)):
        color, depth = (
            cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)
            for image in (frame.color, frame.depth)
        )
        resized = pw.Frame(color=color, depth=depth, camera=frame.camera)
        with tempfile.TemporaryDirectory() as scratch:
            write_frame(Path(scratch), "room", resized)
            megabytes = run_command("segment", scratch, "-o", f"{scratch}/out")[1]
        now = np.array([*median_milliseconds(partial(segmenter, resized)), megabytes])
        growth = "" if before is None else "; {:.1f} and {:.1f} times".format(*now / before)
        print(f"{size[0]}x{size[1]}: {now[0]:.1f} ms, and {now[1]:.0f} MB in the command{growth}")
        before = now


def run_command(*arguments: object, **environment: str) -> tuple[float, float]:
    return run_python("-m", "planewise", *arguments, **environment)


def run_python(*arguments: object, **environment: str) -> tuple[float, float]:
    """Seconds and peak megabytes of one process."""
    line = [sys.executable, "-c", _PEAK_OF_CHILD, sys.executable]
    printed = subprocess.check_output([*line, *map(str, arguments)], env=os.environ | environment)
    seconds, peak = map(float, printed.split())
    return seconds, peak / 1e6


def start() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = data_folder("sensors") / "tum_fr1_desk.color.jpg"
        # Python may keep its bytecode, as it does after any ordinary install.
        caches = {"NUMBA_CACHE_DIR": scratch, "PYTHONDONTWRITEBYTECODE": ""}
        ours = partial(run_command, "segment", source, "-o", scratch, **caches)
        print("one frame, first run: {:.1f} s, {:.0f} MB".format(*ours()))
        imports = partial(run_python, "-c", "import numba, onnxruntime, cv2", **caches)
        (later, megabytes), (bare, _) = np.median([(ours(), imports()) for _ in range(9)], axis=0)
    print(f"later: {later:.2f} s, {megabytes:.0f} MB; {later / bare:.2f} times the imports alone")


def folder(count: int = 1000) -> None:
    """The `sensors` frames of 640x480, over and over."""
    recording = pw.read_frames(data_folder("sensors"))
    segmenter = pw.Segmenter()
    names = [n for n, f in zip(recording.names, recording, strict=True) if f.shape == (480, 640)]
    with tempfile.TemporaryDirectory() as scratch:
        for index in range(count):
            for path in data_folder("sensors").glob(f"{names[index % len(names)]}.*"):
                shutil.copy(path, f"{scratch}/{index:04d}{''.join(path.suffixes)}")
        segmenter(recording[0]).to_json()
        began = time.perf_counter()
        for index, frame in enumerate(pw.read_frames(scratch)):
            segmenter(frame).save(f"{scratch}/loop/{index}")
        loop = time.perf_counter() - began
        seconds, megabytes = run_command("segment", scratch, "-o", f"{scratch}/command")
    print(
        f"{count} frames: {1000 * loop / count:.1f} ms each in a plain loop, and "
        f"{1000 * seconds / count:.1f} ms through the command, its start included: "
        f"{seconds / loop:.2f} times; {megabytes:.0f} MB"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (frames, scale, start, folder)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()
