"""Options that several subcommands share."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from planewise.batch.jobs import Job, Outcome
from planewise.cli.console import progress, report
from planewise.core.errors import PlanewiseError
from planewise.core.parallel import default_workers
from planewise.io.cameras import PRESETS
from planewise.io.options import ReadOptions
from planewise.io.recordings import Recording, read_frames
from planewise.runtime.models import design_of


def _reading(text: str, *names: str, metavar: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Reading")


Source = Annotated[
    Path | None,
    typer.Argument(metavar="[IMAGE|FOLDER|RECORDING]", help="What came off the device."),
]
DepthFile = Annotated[Path | None, _reading("One frame's depth. FILE#NAME picks a channel.")]
Every = Annotated[
    int, typer.Option(min=1, metavar="N", help="Take every Nth frame.", rich_help_panel="Reading")
]
FrameRange = Annotated[str | None, _reading("From 0, without STOP itself.", metavar="START:STOP")]
Split = Annotated[str, _reading("The split to read, where the folder has several.")]
FrameList = Annotated[
    Path | None, _reading("A text file that names the dataset's frames to use.", "--list")
]
Limit = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="At most N frames, evenly spread.")
]
SharpestOf = Annotated[
    int, typer.Option(min=1, metavar="N", help="Keep the sharpest frame of every N.")
]
Model = Annotated[str | None, typer.Option(help="A model's name or a checkpoint.")]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Frames at a time: one for each core by default.")
]
Ray = Annotated[
    str | None,
    typer.Option(metavar="local|ADDRESS", help="Share the frames out over a Ray cluster."),
]


# The command-line form of each field of `ReadOptions`, which has their types and defaults.
_READING = {
    "camera": _reading(f"A camera file, or one of {', '.join(PRESETS)}."),
    "depth_unit": _reading("mm, m, metres per step such as 1/5000, or a dataset or sensor's name."),
    "depth_kind": _reading("z, ray for ray length, or disparity."),
    "baseline": _reading("Metres between the stereo cameras, for disparity."),
    "disparity_offset": _reading("Pixels to add to the disparity."),
    "gravity": _reading(
        "Down in the camera frame, world:X,Y,Z for down in the poses' world, or estimate.",
        metavar="X,Y,Z",
    ),
    "keep_plateaus": _reading("Keep depth that looks clipped.", "--keep-plateaus"),
    "ignore_depth": _reading("Use the colour alone.", "--ignore-depth"),
    "color_topic": _reading("A bag's colour topic."),
    "depth_topic": _reading("A bag's depth topic."),
}


def reads_frames(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of `ReadOptions`, and pass them as its `reading`."""
    signature = inspect.signature(command)
    own = [parameter for name, parameter in signature.parameters.items() if name != "reading"]
    added = []
    for field in fields(ReadOptions):
        kind = field.type if field.type in (bool, float, float | None) else str | None
        added.append(
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=Annotated[kind, _READING[field.name]],
            )
        )

    @wraps(command)
    def gathering(*arguments: Any, **named: Any) -> None:
        given = {name: named.pop(name) for name in _READING if name in named}
        command(*arguments, reading=ReadOptions(**given), **named)

    # Typer makes its options from the signature.
    gathering.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    return gathering


def outcomes(
    job: Job, items: Sequence[int], ray: str | None, workers: int | None, action: str
) -> Iterator[Outcome]:
    """Run the job here or on Ray, and report each frame that fails."""
    if ray is None or not items:
        running = job.run(items, workers or default_workers())
    else:
        from planewise.batch.ray import run_on_ray

        running = run_on_ray(job, items, ray, workers)
    for outcome in progress(running, action, len(items)):
        if isinstance(outcome.result, Exception):
            report(outcome.result)
        yield outcome


def chosen_frames(
    source: Path | None,
    depth: Path | None,
    reading: ReadOptions,
    frames: str | None = None,
    every: int = 1,
) -> Recording:
    return selected(read_frames(source, depth=depth, **vars(reading)), frames, every)


def selected(recording: Recording, frames: str | None, every: int) -> Recording:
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


def chosen_model(model: str | None, ignore_depth: bool) -> tuple[str | None, bool]:
    """The model, or None if the frames are to choose it, and whether it leaves the depth unread."""
    if model is None:
        return "photo" if ignore_depth else None, ignore_depth
    reads_depth = design_of(model).reads_depth
    if ignore_depth and reads_depth:
        raise PlanewiseError(f"{model}: needs depth; leave out --ignore-depth, or use photo")
    return model, not reads_depth
