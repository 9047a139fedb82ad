"""The `rgbd` network's up direction, from its training samples to its graph."""

import numpy as np
import pytest
import torch
from scenes import rays

from planewise.core.camera import Camera
from planewise.geometry.directions import DIRECTIONS
from planewise.geometry.features import network_inputs
from planewise.geometry.grid import make_grid
from planewise.nn.rgbd import RgbdNetwork, UpHead
from planewise.runtime.rgbd import RgbdPipeline
from planewise.synth.frames import render_frame
from planewise.training.data.turns import varied
from planewise.training.export import to_checkpoint


def batch_of(frame, count):
    inputs = network_inputs(make_grid(frame.depth, frame.camera), frame.color)
    sample = {"color": inputs[:3], "depth": inputs[3:], "up": -frame.gravity.astype(np.float32)}
    return {name: torch.tensor(np.stack([part] * count)) for name, part in sample.items()}


def test_every_direction_has_a_close_neighbour_in_the_set():
    probes = np.random.default_rng(0).normal(size=(2000, 3))
    probes /= np.linalg.norm(probes, axis=1, keepdims=True)
    np.testing.assert_allclose(np.linalg.norm(DIRECTIONS, axis=1), 1, atol=1e-6)
    assert np.degrees(np.arccos((probes @ DIRECTIONS.T).max(axis=1))).max() < 10


def test_up_follows_a_turned_or_mirrored_image():
    """A bare floor's depth alone says which way is up, however its image has been turned."""
    camera = Camera(width=32, height=32, fx=40.0, fy=40.0, cx=15.5, cy=15.5)
    up = np.array([0.2, -0.5, -0.843])
    depth = (-1.5 / (rays(camera) @ up)).astype(np.float32)
    inputs = network_inputs(make_grid(depth, camera), None)
    sample = {"color": inputs[:3], "depth": inputs[3:], "up": up, "metres": depth}
    torch.manual_seed(0)
    batch = varied({name: torch.tensor(np.stack([part] * 400)) for name, part in sample.items()})
    assert len(batch["up"].unique(dim=0)) == 8
    for turned_up, metres in zip(batch["up"].numpy(), batch["metres"].numpy(), strict=True):
        np.testing.assert_allclose(rays(camera) @ turned_up * metres, -1.5, rtol=1e-5)


def test_the_loss_is_least_at_the_true_direction_and_skips_unknown_ones():
    head = UpHead(8, 8)
    up = torch.tensor([[0, -1.0, 0], [0, 0, 0]])
    right = 60 * up[:1] @ torch.tensor(DIRECTIONS).T
    assert head.loss(right, up[:1]) < 0.1 * head.loss(-right, up[:1])
    assert head.loss(torch.cat([right, -right]), up) == pytest.approx(head.loss(right, up[:1]))


def test_the_graph_gives_up_as_the_network_does():
    torch.manual_seed(0)
    network = RgbdNetwork(stem=8, channels=(8, 8, 8, 8), width=8, up_head=True).eval()
    network.up_head.scores[-1].weight.data *= 60  # far from an even spread
    frame, _ = render_frame(3, 0, (128, 96))
    batch = batch_of(frame, 1)
    pipeline = RgbdPipeline(to_checkpoint(network, "rgbd", [], [batch]), "cpu", 1)
    found = pipeline.maps(make_grid(frame.depth, frame.camera), frame.color).up
    with torch.no_grad():
        expected = network.outputs(batch["color"], batch["depth"])[1][0].numpy()
    assert expected.max() > 3 / len(DIRECTIONS)
    assert abs(found - expected).sum() < 0.05


def test_a_network_without_the_head_gives_no_up():
    network = RgbdNetwork(stem=8, channels=(8, 8, 8, 8), width=8).eval()
    frame, _ = render_frame(3, 0, (64, 48))
    pipeline = RgbdPipeline(to_checkpoint(network, "rgbd", [], [batch_of(frame, 1)]), "cpu", 1)
    maps = pipeline.maps(make_grid(frame.depth, frame.camera), frame.color)
    assert maps.up is None and maps.edges.shape == (48, 64)
