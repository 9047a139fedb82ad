"""The models that ship with planewise, and finding one by name or path."""

from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.io.files import AnyPath

SHIPPED = {"rgbd": "colour and depth, or depth alone"}
_WEIGHTS = Path(__file__).parent.parent / "weights"


def find_checkpoint(model: AnyPath) -> Path:
    """`model` is a shipped model's name, a checkpoint file, or a training run's folder."""
    if isinstance(model, str) and model in SHIPPED:
        return _WEIGHTS / f"{model}.safetensors"
    path = Path(model)
    if path.is_dir():
        path /= "model.safetensors"
    if not path.is_file():
        raise PlanewiseError(
            f"{path}: neither a model's name nor a checkpoint; "
            f"use {', '.join(SHIPPED)} or a training run's model.safetensors"
        )
    return path
