"""From a PyTorch network to a checkpoint."""

import copy
import io
import warnings
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
import onnx
import torch

from planewise.geometry.blocks import BLOCK, to_blocks
from planewise.nn.network import Batch, Network
from planewise.nn.rgbd import RgbdNetwork
from planewise.training.quantise import BlockNetwork, quantised
from planewise.weights.checkpoint import Checkpoint


def to_checkpoint(
    network: Network, model: str, history: list[dict[str, Any]], examples: Sequence[Batch] = ()
) -> Checkpoint:
    """`rgbd`'s graph works in 8 bits, and needs `examples` for the range of each layer."""
    state = network.own_state().items()
    weights = {name: value.cpu().contiguous().numpy().copy() for name, value in state}
    graph = b""
    if network.graph_inputs:
        graph = _graph(copy.deepcopy(network).cpu().eval(), examples)
    return Checkpoint(model, network.settings, history, weights, graph)


def is_quantised(network: Network) -> TypeGuard[RgbdNetwork]:
    """Whether its graph works in 8 bits, so that `to_checkpoint` needs examples."""
    return isinstance(network, RgbdNetwork) and network.patch == BLOCK


def _graph(network: Network, examples: Sequence[Batch]) -> bytes:
    if is_quantised(network):
        blocks = [
            to_blocks(np.concatenate(images))[None]
            for batch in examples
            for images in zip(batch["color"].numpy(), batch["depth"].numpy(), strict=True)
        ]
        example = {"blocks": torch.zeros(blocks[0].shape)}
        outputs = ["maps", "up"] if network.up_head else ["maps"]
        return quantised(_trace(BlockNetwork(network), example, outputs, (1, 2)), blocks)
    side = network.graph_side
    kept_apart = network.frozen_backbone
    inputs = {name: torch.zeros(1, n, side, side) for name, n in network.graph_inputs.items()}
    # Folding would rename weights.
    graph = _trace(network, inputs, ["maps"], (2, 3), fold=not kept_apart)
    return _without_weights(graph) if kept_apart else graph


def _trace(
    module: torch.nn.Module,
    inputs: Batch,
    outputs: list[str],
    axes: tuple[int, int],
    fold: bool = True,
) -> bytes:
    """`axes` are those of the inputs' height and width."""
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter takes a second where the newer one takes most of a minute, and
        # leaves no source paths in the graph.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval().to(memory_format=torch.contiguous_format),
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={
                name: {0: "batch", axes[0]: "height", axes[1]: "width"} for name in inputs
            },
            opset_version=17,
            do_constant_folding=fold,
            dynamo=False,
        )
    return graph.getvalue()


def _without_weights(graph: bytes) -> bytes:
    """The runtime supplies them by name, from the checkpoint and the hub."""
    model = onnx.load_from_string(graph)
    for weight in model.graph.initializer:
        onnx.external_data_helper.set_external_data(weight, "supplied")
        weight.ClearField("raw_data")
    for node in model.graph.node:
        node.ClearField("name")
    return model.SerializeToString()
