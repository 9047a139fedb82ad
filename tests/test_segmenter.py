"""The shipped model and the geometry together, on scenes with known answers."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from scenes import (
    CAMERA,
    CORNER,
    ball,
    corner,
    degrees_between,
    depth_of,
    plane,
    plane_at,
    rays,
    with_kinect_noise,
)

import planewise as pw
from planewise.runtime.models import SHIPPED


def assert_finds(result, labels, planes, degrees, metres, agreement=0.99):
    assert len(result.planes) == len(planes)
    for label, (normal, offset) in enumerate(planes, start=1):
        found = plane_at(result, labels == label)
        assert degrees_between(found.normal, normal) < degrees
        assert found.offset == pytest.approx(offset, abs=metres)
        assert np.mean(result.labels[labels == label] == found.id) > agreement


def test_noise_free_depth_gives_exact_planes_and_boundaries(segmenter):
    depth, labels = corner(CAMERA)
    result = segmenter(pw.Frame(depth=depth, camera=CAMERA))
    assert_finds(result, labels, CORNER, degrees=0.02, metres=0.0005, agreement=0.999)


@pytest.mark.parametrize("seed", range(6))
def test_random_noisy_corners(segmenter, seed):
    rng = np.random.default_rng(seed)
    planes = [
        plane(normal + rng.normal(0, 0.05, 3), offset * rng.uniform(0.9, 1.1))
        for normal, offset in CORNER
    ]
    depth, labels = corner(CAMERA, planes)
    result = segmenter(pw.Frame(depth=with_kinect_noise(depth, seed), camera=CAMERA))
    assert_finds(result, labels, planes, degrees=0.2, metres=0.005)


def test_planes_describe_the_label_map(segmenter):
    depth = with_kinect_noise(corner(CAMERA)[0])
    result = segmenter(pw.Frame(depth=depth, camera=CAMERA))
    points = rays(CAMERA) * depth[..., None]
    assert [found.id for found in result.planes] == [1, 2, 3]
    assert result.planes[0].pixels >= result.planes[1].pixels >= result.planes[2].pixels
    for found in result.planes:
        distances = found.signed_distance(points[result.labels == found.id])
        assert found.pixels == len(distances)
        assert found.rms == pytest.approx(np.sqrt(np.mean(distances**2)), rel=1e-3)
        assert np.linalg.norm(found.normal) == pytest.approx(1)
        assert found.offset > 0
        assert 0.5 < found.score <= 1


@pytest.mark.parametrize("size", [(64, 48), (333, 250), (1283, 961), (3000, 2250)])
def test_any_resolution(segmenter, size):
    camera = CAMERA.resize(*size)
    depth, labels = corner(camera)
    result = segmenter(pw.Frame(depth=depth, camera=camera))
    assert_finds(result, labels, CORNER, degrees=0.05, metres=0.002, agreement=0.98)


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (900, 1), (1, 900), (7, 5), (200_000, 2)])
def test_degenerate_sizes_give_a_valid_result(segmenter, size):
    width, height = size
    camera = pw.Camera(
        width=width, height=height, fx=max(size), fy=max(size), cx=width / 2, cy=height / 2
    )
    color = np.zeros((height, width, 3), np.uint8)
    result = segmenter(pw.Frame(color=color, depth=np.full((height, width), 2.0), camera=camera))
    assert result.labels.shape == (height, width)
    assert all(found.offset == pytest.approx(2, abs=0.01) for found in result.planes)


@pytest.mark.parametrize("scale", [0.1, 5])
def test_near_and_far(segmenter, scale):
    planes = [(normal, offset * scale) for normal, offset in CORNER]
    depth, labels = corner(CAMERA, planes)
    assert_finds(
        segmenter(pw.Frame(depth=depth, camera=CAMERA)), labels, planes, 0.05, 0.001 * scale
    )


def test_small_depth_is_labelled_at_the_colour_size(segmenter):
    camera = CAMERA.resize(1440, 1080)
    labels = corner(camera)[1]
    color = np.dstack([labels * 60] * 3).astype(np.uint8)
    result = segmenter(
        pw.Frame(color=color, depth=corner(CAMERA.resize(256, 192))[0], camera=camera)
    )
    assert_finds(result, labels, CORNER, degrees=0.05, metres=0.002, agreement=0.997)


def test_distortion_is_honoured(segmenter):
    camera = replace(CAMERA, distortion=(-0.12, 0.02, 0, 0))
    distorted = rays(CAMERA)[..., :2]
    straight = distorted
    for _ in range(50):
        r2 = np.sum(straight**2, axis=2, keepdims=True)
        straight = distorted / (1 - 0.12 * r2 + 0.02 * r2**2)
    depth, labels = corner(camera, directions=np.dstack([straight, np.ones(camera.shape)]))
    assert_finds(segmenter(pw.Frame(depth=depth, camera=camera)), labels, CORNER, 0.05, 0.002)


def test_a_ball_is_no_plane(segmenter):
    room = corner(CAMERA)[0]
    round_ = ball(CAMERA, np.array([0, 0.1, 1.6]), 0.35)
    result = segmenter(pw.Frame(depth=with_kinect_noise(np.minimum(room, round_)), camera=CAMERA))
    assert len(result.planes) == 3
    assert np.mean(result.labels[round_ < room] > 0) < 0.01


def test_a_wall_behind_a_pillar_is_one_plane(segmenter):
    depth = depth_of(plane((0.2, 0, -1), 3), rays(CAMERA))
    depth[:, 270:370] = 1.5
    result = segmenter(pw.Frame(depth=with_kinect_noise(depth), camera=CAMERA))
    assert plane_at(result, np.s_[240, :250]) is plane_at(result, np.s_[240, 390:])
    assert plane_at(result, np.s_[240, 280:360]).offset == pytest.approx(1.5, abs=0.01)


def test_two_boards_in_front_of_a_wall_are_two_planes(segmenter):
    depth = np.full(CAMERA.shape, 3.0)
    depth[120:360, 100:280] = 1.5
    depth[120:360, 360:540] = 1.5
    result = segmenter(pw.Frame(depth=with_kinect_noise(depth), camera=CAMERA))
    assert plane_at(result, np.s_[240, 100:280]) is not plane_at(result, np.s_[240, 360:540])


def test_small_holes_are_filled_and_large_ones_are_not(segmenter):
    depth = with_kinect_noise(np.full(CAMERA.shape, 2.0))
    depth[100:114, 100:114] = 0
    depth[200:400, 300:500] = 0
    labels = segmenter(pw.Frame(depth=depth, camera=CAMERA)).labels
    assert (labels[100:114, 100:114] == 1).all()
    assert not labels[210:390, 310:490].any()


def test_a_mesh_of_holes_does_not_break_planes(segmenter):
    camera = CAMERA.resize(320, 240)
    depth, labels = corner(camera)
    depth[::5] = 0
    depth[:, ::4] = 0
    assert_finds(segmenter(pw.Frame(depth=depth, camera=camera)), labels, CORNER, 0.1, 0.003, 0.97)


@pytest.mark.parametrize("marker", [np.nan, np.inf, -np.inf, 0, -1, 65535])
def test_no_usable_depth_gives_an_empty_result(segmenter, marker):
    result = segmenter(pw.Frame(depth=np.full(CAMERA.shape, float(marker)), camera=CAMERA))
    assert result.planes == []
    assert result.labels.shape == CAMERA.shape and not result.labels.any()


@pytest.mark.parametrize("grain", [1, 8])
def test_random_depth_holds_no_planes(segmenter, grain):
    coarse = np.random.default_rng(0).uniform(0.5, 5, (480 // grain, 640 // grain))
    result = segmenter(pw.Frame(depth=cv2.resize(coarse, (640, 480)), camera=CAMERA))
    assert np.mean(result.labels > 0) < 0.02


def test_same_input_same_output_across_threads(segmenter):
    frames = [
        pw.Frame(depth=with_kinect_noise(corner(CAMERA)[0], seed), camera=CAMERA)
        for seed in range(4)
    ]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(segmenter, frames))
    for frame, result in zip(frames, together, strict=True):
        alone = pw.segment(frame)
        assert np.array_equal(result.labels, alone.labels)
        assert result.to_json() == alone.to_json()


def test_rgbd_refuses_a_photo_alone():
    with pytest.raises(pw.PlanewiseError, match="no depth"):
        pw.Segmenter("rgbd")(pw.Frame(color=np.zeros((48, 64, 3), np.uint8)))


def test_map_keeps_the_order_and_reads_only_a_little_ahead(segmenter):
    taken = []

    def frames():
        for index in range(30):
            taken.append(index)
            yield pw.Frame(depth=np.full((48, 64), 1.0 + index), camera=CAMERA)

    for index, result in enumerate(segmenter.map(frames(), workers=3)):
        assert result.planes[0].offset == pytest.approx(1 + index, 1e-4)
        assert len(taken) <= index + 5
    assert index == 29


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("model", [None, *SHIPPED])
def test_cuda_never_falls_back_silently(model):
    with pytest.raises(pw.PlanewiseError, match="cuda"):
        pw.Segmenter(model, device="cuda")
