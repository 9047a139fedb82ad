"""The renderer and the sensor models."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import CAMERA, ball, rays

import planewise as pw
from planewise.datasets import open_dataset
from planewise.datasets.native import write_labelled
from planewise.synth import places
from planewise.synth.decals import with_decals
from planewise.synth.frames import demo_frame, render_frame, render_walk
from planewise.synth.raycast import BEVEL
from planewise.synth.render import Scene, render
from planewise.synth.sensing import Reading, take_reading
from planewise.synth.sensors import SENSORS
from planewise.synth.solids import BALL, CONE, SOFT, Builder
from planewise.synth.thin import with_thin_things
from planewise.synth.visibility import discernible_labels

SIZE = (160, 120)


def scene_of(builder, camera=CAMERA):
    return Scene(builder.table(), camera, np.eye(4), np.zeros((1, 4)), 0.5, 0.0)


def view_of(builder, camera=CAMERA):
    return render(scene_of(builder, camera))


def wall_at(distance, seed=""):
    builder = Builder(seed)
    builder.slab((-9, 9), (-9, 9), (distance, distance + 1))
    return builder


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


def test_thin_things_lie_flat_on_their_support():
    heights = []
    for seed in "abcdefgh":
        builder = wall_at(2, seed)
        view = render(with_thin_things(builder, scene_of(builder, CAMERA.resize(*SIZE))))
        heights += [2 - offset for *normal, offset in view.planes if normal[2] < -0.999]
    proud = np.array([height for height in heights if abs(height) > 1e-6])
    assert len(proud) > 10 and proud.min() >= 0.003 - 1e-6 and proud.max() <= 0.05 + 1e-6


def test_a_sheet_is_a_plane_of_its_own_and_a_print_is_not():
    view = view_of(wall_at(2), CAMERA.resize(*SIZE))
    reading = Reading(view.depth, np.full_like(view.depth, 0.001), blur=0.0)
    printed = 0
    raised = 0
    for seed in range(20):
        marked, depth = with_decals(view, reading, np.random.default_rng(seed))
        offsets = marked.planes[marked.labels - 1, 3]
        assert np.mean(abs(depth - offsets) < 5e-4) > 0.7  # all but the rims
        assert np.median(abs(depth - offsets)) < 1e-5
        recoloured = np.any(marked.color != view.color, axis=2)
        printed += np.sum(recoloured & (marked.labels == 1) & (depth == 2))
        raised += np.sum((marked.labels > 1) & (abs(depth - 2) > 0.005))
    assert 0.3 < printed / raised < 3


@pytest.mark.parametrize(("noise", "planes"), [(0.001, 2), (0.005, 1)])
def test_a_step_that_is_lost_in_the_noise_is_no_edge(noise, planes):
    builder = wall_at(2)
    builder.begin((0, 0, 0), 0)
    builder.slab((-0.3, 0.3), (-0.3, 0.3), (1.99, 2))  # 0.005 of the depth
    view = view_of(builder)
    labels = discernible_labels(view, np.full_like(view.depth, noise))
    assert np.unique(labels).tolist() == list(range(1, planes + 1))


@pytest.mark.parametrize("sensor", ["structured-light", "stereo", "time-of-flight"])
def test_a_reading_knows_its_own_noise(sensor):
    view = view_of(wall_at(2), CAMERA.resize(*SIZE))
    unwarped = replace(SENSORS[sensor], warp=(1e-9, 1e-9))
    ratios = []
    for seed in range(9):
        depth, noise, _ = take_reading(view, unwarped, np.random.default_rng(seed))
        ratios.append(np.std(depth[depth > 0] / 2) / noise.mean())
    assert 0.7 < np.median(ratios) < 1.4


def test_stairs_have_level_treads_at_even_heights():
    builder = Builder("stairs")
    places.stairwell(builder)
    overhead = np.diag([1.0, -1, -1, 1])
    overhead[:3, 3] = (0, 0.3, 2.9)
    view = render(replace(scene_of(builder), pose=overhead))
    level = view.planes[view.planes[:, 2] < -0.999]
    heights = np.sort(2.9 - level[:, 3])
    rises = np.diff(heights[:4])
    assert abs(heights[0]) < 1e-6 and 0.14 < rises[0] < 0.2 and np.ptp(rises) < 1e-3


def test_the_demo_and_walks_are_upright():
    firsts = [next(render_walk(0, index, 1, (48, 36), "perfect")) for index in range(30)]
    assert all(frame.gravity[1] > 0.7 for frame in (demo_frame()[0], *firsts))


def test_a_written_frame_reads_back(tmp_path):
    frame, truth = render_frame(4, 0, SIZE)
    write_labelled(tmp_path, "a", truth)
    labelled = open_dataset(tmp_path)[0]
    read = labelled.frame
    labels = labelled.truth.labels
    assert read.camera == frame.camera and np.array_equal(labels, truth.labels)
    np.testing.assert_allclose(read.depth, frame.depth, atol=0.0005)
    assert pw.load(tmp_path / "a").to_json() == truth.to_json()
