"""The training loop, through the command."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scenes import CAMERA, corner

import planewise as pw
from planewise.extraction.parameters import Parameters
from planewise.extraction.steps.classifiers import classify
from planewise.nn.rgbd import RgbdNetwork
from planewise.nn.rgbd_patch2 import Patch2Network
from planewise.runtime.models import open_checkpoint
from planewise.runtime.rgbd import RgbdPipeline
from planewise.training import judges, loop
from planewise.training.cases import Cases, cases_of, make_example
from planewise.training.data.replay import Replay
from planewise.training.data.rgbd import rgbd_batches
from planewise.training.data.sampling import BatchSource, Sampling
from planewise.training.export import to_checkpoint
from planewise.training.optimizer import Muon
from planewise.weights.checkpoint import Checkpoint


def steps_of(run_folder, table="losses.csv"):
    with (run_folder / table).open() as file:
        return [int(row["step"]) for row in csv.DictReader(file)]


def test_the_network_learns_a_batch():
    torch.manual_seed(0)
    network = RgbdNetwork()
    batch = next(
        rgbd_batches(BatchSource(None, Sampling(2), network, np.random.default_rng(0), False))
    )
    optimizer = Muon(network, learning_rate=5e-3, decay=0)
    losses = []
    for _ in range(100):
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
    first = (folder / "model.safetensors").read_bytes()
    steps = steps_of(folder)
    assert {"losses.png", "model.onnx"} < {path.name for path in folder.iterdir()}

    assert run("train", "rgbd", "--minutes", 0.03, "-o", folder)[0] == 1
    assert run("train", "rgbd", "--resume", "--seed", 7, "-o", folder)[0] == 1
    assert run("train", "rgbd", "--resume", "--rate", 0.5, "-o", folder)[0] == 1
    assert json.loads((folder / "run.json").read_text())["rate"] == 0.003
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
    tuned = pw.segment(frame, model=tmp_path / "run")
    shipped = pw.segment(frame)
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
        "--set=patch=2",
    ],
)
def test_bad_options_leave_no_folder(run, tmp_path, option):
    assert run("train", "rgbd", option, "-o", tmp_path / "run")[0] == 1
    assert not (tmp_path / "run").exists()


def test_a_loss_that_turns_nan_is_named_and_the_last_save_kept(run, tmp_path, monkeypatch):
    losses = RgbdNetwork.losses
    calls = []

    def failing(network, batch):
        found = losses(network, batch)
        if not torch.is_grad_enabled():  # held-out frames
            return found
        calls.append(1)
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

    # A timed save resumes too, and in a copy of its folder leaves the original alone.
    shutil.copytree(tmp_path / "run", tmp_path / "copy")
    assert run("train", "rgbd", "--resume", "--steps", 3, "-o", tmp_path / "copy")[0] == 0
    assert steps_of(tmp_path / "copy") == steps_of(tmp_path / "copy", "held_out.csv") == [1, 2, 3]
    assert (tmp_path / "run/last.ckpt").exists()


def test_muon_steps_along_the_orthogonalised_gradient():
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.Conv2d(4, 16, 3), torch.nn.Linear(16, 64))
    before = [layer.weight.detach().clone() for layer in layers]
    gradients = [torch.randn_like(weight) for weight in before]
    for layer, gradient in zip(layers, gradients, strict=True):
        layer.weight.grad = gradient.clone()
    Muon(layers, learning_rate=1.0, decay=0).step()
    for layer, weight, gradient in zip(layers, before, gradients, strict=True):
        left, _, right = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
        step = (weight - layer.weight.detach()).flatten(1)
        core = left.T @ step @ right.T / (0.2 * max(step.shape) ** 0.5)
        assert core.diag().min() > 0.6 and core.diag().max() < 1.3
        assert (core - core.diag().diag()).abs().max() < 0.01


def test_replay_shows_each_new_sample_and_older_ones():
    replay = Replay(4, dict)
    older = set()
    for step in range(20):
        numbers = torch.arange(3 * step, 3 * step + 3)
        batch = replay({"a": numbers, "b": -numbers[:, None].expand(3, 2**20)})
        assert len(batch["a"]) == 12 and batch["a"][:3].equal(numbers)
        assert batch["a"].max() == numbers[-1] and batch["b"][:, 0].equal(-batch["a"])
        older |= set((3 * step - batch["a"]).tolist())
    assert max(older) > 10


def test_two_torchrun_processes_end_with_equal_weights_and_one_checkpoint(tmp_path):
    (tmp_path / "watched.py").write_text(_WATCHED_TRAINING)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    launch += ["--local-addr=127.0.0.1", "watched.py"]
    options = ["train", "rgbd", "--set=batch_size=1", "-o", "run"]
    subprocess.run([*launch, *options, "--minutes=0.03"], cwd=tmp_path, check=True, timeout=300)
    first, second = (load_file(tmp_path / f"{rank}.safetensors") for rank in (0, 1))
    assert not first.pop("sample").equal(second.pop("sample"))
    stored = Checkpoint.load(tmp_path / "run/model.safetensors")
    assert stored.history[-1]["steps"] > 1 and len(first) > 100
    for name, weight in first.items():
        assert weight.equal(second[name]) and np.array_equal(weight, stored.weights[name])
    assert sorted(path.name for path in (tmp_path / "run").rglob("*")) == [
        *("held_out.csv", "last.ckpt", "losses.csv", "losses.png"),
        *("model.onnx", "model.safetensors", "run.json"),
    ]


_WATCHED_TRAINING = """
from safetensors.torch import save_file
from planewise.cli.main import main
from planewise.training.loop import _Task

def keep(task, batch, index):
    task.sample = batch["depth"]
    return batch

def store(task):
    weights = dict(task.network.named_parameters(), sample=task.sample)
    save_file({k: v.contiguous() for k, v in weights.items()}, f"{task.global_rank}.safetensors")

_Task.on_after_batch_transfer, _Task.on_fit_end = keep, store
main()
"""


def test_the_judges_learn_from_rendered_scenes():
    network = RgbdPipeline(open_checkpoint("rgbd"), "cpu", 1)
    rng = np.random.default_rng(0)
    examples = [make_example(network, i) for i in range(40)]
    parameters = Parameters.from_stored(open_checkpoint("rgbd").geometry["fine"])
    asked = judges.joined([cases_of(each, parameters, "fine", rng)[0] for each in examples])
    clear = np.flatnonzero(abs(asked.targets - 0.5) > 0.4)
    learnt, unseen = np.array_split(clear, 2)
    classifier = judges.fit_classifier(Cases(*(part[learnt] for part in asked)), 300)
    same = asked.targets[unseen] > 0.5
    said = classify(classifier, asked.features[unseen]) > 0
    assert said[same].mean() > 0.75 and said[~same].mean() < 0.25


def test_rendering_and_training_import_without_the_exporters_libraries():
    script = "import sys; sys.modules.update(dict.fromkeys(['shapely', 'pycocotools', 'trimesh']));"
    script += "import planewise.training.loop, planewise.synth.frames"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_run_may_start_from_a_checkpoint_of_2x2_blocks(run, tmp_path):
    old = Patch2Network(stem=4, channels=(8, 8, 8, 8), width=8)
    to_checkpoint(old, "rgbd", []).save(tmp_path / "old.safetensors")
    options = ("--from", tmp_path / "old.safetensors", "--steps", 1, "--set", "batch_size=1")
    assert run("train", "rgbd", *options, "-o", tmp_path / "run")[0] == 0
    assert open_checkpoint(tmp_path / "run").settings == old.settings
