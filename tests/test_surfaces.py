"""What `rgbd` tells apart, and what it keeps whole, on depth from closed formulas."""

import cv2
import numpy as np
import pytest
from scenes import CAMERA, depth_of, plane, plane_at, rays

import planewise as pw
from planewise.geometry.quantisation import dequantise

FLOOR = plane((0, -1, -1), 1.0)
BOOK = np.zeros(CAMERA.shape, bool)
BOOK[200:300, 250:400] = True


def sensed(depth, noise=0.0015, seed=0):
    noisy = depth * (1 + noise * np.random.default_rng(seed).normal(size=depth.shape))
    return pw.Frame(depth=noisy, camera=CAMERA)


def share_in_one_plane(result, mask):
    return np.mean(result.labels[mask] == plane_at(result, mask).id)


def test_a_thin_board_is_a_plane_of_its_own_at_the_fine_detail_only(segmenter):
    floor, board = (depth_of((FLOOR[0], offset), rays(CAMERA)) for offset in (1.0, 0.992))
    frame = sensed(np.where(BOOK, board, floor))
    fine = segmenter(frame)
    assert share_in_one_plane(fine, BOOK) > 0.95 and share_in_one_plane(fine, ~BOOK) > 0.98
    gap = plane_at(fine, ~BOOK).offset - plane_at(fine, BOOK).offset
    assert gap == pytest.approx(0.008, abs=0.002)
    assert len(pw.Segmenter(detail="coarse")(frame).planes) == 1


def test_a_painted_patch_is_part_of_its_surface(segmenter):
    color = np.where(BOOK[..., None], (200, 40, 40), (120, 120, 120)).astype(np.uint8)
    frame = pw.Frame(color=color, depth=sensed(depth_of(FLOOR, rays(CAMERA))).depth, camera=CAMERA)
    assert len(segmenter(frame).planes) == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_floor_that_the_sensor_bends_slowly_stays_whole(segmenter, seed):
    waves = np.random.default_rng(seed).normal(0, 0.004, (3, 4))
    warp = 1 + cv2.resize(waves, CAMERA.shape[::-1], interpolation=cv2.INTER_CUBIC)
    result = segmenter(sensed(depth_of(FLOOR, rays(CAMERA)) * warp, seed=seed))
    assert result.planes[0].pixels > 0.97 * result.labels.size


@pytest.mark.parametrize("noise", [1e-3, 1e-4, 0])
def test_a_better_sensor_does_not_lose_a_slightly_bowed_face(segmenter, noise):
    x, y, _ = np.moveaxis(rays(CAMERA), 2, 0)
    face = (abs(x) < 0.11) & (abs(y) < 0.19)  # 15 by 27 cm, and it sags by 2.5 mm
    depth = face * (0.7 / (1 - 0.2 * y) + 0.0025 * (x / 0.11) ** 2)
    assert share_in_one_plane(segmenter(sensed(depth, noise / 0.7)), face) > 0.9


def test_a_barrel_is_no_plane(segmenter):
    x = rays(CAMERA)[..., 0]
    with np.errstate(invalid="ignore"):
        barrel = (1.5 - np.sqrt(1.5**2 - (1 + x * x) * (1.5**2 - 0.25**2))) / (1 + x * x)
    result = segmenter(sensed(np.nan_to_num(barrel, nan=3)))
    assert np.mean(result.labels[np.isfinite(barrel)] > 0) < 0.05


@pytest.mark.parametrize("pitch", [0.1, 0.3])
def test_whole_pixel_disparity_is_not_cut_into_strips(segmenter, pitch):
    planes = plane((0, -1, -pitch), 1.0), plane((0.2, pitch, -1), 3.0)
    floor, wall = (depth_of(each, rays(CAMERA)) for each in planes)
    mismatch = cv2.resize(np.random.default_rng(0).normal(0, 0.2, (60, 80)), CAMERA.shape[::-1])
    depth = np.round(40 / np.round(40 / np.minimum(floor, wall) + mismatch), 3)
    result = segmenter(pw.Frame(depth=depth, camera=CAMERA))
    assert share_in_one_plane(result, floor < wall) > 0.85
    assert share_in_one_plane(result, wall < floor) > 0.9
    assert plane_at(result, floor < wall).offset == pytest.approx(1.0, abs=0.08)


def test_depth_without_coarse_steps_is_left_as_it_is():
    smooth = sensed(depth_of(FLOOR, rays(CAMERA))).depth
    eighths = np.float32(348) / np.round(np.float32(348) / smooth)  # a Kinect's disparity
    shelves = np.float32([1, 1.5, 2, 2.5, 3.5]).repeat(96)[:, None] * np.ones_like(smooth)
    for depth in (smooth, eighths, shelves):
        assert dequantise(depth).depth is depth
