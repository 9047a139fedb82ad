"""Choosing what runs a checkpoint's network: ONNX Runtime on a CPU, or PyTorch on a GPU."""

from collections.abc import Callable

import numpy as np
from safetensors.numpy import load_file

from planewise.runtime.onnx import OnnxNetwork
from planewise.weights.checkpoint import Checkpoint
from planewise.weights.hub import fetch_backbone

# From one image's inputs, by name, to its outputs. The maps come first.
ImageNetwork = Callable[..., list[np.ndarray]]


def open_network(
    checkpoint: Checkpoint,
    device: str,
    threads: int | None,
    *,
    backbone: str | None = None,
    channels_last: bool = False,
) -> ImageNetwork:
    """`backbone` names the hub file of a graph that does not hold its weights. `channels_last`
    says that the graph takes (H, W, C) in place of (C, H, W)."""
    if device == "cuda":
        from planewise.runtime.cuda import CudaNetwork  # here, since it imports PyTorch

        return CudaNetwork(checkpoint)
    weights = None if backbone is None else _graph_weights(checkpoint, backbone)
    return OnnxNetwork(checkpoint.graph, threads, weights, channels_last)


def _graph_weights(checkpoint: Checkpoint, backbone: str) -> dict[str, np.ndarray]:
    published = load_file(fetch_backbone(backbone))
    weights = checkpoint.weights | {f"backbone.{key}": value for key, value in published.items()}
    # The graph names each weight that it needs, and ONNX Runtime refuses any other.
    return {key: value for key, value in weights.items() if key.encode() in checkpoint.graph}
