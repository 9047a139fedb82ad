"""From a PyTorch network to a checkpoint, and back."""

import copy
import io
import warnings
from typing import Any

import onnx  # noqa: F401  (the exporter needs it; better to miss it before training than after)
import torch

from planewise.io.checkpoints import Checkpoint
from planewise.training.recipes import find_recipe


def to_checkpoint(network: Any, recipe: str, history: list[dict[str, Any]]) -> Checkpoint:
    network = copy.deepcopy(network).cpu().eval().to(memory_format=torch.contiguous_format)
    inputs = find_recipe(recipe).inputs
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter takes a second where the newer one takes most of a minute, and
        # leaves no source paths in the graph.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(torch.zeros(1, channels, 64, 64) for channels in inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["maps"],
            dynamic_axes={name: {0: "batch", 2: "height", 3: "width"} for name in inputs},
            opset_version=17,
            dynamo=False,
        )
    weights = {name: value.contiguous().numpy() for name, value in network.state_dict().items()}
    return Checkpoint(recipe, network.settings, history, weights, graph.getvalue())


def to_network(checkpoint: Checkpoint) -> Any:
    network = find_recipe(checkpoint.recipe).network(**checkpoint.settings)
    network.load_state_dict(
        {name: torch.tensor(value) for name, value in checkpoint.weights.items()}
    )
    return network
