"""Fitting the geometry to a network, and storing it with that network."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import CAMERA, corner, with_kinect_noise

import planewise as pw
from planewise.extraction.parameters import Parameters
from planewise.metrics import trials
from planewise.runtime.models import open_checkpoint
from planewise.runtime.rgbd import RgbdPipeline
from planewise.training import judges
from planewise.training.thresholds import Pool, mapped, measure, search

SMALL = CAMERA.resize(160, 120)
DEPTH, LABELS = corner(SMALL)
FRAME = pw.Frame(depth=with_kinect_noise(DEPTH), camera=SMALL)


def with_fine(tmp_path, **changes):
    shipped = open_checkpoint("rgbd")
    geometry = shipped.geometry | {"fine": shipped.geometry["fine"] | changes}
    replace(shipped, geometry=geometry).save(tmp_path / "changed.safetensors")
    return tmp_path / "changed.safetensors"


def test_a_checkpoint_uses_its_own_thresholds_also_after_export(run, tmp_path):
    path = with_fine(tmp_path, small_plane=1000.0)
    assert run("export", path, "--precision", "int8", "-o", tmp_path / "small.safetensors")[0] == 0
    for model in (path, tmp_path / "small.safetensors"):
        assert not pw.Segmenter(model)(FRAME).planes
        assert len(pw.Segmenter(model, detail="coarse")(FRAME).planes) == 3


def test_a_checkpoint_without_any_borrows_the_shipped_ones(segmenter, tmp_path):
    replace(open_checkpoint("rgbd"), geometry={}).save(tmp_path / "bare.safetensors")
    borrowed = pw.Segmenter(tmp_path / "bare.safetensors")(FRAME)
    assert np.array_equal(borrowed.labels, segmenter(FRAME).labels)


@pytest.mark.parametrize(
    "damage",
    [
        {"near": np.zeros((200, 32), np.float32)},
        {"flat": np.zeros((40, 8), np.float32)},
        {"grown": 1.0},
        {"tolerance": "wide"},
        {"grow_edge": -3.0},
        {"plane_cells": 0.5},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_damaged_parameters_are_named(tmp_path, damage):
    with pytest.raises(pw.PlanewiseError, match=f"changed.safetensors.*{next(iter(damage))}"):
        pw.Segmenter(with_fine(tmp_path, **damage))


def test_the_search_mends_a_bad_threshold():
    checkpoint = open_checkpoint("rgbd")
    classifiers, thresholds = Parameters.from_stored(checkpoint.geometry["fine"])
    start = Parameters(classifiers, thresholds._replace(tolerance=1.0, least_tolerance=0.05))
    trial = mapped(RgbdPipeline(checkpoint, "cpu", 1), trials.labelled_trial(FRAME, LABELS, False))
    *_, found = search(start, [Pool([trial], 1)], "fine", generations=30, workers=1)
    assert measure([trial], found)["voi"] < 0.7 * measure([trial], start)["voi"]


def test_refit_writes_a_model_that_finds_planes(run, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(judges, "_FIRST_STEPS", 15)
    output = tmp_path / "fitted.safetensors"
    options = ("--frames", folder, "--scenes", 16, "--generations", 1, "-o", output)
    assert run("refit", "rgbd", *options)[0] == 0
    fitted, shipped = map(open_checkpoint, (output, "rgbd"))
    assert fitted.graph == shipped.graph and fitted.history[-1]["recipe"] == "refit"
    assert not np.array_equal(fitted.geometry["fine"]["near"], shipped.geometry["fine"]["near"])
    labels = pw.Segmenter(output)(FRAME).labels
    assert trials.labelled_trial(FRAME, LABELS, False).score([labels])["voi"][0] < 0.5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["photo"], "only rgbd"), (["rgbd", "--fine", "FOLDER"], "no plane labels")],
)
def test_refit_refuses_in_one_line(run, folder, tmp_path, arguments, cause):
    arguments = [folder if word == "FOLDER" else word for word in arguments]
    status, _, err = run("refit", *arguments, "-o", tmp_path / "fitted.safetensors")
    assert status == 1 and cause in err and not list(tmp_path.glob("*.safetensors"))


def test_the_slab_trial_tells_right_from_wrong():
    frame = pw.Frame(depth=np.full(SMALL.shape, 2, np.float32), camera=SMALL)
    trial = trials.slab_trial(frame, trials.flat_windows(frame)[0])
    assert [2 - each.depth.min() for each in trial.frames] == pytest.approx([0, 5e-3, 0.01], 1e-3)
    right = [1 + (each.depth < 2) for each in trial.frames]
    assert set(trials.means([trial.score(right)]).values()) == {1}
    assert set(trials.means([trial.score([right[1], right[0], right[0]])]).values()) == {0}


def test_the_steadiness_trial_counts_what_is_kept_and_what_vanishes():
    trial = trials.steadiness_trial(FRAME, [4])
    without_floor = LABELS * (LABELS > 1)
    joined_walls = np.minimum(LABELS, 2)
    results = [LABELS, without_floor[4:, 4:], joined_walls[:, ::-1]]
    assert trial.score(results) == {"kept": (3, 6), "vanished": (1, 6)}
