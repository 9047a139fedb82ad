"""PlaneSAM's stages fit together, and show the network what the paper and inference do."""

from dataclasses import replace
from types import SimpleNamespace

import layouts
import numpy as np
import pytest
import torch

import planewise as pw
from planewise.datasets.native import write_labelled
from planewise.io.masks import read_masks, write_masks
from planewise.nn.sam import planesam
from planewise.nn.zoo import build_network, changed_network, load_network, new_network
from planewise.runtime.models import open_checkpoint
from planewise.training.data.planesam import plane_batches
from planewise.training.data.sampling import BatchSource, Sampling
from planewise.training.export import to_checkpoint
from planewise.training.loop import train
from planewise.training.recipes import RECIPES
from planewise.weights.checkpoint import Checkpoint

SMALL = {"size": [64, 64], "detector_width": 64}


def stage(recipe, start=None):
    """The checkpoint with which a run begins."""
    plan = RECIPES[recipe]
    if start is None:
        network = new_network("planesam", plan.new_network | plan.network | SMALL, False)
    else:
        network = changed_network(start, plan.network | SMALL, False)
    return to_checkpoint(network, "planesam", [])


def parts(checkpoint):
    return {name.split(".")[0] for name in checkpoint.weights}


def holds(checkpoint, other, part):
    names = [name for name in other.weights if name.startswith(part)]
    return names and all(np.array_equal(checkpoint.weights[n], other.weights[n]) for n in names)


@pytest.fixture(scope="module")
def masks():
    return stage("planesam-paper")


@pytest.fixture(scope="module")
def detector():
    return stage("planesam-paper-detector")


def test_the_two_stages_follow_each_other_in_either_order(masks, detector, monkeypatch):
    monkeypatch.setattr(planesam, "published_weights", pytest.fail)  # pretrained is false
    assert (parts(masks), parts(detector)) == ({"sam"}, {"detector"})
    for first, second in ((masks, "planesam-paper-detector"), (detector, "planesam-paper")):
        both = stage(second, first)
        assert parts(both) == {"sam", "detector"} and holds(both, first, *parts(first))
    shipped = open_checkpoint("planesam")
    replaced = stage("planesam-paper-detector", shipped)
    assert holds(replaced, shipped, "sam") and replaced.settings["detector"] == "paper"


def test_a_run_needs_its_other_half_and_export_joins_them(run, folder, tmp_path, masks, detector):
    masks.save(tmp_path / "masks/model.safetensors")
    detector.save(tmp_path / "detector/model.safetensors")
    for name, cause in (("masks", "no trained detector"), ("detector", "without a mask network")):
        status, _, err = run("segment", folder, "--model", tmp_path / name, "-o", tmp_path / "out")
        assert status == 1 and err.count("\n") == 1 and cause in err
    joined = tmp_path / "joined.safetensors"
    assert (
        "no detector"
        in run("export", tmp_path / "masks", "--detector", "planesam", "-o", joined)[2]
    )
    assert (
        run("export", tmp_path / "masks", "--detector", tmp_path / "detector", "-o", joined)[0] == 0
    )
    both = Checkpoint.load(joined)
    assert holds(both, masks, "sam") and holds(both, detector, "detector")
    assert load_network(both).detector.transform.fixed_size == (64, 48)


@pytest.mark.parametrize(
    ("first", "is_trained"), [("planesam", True), ("planesam-pretrain", False)]
)
def test_a_stored_detector_that_never_learnt_is_not_used(run, folder, tmp_path, first, is_trained):
    network = build_network("planesam", {"size": [64, 64], "learns": "masks"})
    history = [{"recipe": recipe, "changes": {}} for recipe in (first, "planesam-paper")]
    to_checkpoint(network, "planesam", history).save(tmp_path / "model.safetensors")
    _, _, err = run("segment", folder, "--model", tmp_path, "-o", tmp_path / "out")
    assert ("no trained detector" not in err) == is_trained


def test_a_checkpoint_of_format_5_keeps_the_papers_decoder_when_it_is_fine_tuned(
    tmp_path, monkeypatch
):
    stored = to_checkpoint(build_network("planesam", {"decoder": "sam"}), "planesam", [])
    del stored.settings["decoder"], stored.settings["detector_width"]
    monkeypatch.setattr("planewise.weights.checkpoint.FORMAT_VERSION", 5)
    stored.save(tmp_path / "model.safetensors")
    tuned = stage("planesam", open_checkpoint(tmp_path))
    assert holds(tuned, stored, "sam") and holds(tuned, stored, "detector")


def test_what_each_setting_trains():
    def trained(**settings):
        named = build_network("planesam", settings).named_parameters()
        return {".".join(name.split(".")[:3]) for name, weight in named if weight.requires_grad}

    assert not any("prompt_encoder" in name for name in trained())
    depth_layers = {
        f"sam.image_encoder.{name}" for name in ("MPGs", "patch_embed_D", "pos_embed_D")
    }
    assert trained(frozen=True, learns="masks", decoder="sam") == depth_layers
    assert trained() - trained(frozen=True) == {
        f"sam.image_encoder.{name}" for name in ("blocks", "patch_embed", "pos_embed")
    }
    assert trained(fusion="channels") & depth_layers == {"sam.image_encoder.patch_embed_D"}
    assert all(name.startswith("detector") for name in trained(learns="detector"))
    assert not build_network("planesam", {"learns": "detector"}).sam.skip_encoder.training


def test_pretraining_and_then_planes(run, tmp_path):
    run("synth", "--count", 1, "--size", "96x64", "-o", tmp_path / "data")
    shared = ("--data", tmp_path / "data", "--steps", 1, "--set", "size=[96,64]")
    shared += ("--set", "batch_size=1", "--set", "pretrained=false")
    status, _, err = run("train", "planesam-pretrain", *shared, "-o", tmp_path / "a")
    assert status == 1 and "label --method sam" in err
    masks = np.zeros((2, 64, 96), bool)
    masks[0, :40] = True
    masks[1, 20:, 30:] = True
    write_masks(tmp_path / "data/0-00000.masks.json", masks, "test")
    assert np.array_equal(read_masks(tmp_path / "data/0-00000.masks.json", (64, 96)), masks)
    assert run("train", "planesam-pretrain", *shared, "-o", tmp_path / "a")[0] == 0
    assert run("train", "planesam", *shared, "--from", tmp_path / "a", "-o", tmp_path / "b")[0] == 0
    first, second = (open_checkpoint(tmp_path / name) for name in "ab")
    assert (parts(first), parts(second)) == ({"sam"}, {"sam", "detector"})
    assert [stage["recipe"] for stage in second.history] == ["planesam-pretrain", "planesam"]


def test_passes_add_up_to_the_gradient_of_the_whole_batch(tmp_path, monkeypatch):
    gradients = []

    def record(weights, *_, **__):
        gradients.append(torch.cat([w.grad.flatten() for w in weights if w.grad is not None]))
        return gradients[-1].norm()

    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", record)
    for size in (4, 3):
        changes = SMALL | {"batch_size": 4, "pass_size": size, "pretrained": False}
        train("planesam-paper", tmp_path / str(size), steps=1, changes=changes)
    whole, added_up = gradients
    assert (whole - added_up).norm() < 0.03 * whole.norm()


def test_a_batch_is_cut_into_the_fewest_equal_passes():
    sizes = [(12, 3), (12, 5), (7, 2), (2, 3)]
    assert [Sampling(batch, most).passes for batch, most in sizes] == [4, 3, 7, 1]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A 4:3 frame with noisy depth, a speck that is plane 4, and a ball that is plane 5."""
    folder = tmp_path_factory.mktemp("data")
    camera = layouts.CAMERA.resize(256, 192)
    color, depth, labels = layouts.scene(camera)
    labels = np.where(labels == 0, 5, labels).astype(np.int32)
    labels[90:94, 60:64] = 4
    depth += np.random.default_rng(0).normal(0, 0.01, depth.shape).astype(np.float32)
    frame = pw.Frame(color=color, depth=depth, camera=camera)
    equations = [*zip(layouts.NORMALS, layouts.OFFSETS, strict=True)]
    equations += [(np.array([0, 0, -1.0]), 1.4)] * 2
    planes = [pw.Plane(n, *plane, 1, rms=0.0, score=1.0) for n, plane in enumerate(equations, 1)]
    truth = pw.Segmentation(labels=labels, planes=planes, camera=camera, model="", frame=frame)
    write_labelled(folder, "room", truth)
    return folder


def batch_of(data, sampling):
    network = SimpleNamespace(size=(256, 256), settings={"depth": "metres"})
    return next(
        plane_batches(BatchSource(data, sampling, network, np.random.default_rng(0), False))
    )


@pytest.mark.parametrize("recipe", ["planesam", "planesam-paper"])
def test_frames_are_stretched_as_in_inference(data, recipe):
    for labels in batch_of(data, replace(RECIPES[recipe].sampling, batch_size=3))["labels"]:
        ball = min(labels.unique()[1:], key=lambda label: abs((labels == label).sum() - 2500))
        rows, columns = (labels == ball).nonzero().T.float()
        assert rows.std() / columns.std() == pytest.approx(4 / 3, abs=0.1)


def test_the_papers_recipe_keeps_small_planes_and_can_draw_depth_from_the_truth(data):
    sampling = replace(RECIPES["planesam-paper"].sampling, batch_size=1, horizontal_flips=False)
    plain = batch_of(data, sampling)
    assert len(plain["labels"].unique()) == 5
    assert batch_of(data, replace(sampling, small_planes=False))["labels"].max() == 4
    ball = plain["labels"] == 5
    assert plain["depth"][0][ball].std() > 0.02
    drawn = batch_of(data, replace(sampling, planar_depth=True))["depth"][0][ball]
    assert np.percentile(abs(drawn - 1.4), 90) < 1e-4
