"""Checkpoints, and the graph that they hold."""

import numpy as np
import pytest
import torch

from planewise.geometry.features import network_inputs
from planewise.geometry.grid import make_grid
from planewise.nn.zoo import load_network
from planewise.runtime.models import SHIPPED, find_checkpoint, open_checkpoint
from planewise.runtime.rgbd import RgbdPipeline
from planewise.synth.frames import render_frame
from planewise.weights.checkpoint import Checkpoint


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
    checkpoint = open_checkpoint("rgbd")
    frame, _ = render_frame(3, 0, (282, 214))
    grid = make_grid(frame.depth, frame.camera)
    inputs = torch.tensor(network_inputs(grid, frame.color))[None]
    with torch.no_grad():
        expected = load_network(checkpoint).eval()(inputs[:, :3], inputs[:, 3:])[0, :, :214, :282]
    maps = RgbdPipeline(checkpoint, "cpu", 1).maps(grid, frame.color)
    errors = abs(np.stack(maps[:2]) - expected.numpy())
    assert expected.std(dim=(1, 2)).min() > 0.1 and errors.mean() < 0.015  # 8 bits
