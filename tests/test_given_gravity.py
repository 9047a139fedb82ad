"""Gravity from recordings' poses and from the user."""

import json

import formats
import numpy as np
import pytest
from formats import POSE
from layouts import save

import planewise as pw

WORLD_DOWNS = {
    formats.scannet: (0, 0, -1),
    formats.sens: (0, 0, -1),
    formats.arkitscenes: (0, 0, -1),
    formats.stray: (0, -1, 0),
}


@pytest.mark.parametrize("write", formats.SEQUENCES)
def test_only_a_world_of_known_orientation_gives_gravity(write, tmp_path):
    path, options = write(tmp_path)
    gravity = pw.read_frames(path, **options)[0].gravity
    if write in WORLD_DOWNS:
        assert POSE[:3, :3] @ gravity == pytest.approx(WORLD_DOWNS[write], abs=1e-5)
    else:
        assert gravity is None


def test_a_scannet_folder_whose_world_is_the_first_camera_gives_none(tmp_path):
    formats.scannet(tmp_path)
    save(tmp_path / "pose/0.txt", formats.numbers(np.eye(4)))
    assert [frame.gravity for frame in pw.read_frames(tmp_path)] == [None] * 3


def test_a_damaged_first_pose_spoils_only_its_frame(tmp_path):
    formats.scannet(tmp_path)
    save(tmp_path / "pose/0.txt", "broken")
    assert pw.read_frames(tmp_path)[1].gravity is not None


def test_the_option_overrides_the_recording(tmp_path):
    formats.scannet(tmp_path)
    assert pw.read_frames(tmp_path, gravity="estimate")[0].gravity is None
    assert pw.read_frames(tmp_path, gravity=[1, 0, 0])[0].gravity.tolist() == [1, 0, 0]
    gravity = pw.read_frames(tmp_path, gravity="world:0,1,0")[0].gravity
    assert POSE[:3, :3] @ gravity == pytest.approx((0, 1, 0), abs=1e-5)


def test_the_option_reaches_results_and_photos(run, folder, tmp_path):
    assert run("segment", folder, "--gravity", "-3,4,0", "-o", tmp_path / "out")[0] == 0
    stored = json.loads((tmp_path / "out/room.planes.json").read_text())
    assert (
        stored["gravity"] == pytest.approx([-0.6, 0.8, 0]) and stored["gravity_source"] == "frame"
    )
    photo = pw.Frame.read(folder / "room.color.png", gravity=np.array([0, 1.0, 0]))
    assert photo.gravity.tolist() == [0, 1, 0]


def test_gravity_in_a_world_needs_poses(folder, caplog):
    assert pw.read_frames(folder, gravity="world:0,0,-1")[0].gravity is None
    assert "has no pose" in caplog.text


@pytest.mark.parametrize("text", ["down", "0,1", "0,0,0", "0,nan,1", "0,inf,1", "world:", ""])
def test_what_is_no_direction_is_refused(run, folder, tmp_path, text):
    status, _, err = run("segment", folder, "--gravity", text, "-o", tmp_path / "out")
    assert status == 1 and "not a direction" in err and "Traceback" not in err
