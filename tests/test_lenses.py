"""Lenses with distortion, against OpenCV's forward model."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import CAMERA, CORNER, corner, degrees_between, plane_at

import planewise as pw
from planewise.geometry.rays import rays_at, rays_of

LENSES = {
    "barrel": (-0.28, 0.07, 2e-4, 2e-5),
    "pincushion": (0.2, -0.1, 0.002, -0.001, 0.05),
    "rational": (5.2, 3.3, 4e-5, -6e-5, 0.17, 5.5, 5.0, 0.9),
    "thin prism": (-0.2, 0.05, 0, 0, 0, 0.01, 0, 0, 0.003, -0.001, 0.002, 0.001),
    "tilted": (-0.2, 0.05, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.02, -0.03),
}
WIDE = replace(CAMERA, fx=380, fy=380)


def projected(rays, camera):
    still = np.zeros(3)
    return cv2.projectPoints(rays, still, still, camera.matrix, np.array(camera.distortion))[0][
        :, 0
    ]


@pytest.mark.parametrize("name", LENSES)
def test_rays_project_back_onto_their_pixels(name):
    camera = replace(WIDE, distortion=LENSES[name])
    corners = [(0, 0), (639, 0), (0, 479), (639, 479)]
    pixels = np.vstack([np.random.default_rng(0).random((500, 2)) * (639, 479), corners])
    np.testing.assert_allclose(projected(rays_at(pixels, camera), camera), pixels, atol=1e-3)


def test_beyond_the_fold_of_a_calibration_the_nearest_ray_is_given():
    camera = replace(WIDE, distortion=(-0.28, 0, 0, 0))
    (ray,) = rays_at(np.array([[0.0, 0.0]]), camera)
    assert np.hypot(*ray[:2]) == pytest.approx((3 * 0.28) ** -0.5, abs=0.05) and max(ray[:2]) < 0


@pytest.mark.parametrize("name", ["barrel", "rational"])
def test_exact_planes_behind_a_wide_lens_are_whole(segmenter, name):
    camera = replace(WIDE, distortion=LENSES[name])
    depth, truth = corner(camera, directions=np.dstack([*rays_of(camera), np.ones(camera.shape)]))
    result = segmenter(pw.Frame(depth=depth, camera=camera))
    for label, (normal, offset) in enumerate(CORNER, start=1):
        found = plane_at(result, truth == label)
        assert np.mean(result.labels[truth == label] == found.id) > 0.98
        assert degrees_between(found.normal, normal) < 0.1 and abs(found.offset - offset) < 0.003


def test_a_planes_area_allows_for_the_lens(segmenter):
    camera = replace(WIDE, distortion=LENSES["barrel"])
    x, y = rays_of(camera)
    board = (abs(x - 0.5) < 0.3) & (abs(y) < 0.5)  # 0.6 by 1 m, at a depth of 1 m
    result = segmenter(pw.Frame(depth=board.astype(np.float32), camera=camera))
    assert result.planes[0].area == pytest.approx(0.6, rel=0.02)
