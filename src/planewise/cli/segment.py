"""`planewise segment` and `planewise demo`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from planewise.batch.jobs import Row
from planewise.batch.segment import Prompts, SegmentJob
from planewise.cli import options
from planewise.cli.console import print_planes, print_table, say, status
from planewise.cli.detail import DetailOption
from planewise.cli.scale import CameraHeight, Length, scale_reference
from planewise.core.errors import OptionError, PlanewiseError
from planewise.core.files import remove_partial_files
from planewise.core.parallel import default_workers
from planewise.io.options import ReadOptions
from planewise.io.recordings import Recording
from planewise.results.export import EXPORTS, check_formats, export_paths
from planewise.results.files import is_finished
from planewise.results.segmentation import Segmentation
from planewise.runtime.segmenter import default_model

_HOPELESS = 10  # bad frames at the start, after which the cause is taken to be common to all


@options.reads_frames
def segment(
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")],
    source: options.Source = None,
    depth: options.DepthFile = None,
    every: options.Every = 1,
    frames: options.FrameRange = None,
    model: options.Model = None,
    detail: DetailOption = None,
    box: Annotated[
        list[str] | None,
        typer.Option(metavar="X1,Y1,X2,Y2", help="Find just the plane in this box, with PlaneSAM."),
    ] = None,
    point: Annotated[
        list[str] | None, typer.Option(metavar="X,Y", help="The same for the plane at this pixel.")
    ] = None,
    camera_height: CameraHeight = None,
    length: Length = None,
    track: Annotated[
        bool, typer.Option("--track", help="Keep each surface's id from frame to frame.")
    ] = False,
    export: Annotated[
        str | None, typer.Option(help=f"Also write any of {','.join(EXPORTS)}.")
    ] = None,
    world: Annotated[
        bool, typer.Option("--world", help="Export 3D models in the coordinates of the poses.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Pass over frames whose results are whole.")
    ] = False,
    device: options.Device = "cpu",
    workers: options.Workers = None,
    ray: options.Ray = None,
    *,
    reading: ReadOptions,
) -> None:
    """Find the planes in a frame, a folder or a recording."""
    if output.exists() and not output.is_dir():
        raise PlanewiseError(f"{output}: is a file; give a folder for the results")
    exports = export.lower().replace(" ", "").split(",") if export else []
    check_formats(exports, world)
    if track and ray:
        raise PlanewiseError("--track follows one frame after another; leave out --ray")
    if model is None and (box or point):
        model = "planesam"
    model, ignore_depth = options.chosen_model(model, reading.ignore_depth)
    reading = replace(reading, ignore_depth=ignore_depth)
    open_recording = partial(options.chosen_frames, source, depth, reading, frames, every)
    whole = options.chosen_frames(source, depth, reading)
    recording = options.selected(whole, frames, every)
    if length is not None and len(recording) > 1:
        raise PlanewiseError(f"{source}: holds {len(recording)} frames; give --length one photo")
    side_by_side = ray or (len(recording) > 1 and workers != 1)  # then each frame gets one thread
    job = SegmentJob(
        open_recording if ray else lambda: recording,
        output,
        model or _choose_model(source, recording),
        device,
        threads=1 if side_by_side else None,
        detail=detail,
        boxes=_split_prompts(box),
        points=_split_prompts(point),
        exports=exports,
        world=world,
        track=track,
        reference=scale_reference(camera_height, length),
        finished=_finished_frames(recording, output) if resume else frozenset(),
    )
    if resume:  # the frames that are not chosen now may have results too
        checker = replace(job, open_recording=lambda: whole, device="cpu")
        checker.check_same_run(workers or default_workers())
        remove_partial_files(output)
    if len(recording) == 1 and not (job.finished or track or ray):
        with status("Finding planes."):
            result = job.segment(recording[0])
            job.write(0, result)
        _print_one(result, job.path(0), exports)
    else:
        _run_many(job, len(recording), ray, workers)


def _finished_frames(recording: Recording, output: Path) -> frozenset[int]:
    names = enumerate(recording.names)
    return frozenset(index for index, name in names if is_finished(output / name))


def _split_prompts(texts: list[str] | None) -> Prompts:
    return [text.split(",") for text in texts] if texts else None


def _run_many(job: SegmentJob, count: int, ray: str | None, workers: int | None) -> None:
    again = job.track or job.exports  # these need the finished frames too
    waiting = [index for index in range(count) if again or index not in job.finished]
    rows = dict[int, Row]()
    failures = 0
    hopeless = not job.finished  # so far, every frame has failed for want of an option
    for index, result in options.outcomes(job, waiting, ray, workers, "Finding planes"):
        hopeless = hopeless and isinstance(result, OptionError)
        if isinstance(result, Exception):
            failures += 1
            if hopeless and failures == _HOPELESS:
                break
        elif index not in job.finished:
            rows[index] = result
    if rows:
        headers = ("frame", "planes", "of the image", "camera height (m)")
        print_table(headers, [rows[index] for index in sorted(rows)])
    earlier = f"; {len(job.finished)} were finished before" if job.finished else ""
    exported = f", with {', '.join(job.exports)} exports," if job.exports else ""
    say(f"Wrote results for {len(rows)} of {count} frames{exported} to {job.output}{earlier}")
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


def _print_one(result: Segmentation, path: Path, exports: list[str]) -> None:
    print_planes(result)
    if result.camera_height is not None:
        say(f"The camera is {result.camera_height:.2f} m above the floor.")
    predicted = ""
    if result.scale == "estimated":
        predicted = ", .predicted-depth.png"
        scaled = result.source.depth_unit_origin.removeprefix("predicted")
        say(f"Distances are estimated from the photo{scaled}. Camera: {result.source.camera}.")
    elif result.scale == "unknown":
        say("This does not look like a room, so its scale is unknown.")
        say("For sizes in metres, pass --camera-height or --length.")
    else:
        say(f"Depth: {result.source.depth_unit:g} m per step ({result.source.depth_unit_origin}).")
    say(f"Wrote {path}.planes.png, .planes.json{predicted} and .overlay.jpg")
    if exports:
        say(f"Wrote {', '.join(map(str, export_paths(path, exports)))}")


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
