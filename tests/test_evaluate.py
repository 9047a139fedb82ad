"""`planewise evaluate` and `planewise label`."""

import json
import shutil
import tracemalloc
from unittest.mock import Mock

import cv2
import layouts
import numpy as np
import pytest
import torch
from scenes import CAMERA, corner

import planewise as pw
from planewise.datasets import Dataset, open_dataset
from planewise.evaluation import evaluate
from planewise.geometry.boxes import box_of
from planewise.nn.hosts.host import Found

LABELS = corner(CAMERA)[1].astype(np.uint16)


@pytest.fixture
def labelled(folder):
    layouts.save(folder / "room.planes.png", LABELS)
    return folder


def summary(run, *arguments):
    status, out, err = run("evaluate", *arguments, "--json")
    assert status == 0, err
    return json.loads(out)


def test_a_model_and_its_saved_results_score_alike(run, labelled, tmp_path):
    direct = summary(run, labelled)
    run("segment", labelled, "-o", tmp_path / "out")
    saved = summary(run, labelled, "--predictions", tmp_path / "out")
    assert direct["voi"] < 0.05 and direct["ap_0.2"] == direct["plane_precision"] == 1
    assert saved | {"method": "rgbd", "detail": "fine"} == direct


def test_label_maps_alone_with_any_ids(run, labelled, tmp_path):
    layouts.save(tmp_path / "out/room.planes.png", np.uint16([0, 60000, 7, 7])[LABELS])
    scores = summary(run, labelled, "--predictions", tmp_path / "out")
    walls = np.bincount(LABELS.ravel())[2:] / LABELS.size
    assert scores["voi"] == pytest.approx(-walls @ np.log2(walls / walls.sum()))
    assert "ap_0.2" not in scores and "equations" in scores["not_computed"]["AP"]
    out = run("evaluate", labelled, "--predictions", tmp_path / "out")[1]
    assert "Protocol planar" in out and "1 frames" in out and "Not computed" in out


def test_another_tools_equations_may_have_any_sign_and_scale(run, labelled, tmp_path):
    layouts.save(tmp_path / "out/room.planes.png", LABELS)
    planes = [
        {"id": label + 1, "normal": list(-2 * normal), "offset": -2 * offset}
        for label, (normal, offset) in enumerate(zip(layouts.NORMALS, layouts.OFFSETS, strict=True))
    ]
    layouts.save(tmp_path / "out/room.planes.json", json.dumps({"planes": planes}))
    layouts.save(tmp_path / "out/room.predicted-depth.png", layouts.steps(corner(CAMERA)[0], 1100))
    scores = summary(run, labelled, "--predictions", tmp_path / "out")
    assert scores["curves"]["plane_recall_by_normal"]["values"][1] == 1
    assert (
        scores["rel"] == pytest.approx(0.1, abs=1e-3) and "scores" in scores["not_computed"]["AP"]
    )


def write_series(folder, count):
    """Frame i has two true planes, which the prediction merges unless i is even."""
    halves = np.repeat(np.uint16([[1, 2]]), 32, axis=1).repeat(48, axis=0)
    layouts.save(folder / "camera.json", json.dumps(vars(CAMERA) | {"depth_unit": 0.001}))
    for index in range(count):
        layouts.save(folder / f"{index}.depth.png", halves * 1000)
        layouts.save(folder / f"{index}.planes.png", halves)
        layouts.save(folder / f"out/{index}.planes.png", halves.clip(max=2 - index % 2))


def test_the_interval_is_that_of_a_fair_coin(run, tmp_path):
    write_series(tmp_path, 100)
    scores = summary(run, tmp_path, "--predictions", tmp_path / "out")
    assert (scores["frames"], scores["voi"]) == (100, pytest.approx(0.5))
    assert scores["intervals"]["voi"] == pytest.approx([0.402, 0.598], abs=0.015)


def test_frames_are_not_kept(tmp_path):
    peaks = []
    for count in (2, 20, 120):
        write_series(tmp_path / str(count), count)
        dataset = open_dataset(tmp_path / str(count))
        tracemalloc.start()
        evaluate(dataset, tmp_path / f"{count}/out")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / 100 < 48 * 64 * 4  # less than one small depth image for each


def test_each_frame_is_read_once(labelled):
    dataset = open_dataset(labelled)
    read = Mock(return_value=dataset["room"])
    scores = evaluate(Dataset(labelled, dataset.layout, {"room": read}), pw.Segmenter())
    assert scores.names == ["room"] and read.call_count == 1


def test_the_report_keeps_names_as_text(run, labelled, tmp_path):
    for path in labelled.glob("room.*"):
        path.rename(path.with_name(path.name.replace("room", "<b>&")))
    for _ in range(2):
        assert run("evaluate", labelled, "--report", tmp_path / "report")[0] == 0
    page = (tmp_path / "report/index.html").read_text()
    assert "&lt;b&gt;&amp;" in page and "<b>" not in page and page.count("<img") == 2
    (tmp_path / "report/index.html").write_text("mine")
    assert run("evaluate", labelled, "--report", tmp_path / "report")[0] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (". --predictions ..", "room.planes.png: missing"),
        (". --predictions small", "room.planes.png: its labels are 64x48"),
        (". --predictions unlisted", "lists no plane 1"),
        (". --predictions . --model rgbd", "exclude each other"),
        (". --protocol mine", "no such protocol"),
        (". --protocol planesam", "--model planesam"),
        (". --raw-masks", "draws no masks"),
        (". --raw-masks --predictions .", "pass --model"),
        (". --box-noise 0.1", "--model planesam"),
        (". --model planesam --box-noise 30", "under 0.5"),
        ("small", "known layout"),
        ("absent", "no such folder"),
    ],
)
def test_bad_input_gets_one_line(run, labelled, monkeypatch, arguments, cause):
    monkeypatch.chdir(labelled)
    layouts.save(labelled / "small/room.planes.png", LABELS[::10, ::10])
    layouts.save(labelled / "unlisted/room.planes.png", LABELS)
    layouts.save(labelled / "unlisted/room.planes.json", '{"planes": []}')
    status, _, err = run("evaluate", *arguments.split())
    assert status == 1 and err.count("\n") == 1 and cause in err


@pytest.mark.parametrize(("layout", "is_drawn"), [("planercnn", True), ("planesam_npy", False)])
def test_the_papers_protocol_draws_the_depth_only_on_scannet(tmp_path, layout, is_drawn):
    getattr(layouts, layout)(tmp_path)
    dataset = open_dataset(tmp_path)
    labelled = dataset[0]
    planar = labelled.truth.labels > 0
    exact = labelled.frame.depth.copy()
    labelled.frame.depth[:] += np.random.default_rng(0).normal(0, 0.02, exact.shape)
    segmenter = pw.Segmenter("planesam")
    pipeline = segmenter.loaded().pipeline
    pipeline.embed = Mock(wraps=pipeline.embed)
    evaluate(Dataset(tmp_path, dataset.layout, {"0": lambda: labelled}), segmenter, "planesam")
    shown = pipeline.embed.call_args.args[1]
    assert (abs(shown - exact)[planar].mean() < 0.001) == is_drawn


def test_true_boxes_prompt_with_the_noise_that_is_asked_for(labelled):
    segmenter = pw.Segmenter("planesam")
    pipeline = segmenter.loaded().pipeline
    pipeline.decode = Mock(wraps=pipeline.decode)
    true = np.array([box_of(label == LABELS) for label in (1, 2, 3)])
    sides = np.tile(true[:, 2:] - true[:, :2], 2)
    for noise in (0, 0.3):
        scores = evaluate(open_dataset(labelled), segmenter, raw_masks=True, box_noise=noise)
        moves = abs(pipeline.decode.call_args.args[2] - true) / sides
        assert noise / 2 <= moves.max() <= noise and scores.to_json()["box_noise"] == noise


def test_a_hosts_raw_masks_do_not_move_to_the_photos_edges(labelled):
    """The network's boundary lies three pixels left of the only edge in the photo."""
    color = np.zeros((*LABELS.shape, 3), np.uint8)
    middle = LABELS.shape[1] // 2
    color[:, middle + 3 :] = 255
    layouts.save(labelled / "room.color.png", color)
    segmenter = pw.Segmenter("planerecnet")
    shares = torch.zeros(3, 48, 64)
    shares[1, :, :32] = 1
    shares[2, :, 32:] = 1
    found = Found(shares, torch.ones(2), torch.ones(48, 64))
    segmenter.loaded().pipeline.network.predict = lambda *_: found
    boundaries = []

    def observe(name, labelled, prediction, voi):
        boundaries.append(np.flatnonzero(np.diff(prediction.labels[100])).item() + 1)

    for raw in (True, False):
        evaluate(open_dataset(labelled), segmenter, raw_masks=raw, observe=observe)
    assert boundaries[0] == middle and middle + 2 <= boundaries[1] <= middle + 3


def test_label_makes_a_training_set(run, tmp_path):
    layouts.raw_scannet(tmp_path / "raw")
    scene = tmp_path / "raw/scene0001_00"
    color, depth, labels = layouts.scene(layouts.CAMERA)
    depth[200:300, :100] = 0
    for index, blur in enumerate((9, 1, 5, 3)):
        layouts.save(scene / f"color/{index}.jpg", cv2.blur(color, (blur, blur)))
        layouts.save(scene / f"depth/{index}.png", layouts.steps(depth, 1000))
    arguments = ("label", tmp_path / "raw", "--sharpest-of", 3, "-o", tmp_path / "set")
    assert run(*arguments)[0] == 0
    dataset = open_dataset(tmp_path / "set")
    assert dataset.names == ["1", "3"]
    truth = dataset[0].truth
    assert (
        truth.model_labelled and truth.ignored[210:290, :90].all() and truth.ignored.mean() < 0.06
    )
    assert np.mean((truth.labels > 0) == (labels > 0), where=~truth.ignored) > 0.99
    assert "model-labelled" in run("evaluate", tmp_path / "set")[1]

    before = {path: path.read_bytes() for path in (tmp_path / "set").iterdir()}
    assert run(*arguments)[0] == run("segment", tmp_path / "set", "-o", tmp_path / "set")[0] == 1
    assert {path: path.read_bytes() for path in (tmp_path / "set").iterdir()} == before


def test_ignored_pixels_do_not_count(run, labelled, tmp_path):
    shutil.copytree(labelled, tmp_path / "out")
    wrong = LABELS.copy()
    wrong[:100] = 9
    layouts.save(labelled / "room.planes.png", wrong)
    layouts.save(labelled / "room.ignore.png", (wrong == 9).astype(np.uint8))
    for protocol in ("planar", "all"):
        scores = summary(run, labelled, "--predictions", tmp_path / "out", "--protocol", protocol)
        assert scores["voi"] == pytest.approx(0, abs=1e-9)


def test_depth_in_coarse_steps_is_not_a_flight_of_stairs(segmenter):
    terraced = np.round(corner(CAMERA)[0] * 0.5 / 0.039) * np.float32(0.039)
    result = segmenter(pw.Frame(depth=terraced, camera=CAMERA))
    assert sorted(plane.offset for plane in result.planes) == pytest.approx(
        [0.65, 1.05, 1.2], abs=0.01
    )
