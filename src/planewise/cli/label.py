"""`planewise label`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import say
from planewise.core.errors import PlanewiseError
from planewise.core.files import remove_partial_files


class Method(StrEnum):
    planes = "planes"
    sam = "sam"


def label(
    source: Annotated[Path, typer.Argument(help="Unlabelled RGB-D frames, in any known layout.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The frame folder to write.")],
    method: Annotated[
        Method, typer.Option(help="Plane labels, or SAM's masks for pretraining PlaneSAM.")
    ] = Method.planes,
    model: Annotated[
        str | None, typer.Option(help="The labeller: rgbd, or facebook/sam-vit-huge, by default.")
    ] = None,
    sharpest_of: Annotated[
        int, typer.Option(min=1, metavar="N", help="Keep the sharpest frame of every N.")
    ] = 1,
    points: Annotated[int, typer.Option(min=1, max=128, help="SAM's prompts along a side.")] = 32,
    split: options.Split = "train",
    camera: options.CameraFile = None,
    depth_unit: options.DepthUnit = None,
    depth_kind: options.DepthKind = None,
    color_topic: options.ColorTopic = None,
    depth_topic: options.DepthTopic = None,
    device: options.Device = "cpu",
    workers: options.Workers = None,
    ray: options.Ray = None,
) -> None:
    """Turn unlabelled RGB-D frames into a model-labelled training set."""
    from planewise.batch.label import LabelJob
    from planewise.datasets import open_dataset

    if output.is_file() or output.resolve() == source.resolve():
        raise PlanewiseError(f"{output}: is a file or the input; choose another folder")
    opener = partial(
        open_dataset,
        source,
        split,
        camera=camera,
        depth_unit=depth_unit,
        depth_kind=depth_kind,
        color_topic=color_topic,
        depth_topic=depth_topic,
    )
    job = LabelJob(
        opener,
        output,
        frozenset(path.name.casefold() for path in output.glob("*")),
        model or ("facebook/sam-vit-huge" if method == Method.sam else "rgbd"),
        device,
        sharpest_of,
        points if method == Method.sam else None,
    )
    starts = range(0, len(job.dataset), sharpest_of)
    done = options.outcomes(job, starts, ray, workers, "Labelling")
    written = sum(not isinstance(result, Exception) for _, result in done)
    if ray:
        remove_partial_files(output)  # of workers that died
    say(f"Wrote {written} of {len(starts)} model-labelled frames to {output}")
    if written < len(starts):
        raise typer.Exit(1)
