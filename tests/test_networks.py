"""Checkpoints, and the graph that they hold."""

import numpy as np
import pytest
import torch

from planewise.io.checkpoints import Checkpoint
from planewise.nn.zoo import load_network
from planewise.runtime.models import SHIPPED, find_checkpoint
from planewise.runtime.onnx import OnnxNetwork


@pytest.mark.parametrize(
    ("precision", "error", "size"), [("float16", 1e-3, 0.52), ("int8", 0.004, 0.28)]
)
def test_smaller_precisions(tmp_path, precision, error, size):
    weight = np.random.default_rng(0).normal(size=(200, 300)).astype(np.float32)
    weight *= np.logspace(-2, 1, 200, dtype=np.float32)[:, None]
    Checkpoint("rgbd", {}, [], {"w": weight}).save(tmp_path / "m", precision)
    errors = abs(Checkpoint.load(tmp_path / "m").weights["w"] - weight)
    assert np.all(errors.max(axis=1) < error * abs(weight).max(axis=1))
    assert (tmp_path / "m").stat().st_size < size * weight.nbytes


def test_the_shipped_weights_stay_small():
    megabytes = {name: find_checkpoint(name).stat().st_size / 1e6 for name in SHIPPED}
    limits = {"rgbd": 5, "photo": 6, "planesam": 20}
    assert all(size <= limits.get(name, 3) for name, size in megabytes.items())


def test_the_shipped_graph_computes_the_shipped_weights():
    checkpoint = Checkpoint.load(find_checkpoint("rgbd"))
    torch.manual_seed(0)
    color, depth = torch.randn(1, 3, 80, 144), torch.randn(1, 7, 80, 144)
    with torch.no_grad():
        expected = load_network(checkpoint).eval()(color, depth)[0].numpy()
    found = OnnxNetwork(checkpoint.graph, "cpu", 1)(color=color[0].numpy(), depth=depth[0].numpy())
    np.testing.assert_allclose(found, expected, atol=1e-3)
