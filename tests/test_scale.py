"""Views whose scale is unknown, and fixing a photo's scale."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scenes import CAMERA, corner

import planewise as pw
from planewise.geometry.surfaces import fit_labels, to_equations
from planewise.synth.frames import demo_frame
from planewise.synth.skies import paint_sky

TOO_LARGE = 1.7


@pytest.fixture(scope="module")
def true():
    depth, labels = corner(CAMERA)
    equations = to_equations(fit_labels(labels, depth, CAMERA))
    planes = [pw.Plane(k, equations[k, :3], equations[k, 3], 1, 0.0, 1.0) for k in (1, 2, 3)]
    frame = pw.Frame(depth=depth, camera=CAMERA)
    return pw.Segmentation(labels=labels, planes=planes, camera=CAMERA, model="", frame=frame)


def guessed(true, scale):
    planes = [replace(plane, offset=plane.offset * TOO_LARGE) for plane in true.planes]
    return replace(true, planes=planes, scale=scale, depth=true.frame.depth * TOO_LARGE)


@pytest.mark.parametrize("scale", ["estimated", "unknown"])
def test_a_height_or_a_length_restores_the_true_sizes(true, scale):
    ends = (100, 100), (500, 460)
    metres = np.linalg.norm(true.point_at(*ends[0]) - true.point_at(*ends[1]))
    for known in ({"camera_height": true.camera_height}, {"length": (*ends, metres)}):
        fixed = guessed(true, scale).with_scale(**known)
        assert fixed.scale == "estimated"
        np.testing.assert_allclose(fixed.depth, true.frame.depth, rtol=1e-5)
        areas = [[plane.area for plane in each.planes] for each in (fixed, true)]
        np.testing.assert_allclose(*areas, rtol=1e-4)


def test_an_unknown_scale_gives_no_metres_and_no_classes(true, tmp_path):
    guessed(true, "estimated").save(tmp_path / "a")
    guessed(true, "unknown").save(tmp_path / "a")
    result = pw.load(tmp_path / "a")
    stored = json.loads((tmp_path / "a.planes.json").read_text())
    assert result.scale == "unknown" and result.camera_height is stored["camera_height"] is None
    assert result.depth is None and not result.planar_depth().any()
    assert len(result.filter().planes) == 3
    for plane, fields in zip(result.planes, stored["planes"], strict=True):
        assert plane.kind == "unknown" and np.isnan([plane.area, *plane.size]).all()
        assert fields["area"] is fields["size"] is fields["rectangle"] is None


@pytest.mark.parametrize(
    ("known", "cause"),
    [
        ({}, "give one of them"),
        ({"camera_height": 1, "length": ((0, 0), (9, 9), 1)}, "give one of them"),
        ({"camera_height": -1}, "height is -1 m"),
        ({"length": ((0, 0), (9, 9), np.nan)}, "length is nan m"),
        ({"length": ((0, 0), (1, 1), 1)}, "choose a longer one"),
        ({"length": ((0, 0), (900, 9), 1)}, "outside"),
        ({"length": ((0, 0), (320, 475), 1)}, "lies on no plane"),
        ({"camera_height": 1}, "no floor is in view"),
    ],
)
def test_a_reference_that_cannot_work_is_refused(true, known, cause):
    with pytest.raises(pw.PlanewiseError, match=cause):
        guessed(true, "estimated").filter(kind="wall").with_scale(**known)


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_picture_has_no_planes(segmenter, grey):
    noise = np.random.default_rng(grey).normal(0, 3, (480, 640, 3))
    result = segmenter(pw.Frame(color=np.uint8((grey + noise).clip(0, 255))))
    assert result.scale == "unknown" and not result.planes


def test_a_sky_has_no_planes(segmenter):
    for seed in range(3):
        sky = paint_sky((480, 640), np.random.default_rng([2027, seed]))[0]
        assert not segmenter(pw.Frame(color=sky)).planes


def test_the_command_takes_the_cameras_height(run, tmp_path):
    Image.fromarray(demo_frame()[0].color).save(photo := tmp_path / "room.png")
    status, out, _ = run("segment", photo, "--camera-height", 2.5, "-o", tmp_path / "out")
    result = pw.load(tmp_path / "out/room")
    assert status == 0 and "scaled to the camera's height" in out
    assert any(plane.offset == pytest.approx(2.5) for plane in result.planes)
    status, _, err = run("segment", photo, "--length", "1,2,3", "-o", tmp_path / "out")
    assert status == 1 and "X1,Y1,X2,Y2,METRES" in err
