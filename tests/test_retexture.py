"""Laying textures and colours on planes."""

from copy import deepcopy
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import CAMERA, corner

import planewise as pw
from planewise.geometry.surfaces import fit_labels, to_equations

CHECKS = np.uint8(np.dstack([np.kron([[60, 200], [200, 60]], np.ones((64, 64)))] * 3))
STRIPES = np.uint8(np.dstack([np.kron([[60, 200]], np.ones((128, 64)))] * 3))  # upright
ROWS, COLUMNS = np.indices(CAMERA.shape)


def painted_room(color, labels, equations, **fields):
    planes = [
        pw.Plane(label, plane[:3], plane[3], 1, 0.0, 1.0)
        for label, plane in enumerate(equations, 1)
    ]
    frame = pw.Frame(color=np.uint8(color), camera=CAMERA, gravity=(0, 1, 0))
    return pw.Segmentation(
        labels=np.int32(labels), planes=planes, camera=CAMERA, model="", frame=frame, **fields
    )


def wall(color, labels=None):
    """Two metres straight ahead."""
    labels = np.ones(CAMERA.shape) if labels is None else labels
    return painted_room(color, labels, np.array([[0, 0, -1, 2.0]]))


def plain(rgb):
    return np.full((*CAMERA.shape, 3), rgb, float)


def room_corner():
    depth, labels = corner(CAMERA)
    return painted_room(
        plain((230, 40, 40)), labels, to_equations(fit_labels(labels, depth, CAMERA))[1:]
    )


@pytest.mark.parametrize("rotation", [0, 30, 90, -60])
def test_a_texture_has_its_width_and_turns_anticlockwise(rotation):
    picture = wall(plain(220)).retexture(1, STRIPES, width=0.25, rotation=rotation)
    square = picture[:, 80:560, 0] - picture.mean()
    spectrum = abs(np.fft.fft2(square * np.outer(*[np.hanning(480)] * 2), (2048, 2048)))
    down, across = np.fft.fftfreq(2048)[list(np.unravel_index(spectrum.argmax(), spectrum.shape))]
    assert 1 / np.hypot(down, across) == pytest.approx(0.25 / 2 * CAMERA.fx, rel=0.03)
    assert (np.degrees(np.arctan2(-down, across)) - rotation + 90) % 180 == pytest.approx(90, abs=2)


def test_the_top_of_a_texture_is_up():
    rising = np.uint8(np.dstack([np.linspace(250, 0, 256)[:, None].repeat(256, 1)] * 3))
    column = wall(plain(220)).retexture(1, rising, width=0.5)[:, 300, 0].astype(int)
    assert np.median(np.diff(column)) < 0


def test_a_fine_texture_does_not_shimmer():
    picture = wall(plain(220)).retexture(1, CHECKS, width=0.002)
    assert picture.mean() == pytest.approx(130, abs=3) and picture.std() < 2


def test_shadows_stay_and_a_picture_leaves_no_smudge():
    color = plain(220)
    color[:, :150] *= 0.6
    picture = (abs(ROWS - 240) < 70) & (abs(COLUMNS - 420) < 90)
    color[picture] = 10
    painted = wall(color, ~picture).retexture(1, (100, 150, 200)).astype(int)
    assert np.array_equal(painted[picture], color[picture])
    assert abs(painted[:, 160:][~picture[:, 160:]] - (100, 150, 200)).max() <= 2
    assert painted[:, :140] / (100, 150, 200) == pytest.approx(0.62, abs=0.03)


def test_the_old_pattern_goes():
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 90, CAMERA.shape), (0, 0), 1.5)
    color = plain(150) + grain[..., None]
    assert wall(color).retexture(1, "grey").std() < 0.15 * color.std()


@pytest.mark.parametrize("seed", range(4))
def test_a_soft_outline_keeps_nothing_of_the_old_paint(seed):
    """The answer is the same thing, mixed in the same way with the new paint."""
    rng = np.random.default_rng(seed)
    disc = np.hypot(COLUMNS - 320, ROWS - 240) < rng.uniform(40, 150)
    thing = cv2.GaussianBlur(np.float32(disc), (0, 0), 0.7)[..., None]
    front = rng.uniform(0, 90, 3)
    new = rng.uniform(0, 120, 3).round()
    result = wall(plain((250, 240, 200)) * (1 - thing) + front * thing, thing[..., 0] < 0.5)
    expected = new * (1 - thing) + front * thing
    assert abs(result.retexture(1, new) - expected).max() < 12


def test_no_hairline_shows_where_two_coats_meet():
    picture = room_corner().retexture([pw.Material([1, 2], "blue"), pw.Material(3, "lime")])
    assert picture[..., 0].max() == 0
    assert picture.sum(axis=2).min() > 250


def test_several_materials_at_once_and_the_later_one_wins():
    result = room_corner()
    picture = result.retexture([pw.Material([1, 2], "blue"), pw.Material(2, "lime")])
    middles = [np.median(picture[result.labels == label], axis=0).tolist() for label in (1, 2, 3)]
    assert middles == [[0, 0, 255], [0, 255, 0], [230, 40, 40]]
    with pytest.raises(pw.PlanewiseError, match="its own width"):
        result.retexture([pw.Material(1, "blue")], width=2)


def test_an_accent_wall_comes_out_like_its_neighbour():
    labels = 1 + (COLUMNS > 320)
    color = np.where(labels[..., None] == 1, (235, 235, 230), (40, 70, 120))
    result = painted_room(color, labels, np.array([[0, 0, -1, 2.0], [-0.6, 0, -0.8, 2.0]]))
    picture = result.retexture([1, 2], (150, 150, 150)).astype(int)
    assert abs(picture - 150).max() < 12


def test_with_depth_the_colour_spares_a_picture_and_fills_a_hole():
    picture = (abs(ROWS - 200) < 60) & (abs(COLUMNS - 200) < 60)
    hole = (abs(ROWS - 300) < 40) & (abs(COLUMNS - 500) < 40)
    seen = painted_room(plain(220), 1 + picture, np.array([[0, 0, -1, 2.0]] * 2))
    kinds = zip(seen.planes, ("wall", "picture"), strict=True)
    seen = replace(seen, planes=[replace(plane, recognised_as=kind) for plane, kind in kinds])
    measured = replace(wall(plain(220), ~hole), recognise=lambda frame: seen)
    is_painted = measured.retexture("wall", "red")[..., 1] < 110
    beside = cv2.dilate(np.uint8(picture), np.ones((5, 5), np.uint8)) > 0  # its soft edge
    assert is_painted[~beside].all() and not is_painted[picture].any()

    door = replace(seen, planes=[replace(plane, recognised_as="door") for plane in seen.planes])
    measured = replace(measured, recognise=lambda frame: door)
    assert np.array_equal(measured.retexture("wall", "red"), measured.frame.color)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((1,), "nothing to lay"),
        (([],), "nothing to lay"),
        ((1, "red", 0), "width is 0"),
        ((1, "red", 1, np.nan), "rotation is nan"),
    ],
)
def test_what_cannot_be_laid_is_refused(arguments, cause):
    with pytest.raises(pw.PlanewiseError, match=cause):
        wall(plain(220)).retexture(*arguments)


def test_the_command_lays_each_material_as_the_library_does(run, folder, tmp_path, segmenter):
    Image.fromarray(STRIPES).save(stripes := tmp_path / "stripes.png")
    materials = [
        pw.Material("wall", "teal"),
        pw.Material("floor", stripes, width=0.4, rotation=45),
    ]
    expected = segmenter(pw.read_frames(folder)[0]).retexture(materials)
    for options in (
        f"--planes wall --color teal --planes floor --width 0.4 --texture {stripes} --rotation 45",
        f"--texture {stripes} --rotation 45 --width 0.4 --planes floor --color teal --planes wall",
    ):
        assert run("retexture", folder, *options.split(), "-o", tmp_path / "a.png")[0] == 0
        assert np.array_equal(pw.Frame.read(tmp_path / "a.png").color, expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--planes wall --planes floor --color red", "once for each --planes"),
        ("--planes wall --color red --color blue", "once for each --planes"),
        ("--color red --width 1 --width 2", "two --width"),
        ("--color red --camera-height 1.5", "measured depth"),
    ],
)
def test_the_command_drops_no_option_in_silence(run, folder, tmp_path, options, cause):
    status, _, err = run("retexture", folder, *options.split(), "-o", tmp_path)
    assert status == 1 and cause in err


def test_a_result_with_depth_can_still_be_copied(segmenter, folder):
    result = segmenter(pw.read_frames(folder)[0])
    assert np.array_equal(deepcopy(result).retexture(1, "red"), result.retexture(1, "red"))
