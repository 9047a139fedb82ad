"""A frame folder keeps the whole frame."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scenes import CAMERA, corner

import planewise as pw
from planewise.datasets import open_dataset
from planewise.io.frame_folder import write_frame

GRAVITY = [0.0, 9.4, 2.82]


@pytest.fixture
def frame():
    depth, labels = corner(CAMERA)
    frame = pw.Frame(
        color=(labels * 60).astype(np.uint8),
        depth=depth,
        camera=CAMERA,
        pose=np.eye(4)[[1, 2, 0, 3]],
        gravity=GRAVITY,
        timestamp=1305031102.175304,
    )
    return replace(frame, source=replace(frame.source, registered=False))


def assert_same(found, frame):
    assert found.gravity.tolist() == GRAVITY and found.timestamp == 1305031102.175304
    assert not found.source.registered and found.camera == CAMERA
    assert np.array_equal(found.pose, frame.pose) and np.array_equal(found.color, frame.color)
    np.testing.assert_allclose(found.depth, frame.depth, atol=1e-4)


def state(folder, **fields):
    path = folder / "camera.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_round_trip(frame, tmp_path):
    write_frame(tmp_path, "room", frame)
    assert_same(pw.read_frames(tmp_path)[0], frame)


def test_label_keeps_the_whole_frame(run, frame, tmp_path):
    write_frame(tmp_path / "in", "room", frame)
    assert run("label", tmp_path / "in", "-o", tmp_path / "out")[0] == 0
    assert_same(pw.read_frames(tmp_path / "out")[0], frame)


def test_label_keeps_the_classes_and_a_bad_class_map_is_named(run, folder, tmp_path):
    classes = np.random.default_rng(0).integers(40, size=(480, 640), dtype=np.uint8)
    Image.fromarray(classes).save(folder / "room.classes.png")
    assert run("label", folder, "-o", tmp_path / "out")[0] == 0
    assert np.array_equal(open_dataset(tmp_path / "out")[0].classes, classes)
    Image.fromarray(classes + 1).save(folder / "room.classes.png")
    status, _, err = run("label", folder, "-o", tmp_path / "other")
    assert status == 1 and "room.classes.png: not a map of NYU40 classes" in err


def test_what_is_unknown_stays_unknown(frame, tmp_path):
    write_frame(tmp_path, "room", pw.Frame(depth=frame.depth, camera=CAMERA, gravity=[0, 0, 0]))
    found = pw.read_frames(tmp_path)[0]
    assert found.gravity is None and found.timestamp is None and found.source.registered


def test_a_photo_without_a_camera_is_refused(frame, tmp_path):
    with pytest.raises(pw.PlanewiseError, match="pass --camera"):
        write_frame(tmp_path, "room", pw.Frame(color=frame.color))


def test_a_users_gravity_reaches_the_result(segmenter, folder):
    state(folder, gravity=[0, 3, 4], timestamp="2024-05-01")
    frame = pw.read_frames(folder)[0]
    stored = segmenter(frame).to_json()
    assert (stored["gravity"], stored["gravity_source"]) == ([0, 0.6, 0.8], "frame")
    assert frame.timestamp is None


def test_gravity_turns_over_with_a_negative_fy(folder):
    state(folder, gravity=[0, -3, 4], fy=-525)
    assert pw.read_frames(folder)[0].gravity.tolist() == [0, 3, 4]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("gravity", each) for each in (9.81, [0, 1], [0, 0, 0], [0, "1", 0], [0, np.nan, 1])),
        ("registered", "perhaps"),
    ],
)
def test_a_bad_value_is_named(folder, key, value):
    state(folder, **{key: value})
    with pytest.raises(pw.PlanewiseError, match=rf"camera\.json: {key} is"):
        pw.read_frames(folder)[0]
