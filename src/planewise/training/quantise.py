"""The `rgbd` graph in 8 bits from end to end, which ONNX Runtime runs 1.5 times as fast."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from planewise.geometry.features import STEP, ZERO, standardised
from planewise.nn.rgbd import RgbdNetwork

_LOGIT_STEP = 1 / 20  # spans ±6.4, beyond which a probability rounds to 0 or 255


class BlockNetwork(nn.Module):
    """`network`, which it takes apart, on the layout of `geometry.blocks` and in floats."""

    @torch.no_grad()
    def __init__(self, network: RgbdNetwork) -> None:
        super().__init__()
        color, depth = (stem.weight.flatten(1) for stem in (network.color_stem, network.depth_stem))
        self.stem = fuse_conv_bn_eval(_pointwise(torch.cat([color, depth], 1)), network.stem_norm)
        # The depth branch narrows its input at once, so the two steps become one.
        stage = network.depth_branch[0]
        narrow = stage.get_submodule("down2")
        weight = narrow.get_parameter("weight").flatten(1) @ torch.cat([0 * color, depth], 1)
        self.branch = _pointwise(weight)
        self.branch.bias = narrow.get_parameter("bias")
        stage.down2 = nn.Identity()
        self.network = network

    def forward(self, blocks: Tensor) -> tuple[Tensor, ...]:
        blocks = blocks.permute(0, 3, 1, 2)
        logits = self.network.block_logits(self.stem(blocks).relu(), self.branch(blocks))
        maps, *up = logits.probabilities()
        return maps.permute(0, 2, 3, 1), *up


def _pointwise(weight: Tensor) -> nn.Conv2d:
    conv = nn.Conv2d(weight.shape[1], len(weight), 1, bias=False).eval()
    conv.weight.copy_(weight[..., None, None])
    return conv


def quantised(graph: bytes, examples: list[np.ndarray]) -> bytes:
    """From the graph of a `BlockNetwork`, one that takes bytes and gives its maps in bytes."""
    from onnxruntime import quantization

    class Examples(quantization.CalibrationDataReader):
        remaining = ({"blocks": standardised(each.astype(np.float32))} for each in examples)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.remaining, None)

    with tempfile.TemporaryDirectory() as scratch:
        path = str(Path(scratch, "graph.onnx"))
        model = _optimised(graph, "BASIC", path)  # folds the depth branch's constants
        (last,) = (node for node in model.graph.node if node.op_type == "Sigmoid")
        fixed = {  # the value of one step, and the byte that stands for zero
            "blocks": (STEP, ZERO),
            last.input[0]: (_LOGIT_STEP, 128),
            last.output[0]: (1 / 255, 0),
        }
        # The quantiser logs advice to the root logger, which would then gain a lasting handler.
        silence = logging.NullHandler()
        logging.root.addHandler(silence)
        try:
            quantization.quantize_static(
                model,
                path,
                Examples(),
                # Most directions are less likely than 1/255, and a byte would lose them.
                nodes_to_exclude=[node.name for node in model.graph.node if "up" in node.output],
                per_channel=True,
                reduce_range=True,  # with 7-bit weights no CPU overflows, so all agree
                activation_type=quantization.QuantType.QUInt8,
                extra_options={
                    "ForceQuantizeNoInputCheck": True,
                    "TensorQuantOverrides": {
                        name: [{"scale": np.array(step, "f4"), "zero_point": np.array(zero, "u1")}]
                        for name, (step, zero) in fixed.items()
                    },
                },
            )
        finally:
            logging.root.removeHandler(silence)
        # Fusing each layer's conversions now halves the time that a session takes to open.
        return _optimised(_without_floats(onnx.load(path)), "EXTENDED", path).SerializeToString()


def _optimised(graph: bytes, level: str, path: str) -> onnx.ModelProto:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = getattr(levels, f"ORT_ENABLE_{level}")
    options.optimized_model_filepath = path
    onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return onnx.load(path)


def _without_floats(model: onnx.ModelProto) -> bytes:
    """Drop the conversions at both ends, and all that makes the file long or local."""
    graph = model.graph
    (first,) = (node for node in graph.node if "blocks" in node.input)
    (last,) = (node for node in graph.node if "maps" in node.output)
    for node in (first, last):
        node.op_type = "Identity"
        del node.input[1:], node.attribute[:]
    for end in (graph.input[0], graph.output[0]):
        end.type.tensor_type.elem_type = onnx.TensorProto.UINT8
    for node in graph.node:
        node.ClearField("name")
    del graph.value_info[:], model.opset_import[1:]
    return model.SerializeToString()
