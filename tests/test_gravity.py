"""Gravity and the floor are right or unknown, however the camera is held."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file
from scenes import degrees_between
from scipy.spatial.transform import Rotation
from test_planes import ROOM, room
from use import rolled

from planewise.properties.layout_classifier import classify_layout, shipped_tensors
from planewise.synth.frames import render_frame
from planewise.training import gravity as training

ANYWHERE = ((-9, -9, -9), (9, 9, 9))
UP = (0, -1, 0)
FACING = (0, 0, -1)


def held(pitch, roll=0.0, yaw=0.0):
    """The `turn` of `room`, from degrees."""
    return Rotation.from_euler("YXZ", [yaw, pitch, roll], degrees=True).as_rotvec()


def seen(turn, surfaces):
    """The planes by name, with gravity given."""
    down = Rotation.from_rotvec(turn).as_matrix()[1]
    return room(turn, surfaces, gravity=down)[:2]


def flight(first_level, first_edge, rise, count):
    """Treads that are 0.28 m deep and lead away from the camera. Levels are metres below it."""
    surfaces = {}
    for step in range(count):
        level = first_level - step * rise
        edge = first_edge + 0.28 * step
        surfaces[f"tread {step}"] = (UP, level, (-0.6, -9, edge), (0.6, 9, edge + 0.28))
        if rise > 0:
            surfaces[f"riser {step}"] = (FACING, edge, (-0.6, level, -9), (0.6, level + rise, 9))
    return surfaces


@pytest.mark.parametrize("turns", [0, 1, 3])
def test_rendered_rooms_are_right_or_unknown_when_turned(segmenter, turns):
    errors = []
    for index in range(40):
        frame = render_frame(11, index, (160, 120), "perfect")[0]
        for _ in range(turns):
            frame = rolled(frame)
        gravity = segmenter(replace(frame, gravity=None, pose=None)).gravity
        errors.append(np.nan if gravity is None else degrees_between(gravity, -frame.pose[2, :3]))
    assert np.sum(np.array(errors) < 3) >= 27 and np.sum(np.array(errors) > 10) <= 3


@pytest.mark.parametrize("roll", [0, 90, -90])
def test_a_room_has_the_same_classes_from_a_rolled_camera(roll):
    result, planes, gravity = room(held(-8, roll, 5))
    assert degrees_between(result.gravity, gravity) < 0.01
    assert {name: plane.kind for name, plane in planes.items()} == {name: name for name in ROOM}


@pytest.mark.parametrize("roll", [0, 90, 180])
def test_a_wall_is_not_overtopped_by_what_stands_beside_it(roll):
    surfaces = {
        "floor": ROOM["floor"],
        "beside": (FACING, 5.0, (0, -9, -9), (9, 9, 9)),
        "cupboard": (FACING, 3.0, (0.3, 0.1, -9), (1.2, 9, 9)),
        "wall": (FACING, 3.0, (-1.3, 0.1, -9), (-0.3, 9, 9)),
    }
    _, planes = seen(held(-5, roll), surfaces)
    assert (planes["wall"].kind, planes["cupboard"].kind) == ("wall", "other")


def test_a_robot_has_a_floor_but_a_desk_is_none():
    corner = {
        "floor": (UP, 0.3, *ANYWHERE),
        "wall": (FACING, 2.0, *ANYWHERE),
        "side": ((1, 0, 0), 0.7, *ANYWHERE),
    }
    assert room(held(-3, yaw=-10), corner)[0].camera_height == 0.3
    desk = {"desk": (UP, 0.4, *ANYWHERE), "wall": (FACING, 0.8, *ANYWHERE)}
    result, planes = seen(held(-30), desk)
    assert result.camera_height is None and planes["desk"].kind == "unknown"


def test_a_small_tilted_patch_of_floor_gives_no_height():
    def patch(degrees):
        normal = Rotation.from_euler("x", degrees, degrees=True).apply(UP)
        floor = (normal, -normal @ (0, 1.4, 4), (-0.4, -9, 3.6), (0.4, 9, 4.4))
        return seen(held(-10), {"floor": floor})[0]

    assert patch(0).camera_height == 1.4 and patch(5).camera_height is None


@pytest.mark.parametrize("yaw", [0, 15])
def test_treads_are_steps(yaw):
    surfaces = {"floor": ROOM["floor"], "wall": ROOM["wall"]} | flight(1.23, 2.0, 0.17, 5)
    result, planes = seen(held(-20, yaw=yaw), surfaces)
    assert [planes[f"tread {step}"].kind for step in range(5)] == ["step"] * 5
    assert result.camera_height == 1.4


def test_shelves_are_not_steps():
    shelves = {n: (UP, 1.18 - 0.22 * n, (-0.6, -9, 2.0), (0.6, 9, 2.3)) for n in range(4)}
    _, planes = seen(held(-20), {"floor": ROOM["floor"]} | shelves)
    assert len(planes) == 5 and "step" not in {plane.kind for plane in planes.values()}


def test_at_the_top_of_stairs_the_floor_is_the_level_underfoot():
    below = flight(1.67, 0.9, -0.17, 6) | {"hall": (UP, 2.69, (-9, -9, 2.58), (9, 9, 9))}
    landing = {"landing": (UP, 1.5, (-9, -9, -9), (9, 9, 0.9))}
    result, planes = seen(held(-55), below | landing)
    assert result.camera_height == 1.5 and planes["hall"].kind == "other"
    assert [planes[f"tread {step}"].kind for step in range(6)] == ["step"] * 6
    assert seen(held(-55), below)[0].camera_height is None


def test_a_robot_at_an_edge_keeps_its_own_floor():
    surfaces = {
        "landing": (UP, 0.3, (-9, -9, -9), (9, 9, 0.5)),
        "hall": (UP, 2.9, *ANYWHERE),
    }
    result, planes = seen(held(-25), surfaces)
    assert result.camera_height == 0.3 and planes["hall"].kind == "other"


def test_a_few_steps_of_training_learn_up_and_repeat(tmp_path, capsys):
    for name in ("first", "second"):
        training.main(tmp_path / name, scenes=12, steps=30, seed=1)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert "held out" in capsys.readouterr().out
    tensors = load_file(tmp_path / "first")
    assert tensors.keys() == shipped_tensors().keys()
    result, _, gravity = room(held(-15))
    layout = result.measurements.layout
    up, down = classify_layout(tensors, layout.features(-gravity[None]), layout.weights)[0]
    assert up > down + 1
