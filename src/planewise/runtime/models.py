"""The models that ship with planewise, and finding one by name or path."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import safetensors

from planewise.core.detail import DETAILS, Detail
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import AnyPath, naming
from planewise.extraction.parameters import Parameters
from planewise.weights.checkpoint import Checkpoint


@dataclass(frozen=True)
class Model:
    reads: str
    needs: tuple[str, ...]  # the parts of a frame
    pipeline: str  # module and class
    backbone: str | None = None  # that comes from the hub
    on_torch: bool = True
    details: tuple[Detail, ...] = ("coarse",)  # that it can give; the first is its default

    @property
    def reads_depth(self) -> bool:
        return "depth" in self.needs


_HOST = Model("one photo", ("color",), "hosts.HostPipeline", "resnet18")
SHIPPED = {
    "rgbd": Model(
        "depth, with or without colour", ("depth",), "rgbd.RgbdPipeline", None, False, DETAILS
    ),
    "photo": Model("one photo", ("color",), "photo.PhotoPipeline", "dinov2-base", False, DETAILS),
    "planesam": Model("colour and depth", ("color", "depth"), "planesam.PlaneSamPipeline"),
    "planeembedding": _HOST,
    "planercnn": _HOST,
    "planerecnet": _HOST,
}
AUTHORS_ENDINGS = (".pt", ".pth")
WEIGHTS = Path(__file__).parent.parent / "weights"


def find_checkpoint(model: AnyPath) -> Path:
    """`model` is a shipped model's name, a checkpoint file, or a training run's folder."""
    if isinstance(model, str) and model in SHIPPED:
        return WEIGHTS / f"{model}.safetensors"
    path = Path(model)
    if path.is_dir():
        path /= "model.safetensors"
    if not path.is_file():
        raise PlanewiseError(
            f"{path}: neither a model's name nor a checkpoint; "
            f"use {', '.join(SHIPPED)} or a training run's model.safetensors"
        )
    return path


def design_of(model: AnyPath) -> Model:
    """The shipped model whose design `model` has. Of a checkpoint, only the header is read."""
    if isinstance(model, str) and model in SHIPPED:
        return SHIPPED[model]
    path = find_checkpoint(model)
    if path.suffix.lower() in AUTHORS_ENDINGS:
        return SHIPPED["planesam"]
    faults = (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError)
    with suppress(*faults), safetensors.safe_open(path, "numpy") as file:
        return SHIPPED[json.loads(file.metadata()["planewise"])["recipe"]]
    return SHIPPED[open_checkpoint(path).recipe]  # which says what is wrong with the file


def details_of(checkpoint: Checkpoint) -> tuple[Detail, ...]:
    """Those that it can give; the first is its default."""
    if checkpoint.recipe == "photo" and not checkpoint.settings["classes"]:
        return ("coarse",)
    return SHIPPED[checkpoint.recipe].details


def open_checkpoint(model: AnyPath) -> Checkpoint:
    """One of ours or, in a PyTorch file, the authors' EfficientSAM or PlaneSAM."""
    path = find_checkpoint(model)
    if path.suffix.lower() in AUTHORS_ENDINGS:
        with needs_extra("torch", f"{path}: reading it"):
            from planewise.nn.sam.weights import read_authors_masks
        return read_authors_masks(path)
    checkpoint = Checkpoint.load(path)
    if checkpoint.recipe == "matte":
        raise PlanewiseError(f"{path}: a matte network, which finds no planes; give a model")
    if checkpoint.recipe not in SHIPPED:
        raise PlanewiseError(
            f"{path}: a {checkpoint.recipe} model, unknown here; upgrade planewise"
        )
    if checkpoint.geometry:
        with naming(path):
            for detail in DETAILS:
                Parameters.from_stored(checkpoint.geometry.get(detail, {}))
    return checkpoint
