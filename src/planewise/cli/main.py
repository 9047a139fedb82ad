"""The command's entry point, and its smaller subcommands."""

import logging
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from planewise import __version__
from planewise.cli import options, retexture
from planewise.cli.console import progress, report, say
from planewise.cli.evaluate import evaluate
from planewise.cli.inspect import inspect
from planewise.cli.label import label
from planewise.cli.models import export, models
from planewise.cli.segment import demo, segment
from planewise.cli.train import train
from planewise.core.errors import PlanewiseError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(segment)
app.command()(inspect)
app.command()(evaluate)
app.command()(label)
app.command()(train)
app.command()(models)
app.command()(export)
app.command()(retexture.retexture)
app.command()(retexture.app)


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
def synth(
    output: Annotated[Path, typer.Option("--output", "-o", help="The frame folder to write.")],
    count: Annotated[int, typer.Option(min=1, help="Number of frames.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same frames.")] = 0,
    size: Annotated[str, typer.Option(help="WIDTHxHEIGHT in pixels.")] = "640x480",
    sensor: Annotated[str | None, typer.Option(help="One sensor model, in place of a mix.")] = None,
    pairs: Annotated[
        bool, typer.Option("--pairs", help="Add a second, posed view of each scene.")
    ] = False,
    device: options.Device = "cpu",
) -> None:
    """Render labelled frames of procedural scenes."""
    from planewise.io.writing import write_labelled
    from planewise.synth.frames import render_frame

    sides = re.fullmatch(r"(\d+)x(\d+)", size.lower())
    if not sides:
        raise PlanewiseError(f"--size {size}: not a size; give WIDTHxHEIGHT, such as 640x480")
    for index in progress(range(count), "Rendering"):
        for view in range(1 + pairs):
            shape = (int(sides[1]), int(sides[2]))
            _, truth = render_frame(seed, index, shape, sensor, view > 0, device)
            write_labelled(output, f"{seed}-{index:05d}{'-b' * view}", truth)
    say(f"Wrote {count * (1 + pairs)} labelled frames to {output}")


def main() -> None:
    log = logging.getLogger("planewise")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    try:
        app(prog_name="planewise")
    except (PlanewiseError, OSError) as error:
        report(error)
        sys.exit(1)
