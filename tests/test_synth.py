"""The renderer and the sensor models."""

import numpy as np
import pytest
from scenes import CAMERA, ball, rays

import planewise as pw
from planewise.datasets import open_dataset
from planewise.datasets.native import write_labelled
from planewise.synth.frames import render_frame
from planewise.synth.raycast import BEVEL
from planewise.synth.render import render
from planewise.synth.scenes import Scene
from planewise.synth.sensors import SENSORS
from planewise.synth.solids import BALL, CONE, SOFT, Builder

SIZE = (160, 120)


def view_of(builder):
    return render(Scene(builder.table(), CAMERA, np.eye(4), np.zeros((1, 4)), 0.5, 0.0))


@pytest.mark.parametrize("index", range(20))
def test_labelled_pixels_lie_on_their_plane(index):
    frame, truth = render_frame(1, index, SIZE, "perfect")
    points = rays(frame.camera) * frame.depth[..., None]
    assert truth.planes
    for plane in truth.planes:
        assert plane.offset > 0
        distances = plane.signed_distance(points[truth.labels == plane.id])
        assert distances.min() > -BEVEL - 1e-3 and distances.max() < 1e-3
    largest = truth.planes[0]
    assert np.median(abs(largest.signed_distance(points[truth.labels == largest.id]))) < 1e-5


@pytest.mark.parametrize("shape", [BALL, SOFT])
def test_a_ball_has_the_depth_of_a_ball_and_no_label(shape):
    builder = Builder("")
    builder.add(shape, (0.3, -0.2, 2), (1, 1, 1), rounding=0.5)
    view = view_of(builder)
    expected = ball(CAMERA, np.array([0.3, -0.2, 2]), 0.5)
    assert np.mean((view.depth > 0) != np.isfinite(expected)) < 0.002
    assert np.median(abs(view.depth - expected)[view.depth > 0]) < 2e-4
    assert not view.labels.any()


def test_a_cylinder_has_a_flat_cap_and_a_round_side():
    builder = Builder("")
    builder.add(CONE, (0.8, 0, 2.5), (0.6, 0.6, 1))
    view = view_of(builder)
    points = rays(CAMERA) * view.depth[..., None]
    side = points[(view.labels == 0) & (view.depth > 0)]
    np.testing.assert_allclose(np.hypot(side[:, 0] - 0.8, side[:, 1]), 0.3, atol=1e-5)
    np.testing.assert_allclose(view.planes, [[0, 0, -1, 2]], atol=1e-9)
    assert np.sum(view.labels == 1) == pytest.approx(np.pi * (0.3 * 525 / 2) ** 2, rel=0.01)


def test_flush_faces_are_one_plane_only_within_an_item():
    builder = Builder("")
    builder.slab((-1, -0.3), (-1, 1), (2, 3))
    builder.slab((-0.3, 0.3), (-1, 1), (2, 2.5))
    builder.begin((0, 0, 0), 0)
    builder.slab((0.3, 1), (-1, 1), (2, 3))
    assert view_of(builder).labels[240, [150, 320, 490]].tolist() == [1, 1, 2]


def test_seeds_repeat_and_differ():
    first, again, other = (render_frame(seed, 3, SIZE)[0] for seed in (5, 5, 6))
    assert np.array_equal(first.depth, again.depth) and np.array_equal(first.color, again.color)
    assert not np.array_equal(first.depth, other.depth)


def test_scenes_span_ranges_and_lenses():
    frames = [render_frame(2, index, (48, 36), "perfect")[0] for index in range(200)]
    depths = np.concatenate([frame.depth[frame.depth > 0] for frame in frames])
    views = [np.degrees(2 * np.arctan(24 / frame.camera.fx)) for frame in frames]
    assert depths.min() < 0.25 and depths.max() > 18
    assert min(views) < 20 and max(views) > 105
    assert any(frame.camera.fy > 1.3 * frame.camera.fx for frame in frames)


@pytest.mark.parametrize("sensor", sorted(set(SENSORS) - {"perfect"}))
def test_sensors_err_but_stay_near_the_truth(sensor):
    for index in range(5):
        true, sensed = (render_frame(3, index, SIZE, name)[0].depth for name in ("perfect", sensor))
        both = (true > 0) & (sensed > 0)
        assert 0 < np.median(abs(sensed[both] / true[both] - 1)) < 0.05


def test_a_written_frame_reads_back(tmp_path):
    frame, truth = render_frame(4, 0, SIZE)
    write_labelled(tmp_path, "a", truth)
    labelled = open_dataset(tmp_path)[0]
    read = labelled.frame
    labels = labelled.truth.labels
    assert read.camera == frame.camera and np.array_equal(labels, truth.labels)
    np.testing.assert_allclose(read.depth, frame.depth, atol=0.0005)
    assert pw.load(tmp_path / "a").to_json() == truth.to_json()
