"""`planewise segment` and `planewise demo`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import err, print_planes, print_table, progress, report, say
from planewise.core.errors import PlanewiseError, check_choice
from planewise.geometry.tracking import Tracker
from planewise.io.exports import EXPORTS
from planewise.io.files import remove_partial_files
from planewise.io.recordings import Recording, read_frames
from planewise.io.result_files import is_finished
from planewise.io.results import Segmentation
from planewise.runtime.segmenter import Segmenter, default_model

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
) -> None:
    """Find the planes in a frame, a folder or a recording."""
    if output.exists() and not output.is_dir():
        raise PlanewiseError(f"{output}: is a file; give a folder for the results")
    exports = export.lower().replace(" ", "").split(",") if export else []
    for kind in exports:
        check_choice("export format", kind, EXPORTS)
    segmenter = options.chosen_model(
        model or ("planesam" if box or point else None), ignore_depth, device
    )
    recording = read_frames(
        source,
        depth=depth,
        camera=camera,
        depth_unit=depth_unit,
        depth_kind=depth_kind,
        baseline=baseline,
        disparity_offset=disparity_offset,
        ignore_depth=segmenter is not None and not segmenter.reads_depth,
        color_topic=color_topic,
        depth_topic=depth_topic,
    )
    recording = options.chosen_frames(recording, frames, every)
    segmenter = segmenter or Segmenter(_choose_model(source, recording), device)
    boxes, points = (
        [text.split(",") for text in texts] if texts else None for texts in (box, point)
    )
    find, names = partial(segmenter, boxes=boxes, points=points), recording.names

    done = [index for index, name in enumerate(names) if resume and is_finished(output / name)]
    finished, tracker = set(done), Tracker() if track else None

    def process(index: int) -> Segmentation:
        path, frame = output / names[index], recording[index]
        if index in finished:  # it is read back, for the tracker's memory or an export
            result = replace(Segmentation.load(path), frame=frame, source=frame.source)
            if tracker and (tracker(result).labels != result.labels).any():
                raise PlanewiseError(f"{path}.planes.png: was not tracked so; leave out --resume")
        else:
            result = tracker(find(frame)) if tracker else find(frame)
            result.save(path)
        result.export(path, exports)
        return result

    if done:
        _check_same_run(output / names[done[-1]], find(recording[done[-1]]))
        remove_partial_files(output)
    if len(recording) == 1 and not done:
        with err.status(
            "Finding planes. The first run also compiles code, for about half a minute."
        ):
            result = process(0)
        _print_one(result, output / names[0])
        return

    rows, failures = list[tuple[str, str, str]](), 0
    waiting = [index for index in range(len(names)) if track or exports or index not in finished]
    for index in progress(waiting, "Finding planes"):
        try:
            result = process(index)
        except (PlanewiseError, OSError) as error:
            report(error)
            failures += 1
            if failures == _HOPELESS and not rows and not done and "--" in str(error):
                break
            continue
        share = sum(plane.pixels for plane in result.planes) / result.labels.size
        if index not in finished:
            rows.append((names[index], str(len(result.planes)), f"{share:.0%}"))
    if rows:
        print_table(("frame", "planes", "of the image"), rows)
    earlier = f"; {len(done)} were finished before" if done else ""
    say(f"Wrote results for {len(rows)} of {len(names)} frames to {output}{earlier}")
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


def _check_same_run(path: Path, again: Segmentation) -> None:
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
    from planewise.io.writing import write_labelled
    from planewise.synth.frames import demo_frame

    frames = output / "frames"
    if not (frames / "room.depth.png").exists():
        with err.status("Rendering a room."):
            _, truth = demo_frame()
            write_labelled(frames, "room", truth)
    segment(output, frames / "room.color.png")
