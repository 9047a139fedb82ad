"""Saving and loading."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from scenes import CAMERA

import planewise as pw


@pytest.fixture
def result(segmenter, folder):
    return segmenter(pw.read_frames(folder)[0])


def test_round_trip(result, tmp_path):
    result.save(tmp_path / "out/room.v2")
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["room.v2.overlay.jpg", "room.v2.planes.json", "room.v2.planes.png"]
    stored = cv2.imread(str(tmp_path / "out/room.v2.planes.png"), cv2.IMREAD_UNCHANGED)
    assert stored.dtype == np.uint16 and np.array_equal(stored, result.labels)
    for name in ("room.v2", "room.v2.planes.json"):
        loaded = pw.load(tmp_path / "out" / name)
        assert np.array_equal(loaded.labels, result.labels)
        assert loaded.to_json() == result.to_json()


def test_an_empty_result_round_trips(segmenter, tmp_path):
    segmenter(pw.Frame(depth=np.zeros(CAMERA.shape), camera=CAMERA)).save(tmp_path / "empty")
    assert pw.load(tmp_path / "empty").planes == []


def test_a_newer_or_mismatched_result_is_refused(result, tmp_path):
    result.save(tmp_path / "room")
    for change, cause in (({"format_version": 2}, "upgrade"), ({"planes": []}, "does not match")):
        (tmp_path / "room.planes.json").write_text(json.dumps(result.to_json() | change))
        with pytest.raises(pw.PlanewiseError, match=cause):
            pw.load(tmp_path / "room")


@pytest.mark.parametrize("keep_text", [False, True])
def test_corrected_labels_are_not_replaced(result, tmp_path, keep_text):
    result.save(tmp_path / "room")
    result.save(tmp_path / "room")
    path = tmp_path / "room.planes.png"
    text = PngInfo()
    with Image.open(path) as image:
        for key, value in image.text.items() if keep_text else []:
            text.add_text(key, value)
        corrected = np.array(image)
    corrected[0, 0] += 1
    Image.fromarray(corrected).save(path, pnginfo=text)
    before = path.read_bytes()
    with pytest.raises(pw.PlanewiseError, match="ground truth"):
        result.save(tmp_path / "room")
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["room.planes.json", "room.overlay.jpg"])
def test_other_peoples_files_are_not_replaced(result, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(pw.PlanewiseError, match=name):
        result.save(tmp_path / "room")


def test_an_input_is_not_replaced(segmenter, result, folder):
    result.save(folder / "room")
    frame = pw.Frame.read(
        folder / "room.overlay.jpg", depth=folder / "room.depth.png", camera=folder / "camera.json"
    )
    with pytest.raises(pw.PlanewiseError, match="is an input"):
        segmenter(frame).save(folder / "room")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stored: stored["camera"].update(width=6400, height=4800), "6400x4800"),
        (lambda stored: stored["camera"].update(fx=10**400), r"camera\.fx"),
        (lambda stored: stored["planes"][0].update(offset="far"), r"planes\[0\]\.offset"),
        (lambda stored: stored["planes"][0].update(offset=float("nan")), "offset"),
        (lambda stored: stored["planes"][0].update(normal=[0, 0, 0]), "normal"),
        (lambda stored: stored["planes"][0].update(id=2**40), "id"),
        (lambda stored: stored["planes"].append(stored["planes"][0]), "of its own"),
        (lambda stored: stored.update(gravity=[0, 0]), "gravity"),
        (lambda stored: stored.update(scale=3), "scale"),
        (lambda stored: stored.pop("model"), "model"),
    ],
)
def test_a_wrong_field_is_named(result, tmp_path, change, cause):
    result.save(tmp_path / "room")
    stored = result.to_json()
    change(stored)
    (tmp_path / "room.planes.json").write_text(json.dumps(stored))
    with pytest.raises(pw.PlanewiseError, match=cause):
        pw.load(tmp_path / "room")


def test_depth_of_another_size_is_refused(result, tmp_path):
    result.save(tmp_path / "room")
    cv2.imwrite(str(tmp_path / "room.predicted-depth.png"), np.ones((4, 4), np.uint16))
    with pytest.raises(pw.PlanewiseError, match=r"predicted-depth.*640x480"):
        pw.load(tmp_path / "room")
