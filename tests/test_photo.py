"""Planes from one photo."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scenes import CAMERA, degrees_between, rays
from scipy.spatial.transform import Rotation

import planewise as pw
from planewise.extraction.steps.manhattan import align_normals, find_lines
from planewise.extraction.steps.upsampling import follow_edges
from planewise.nn.dinov2 import TAPPED
from planewise.nn.layers import normalised
from planewise.nn.zoo import load_network
from planewise.runtime.models import open_checkpoint
from planewise.synth.frames import render_frame
from planewise.weights.hub import fetch_backbone

FRAME, TRUTH = render_frame(0, 40, (320, 240), "perfect")


@pytest.fixture(scope="module")
def network():
    return load_network(open_checkpoint("photo")).eval()


def test_the_backbone_is_dinov2(network):
    from transformers import Dinov2Model

    color = torch.rand(1, 3, 56, 84, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        theirs = Dinov2Model.from_pretrained("facebook/dinov2-base")
        states = theirs(normalised(color), output_hidden_states=True).hidden_states
        ours = network.backbone(color)[0][0].flatten(1).T
    expected = [torch.layer_norm(states[1 + index][0, 1:], [768], eps=1e-6) for index in TAPPED]
    np.testing.assert_allclose(ours, torch.cat(expected, dim=1), atol=2e-3)


def test_the_graph_computes_the_weights(network, segmenter):
    color = np.asarray(Image.fromarray(FRAME.color).resize((252, 336)))
    camera = FRAME.camera.resize(252, 336)
    inputs = (color, rays(camera)[..., :2])
    with torch.no_grad():
        expected = network(
            *(torch.tensor(x, dtype=torch.float32).permute(2, 0, 1)[None] for x in inputs)
        )
    found = segmenter.loaded("photo").pipeline.maps(color, camera)
    np.testing.assert_allclose(found, expected[0], atol=5e-3)


def test_a_photo_gives_planes_and_depth_that_lies_on_them(segmenter, tmp_path):
    result = segmenter(pw.Frame(color=FRAME.color, camera=FRAME.camera))
    assert (result.model, result.scale) == ("photo", "estimated") and result.depth.min() > 0
    largest = result.planes[np.bincount(result.labels[TRUTH.labels == 1])[1:].argmax()]
    assert largest.normal @ TRUTH.planes[0].normal > np.cos(np.radians(15))
    points = rays(result.camera) * result.depth[..., None]
    for plane in result.planes:
        assert abs(plane.signed_distance(points[result.labels == plane.id])).max() < 1e-4
    result.save(tmp_path / "room")
    np.testing.assert_allclose(pw.load(tmp_path / "room").depth, result.depth, atol=6e-4)
    segmenter(FRAME).save(tmp_path / "room")
    assert pw.load(tmp_path / "room").depth is None


@pytest.mark.parametrize("model", ["photo", "planeembedding", "planercnn", "planerecnet"])
def test_any_size_and_the_same_answer_twice(model):
    segmenter = pw.Segmenter(model)
    for size in ((1, 1), (37, 501), (333, 250)):
        frame = pw.Frame(color=Image.fromarray(FRAME.color).resize(size))
        result = segmenter(frame)
        assert result.labels.shape == result.depth.shape == size[::-1]
        assert [plane.pixels for plane in result.planes] == np.bincount(result.labels.ravel())[
            1:
        ].tolist()
    assert result.planes and np.array_equal(result.labels, segmenter(frame).labels)


def test_the_camera_is_the_users_then_exifs_then_assumed(segmenter, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0xA405] = 26
    Image.fromarray(FRAME.color).save(tmp_path / "a.jpg", exif=exif)
    given = segmenter(pw.Frame.read(tmp_path / "a.jpg", camera="tum-fr1")).to_json()
    stated = segmenter(pw.Frame.read(tmp_path / "a.jpg")).to_json()
    assumed = segmenter(pw.Frame(color=FRAME.color)).to_json()
    sources = [result["camera_source"].split()[0] for result in (given, stated, assumed)]
    assert sources == ["preset", "EXIF", "assumed"]
    assert stated["camera"]["fx"] == pytest.approx(26 * 400 / 43.27)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation(orientation, tmp_path):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(FRAME.color).save(tmp_path / "a.png", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))
    assert np.array_equal(pw.Frame.read(tmp_path / "a.png").color, expected)


def test_deep_grey_and_transparency(tmp_path):
    Image.fromarray(np.uint16([[0, 32896, 65535]])).save(tmp_path / "a.png")
    (frame,) = pw.read_frames(tmp_path / "a.png", ignore_depth=True)
    assert frame.color[0, :, 0].tolist() == pytest.approx([0, 128, 255], abs=1)
    first, second = (np.uint8([[[9, 9, 9, 255], [hidden] * 3 + [0]]]) for hidden in (0, 200))
    assert np.array_equal(pw.Frame(color=first).color, pw.Frame(color=second).color)


def test_boundaries_move_onto_the_photos_edge():
    rows, columns = np.indices((600, 800))
    side = columns > 300 + 0.3 * rows
    cells = 1 + np.roll(side[5::10, 5::10], 1, axis=0).astype(np.int32)
    cells[0] = cells[1]
    labels = follow_edges(cells, np.uint8(np.dstack([40 + 150 * side] * 3)))
    assert np.sum((labels == 2) != side) < 0.15 * np.sum(
        (cells.repeat(10, 0).repeat(10, 1) == 2) != side
    )


def without_torch(*arguments, **environment):
    script = "import sys; sys.modules['torch'] = None; from planewise.cli.main import main; main()"
    line = [sys.executable, "-c", script, *arguments]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)


def test_offline_and_without_pytorch(run, folder, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = ("segment", folder, "--ignore-depth", "-o", tmp_path / "out")
    failed = without_torch(*command, **offline)
    assert failed.returncode == 1 and failed.stderr.count("\n") == 1
    assert "dinov2-base.safetensors" in failed.stderr and "PLANEWISE_BACKBONES" in failed.stderr
    painted = without_torch("retexture", folder, "--color", "red", "-o", tmp_path, **offline)
    assert painted.returncode == 0 and "may be painted with their wall" in painted.stderr
    assert run("models", "--download", "--to", tmp_path / "copy")[0] == 0
    assert (
        without_torch(*command, **offline, PLANEWISE_BACKBONES=str(tmp_path / "copy")).returncode
        == 0
    )
    assert pw.load(tmp_path / "out/room").model == "photo"
    assert (
        "[torch]" in without_torch("segment", folder, "--model", "planercnn", "-o", tmp_path).stderr
    )


def test_a_changed_backbone_is_refused(tmp_path, monkeypatch):
    (tmp_path / "dinov2-base.safetensors").write_bytes(b"other")
    monkeypatch.setenv("PLANEWISE_BACKBONES", str(tmp_path))
    with pytest.raises(pw.PlanewiseError, match="checksum"):
        fetch_backbone("dinov2-base")


def test_photo_can_be_fine_tuned(run, tmp_path):
    arguments = ("--from", "photo", "--steps", 1, "--set", "batch_size=1", "-o", tmp_path / "run")
    assert run("train", "photo", *arguments)[0] == 0
    assert pw.segment(pw.Frame(color=FRAME.color), tmp_path / "run").planes


def test_lines_correct_a_turn_of_all_the_normals():
    axes = Rotation.from_rotvec([0.3, 0.6, 0.05]).as_matrix()
    picture = np.full((480, 640, 3), 220, np.uint8)
    rng = np.random.default_rng(0)
    for index in range(18):
        start = rng.uniform((-1.5, -1, 3), (1.5, 1, 5))
        ends = np.array([start, start + 1.2 * axes[:, index % 3]]) @ CAMERA.matrix.T
        cv2.line(
            picture, *np.round(ends[:, :2] / ends[:, 2:]).astype(int), (0, 0, 0), 5, cv2.LINE_AA
        )
    true = np.vstack([axes.T, axes @ (0.6, 0.8, 0)])  # the last is a slope, and must stay one
    turned = Rotation.from_rotvec([0.09, -0.07, 0.03]).apply(true)
    found = align_normals(turned, np.array([0.4, 0.3, 0.2, 0.1]), find_lines(picture, CAMERA))
    assert max(map(degrees_between, found, true)) < 1.5 < min(map(degrees_between, turned, true))


def test_a_photos_classes_last_through_files_filters_and_tracking(segmenter, tmp_path):
    result = segmenter(pw.Frame(color=FRAME.color, camera=FRAME.camera))
    planes = [replace(plane, recognised_as="door") for plane in result.planes]
    replace(result, planes=planes).save(tmp_path / "a")
    loaded = pw.load(tmp_path / "a")
    for each in (loaded, replace(loaded), loaded.filter(kind="door"), pw.Tracker()(loaded)):
        assert [plane.kind for plane in each.planes] == ["door"] * len(planes)
    (path,) = loaded.export(tmp_path / "a", "coco")
    ids = {each["name"]: each["id"] for each in json.loads(path.read_text())["categories"]}
    assert [ids[name] for name in ("floor", "unknown", "step", "door")] == [1, 6, 7, 8]


def test_the_matte_network_trains(run, tmp_path):
    assert (
        run("train", "matte", "--steps", 2, "--set", "batch_size=2", "-o", tmp_path / "a")[0] == 0
    )
    with pytest.raises(pw.PlanewiseError, match="finds no planes"):
        pw.Segmenter(tmp_path / "a")
