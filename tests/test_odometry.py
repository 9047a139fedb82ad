"""Rigid motions and their estimation, against SciPy and known answers."""

import numpy as np
import pytest
from scenes import CAMERA, CORNER, corner
from scipy.spatial.transform import Rotation

import planewise as pw
from planewise.geometry.rigid import follow_by, from_quaternion, from_rotation_vector
from planewise.mapping.odometry import estimate_motion
from planewise.mapping.thumbnail import thumbnail_of


def seen_after(motion, planes=CORNER):
    """The thumbnail of exact planes, from a camera whose frame `motion` leads into."""
    turned = [(motion[:3, :3] @ normal, offset) for normal, offset in planes]
    moved = [(normal, offset - normal @ motion[:3, 3]) for normal, offset in turned]
    labels = corner(CAMERA, moved)[1].astype(np.int32)
    found = [pw.Plane(label, *plane, 0, 0.0, 1.0) for label, plane in enumerate(moved, start=1)]
    return thumbnail_of(pw.Segmentation(labels=labels, planes=found, camera=CAMERA, model="exact"))


@pytest.mark.parametrize("seed", range(10))
def test_rotations_and_their_products(seed):
    rng = np.random.default_rng(seed)
    vector, other, position = rng.normal(size=(3, 3))
    rotation = Rotation.from_rotvec(vector)
    motion = from_rotation_vector(vector, position)
    np.testing.assert_allclose(motion[:3, :3], rotation.as_matrix(), atol=1e-12)
    np.testing.assert_allclose(from_quaternion(rotation.as_quat(), position), motion, atol=1e-12)
    later = from_rotation_vector(other, -position)
    expected = later @ motion
    follow_by(motion, later)
    np.testing.assert_allclose(motion, expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_a_known_motion_in_a_corner_is_recovered(seed):
    rng = np.random.default_rng(seed)
    truth = from_rotation_vector(rng.uniform(-0.12, 0.12, 3), rng.uniform(-0.1, 0.1, 3))
    found = estimate_motion(seen_after(np.eye(4)), seen_after(truth), np.eye(4))
    # The damping that holds a free direction still also holds the others back a little.
    error = found @ np.linalg.inv(truth)
    assert np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()) < 1
    assert np.linalg.norm(error[:3, 3]) < 0.04


def test_what_one_wall_leaves_open_does_not_move():
    wall = [(np.array([0, 0, -1.0]), 2.0)]
    truth = from_rotation_vector(np.zeros(3), (0.15, 0, 0.1))
    found = estimate_motion(seen_after(np.eye(4), wall), seen_after(truth, wall), np.eye(4))
    np.testing.assert_allclose(found[:3, 3], (0, 0, 0.1), atol=0.003)


def test_views_of_different_places_give_no_motion():
    wall = [(np.array([0, 0, -1.0]), 7.0)]
    assert estimate_motion(seen_after(np.eye(4)), seen_after(np.eye(4), wall), np.eye(4)) is None
