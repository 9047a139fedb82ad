"""The PyTorch modules, against the papers' figures and the exported graph."""

from pathlib import Path

import numpy as np
import pytest
import torch

from planewise.io.checkpoints import Checkpoint
from planewise.nn.depth_branch import DepthBranchStage
from planewise.nn.planeseg import PlaneSeg, edge_labels, edge_loss
from planewise.runtime.models import find_checkpoint
from planewise.runtime.onnx import OnnxNetwork
from planewise.training.export import to_network

VECTORS = np.load(Path(__file__).parent / "data/metric_vectors.npz", allow_pickle=False)


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_planeseg_at_the_papers_size():
    channels = (256, 512, 1024, 2048)
    module = PlaneSeg(channels, width=256)
    assert [size(module.edge), size(module.multiscale), size(module.adaptation)] == [
        2_693_012,
        3_344_384,
        1_446_400,
    ]
    sides = (30, 15, 8, 4)
    maps, logits = module(
        [torch.randn(2, c, side, side) for c, side in zip(channels, sides, strict=True)]
    )
    assert [tuple(level.shape) for level in maps] == [(2, 256, side, side) for side in sides]
    assert logits.shape == (2, 2, 30, 30)


def test_depth_branch_at_the_papers_size():
    stages = [DepthBranchStage(192)] + [DepthBranchStage(192, 192) for _ in range(11)]
    embedding = 192 * 16 * 16 + 192 + 197 * 192
    assert (
        sum(map(size, stages)) + embedding == 14_297_252 - 10_223_204
    )  # PlaneSAM less EfficientSAM


def test_edge_labels_and_loss_match_the_authors():
    edges = edge_labels(torch.tensor(VECTORS["gt"].astype(np.int32)))
    assert np.array_equal(edges.numpy(), VECTORS["edge_label"] > 0)
    loss = edge_loss(torch.tensor(VECTORS["edge_logits"])[None], edges[7:8])
    assert loss.item() == pytest.approx(0.926326, abs=1e-5)


def test_the_shipped_graph_computes_the_shipped_weights():
    checkpoint = Checkpoint.load(find_checkpoint("rgbd"))
    torch.manual_seed(0)
    color, depth = torch.randn(1, 3, 80, 144), torch.randn(1, 7, 80, 144)
    with torch.no_grad():
        expected = to_network(checkpoint).eval()(color, depth)[0].numpy()
    found = OnnxNetwork(checkpoint.graph, "cpu", 1)(color=color[0].numpy(), depth=depth[0].numpy())
    np.testing.assert_allclose(found, expected, atol=1e-3)
