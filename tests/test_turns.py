"""Mirrored and turned batches of `rgbd` inputs."""

import numpy as np
import pytest
import torch
from scenes import rays

from planewise.core.camera import Camera
from planewise.geometry.features import ZERO, network_inputs
from planewise.geometry.grid import make_grid
from planewise.training.data.turns import varied

SQUARE = Camera(width=32, height=32, fx=40.0, fy=40.0, cx=15.5, cy=15.5)
SLOPE = (1.5 / (rays(SQUARE) @ [-0.2, 0.5, 0.8])).astype(np.float32)


@pytest.fixture(scope="module")
def batch():
    inputs = network_inputs(make_grid(SLOPE, SQUARE), np.full((32, 32, 3), 200, np.uint8))
    sample = {"color": inputs[:3], "depth": inputs[3:], "metres": SLOPE}
    torch.manual_seed(0)
    return varied({name: torch.tensor(np.stack([part] * 400)) for name, part in sample.items()})


def test_a_turned_sample_is_the_sample_of_the_turned_frame(batch):
    assert len(batch["metres"].unique(dim=0)) == 8
    for features, metres in zip(batch["depth"].numpy(), batch["metres"].numpy(), strict=True):
        expected = network_inputs(make_grid(metres, SQUARE), None)[3:]
        assert abs(features.astype(int) - expected).max() <= 1


def test_most_samples_stay_upright(batch):
    turned = batch["metres"].numpy()
    upright = [any(np.array_equal(each, SLOPE[:, ::side]) for side in (1, -1)) for each in turned]
    assert np.mean(upright) == pytest.approx(0.78, abs=0.07)


def test_a_third_of_the_samples_lose_their_colour(batch):
    colourless = (batch["color"] == ZERO).flatten(1).all(1)
    assert colourless.float().mean() == pytest.approx(1 / 3, abs=0.07)
