"""Files that each release wrote open whole, and give what that release read from them."""

import csv
import json
import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import planewise as pw
from planewise.datasets import open_dataset
from planewise.geometry.grid import prepare_depth
from planewise.nn.zoo import load_network
from planewise.runtime.models import open_checkpoint
from planewise.runtime.photo import PhotoPipeline
from planewise.runtime.rgbd import RgbdPipeline
from planewise.training.optimizer import Muon

RELEASED = Path(__file__).parent / "data/released"
RELEASES = ["0.1", "0.2", "0.3"]
RESULTS = ["0.1/rgbd", "0.2/rgbd", "0.2/photo", "0.3/rgbd", "0.3/photo"]


def expected_by(release):
    with np.load(RELEASED / release / "expected.npz") as arrays:
        return dict(arrays)


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def loss_rows(run_folder):
    with (run_folder / "losses.csv").open() as file:
        return [{name: float(text) for name, text in row.items()} for row in csv.DictReader(file)]


def assert_holds(found, stored, where="the file"):
    """Every stored value is there. Later releases may add keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value, f"{key} of {where}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), where
        for index, value in enumerate(stored):
            assert_holds(found[index], value, f"item {index} of {where}")
    else:
        assert found == pytest.approx(stored, abs=2e-4), where  # polygons have four decimals


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_whole(name):
    release, model = name.split("/")
    expected = expected_by(release)
    path = RELEASED / release / "results" / model
    stored = read_json(path.with_suffix(".planes.json"))
    del stored["format_version"]

    result = pw.load(path)
    assert len(result.planes) >= 3
    np.testing.assert_array_equal(result.labels, expected[f"{model}_labels"])
    np.testing.assert_array_equal(result.depth, expected.get(f"{model}_depth"))
    assert_holds(result.to_json(), stored)
    equations = [[*plane["normal"], plane["offset"]] for plane in stored["planes"]]
    assert [[*plane.normal, plane.offset] for plane in result.planes] == equations


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_still_known_as_one_and_its_ground_truth_is_not(name, tmp_path):
    release, model = name.split("/")
    shutil.copytree(RELEASED / release, tmp_path, dirs_exist_ok=True)
    result = pw.load(tmp_path / "results" / model)

    result.filter(lambda plane: plane.id == 1).save(tmp_path / "results" / model)
    assert len(pw.load(tmp_path / "results" / model).planes) == 1
    for path in (RELEASED / release / "results").glob(f"{model}.*"):  # it may have been edited
        assert (tmp_path / "results/before-0.6" / path.name).read_bytes() == path.read_bytes()
    with pytest.raises(pw.PlanewiseError, match="ground truth"):
        result.save(tmp_path / "frames/room")


@pytest.mark.parametrize("release", RELEASES)
def test_a_frame_folder_opens_whole(release):
    folder = RELEASED / release / "frames"
    expected = expected_by(release)
    camera = read_json(folder / "room.camera.json")
    labelled = open_dataset(folder)[0]

    for frame in (labelled.frame, pw.read_frames(folder)[0]):
        np.testing.assert_array_equal(frame.color, expected["color"])
        np.testing.assert_array_equal(frame.depth, expected["depth"])
        np.testing.assert_array_equal(frame.pose, expected.get("pose"))
        assert frame.source.depth_unit == camera["depth_unit"] and frame.source.registered
        for name in ("width", "height", "fx", "fy", "cx", "cy"):
            assert getattr(frame.camera, name) == camera[name]

    truth = labelled.truth
    planes = read_json(folder / "room.planes.json")["planes"]
    np.testing.assert_array_equal(truth.labels, expected["true_labels"])
    np.testing.assert_allclose(
        truth.planes[1:], [[*plane["normal"], plane["offset"]] for plane in planes], atol=1e-6
    )
    np.testing.assert_array_equal(truth.ignored, expected.get("ignored"))
    np.testing.assert_array_equal(labelled.masks, expected.get("masks"))
    assert truth.model_labelled == (release != "0.1")


@pytest.mark.parametrize("release", RELEASES)
def test_an_rgbd_checkpoint_opens_whole(release):
    path = RELEASED / release / "run/model.safetensors"
    expected = expected_by(release)
    settings, history = json.loads(str(expected["header"]))

    checkpoint = open_checkpoint(path)
    assert_holds(checkpoint.settings, settings)
    assert checkpoint.history == history
    stored = load_file(path)
    assert checkpoint.graph == stored.pop("onnx").tobytes()
    np.testing.assert_equal(checkpoint.weights, stored)

    inputs = torch.tensor(expected["network_inputs"]).float()[None]
    with torch.no_grad():
        maps = load_network(checkpoint).eval()(inputs[:, :3], inputs[:, 3:])[0]
    np.testing.assert_allclose(maps, expected["network_maps"], atol=1e-4)


@pytest.mark.parametrize("release", RELEASES)
def test_an_rgbd_checkpoint_is_shown_a_frame_as_it_was_then(release):
    run_folder = RELEASED / release / "run"
    frame = pw.read_frames(RELEASED / release / "frames")[0]
    expected = expected_by(release)["graph_maps"]

    prepared = prepare_depth(frame)
    maps = RgbdPipeline(open_checkpoint(run_folder), "cpu", 1).maps(prepared.grid, prepared.color)
    # Formats 1 and 2 were shown floats, where today's inputs are rounded to bytes.
    errors = abs(np.stack(maps[:2]) - expected).mean(axis=(1, 2))
    assert maps.up is None and np.all(errors < 0.02 * expected.std(axis=(1, 2)))
    assert pw.segment(frame, model=run_folder).labels.shape == frame.shape


def test_an_int8_photo_checkpoint_opens_whole():
    checkpoint = open_checkpoint(RELEASED / "0.2/photo-int8.safetensors")
    expected = expected_by("0.2")
    network = load_network(checkpoint).eval()
    color = torch.tensor(expected["color"][:28, :28]).permute(2, 0, 1).float()
    with torch.no_grad():
        maps = network(color[None], torch.tensor(expected["photo_rays"])[None])[0]
    np.testing.assert_allclose(maps, expected["photo_maps"], atol=2e-3)

    frame = pw.read_frames(RELEASED / "0.2/frames")[0]
    graph_maps = PhotoPipeline(checkpoint, "cpu", 1).maps(frame.color, frame.camera)
    np.testing.assert_allclose(graph_maps[:, ::12, ::12], expected["photo_graph_maps"], atol=2e-3)
    result = pw.segment(frame, RELEASED / "0.2/photo-int8.safetensors")
    assert (result.detail, result.scale) == ("coarse", "estimated")


@pytest.mark.parametrize("release", RELEASES)
def test_a_run_resumes_where_it_stopped(release, run, tmp_path, monkeypatch):
    folder = shutil.copytree(RELEASED / release / "run", tmp_path / "run")
    settings = read_json(folder / "run.json")
    earlier_rows = loss_rows(folder)
    steps = int(earlier_rows[-1]["step"])
    stored = torch.load(folder / "last.ckpt", weights_only=True)
    before_each_step = []
    take_step = Muon.step

    def watched_step(optimizer, closure=None):
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        before_each_step.append(deepcopy((optimizer.state_dict()["state"], weights)))
        return take_step(optimizer, closure)

    monkeypatch.setattr(Muon, "step", watched_step)
    status, _, err = run("train", "rgbd", "--resume", "--steps", steps + 2, "-o", folder)
    assert status == 0, err

    assert len(before_each_step) == 2
    moments, weights = before_each_step[0]
    torch.testing.assert_close(moments, stored["optimizer_states"][0]["state"], rtol=0, atol=0)
    for weight in weights:
        assert any(weight.equal(earlier) for earlier in stored["state_dict"].values())

    rows = loss_rows(folder)
    assert rows[: len(earlier_rows)] == earlier_rows
    assert rows[-1]["step"] == open_checkpoint(folder).history[-1]["steps"] == steps + 2
    assert rows[-1]["minutes"] > earlier_rows[-1]["minutes"]
    for length in ("format_version", "minutes", "steps"):
        settings.pop(length, None)
    assert_holds(read_json(folder / "run.json"), settings)
