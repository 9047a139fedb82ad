"""The training loop, through the command."""

import csv
import json

import numpy as np
import pytest
import torch
from scenes import CAMERA, corner

import planewise as pw
from planewise.io.checkpoints import Checkpoint
from planewise.nn.rgbd import RgbdNetwork
from planewise.training import loop
from planewise.training.optimizer import Muon
from planewise.training.rgbd_samples import rgbd_batches
from planewise.training.sampling import Sampling, Supply


def steps_of(run_folder):
    with (run_folder / "losses.csv").open() as file:
        return [int(row["step"]) for row in csv.DictReader(file)]


def test_the_network_learns_a_batch():
    torch.manual_seed(0)
    network = RgbdNetwork()
    batch = next(rgbd_batches(Supply(None, Sampling(2), network, np.random.default_rng(0), False)))
    optimizer, losses = Muon(network, rate=5e-3, decay=0), []
    for _ in range(40):
        optimizer.zero_grad()
        loss = sum(network.losses(batch).values())
        loss.backward()
        assert all(parameter.grad is not None for parameter in network.parameters())
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2


def test_a_run_resumes_and_is_never_overwritten(run, tmp_path):
    folder = tmp_path / "run"
    assert run("train", "rgbd", "--minutes", 0.03, "-o", folder)[0] == 0
    first, steps = (folder / "model.safetensors").read_bytes(), steps_of(folder)
    assert {"losses.png", "model.onnx"} < {path.name for path in folder.iterdir()}

    assert run("train", "rgbd", "--minutes", 0.03, "-o", folder)[0] == 1
    assert run("train", "rgbd", "--resume", "--seed", 7, "-o", folder)[0] == 1
    assert run("train", "rgbd", "--resume", "-o", folder)[0] == 0  # finished: nothing left to do
    assert (folder / "model.safetensors").read_bytes() == first

    assert run("train", "rgbd", "--resume", "--minutes", 0.15, "-o", folder)[0] == 0
    later = steps_of(folder)
    assert later[: len(steps)] == steps and later[len(steps)] > steps[-1]
    assert Checkpoint.load(folder / "model.safetensors").history[-1]["steps"] == later[-1]


def test_fine_tuning_on_a_users_folder(run, tmp_path):
    run("synth", "--count", 2, "-o", tmp_path / "data")
    run("synth", "--count", 1, "--seed", 1, "--size", "100x70", "-o", tmp_path / "data")
    (tmp_path / "data/0-00001.color.png").unlink()
    arguments = ("--data", tmp_path / "data", "--from", "rgbd", "--minutes", 0.03)
    assert run("train", "rgbd", *arguments, "-o", tmp_path / "run")[0] == 0

    history = Checkpoint.load(tmp_path / "run/model.safetensors").history
    assert (history[0]["data"], history[-1]["data"]) == ("rendered", "data")
    frame = pw.Frame(depth=corner(CAMERA)[0], camera=CAMERA)
    tuned, shipped = pw.segment(frame, model=tmp_path / "run"), pw.segment(frame)
    assert len(tuned.planes) == 3 and tuned.model == "run/model.safetensors"
    assert tuned.planes[0].score != shipped.planes[0].score


def test_a_state_file_cannot_run_code(run, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    run("train", "rgbd", "--minutes", 0.001, "-o", tmp_path / "run")
    torch.save({"state_dict": Payload()}, tmp_path / "run/last.ckpt")
    status, _, err = run("train", "rgbd", "--resume", "-o", tmp_path / "run")
    assert status == 1 and "last.ckpt" in err and not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    "option",
    [
        "--minutes=0",
        "--rate=nan",
        "--device=tpu",
        "--set=colour=1",
        "--set=rendered=2",
        "--set=width",
    ],
)
def test_bad_options_leave_no_folder(run, tmp_path, option):
    assert run("train", "rgbd", option, "-o", tmp_path / "run")[0] == 1
    assert not (tmp_path / "run").exists()


def test_a_loss_that_turns_nan_is_named_and_the_last_save_kept(run, tmp_path, monkeypatch):
    losses, calls = RgbdNetwork.losses, []

    def failing(network, batch):
        calls.append(1)
        found = losses(network, batch)
        return found | ({"edge": found["edge"] * np.nan} if len(calls) == 3 else {})

    monkeypatch.setattr(RgbdNetwork, "losses", failing)
    monkeypatch.setattr(loop, "_SAVE_SECONDS", 0)
    status, _, err = run(
        "train", "rgbd", "--steps", 9, "--set", "batch_size=1", "-o", tmp_path / "run"
    )
    assert status == 1 and "the edge loss is nan" in err
    kept = Checkpoint.load(tmp_path / "run/model.safetensors")
    assert kept.history[-1]["steps"] == 2 and all(
        np.isfinite(w).all() for w in kept.weights.values()
    )


def test_a_run_of_format_1_resumes(run, tmp_path):
    network = {"stem": 16, "channels": [32, 48, 64, 96], "width": 32}
    fields = {
        "format_version": 1,
        "recipe": "rgbd",
        "network": network,
        "data": None,
        "start": None,
    }
    fields |= {"minutes": 0.001, "rate": 0.003, "seed": 0, "history": []}
    (tmp_path / "run.json").write_text(json.dumps(fields))
    assert run("train", "rgbd", "--resume", "-o", tmp_path)[0] == 0
    assert Checkpoint.load(tmp_path / "model.safetensors").settings == network
