"""`planewise synth`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import progress, say
from planewise.core.errors import PlanewiseError
from planewise.datasets.native import write_labelled
from planewise.synth.frames import render_frame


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
    sides = re.fullmatch(r"(\d+)x(\d+)", size.lower())
    if not sides:
        raise PlanewiseError(f"--size {size}: not a size; give WIDTHxHEIGHT, such as 640x480")
    for index in progress(range(count), "Rendering"):
        for view in range(1 + pairs):
            shape = (int(sides[1]), int(sides[2]))
            _, truth = render_frame(seed, index, shape, sensor, view > 0, device)
            write_labelled(output, f"{seed}-{index:05d}{'-b' * view}", truth)
    say(f"Wrote {count * (1 + pairs)} labelled frames to {output}")
