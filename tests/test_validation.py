"""The losses of a run on held-out frames."""

import copy

import numpy as np
import pytest
import torch

import planewise as pw
from planewise.core.camera import Camera
from planewise.datasets.native import write_labelled
from planewise.nn.network import Network
from planewise.nn.rgbd import RgbdNetwork
from planewise.training.run import RunSettings
from planewise.training.validation import HeldOut

CAMERA = Camera(width=32, height=32, fx=30.0, fy=30.0, cx=15.5, cy=15.5)


class MeanColor(Network):
    """Its loss says which frames it was shown."""

    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Linear(1, 1)

    def losses(self, batch):
        return {"grey": batch["color"][:, :, :32, :32].float().mean()}


def held_out(data=None, recipe="rgbd"):
    folder = None if data is None else str(data)
    return HeldOut(RunSettings(recipe, {}, folder, None, 1, 0.1, 0, [], changes={"batch_size": 1}))


def write_wall(folder, grey):
    color = np.full((32, 32, 3), grey, np.uint8)
    frame = pw.Frame(color=color, depth=np.ones((32, 32), np.float32), camera=CAMERA)
    plane = pw.Plane(1, np.array([0, 0, -1.0]), 1.0, 32 * 32, rms=0.0, score=1.0)
    labels = np.ones((32, 32), np.int32)
    truth = pw.Segmentation(labels=labels, planes=[plane], camera=CAMERA, model="", frame=frame)
    write_labelled(folder, "wall", truth)


def test_the_validation_split_is_scored_and_not_the_training_one(tmp_path):
    write_wall(tmp_path / "train", grey=220)
    write_wall(tmp_path / "val", grey=0)
    assert held_out(tmp_path).losses(MeanColor())["grey"] < 20


@pytest.mark.parametrize("splits", [["."], ["train"], ["train", "spare"]])
def test_without_a_validation_split_rendered_scenes_are_scored(tmp_path, splits):
    for split in splits:
        write_wall(tmp_path / split, grey=0)
    assert held_out(tmp_path).losses(MeanColor()) == held_out().losses(MeanColor())


def test_a_recipe_that_has_no_frames_to_score_goes_on(caplog):
    network = MeanColor()
    network.size = (64, 64)
    assert held_out(recipe="planesam-pretrain").losses(network) == {}
    assert "No held-out rendered scenes were scored" in caplog.text


def test_scoring_repeats_and_leaves_the_training_as_it_was():
    network = RgbdNetwork(stem=8, channels=(8, 8, 8, 8), width=8)
    weights = copy.deepcopy(network.state_dict())
    random_state = torch.get_rng_state()
    scorer = held_out()
    first = scorer.losses(network)
    assert set(first) == {"planarity", "edge", "coarse_edge"} and scorer.losses(network) == first
    assert all(module.training for module in network.modules())
    assert torch.equal(torch.get_rng_state(), random_state)
    torch.testing.assert_close(network.state_dict(), weights, rtol=0, atol=0)
