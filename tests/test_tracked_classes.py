"""Gravity and classes through a sequence."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import degrees_between
from scipy.spatial.transform import Rotation
from test_gravity import ANYWHERE, FACING, UP, held
from test_planes import ROOM, room

import planewise as pw
from planewise.mapping.association import NO_TRACKS
from planewise.mapping.belief import Belief
from planewise.properties.gravity import Opinion


def view(turn, names=tuple(ROOM), surfaces=ROOM):
    """A posed result that shows only these surfaces, and its true gravity."""
    result, _, gravity = room(turn, {name: surfaces[name] for name in names})
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
    return replace(result, frame=replace(result.frame, pose=pose)), gravity


def test_a_view_that_cannot_tell_inherits_gravity(tmp_path):
    tracker = pw.Tracker()
    tracker(view(held(-8))[0])
    wall, gravity = view(held(-3, roll=60), ["wall"])
    tracked = tracker(wall)
    assert wall.gravity is None and degrees_between(tracked.gravity, gravity) < 0.01
    tracked.save(tmp_path / "wall")
    stored = pw.load(tmp_path / "wall").to_json()
    assert (stored["planes"][0]["class"], stored["gravity_source"]) == ("wall", "estimated")


@pytest.mark.parametrize("mistaken", [0, 3])
def test_one_mistake_does_not_last(mistaken):
    tracker = pw.Tracker()
    for number in range(5):
        result, gravity = view(held(-8, yaw=number))
        if number == mistaken:  # the far wall is taken for the floor
            result.measurements.opinion = Opinion(np.array([0, -0.14, 0.99]), 0.95)
        tracked = tracker(result)
        if number > 0:
            assert degrees_between(tracked.gravity, gravity) < 0.01
            assert sorted(plane.kind for plane in tracked.planes) == sorted(ROOM)


def test_a_table_stays_one_when_the_floor_leaves_the_view():
    tracker = pw.Tracker()
    tracker(view(held(-8))[0])
    for _ in range(12):
        tracked = tracker(view(held(-10), ["table"])[0])
        assert tracked.planes[0].kind == "table" and tracked.camera_height is None


def test_a_lower_floor_corrects_a_false_one():
    surfaces = ROOM | {
        "bed": (UP, 1.05, (-1, -9, 2), (1, 9, 4)),
        "floor": (UP, 1.6, *ANYWHERE),
    }
    tracker = pw.Tracker()
    for _ in range(5):
        result, gravity = view(held(-15), ["bed", "wall"], surfaces)
        tracked = tracker(replace(result, frame=replace(result.frame, gravity=gravity)))
    assert tracked.camera_height == 1.05
    tracked = tracker(view(held(-15), ["bed", "wall", "floor"], surfaces)[0])
    assert [plane.offset for plane in tracked.planes if plane.kind == "floor"] == [1.6]


def test_a_glimpse_of_a_wall_keeps_its_class():
    surfaces = ROOM | {"glimpse": (FACING, 5.0, (-0.2, -0.6, -9), (0.2, -0.2, 9))}
    tracker = pw.Tracker()
    tracker(view(held(-8))[0])
    result = view(held(-8), ["glimpse"], surfaces)[0]
    assert result.planes[0].area < 0.3 and tracker(result).planes[0].kind == "wall"


def test_a_reflection_below_the_floor_is_forgotten_at_once():
    surfaces = {"wall": ROOM["wall"], "floor": ROOM["floor"], "reflection": (UP, 2.1, *ANYWHERE)}
    tracker = pw.Tracker()
    heights = []
    for lowest in ("reflection", "floor"):
        result, gravity = view(held(-15), ["wall", lowest], surfaces)
        frame = replace(result.frame, gravity=gravity)
        heights.append(tracker(replace(result, frame=frame)).camera_height)
    assert heights == [2.1, 1.4]


@pytest.mark.parametrize(("estimated", "lasts"), [(True, 3), (False, 10)])
def test_an_estimated_roll_before_a_bare_wall_is_not_trusted_far(estimated, lasts):
    belief = Belief()
    belief.update(room(held(0))[0].measurements, [1, 2, 3, 4, 5], NO_TRACKS)
    wall = room(held(0), {"wall": ROOM["wall"]})[0].measurements
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_euler("z", 2, degrees=True).as_matrix()
    known = []
    for _ in range(10):
        belief.move(motion, estimated)
        known.append(belief.update(wall, [2], NO_TRACKS).gravity is not None)
    assert known == [True] * lasts + [False] * (10 - lasts)
