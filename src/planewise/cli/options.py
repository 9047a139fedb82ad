"""Options that several subcommands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from planewise.core.errors import PlanewiseError
from planewise.io.cameras import PRESETS
from planewise.io.recordings import Recording
from planewise.runtime.segmenter import Segmenter


def _reading(text: str, *names: str, metavar: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Reading")


Source = Annotated[
    Path | None,
    typer.Argument(metavar="[IMAGE|FOLDER|RECORDING]", help="What came off the device."),
]
DepthFile = Annotated[Path | None, _reading("One frame's depth. FILE#NAME picks a channel.")]
CameraFile = Annotated[str | None, _reading(f"A camera file, or one of {', '.join(PRESETS)}.")]
DepthUnit = Annotated[
    str | None, _reading("mm, m, metres per step such as 1/5000, or a dataset or sensor's name.")
]
DepthKind = Annotated[str | None, _reading("z, ray for ray length, or disparity.")]
Baseline = Annotated[float | None, _reading("Metres between the stereo cameras, for disparity.")]
DisparityOffset = Annotated[float, _reading("Pixels to add to the disparity.")]
IgnoreDepth = Annotated[bool, _reading("Use the colour alone.", "--ignore-depth")]
ColorTopic = Annotated[str | None, _reading("A bag's colour topic.")]
DepthTopic = Annotated[str | None, _reading("A bag's depth topic.")]
Every = Annotated[
    int, typer.Option(min=1, metavar="N", help="Take every Nth frame.", rich_help_panel="Reading")
]
FrameRange = Annotated[str | None, _reading("From 0, without STOP itself.", metavar="START:STOP")]
Split = Annotated[str, _reading("The split to read, where the folder has several.")]
Model = Annotated[str | None, typer.Option(help="A model's name or a checkpoint.")]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]


def chosen_frames(recording: Recording, frames: str | None, every: int) -> Recording:
    ends = re.fullmatch(r"(\d{1,15})?:(\d{1,15})?", frames or ":")
    if ends is None:
        raise PlanewiseError(f"--frames {frames}: not a range; give START:STOP, such as 100:200")
    start, stop = (None if end is None else int(end) for end in ends.groups())
    chosen = recording[start:stop:every]
    if not chosen:
        raise PlanewiseError(
            f"--frames {frames}: holds none of the {len(recording)} frames; widen it"
        )
    return chosen


def chosen_model(model: str | None, ignore_depth: bool, device: str) -> Segmenter | None:
    """None if the options leave the choice to the frames."""
    if model is None and not ignore_depth:
        return None
    segmenter = Segmenter(model or "photo", device)
    if ignore_depth and segmenter.reads_depth:
        raise PlanewiseError(f"{model}: needs depth; leave out --ignore-depth, or use photo")
    return segmenter
