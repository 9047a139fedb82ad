"""Every network by its model's name, and loading one from a checkpoint."""

from importlib import import_module
from typing import Any

import torch

from planewise.core.errors import PlanewiseError
from planewise.nn.network import Network
from planewise.weights.checkpoint import Checkpoint, is_patch2

# Imported on demand: torchvision and timm take seconds.
_NETWORKS = {
    "rgbd": ("rgbd", "RgbdNetwork"),
    "photo": ("photo", "PhotoNetwork"),
    "matte": ("matte", "MatteNetwork"),
    "planesam": ("sam.planesam", "PlaneSam"),
    "planeembedding": ("hosts.embedding", "PlaneEmbedding"),
    "planercnn": ("hosts.rcnn", "PlaneRcnn"),
    "planerecnet": ("hosts.recnet", "PlaneRecNet"),
}
_PATCH2_NETWORK = ("rgbd_patch2", "Patch2Network")


def build_network(model: str, settings: dict[str, Any]) -> Network:
    module, name = _NETWORKS[model]
    if model == "rgbd" and is_patch2(settings):
        module, name = _PATCH2_NETWORK
    constructor = getattr(import_module(f"planewise.nn.{module}"), name)
    try:
        return constructor(**settings)
    except PlanewiseError:
        raise
    except (TypeError, ValueError, RuntimeError, AssertionError) as error:
        raise PlanewiseError(
            f"{model}: a setting does not fit ({str(error).splitlines()[0]}); "
            "see the settings in the training page of the manual"
        ) from error


def load_network(checkpoint: Checkpoint, changes: dict[str, Any] | None = None) -> Network:
    """`changes` replace settings for a new run. They may add or drop layers, but not resize any."""
    network = build_network(checkpoint.recipe, checkpoint.settings | (changes or {}))
    state = {name: torch.tensor(value) for name, value in checkpoint.weights.items()}
    shapes = {name: value.shape for name, value in network.own_state().items()}
    compared = shapes.keys() | state.keys() if changes is None else shapes.keys() & state.keys()
    for name in sorted(compared):
        if name not in state or shapes.get(name) != state[name].shape:
            raise PlanewiseError(
                f"{checkpoint.recipe}: the weights do not fit the settings, first at {name}; "
                "use a checkpoint of this size of model"
            )
    network.load_state_dict(state, strict=False)
    network.prepare_new_layers({name.split(".")[0] for name in shapes.keys() - state.keys()})
    return network
