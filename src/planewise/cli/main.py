"""The command's entry point, and its smaller subcommands."""

import logging
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from planewise import __version__
from planewise.cli.console import print_table, progress, report, say
from planewise.cli.segment import demo, segment
from planewise.core.errors import PlanewiseError
from planewise.runtime.models import SHIPPED, find_checkpoint

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(segment)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"planewise {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the planes in an indoor view."""


@app.command()
def models() -> None:
    """List the models that ship with planewise."""
    rows = [
        (name, reads, f"{find_checkpoint(name).stat().st_size / 1e6:.1f} MB")
        for name, reads in SHIPPED.items()
    ]
    print_table(("model", "reads", "size"), rows)


@app.command()
def synth(
    output: Annotated[Path, typer.Option("--output", "-o", help="The frame folder to write.")],
    count: Annotated[int, typer.Option(min=1, help="Number of frames.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same frames.")] = 0,
    size: Annotated[str, typer.Option(help="WIDTHxHEIGHT in pixels.")] = "640x480",
    sensor: Annotated[str | None, typer.Option(help="One sensor model, in place of a mix.")] = None,
) -> None:
    """Render labelled frames of procedural scenes."""
    from planewise.synth.frames import render_frame, write_labelled

    sides = re.fullmatch(r"(\d+)x(\d+)", size.lower())
    if not sides:
        raise PlanewiseError(f"--size {size}: not a size; give WIDTHxHEIGHT, such as 640x480")
    for index in progress(range(count), "Rendering"):
        _, truth = render_frame(seed, index, (int(sides[1]), int(sides[2])), sensor)
        write_labelled(output, f"{seed}-{index:05d}", truth)
    say(f"Wrote {count} labelled frames to {output}")


@app.command()
def train(
    recipe: Annotated[str, typer.Argument(help="The model to train: rgbd.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    data: Annotated[
        Path | None, typer.Option(help="A labelled frame folder, in place of rendered scenes.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", help="A model's name or a checkpoint to start from.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Length of the whole run.")] = None,
    rate: Annotated[float | None, typer.Option(help="Peak learning rate.")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Seed of the weights and the samples.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the run in that folder.")
    ] = False,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    workers: Annotated[int, typer.Option(min=0, help="Processes that prepare samples.")] = 0,
) -> None:
    """Train or fine-tune a model."""
    try:
        from planewise.training import loop
    except ModuleNotFoundError as error:
        raise PlanewiseError(
            f"training needs {error.name}; in the planewise checkout, run: pip install '.[torch]'"
        ) from error
    checkpoint = loop.train(
        recipe,
        output,
        data=data,
        start=start,
        minutes=minutes,
        rate=rate,
        seed=seed,
        resume=resume,
        device=device,
        workers=workers,
    )
    say(f"Wrote {checkpoint}")


def main() -> None:
    log = logging.getLogger("planewise")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="planewise")
    except (PlanewiseError, OSError) as error:
        report(error)
        sys.exit(1)
