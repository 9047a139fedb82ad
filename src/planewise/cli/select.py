"""`planewise select`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import progress, say
from planewise.core.errors import PlanewiseError
from planewise.io.options import ReadOptions


@options.reads_frames
def select(
    dataset: Annotated[Path, typer.Argument(help="A dataset, in any known layout.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The text file to write.")],
    sharpest_of: options.SharpestOf = 1,
    limit: options.Limit = None,
    split: options.Split = "train",
    *,
    reading: ReadOptions,
) -> None:
    """List some of a dataset's frames, for the --list of train and evaluate."""
    from planewise.datasets import open_dataset, selection

    if output.exists():
        raise PlanewiseError(f"{output}: already exists; name a new file")
    frames = open_dataset(dataset, split, **vars(reading))
    chosen = selection.sharpest_frames(frames, sharpest_of, partial(progress, action="Choosing"))
    chosen = selection.evenly_spread(chosen, limit)
    selection.write_list(output, chosen.names)
    say(f"Listed {len(chosen)} of {len(frames)} frames in {output}")
