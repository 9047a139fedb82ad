"""`planewise train`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from planewise.cli import options
from planewise.cli.console import say
from planewise.core.errors import PlanewiseError, needs_extra

Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a setting of the recipe."),
]
SampleWorkers = Annotated[int, typer.Option(min=0, help="Processes that prepare samples.")]


def train(
    recipe: Annotated[str, typer.Argument(help="A model's name, or another recipe.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    data: Annotated[
        Path | None, typer.Option(help="A labelled dataset, in place of rendered scenes.")
    ] = None,
    frame_list: options.FrameList = None,
    start: Annotated[
        str | None, typer.Option("--from", help="A model's name or a checkpoint to start from.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Length of the whole run.")] = None,
    steps: Annotated[int | None, typer.Option(help="Its length in steps instead.")] = None,
    learning_rate: Annotated[
        float | None, typer.Option("--rate", help="Peak learning rate.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Seed of the weights and the samples.")
    ] = None,
    changes: Changes = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the run in that folder.")
    ] = False,
    device: options.Device = "cpu",
    workers: SampleWorkers = 0,
) -> None:
    """Train or fine-tune a model."""
    with needs_extra("torch", "training"):
        from planewise.training import loop

    checkpoint = loop.train(
        recipe,
        output,
        data=data,
        frame_list=frame_list,
        start=start,
        minutes=minutes,
        steps=steps,
        learning_rate=learning_rate,
        seed=seed,
        changes=parse_changes(changes),
        resume=resume,
        device=device,
        workers=workers,
    )
    say(f"Wrote {checkpoint}")


def parse_changes(texts: list[str] | None) -> dict[str, Any] | None:
    return dict(map(_parse_change, texts)) if texts else None


def _parse_change(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise PlanewiseError(f"--set {text}: not a setting; write NAME=VALUE")
    try:
        return name, json.loads(value)
    except json.JSONDecodeError:
        return name, value
