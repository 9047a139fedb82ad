"""`planewise refit`."""

from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import say
from planewise.cli.models import check_new_checkpoint
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.parallel import default_workers
from planewise.runtime.models import open_checkpoint

Folders = list[Path] | None


def refit(
    model: Annotated[str, typer.Argument(help="rgbd, or a checkpoint or run of that design.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .safetensors file to write.")],
    frames: Annotated[
        Folders, typer.Option(help="Unlabelled frames with depth. It may be repeated.")
    ] = None,
    fine: Annotated[Folders, typer.Option(help="A dataset labelled at the fine detail.")] = None,
    coarse: Annotated[Folders, typer.Option(help="One labelled at the coarse detail.")] = None,
    every: Annotated[
        int, typer.Option(min=1, metavar="N", help="Take every Nth labelled frame.")
    ] = 1,
    scenes: Annotated[int, typer.Option(min=1, help="Rendered scenes to learn from.")] = 3000,
    generations: Annotated[int, typer.Option(min=0, help="Of the search, for each detail.")] = 70,
    workers: options.Workers = None,
) -> None:
    """Fit the classifiers and thresholds of the geometry to an rgbd network."""
    check_new_checkpoint(output)
    checkpoint = open_checkpoint(model)
    if checkpoint.recipe != "rgbd":
        raise PlanewiseError(f"{model}: is a {checkpoint.recipe} model; only rgbd can be refitted")
    with needs_extra("torch", "refitting"):
        from planewise.training import refit as refitting

    real = refitting.RealFrames(frames or (), fine or (), coarse or (), every)
    fitted = refitting.refit(checkpoint, real, scenes, generations, workers or default_workers())
    fitted.save(output)
    say(f"Wrote {output}")
