"""Options that several subcommands share."""

from typing import Annotated

import typer

from planewise.io.cameras import PRESETS

CameraFile = Annotated[
    str | None, typer.Option(help=f"A camera file, or one of {', '.join(PRESETS)}.")
]
DepthUnit = Annotated[str | None, typer.Option(help="mm, m, or metres per step such as 1/5000.")]
Model = Annotated[str | None, typer.Option(help="A model's name or a checkpoint.")]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
Split = Annotated[str, typer.Option(help="The split to read, where the folder has several.")]
