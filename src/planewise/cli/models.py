"""`planewise models` and `planewise export`."""

import filecmp
from pathlib import Path
from typing import Annotated

import typer

from planewise.cli.console import print_table, say
from planewise.core.errors import PlanewiseError, check_choice
from planewise.core.files import write_atomically
from planewise.runtime.detectors import with_detector
from planewise.runtime.models import SHIPPED, find_checkpoint, open_checkpoint
from planewise.weights.checkpoint import PRECISIONS
from planewise.weights.hub import FOLDER_VARIABLE, fetch_backbone


def models(
    download: Annotated[
        bool, typer.Option("--download", help="Fetch the backbones, for use without a network.")
    ] = False,
    to: Annotated[
        Path | None, typer.Option(help="Also copy them to this folder, for another machine.")
    ] = None,
) -> None:
    """List the models that ship with planewise."""
    rows = [
        (
            name,
            model.reads,
            f"{find_checkpoint(name).stat().st_size / 1e6:.1f} MB",
            model.backbone or "",
            "torch" if model.on_torch else "",
        )
        for name, model in SHIPPED.items()
    ]
    print_table(("model", "reads", "size", "downloads", "extra"), rows)
    if not download and to is None:
        return
    for name in sorted({model.backbone for model in SHIPPED.values() if model.backbone}):
        path = fetch_backbone(name)
        if to is not None:
            _copy_backbone(path, to / f"{name}.safetensors")
        say(f"{name} is ready")
    if to is not None:
        say(f"To use that copy, set {FOLDER_VARIABLE}={to}")


def _copy_backbone(path: Path, copy: Path) -> None:
    if not copy.exists():
        write_atomically(copy, path.read_bytes())
    elif not filecmp.cmp(path, copy, shallow=False):
        raise PlanewiseError(f"{copy}: holds other weights; move it away, or choose another folder")


def check_new_checkpoint(path: Path) -> None:
    if path.exists() or path.suffix != ".safetensors":
        raise PlanewiseError(f"{path}: exists or has another ending; name a new .safetensors file")


def export(
    model: Annotated[
        str, typer.Argument(help="A model's name, a run, or the authors' PlaneSAM .pt or .pth.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .safetensors file to write.")],
    precision: Annotated[str, typer.Option(help=f"{', '.join(PRECISIONS)}.")] = "float32",
    detector: Annotated[
        str | None, typer.Option(help="For PlaneSAM: a run of its detector, or the authors' .pth.")
    ] = None,
) -> None:
    """Write a model as one checkpoint, to share it or to make it smaller."""
    check_choice("precision", precision, PRECISIONS)
    check_new_checkpoint(output)
    checkpoint = open_checkpoint(model)
    if detector is not None:
        checkpoint = with_detector(checkpoint, detector)
    checkpoint.save(output, precision)
    say(f"Wrote {output}, {output.stat().st_size / 1e6:.1f} MB")
