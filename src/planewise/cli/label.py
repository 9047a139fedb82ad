"""`planewise label`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import say
from planewise.cli.detail import DetailOption
from planewise.core.errors import PlanewiseError
from planewise.io.options import ReadOptions
from planewise.labelling.defaults import GRID_POINTS, TEACHER


class Method(StrEnum):
    planes = "planes"
    sam = "sam"


@options.reads_frames
def label(
    source: Annotated[Path, typer.Argument(help="Unlabelled RGB-D frames, in any known layout.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The frame folder to write.")],
    method: Annotated[
        Method, typer.Option(help="Plane labels, or SAM's masks for pretraining PlaneSAM.")
    ] = Method.planes,
    model: Annotated[
        str | None, typer.Option(help=f"The labeller: rgbd, or {TEACHER}, by default.")
    ] = None,
    detail: DetailOption = None,
    sharpest_of: options.SharpestOf = 1,
    points: Annotated[
        int, typer.Option(min=1, max=128, help="SAM's prompts along a side.")
    ] = GRID_POINTS,
    split: options.Split = "train",
    device: options.Device = "cpu",
    workers: options.Workers = None,
    ray: options.Ray = None,
    *,
    reading: ReadOptions,
) -> None:
    """Turn unlabelled RGB-D frames into a model-labelled training set."""
    from planewise.batch.label import LabelJob
    from planewise.datasets import open_dataset

    if output.is_file() or output.resolve() == source.resolve():
        raise PlanewiseError(f"{output}: is a file or the input; choose another folder")
    if method == Method.sam:
        if detail is not None:
            raise PlanewiseError("--detail is for planes, not for SAM's masks; leave it out")
        model = model or TEACHER
    else:
        model, _ = options.chosen_model(model, reading.ignore_depth)
    job = LabelJob(
        partial(open_dataset, source, split, **vars(reading)),
        output,
        frozenset(path.name.casefold() for path in output.glob("*")),
        model or "rgbd",
        device,
        sharpest_of,
        points if method == Method.sam else None,
        detail,
    )
    starts = range(0, len(job.dataset), sharpest_of)
    done = options.outcomes(job, starts, ray, workers, "Labelling")
    written = sum(not isinstance(result, Exception) for _, result in done)
    say(f"Wrote {written} of {len(starts)} model-labelled frames to {output}")
    if written < len(starts):
        raise typer.Exit(1)
