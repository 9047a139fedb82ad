"""`planewise segment` and `planewise demo`."""

from pathlib import Path
from typing import Annotated

import typer

from planewise.cli.console import err, print_planes, print_table, progress, report, say
from planewise.core.errors import PlanewiseError
from planewise.io.cameras import PRESETS, read_calibration
from planewise.io.depth import parse_unit
from planewise.io.folders import FrameFiles, list_frames, single_frame
from planewise.io.results import Segmentation, check_replaceable
from planewise.runtime.segmenter import Segmenter

_DEMO_SCENE = 25  # of seed 0: a staircase


def segment(
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")],
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[COLOR|FOLDER]", help="A colour image or a frame folder."),
    ] = None,
    depth: Annotated[Path | None, typer.Option(help="A 16-bit PNG or .npy file.")] = None,
    camera: Annotated[
        str | None, typer.Option(help=f"A JSON file, or one of {', '.join(PRESETS)}.")
    ] = None,
    depth_unit: Annotated[
        str | None, typer.Option(help="mm, m, or metres per step such as 1/5000.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="A model's name or a checkpoint.")] = None,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
) -> None:
    """Find the planes in one frame or a frame folder."""
    # A bad option is reported once, not for every frame.
    if camera is not None:
        read_calibration(camera)
    if depth_unit is not None:
        parse_unit(depth_unit)
    if output.exists() and not output.is_dir():
        raise PlanewiseError(f"{output}: is a file; give a folder for the results")
    segmenter = Segmenter(model, device)

    def process(files: FrameFiles) -> Segmentation:
        check_replaceable(output / files.name)
        result = segmenter(files.read(camera, depth_unit))
        result.save(output / files.name)
        return result

    if source is None or not source.is_dir():
        files = single_frame(source, depth)
        with err.status(
            "Finding planes. The first run also compiles code, for about half a minute."
        ):
            result = process(files)
        print_planes(result)
        say(f"Wrote {output / files.name}.planes.png, .planes.json and .overlay.jpg")
        return

    frames, rows = _folder_frames(source, depth, model), []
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


def _folder_frames(folder: Path, depth: Path | None, model: str | None) -> list[FrameFiles]:
    if depth is not None:
        raise PlanewiseError(f"{folder}: a folder brings its own depth; leave out --depth")
    frames = list_frames(folder)
    lacking = [files.name for files in frames if "depth" not in files.parts]
    if len(lacking) == len(frames):
        raise PlanewiseError(f"{folder}: holds no depth; add NAME.depth.png for each frame")
    if lacking and model is None:
        raise PlanewiseError(
            f"{folder}: only some frames have depth ({lacking[0]} has none); "
            "add it, or pass --model rgbd to segment those that do"
        )
    return frames


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Folder for the frame and its result.")
    ] = Path("planewise-demo"),
) -> None:
    """Render a room as a Kinect would see it, and find its planes."""
    from planewise.synth.frames import render_frame, write_labelled

    frames = output / "frames"
    if not (frames / "room.depth.png").exists():
        with err.status("Rendering a room."):
            _, truth = render_frame(0, _DEMO_SCENE, sensor="structured-light")
            write_labelled(frames, "room", truth)
    segment(output, frames / "room.color.png")
