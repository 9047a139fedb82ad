"""The `--detail` option."""

from typing import Annotated

import typer

from planewise.core.detail import Detail

DetailOption = Annotated[
    Detail | None,
    typer.Option(
        "--detail",
        help="fine: each physical surface. coarse: a room's surfaces, as benchmarks label them. "
        "The default is fine, where the model has it.",
    ),
]
