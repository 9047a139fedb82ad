"""Time against OpenCV's `findPlanes` in the same run, and the command's time and memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import cv2
import numpy as np
from peers import opencv
from real_frames import data_folder, raw_frames

import planewise as pw

_YARDSTICK = {"block_size": 20, "min_size": 1000, "threshold": 0.01, "sensor_error_a": 0.0015}

# Linux counts a parent's memory in its child's peak, so a small process starts the command.
_PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""


def median_milliseconds(*calls: Callable[[], object], rounds: int = 7) -> np.ndarray:
    """Time the calls in turn, so that a busy machine slows them alike."""
    times = np.empty((rounds + 1, len(calls)))
    for turn, which in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[which]()
        times[turn, which] = time.perf_counter() - start
    return 1000 * np.median(times[1:], axis=0)


def compare(segmenter: pw.Segmenter, name: str) -> None:
    frames = [frame for frame in raw_frames(name) if frame.shape == (480, 640)]
    ours, peer = np.transpose(
        [median_milliseconds(lambda f=f: segmenter(f), opencv(f, **_YARDSTICK)) for f in frames]
    )
    print(
        f"{name}, {len(frames)} frames at 640x480: planewise {np.median(ours):.1f} ms "
        f"(slowest {ours.max():.1f}), findPlanes {np.median(peer):.1f} ms, "
        f"ratio {np.median(ours) / np.median(peer):.2f}"
    )


def scale(segmenter: pw.Segmenter) -> None:
    frame = next(raw_frames("tum"))
    for size in ((256, 192), (1920, 1440), (4000, 3000)):
        color, depth = (
            cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)
            for image in (frame.color, frame.depth)
        )
        resized = pw.Frame(color=color, depth=depth, camera=frame.camera)
        print(
            f"{size[0]}x{size[1]}: {median_milliseconds(lambda f=resized: segmenter(f))[0]:.1f} ms"
        )


def run_command(*arguments: object, **environment: str) -> tuple[float, float]:
    return run_python("-m", "planewise", *arguments, **environment)


def run_python(*arguments: object, **environment: str) -> tuple[float, float]:
    """Seconds and peak megabytes of one process."""
    line = [sys.executable, "-c", _PEAK_OF_CHILD, sys.executable]
    start = time.perf_counter()
    peak = subprocess.check_output([*line, *map(str, arguments)], env=os.environ | environment)
    return time.perf_counter() - start, int(peak) / 1e6


def command() -> None:
    sensors = data_folder("sensors")
    one = sensors / "tum_fr1_desk.color.jpg"
    with tempfile.TemporaryDirectory() as scratch:
        for label, source in (
            ("one frame, first run", one),
            ("one frame", one),
            ("sensors folder", sensors),
        ):
            seconds, megabytes = run_command(
                "segment", source, "-o", f"{scratch}/out", NUMBA_CACHE_DIR=f"{scratch}/compiled"
            )
            print(f"command, {label}: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    segmenter = pw.Segmenter()
    compare(segmenter, "tum")
    compare(segmenter, "sensors")
    scale(segmenter)
    command()
