"""`planewise segment` and `planewise demo`."""

from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import err, print_planes, print_table, progress, report, say
from planewise.core.errors import PlanewiseError
from planewise.io.cameras import read_calibration
from planewise.io.depth import parse_unit
from planewise.io.folders import FrameFiles, list_frames, single_frame
from planewise.io.results import Segmentation, check_replaceable
from planewise.runtime.models import SHIPPED
from planewise.runtime.segmenter import Segmenter, default_model

_DEMO_SCENE = 25  # of seed 0: a staircase


def segment(
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")],
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[COLOR|FOLDER]", help="A colour image or a frame folder."),
    ] = None,
    depth: Annotated[Path | None, typer.Option(help="A 16-bit PNG or .npy file.")] = None,
    camera: options.CameraFile = None,
    depth_unit: options.DepthUnit = None,
    model: options.Model = None,
    ignore_depth: Annotated[
        bool, typer.Option("--ignore-depth", help="Use the colour alone, with the photo model.")
    ] = False,
    box: Annotated[
        list[str] | None,
        typer.Option(metavar="X1,Y1,X2,Y2", help="Find just the plane in this box, with PlaneSAM."),
    ] = None,
    point: Annotated[
        list[str] | None, typer.Option(metavar="X,Y", help="The same for the plane at this pixel.")
    ] = None,
    device: options.Device = "cpu",
) -> None:
    """Find the planes in one frame or a frame folder."""
    # A bad option is reported once, not for every frame.
    if camera is not None:
        read_calibration(camera)
    if depth_unit is not None:
        parse_unit(depth_unit)
    if output.exists() and not output.is_dir():
        raise PlanewiseError(f"{output}: is a file; give a folder for the results")
    in_folder = source is not None and source.is_dir()
    frames = (
        _folder_frames(source, depth) if source and in_folder else [single_frame(source, depth)]
    )
    if model is None:
        model = "planesam" if box or point else "photo" if ignore_depth else _choose_model(frames)
    segmenter = Segmenter(model, device)
    if "depth" not in SHIPPED[segmenter.loaded().kind].needs:
        frames = [files.without_depth() for files in frames]
    elif ignore_depth:
        raise PlanewiseError(f"{model}: needs depth; leave out --ignore-depth, or use photo")
    boxes, points = (
        [text.split(",") for text in texts] if texts else None for texts in (box, point)
    )

    def process(files: FrameFiles) -> Segmentation:
        check_replaceable(output / files.name)
        result = segmenter(files.read(camera, depth_unit), boxes=boxes, points=points)
        result.save(output / files.name)
        return result

    if not in_folder:
        (files,) = frames
        with err.status(
            "Finding planes. The first run also compiles code, for about half a minute."
        ):
            result = process(files)
        print_planes(result)
        predicted = ""
        if result.scale == "estimated":
            predicted = ", .predicted-depth.png"
            say(f"Distances are estimated from the photo. Camera: {result.source.camera}.")
        say(f"Wrote {output / files.name}.planes.png, .planes.json{predicted} and .overlay.jpg")
        return

    rows = []
    for files in progress(frames, "Finding planes"):
        try:
            result = process(files)
        except (PlanewiseError, OSError) as error:
            report(error)
            continue
        share = sum(plane.pixels for plane in result.planes) / result.labels.size
        rows.append((files.name, str(len(result.planes)), f"{share:.0%}"))
    if len(rows) == len(frames) == 1:
        print_planes(result)
    elif rows:
        print_table(("frame", "planes", "of the image"), rows)
    say(f"Wrote results for {len(rows)} of {len(frames)} frames to {output}")
    if len(rows) < len(frames):
        raise typer.Exit(1)


def _folder_frames(folder: Path, depth: Path | None) -> list[FrameFiles]:
    if depth is not None:
        raise PlanewiseError(f"{folder}: a folder brings its own depth; leave out --depth")
    return list_frames(folder)


def _choose_model(frames: list[FrameFiles]) -> str:
    lacking = [files for files in frames if "depth" not in files.parts]
    if 0 < len(lacking) < len(frames):
        raise PlanewiseError(
            f"{lacking[0].parts['color'][0].parent}: only some frames have depth "
            f"({lacking[0].name} has none); add it, pass --ignore-depth to use the photos alone, "
            "or pass --model rgbd to segment those that have it"
        )
    return default_model(has_depth=not lacking)


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Folder for the frame and its result.")
    ] = Path("planewise-demo"),
) -> None:
    """Render a room as a Kinect would see it, and find its planes."""
    from planewise.io.writing import write_labelled
    from planewise.synth.frames import render_frame

    frames = output / "frames"
    if not (frames / "room.depth.png").exists():
        with err.status("Rendering a room."):
            _, truth = render_frame(0, _DEMO_SCENE, sensor="structured-light")
            write_labelled(frames, "room", truth)
    segment(output, frames / "room.color.png")
