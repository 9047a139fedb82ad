"""From a PyTorch network to a checkpoint."""

import copy
import io
import warnings
from typing import Any

import onnx
import torch

from planewise.io.checkpoints import Checkpoint
from planewise.nn.network import Network


def to_checkpoint(network: Network, model: str, history: list[dict[str, Any]]) -> Checkpoint:
    state = network.own_state().items()
    weights = {name: value.cpu().contiguous().numpy().copy() for name, value in state}
    graph = _trace(copy.deepcopy(network).cpu().eval()) if network.graph_inputs else b""
    return Checkpoint(model, network.settings, history, weights, graph)


def _trace(network: Network) -> bytes:
    inputs, side, graph = network.graph_inputs, network.graph_side, io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter takes a second where the newer one takes most of a minute, and
        # leaves no source paths in the graph.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.to(memory_format=torch.contiguous_format),
            tuple(torch.zeros(1, channels, side, side) for channels in inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["maps"],
            dynamic_axes={name: {0: "batch", 2: "height", 3: "width"} for name in inputs},
            opset_version=17,
            do_constant_folding=not network.frozen_backbone,  # folding would rename the weights
            dynamo=False,
        )
    return _without_weights(graph.getvalue()) if network.frozen_backbone else graph.getvalue()


def _without_weights(graph: bytes) -> bytes:
    """The runtime supplies them by name, from the checkpoint and the hub."""
    model = onnx.load_from_string(graph)
    for weight in model.graph.initializer:
        onnx.external_data_helper.set_external_data(weight, "supplied")
        weight.ClearField("raw_data")
    for node in model.graph.node:
        node.ClearField("name")
    return model.SerializeToString()
