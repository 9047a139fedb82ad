"""The steps from the `photo` network's maps to planes, on maps whose answer is known."""

import cv2
import numpy as np
import pytest
from scenes import CAMERA

from planewise.extraction.photo import Photo, coarse_planes, enlarged
from planewise.extraction.rooms import coarse_room, fine_room
from planewise.extraction.steps.consensus import agreed
from planewise.extraction.steps.guessing import Guess
from planewise.extraction.steps.manhattan import find_lines
from planewise.extraction.steps.matting import cut_out, find_mattes
from planewise.extraction.steps.ruling import rule_boundaries
from planewise.extraction.steps.wholeness import settle_rugs
from planewise.extraction.thresholds import PHOTO
from planewise.geometry import photo_grid as channels
from planewise.geometry.labelmaps import nearest_labels
from planewise.geometry.photo_grid import CLASSES
from planewise.runtime.photo import open_matte

CELLS = (144, 192)
IS_ROOM = np.array([False, True, True])
ROWS, COLUMNS = np.indices(CAMERA.shape)


@pytest.fixture(scope="module")
def matte():
    return open_matte(threads=None)


def to_cells(image):
    return cv2.resize(np.float32(image), CELLS[::-1], interpolation=cv2.INTER_AREA)


def wall_maps(**masks):
    """Of a wall three metres ahead, with other classes where their (H, W) masks hold."""
    maps = np.zeros((channels.STRANGENESS + 1, *CELLS), np.float32)
    maps[channels.PLANARITY] = 0.95
    maps[channels.DEPTH] = 3
    maps[channels.NORMAL][2] = -1
    classes = maps[channels.CLASSED]
    for name, mask in masks.items():
        classes[CLASSES.index(name)] = to_cells(mask)
    classes[CLASSES.index("wall")] = 1 - classes.sum(axis=0)
    classes[:] = 0.989 * classes.clip(0, 1) + 0.001
    return maps


def noisy(grey, seed=0, noise=2):
    noise = np.random.default_rng(seed).normal(0, noise, (*grey.shape, 3))
    return np.uint8((grey[..., None] + noise).clip(0, 255))


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def test_a_plane_that_strays_from_the_predicted_depth_has_no_dots():
    maps = wall_maps()
    maps[channels.DEPTH] *= np.where(np.arange(CELLS[1]) < 40, 1.9, 1)
    color = noisy(np.full(CAMERA.shape, 200))
    planes = coarse_planes(maps, find_lines(color, CAMERA), CAMERA)
    assert (enlarged(planes, maps[channels.DEPTH], color, CAMERA) == 1).all()


def test_fixtures_are_their_own_planes_when_fine_and_part_of_the_wall_when_coarse(matte):
    door = (ROWS > 100) & (abs(COLUMNS - 150) < 70)
    picture = (abs(ROWS - 150) < 45) & (abs(COLUMNS - 450) < 60)
    coat = np.hypot(ROWS - 350, COLUMNS - 450) < 50
    color = noisy(200 - 15 * door - 120 * picture - 90 * coat)
    maps = wall_maps(door=door, picture=picture, other=coat)
    photo = Photo(color, color, CAMERA, find_lines(color, CAMERA), maps)
    planes = coarse_planes(maps, photo.lines, CAMERA)

    labels, _, classes = coarse_room(photo, planes)
    assert (labels == 1).all() and CLASSES[classes[1]] == "wall"
    labels, _, classes = fine_room(photo, planes, matte)
    assert [CLASSES[index] for index in classes[1:]] == ["wall", "door", "picture"]
    for label, true in enumerate([coat, ~(door | picture | coat), door, picture]):
        assert iou(labels == label, true) > 0.97


@pytest.mark.parametrize("scale", [1, 4])
def test_the_matte_cuts_out_a_lamp_stand_at_the_photos_resolution(matte, scale):
    rows, columns = np.indices((480 * scale, 640 * scale)) / scale
    shade = (abs(columns - 300) < 20 + 0.2 * rows) & (abs(rows - 100) < 40)
    stand = (abs(columns - 300 - 0.02 * rows) < 1.5) & (rows > 140)
    light = 210 - 0.1 * columns - 40 / (1 + np.exp((480 - columns) / 4))  # with a soft shadow
    color = noisy(np.where(shade | stand, 50, light))
    rough = cv2.GaussianBlur(to_cells(np.roll(shade, 4 * scale, axis=1) + 0.5 * stand), (0, 0), 1)
    guess = Guess(5 - 10 * rough, rough > 0.5, rough < 0.5, np.zeros(CELLS, bool))
    mattes = find_mattes([guess], color, matte)
    labels = np.zeros(rows.shape, np.int32)
    cut_out(labels, np.ones((1, *CELLS), np.int32), mattes, color)
    assert np.mean(labels[stand] == 0) > 0.9
    assert iou(labels == 0, shade | stand) > 0.96


@pytest.mark.parametrize("contrast", [0, 4])
@pytest.mark.parametrize("seed", range(4))
def test_a_wandering_crease_becomes_its_line(seed, contrast):
    rng = np.random.default_rng(seed)
    beside = COLUMNS - rng.uniform(250, 350) - rng.uniform(-0.3, 0.3) * ROWS
    # A faint edge must also correct a boundary that lies beside it.
    wandering = 2 * np.sin(ROWS / rng.uniform(6, 12)) + (2.5 if contrast else 0)
    labels = np.int32(1 + (beside > wandering))
    rule_boundaries(labels, noisy(200 + contrast * (beside > 0), seed), 1 - np.eye(3), IS_ROOM)
    wrong = (labels == 2) != (beside > 0)
    assert np.sum(abs(beside[wrong]) > 1) < 20


def test_a_gap_in_a_crease_closes_but_not_over_a_leg_that_crosses_it():
    leg = abs(COLUMNS - 200) < 3
    labels = np.int32((1 + (ROWS > 300)) * (abs(ROWS - 300) > 2) * ~leg)
    rule_boundaries(labels, noisy(200 - 50 * (ROWS > 300)), 1 - np.eye(3), IS_ROOM)
    assert np.array_equal(labels[:, 5:-5], ((1 + (ROWS > 300)) * ~leg)[:, 5:-5])


def test_an_outline_that_need_not_be_straight_is_left_alone():
    labels = np.int32(1 + (300 + 2 * np.sin(ROWS / 8) < COLUMNS))
    ruled = labels.copy()
    rule_boundaries(ruled, noisy(100 * labels), np.zeros((3, 3)), IS_ROOM)
    assert np.array_equal(ruled, labels)


def test_doubt_on_a_bare_wall_is_outvoted_but_not_behind_an_edge():
    blotch, panel = ((abs(ROWS - 240) < 50) & (abs(COLUMNS - u) < 50) for u in (150, 480))
    probabilities = wall_maps(door=0.65 * (blotch | panel))[channels.CLASSED]
    found = agreed(probabilities, np.zeros(CELLS, np.float32), noisy(200 - 30 * panel), PHOTO)
    assert iou(found.argmax(axis=0) == CLASSES.index("door"), to_cells(panel) > 0.5) > 0.85


@pytest.mark.parametrize(("mean", "contrast", "share"), [(0.6, 60, 1), (0.4, 60, 0), (0.6, 0, 0)])
def test_a_doubtful_rug_is_whole_or_gone(mean, contrast, share):
    rug = (abs(ROWS - 300) < 100) & (abs(COLUMNS - 300) < 200)
    belief = rug * (mean + 0.2 * np.sin(COLUMNS / 20))
    probabilities = wall_maps(rug=belief, floor=1 - belief)[channels.CLASSED]
    settle_rugs(probabilities, noisy(150 - contrast * rug))
    is_rug = probabilities.argmax(axis=0) == CLASSES.index("rug")
    assert is_rug[to_cells(rug) == 1].mean() == share and not is_rug[to_cells(rug) == 0].any()


@pytest.mark.parametrize("seed", range(5))
def test_each_cell_takes_a_nearest_label(seed):
    rng = np.random.default_rng(seed)
    given = rng.random((30, 41)) < 0.03
    labels = rng.permutation(given.size).reshape(given.shape)
    places = np.indices(given.shape).reshape(2, -1).T
    chosen = places[np.argsort(labels.ravel())[nearest_labels(labels, given).ravel()]]
    least = np.linalg.norm(places[:, None] - np.argwhere(given), axis=2).min(axis=1)
    assert given[tuple(chosen.T)].all()
    assert (np.linalg.norm(chosen - places, axis=1) <= 1.05 * least).all()
