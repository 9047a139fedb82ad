"""`planewise segment` and `planewise demo`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from planewise.batch.jobs import Row
from planewise.batch.segment import SegmentJob
from planewise.cli import options
from planewise.cli.console import print_planes, print_table, say, status
from planewise.core.errors import PlanewiseError, check_choice
from planewise.core.files import remove_partial_files
from planewise.io.recordings import Recording
from planewise.results.export import EXPORTS
from planewise.results.files import is_finished
from planewise.results.segmentation import Segmentation
from planewise.runtime.segmenter import default_model

_HOPELESS = 10  # bad frames at the start, after which the cause is taken to be common to all


def segment(
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")],
    source: options.Source = None,
    depth: options.DepthFile = None,
    camera: options.CameraFile = None,
    depth_unit: options.DepthUnit = None,
    depth_kind: options.DepthKind = None,
    baseline: options.Baseline = None,
    disparity_offset: options.DisparityOffset = 0.0,
    ignore_depth: options.IgnoreDepth = False,
    color_topic: options.ColorTopic = None,
    depth_topic: options.DepthTopic = None,
    every: options.Every = 1,
    frames: options.FrameRange = None,
    model: options.Model = None,
    box: Annotated[
        list[str] | None,
        typer.Option(metavar="X1,Y1,X2,Y2", help="Find just the plane in this box, with PlaneSAM."),
    ] = None,
    point: Annotated[
        list[str] | None, typer.Option(metavar="X,Y", help="The same for the plane at this pixel.")
    ] = None,
    track: Annotated[
        bool, typer.Option("--track", help="Keep each surface's id from frame to frame.")
    ] = False,
    export: Annotated[
        str | None, typer.Option(help=f"Also write any of {','.join(EXPORTS)}.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Pass over frames whose results are whole.")
    ] = False,
    device: options.Device = "cpu",
    workers: options.Workers = None,
    ray: options.Ray = None,
) -> None:
    """Find the planes in a frame, a folder or a recording."""
    if output.exists() and not output.is_dir():
        raise PlanewiseError(f"{output}: is a file; give a folder for the results")
    exports = export.lower().replace(" ", "").split(",") if export else []
    for kind in exports:
        check_choice("export format", kind, EXPORTS)
    if track and ray:
        raise PlanewiseError("--track follows one frame after another; leave out --ray")
    model, ignore_depth = options.chosen_model(
        model or ("planesam" if box or point else None), ignore_depth
    )
    open_recording = partial(
        options.chosen_frames,
        frames,
        every,
        source,
        depth=depth,
        camera=camera,
        depth_unit=depth_unit,
        depth_kind=depth_kind,
        baseline=baseline,
        disparity_offset=disparity_offset,
        ignore_depth=ignore_depth,
        color_topic=color_topic,
        depth_topic=depth_topic,
    )
    recording = open_recording()
    boxes, points = (
        [text.split(",") for text in texts] if texts else None for texts in (box, point)
    )
    job = SegmentJob(
        open_recording if ray else lambda: recording,
        output,
        model or _choose_model(source, recording),
        device,
        threads=1 if ray or (len(recording) > 1 and workers != 1) else None,
        boxes=boxes,
        points=points,
        exports=exports,
        track=track,
        finished=frozenset(
            index
            for index, name in enumerate(recording.names)
            if resume and is_finished(output / name)
        ),
    )
    if job.finished:
        _check_same_run(replace(job, device="cpu") if ray else job, max(job.finished))
        remove_partial_files(output)
    if len(recording) == 1 and not (job.finished or track or ray):
        with status("Finding planes. The first run also compiles code, for under a minute."):
            result = job.segment(recording[0])
            job.write(0, result)
        _print_one(result, job.path(0))
    else:
        _run_many(job, len(recording), ray, workers)


def _run_many(job: SegmentJob, count: int, ray: str | None, workers: int | None) -> None:
    again = job.track or job.exports  # these need the finished frames too
    waiting = [index for index in range(count) if again or index not in job.finished]
    rows = dict[int, Row]()
    failures = 0
    for index, result in options.outcomes(job, waiting, ray, workers, "Finding planes"):
        if isinstance(result, Exception):
            failures += 1
            if failures == _HOPELESS and not (rows or job.finished) and "--" in str(result):
                break
        elif index not in job.finished:
            rows[index] = result
    if ray:
        remove_partial_files(job.output)  # of workers that died
    if rows:
        print_table(("frame", "planes", "of the image"), [rows[index] for index in sorted(rows)])
    earlier = f"; {len(job.finished)} were finished before" if job.finished else ""
    say(f"Wrote results for {len(rows)} of {count} frames to {job.output}{earlier}")
    if failures:
        raise typer.Exit(1)


def _choose_model(source: Path | None, recording: Recording) -> str:
    lacking = [entry.name for entry in recording.entries if entry.depth is None]
    if 0 < len(lacking) < len(recording):
        raise PlanewiseError(
            f"{source}: only some frames have depth ({lacking[0]} has none); add it, pass "
            "--ignore-depth to use the photos alone, or --model rgbd to segment those that have it"
        )
    return default_model(has_depth=not lacking)


def _check_same_run(job: SegmentJob, index: int) -> None:
    path = job.path(index)
    again = job.segment(job.recording[index])
    stored = Segmentation.load(path).to_json()
    for key, value in again.to_json().items():
        if key in ("model", "camera", "depth_unit") and stored[key] != value:
            raise PlanewiseError(
                f"{path}.planes.json: was made with another {key.replace('_', ' ')}; resume with "
                "the first run's options, or leave out --resume"
            )


def _print_one(result: Segmentation, path: Path) -> None:
    print_planes(result)
    predicted = ""
    if result.scale == "estimated":
        predicted = ", .predicted-depth.png"
        say(f"Distances are estimated from the photo. Camera: {result.source.camera}.")
    else:
        say(f"Depth: {result.source.depth_unit:g} m per step ({result.source.depth_unit_origin}).")
    say(f"Wrote {path}.planes.png, .planes.json{predicted} and .overlay.jpg")


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Folder for the frame and its result.")
    ] = Path("planewise-demo"),
) -> None:
    """Render a room as a Kinect would see it, and find its planes."""
    from planewise.datasets.native import write_labelled
    from planewise.synth.frames import demo_frame

    frames = output / "frames"
    if not (frames / "room.depth.png").exists():
        with status("Rendering a room."):
            _, truth = demo_frame()
            write_labelled(frames, "room", truth)
    segment(output, frames / "room.color.png")
