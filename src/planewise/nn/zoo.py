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


def load_network(checkpoint: Checkpoint) -> Network:
    network = build_network(checkpoint.recipe, checkpoint.settings)
    _fill(network, checkpoint, network.own_state().keys() | checkpoint.weights.keys())
    return network


def new_network(model: str, settings: dict[str, Any], pretrained: bool) -> Network:
    """For a run that starts from no checkpoint."""
    network = build_network(model, settings)
    network.start_parts(set(map(_part_of, network.own_state())), pretrained)
    return network


def changed_network(checkpoint: Checkpoint, changes: dict[str, Any], pretrained: bool) -> Network:
    """For a run that starts from a checkpoint. `changes` replace its settings, and may add, drop
    or replace parts, but not resize any."""
    network = build_network(checkpoint.recipe, checkpoint.settings | changes)
    replaced = {
        part for part in network.replaceable if network.settings[part] != checkpoint.settings[part]
    }
    names = network.own_state().keys()
    kept = {name for name in names & checkpoint.weights.keys() if _part_of(name) not in replaced}
    _fill(network, checkpoint, kept)
    network.start_parts(set(map(_part_of, names)) - set(map(_part_of, kept)), pretrained)
    return network


def _part_of(weight_name: str) -> str:
    return weight_name.partition(".")[0]


def _fill(network: Network, checkpoint: Checkpoint, names: set[str]) -> None:
    own = network.own_state()
    stored = checkpoint.weights
    for name in sorted(names):
        if name not in stored or name not in own or own[name].shape != stored[name].shape:
            raise PlanewiseError(
                f"{checkpoint.recipe}: the weights do not fit the settings, first at {name}; "
                "use a checkpoint of this size of model"
            )
    network.load_state_dict({name: torch.tensor(stored[name]) for name in names}, strict=False)
