"""A plateau at a limit of the range is missing depth, and a flat wall is not."""

import cv2
import numpy as np
import pytest
from layouts import save
from scenes import CAMERA, corner, plane, with_kinect_noise

import planewise as pw

ROOM = corner(CAMERA)[0]
FACING = [plane((0, -1, 0), 1.0), plane((0, 0, -1), 3.0)]  # a floor, and a wall straight ahead


def depth_of(values):
    return pw.Frame(depth=values, camera=CAMERA).depth


@pytest.mark.parametrize("limit", [1000, 100, 65.504, 10, 8, 4.095, 0.1, 0.01])
@pytest.mark.parametrize("rows", [20, 300])
def test_a_renderers_limit_is_missing(limit, rows, tmp_path):
    depth = ROOM.copy()
    depth[:rows] = limit
    save(tmp_path / "d.npy", depth)
    for found in (depth_of(depth), pw.Frame.read(depth=tmp_path / "d.npy", camera=CAMERA).depth):
        assert not found[:rows].any() and np.array_equal(found[rows:], ROOM[rows:])


def test_the_top_of_a_twelve_bit_range_is_missing(tmp_path):
    steps = np.round(ROOM * 2000).clip(0, 4095).astype(np.uint16)
    save(tmp_path / "d.png", steps)
    found = pw.Frame.read(depth=tmp_path / "d.png", camera=CAMERA, depth_unit="1/2000").depth
    assert (steps == 4095).any() and np.array_equal(found == 0, steps == 4095)


@pytest.mark.parametrize("limits", [(0, 2.5), (2.0, 9), (2.0, 2.5)])
def test_a_sensors_clipped_range_is_missing(limits):
    measured = np.round(with_kinect_noise(ROOM), 3)
    within = (measured > limits[0]) & (measured < limits[1])
    assert np.array_equal(depth_of(measured.clip(*limits)) > 0, within) and not within.all()


@pytest.mark.parametrize("distance", np.linspace(1.5, 8, 14))
def test_a_wall_that_faces_the_camera_stays(distance):
    exact = corner(CAMERA, [FACING[0], plane((0, 0, -1), distance)])[0]
    noisy = with_kinect_noise(exact)
    stepped = 351.3 / np.round(351.3 / noisy)  # as a Kinect's disparity is
    for depth in (
        exact,
        np.round(exact, 3),
        np.round(noisy, 3),
        stepped,
        34 / np.round(34 / noisy),
    ):
        assert depth_of(depth).all()


@pytest.mark.parametrize(
    "treated",
    [
        lambda depth: cv2.bilateralFilter(depth, 5, 0.1, 3),
        lambda depth: cv2.resize(depth[::2, ::2], (640, 480), interpolation=cv2.INTER_CUBIC),
        lambda depth: depth + np.random.default_rng(0).normal(0, 0.005, depth.shape),
    ],
    ids=["filtered", "resized", "noisy"],
)
def test_a_far_clip_that_is_no_longer_exact(treated):
    corridor = corner(CAMERA, [plane((0, -1, 0), 1.2), plane((1, 0, 0), 1.5)])[0]
    found = depth_of(treated(np.minimum(corridor, 10)))
    assert np.mean(found[corridor > 11] > 0) < 0.02 and found[corridor < 9.5].all()


def test_a_far_wall_is_named_and_can_be_kept(tmp_path, caplog):
    depth = corner(CAMERA, [FACING[0], plane((0, 0, -1), 12.0)])[0]
    save(tmp_path / "d.npy", depth)
    files = {"depth": tmp_path / "d.npy", "camera": CAMERA}
    assert not pw.Frame.read(**files).depth.all() and "clipped at about 12 m" in caplog.text
    assert np.array_equal(pw.Frame.read(**files, keep_plateaus=True).depth, depth)


def test_a_box_before_a_distant_wall_stays():
    depth = np.full(CAMERA.shape, 6.0)
    depth[100:200, 100:200] = 2
    assert depth_of(depth).all()
