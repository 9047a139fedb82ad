"""Every feature through the library, the command and the app, from 256x192 to 12 megapixels.

The frames are the barest and the most cluttered of some rendered scenes that nothing was tuned on.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from runs import print_row
from speed import find_planes_call, median_milliseconds, run_command

import planewise as pw
from planewise.app import actions
from planewise.datasets.native import write_labelled
from planewise.runtime.models import SHIPPED
from planewise.synth.frames import render_frame

SIZES = ("256x192", "640x480", "1920x1440", "4000x3000")
_SEED = 2028
_SENSOR = "structured-light"
Calls = dict[str, Callable[[], object]]


def library(folder: Path, out: Path, segmenters: dict[str, pw.Segmenter]) -> Calls:
    recording = pw.read_frames(folder)
    tracker = pw.Tracker()
    frame = recording[0]
    result = segmenters["rgbd"](frame)

    def fresh() -> pw.Segmentation:  # without what earlier calls have worked out
        return replace(result)

    def relit() -> pw.Frame:  # or PlaneSAM would reuse its embedding
        frame.color[:] ^= 1
        return frame

    frame = replace(frame, color=frame.color.copy())
    return {
        "`findPlanes`": find_planes_call(frame),
        "read": lambda: recording[0],
        **{f"`{name}`": partial(each, frame) for name, each in segmenters.items()},
        "`planesam`": lambda: segmenters["planesam"](relit()),
        "outlines and classes": lambda: fresh().to_json(),
        "track": lambda: tracker(fresh()),
        "save": lambda: fresh().save(out / "room"),
        "export GLB": lambda: fresh().export(out / "room", "glb"),
        "retexture": lambda: fresh().retexture(1, "tan"),
    }


def app(folder: Path, out: Path, segmenters: dict[str, pw.Segmenter]) -> Calls:
    """What its buttons do, without the browser and the upload."""
    files = [str(folder / f"room.{end}") for end in ("color.png", "depth.png", "camera.json")]

    def find() -> actions.Work:
        return actions.find_planes(segmenters["rgbd"], *actions.read_upload(*files, None), out)

    work = find()
    height, width = work.result.labels.shape
    return {
        "find planes, with every export": lambda: find().result.overlay(),
        "click": lambda: actions.select(work, width // 2, height - 1),
    }


def command(folder: Path, out: Path, segmenters: dict[str, pw.Segmenter]) -> Calls:
    def run(*arguments: object) -> object:
        return run_command(*arguments, folder, "-o", tempfile.mkdtemp(dir=out))

    return {
        "`segment`": partial(run, "segment"),
        "`segment --ignore-depth`": partial(run, "segment", "--ignore-depth"),
        "`segment --track --export glb`": partial(run, "segment", "--track", "--export", "glb"),
        "`retexture`": partial(run, "retexture", "--planes", 1, "--color", "tan"),
        "`label`": partial(run, "label"),
        "`evaluate`": partial(run_command, "evaluate", folder),
        "`inspect`": partial(run_command, "inspect", folder),
    }


def main() -> None:
    interfaces = {each.__name__: each for each in (library, command, app)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interfaces", nargs="+", choices=interfaces, default=list(interfaces))
    parser.add_argument("--sizes", nargs="+", default=SIZES)
    options = parser.parse_args()
    planes = [len(render_frame(_SEED, index, (160, 120))[1].planes) for index in range(30)]
    scenes = planes.index(min(count for count in planes if count > 2)), planes.index(max(planes))
    segmenters = {name: pw.Segmenter(name) for name in SHIPPED}
    table: dict[tuple[str, str], dict[str, list[float]]] = {}
    for size in options.sizes:
        for scene in scenes:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch, "frames")
                sides = tuple(map(int, size.split("x")))
                write_labelled(folder, "room", render_frame(_SEED, scene, sides, _SENSOR)[1])
                for name in options.interfaces:
                    calls = interfaces[name](folder, Path(scratch), segmenters)
                    rounds = 1 if name == "command" or sides[0] > 1000 else 5
                    times = median_milliseconds(*calls.values(), rounds=rounds)
                    for feature, time in zip(calls, times, strict=True):
                        table.setdefault((name, feature), {}).setdefault(size, []).append(time)
    print("Milliseconds for the bare scene / the cluttered one")
    print_row("", "", *options.sizes)
    for names, row in table.items():
        print_row(*names, *(" / ".join(f"{time:,.0f}" for time in both) for both in row.values()))


if __name__ == "__main__":
    main()
