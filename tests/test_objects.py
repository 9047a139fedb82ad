"""Objects, heights and points, on boxes whose depth comes from closed formulas."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from scenes import CAMERA, ball, depth_of, rays, with_kinect_noise
from scipy.spatial.transform import Rotation

import planewise as pw

# The world has z up and the desk's top at z = 0. The camera looks along y, 35 degrees down.
POSE = np.eye(4)
POSE[:3, :3] = Rotation.from_euler("x", -125, degrees=True).as_matrix()
POSE[:3, 3] = (0, -0.9, 0.6)
# Each box is its centre's x and y, its bottom's z, its size, and its turn in degrees.
DESK = (0, 0, -0.04, (1.0, 0.8, 0.04), 0)
FLOOR = (0, 0, -0.85, (20, 20, 0.1), 0)
WALL = (0, 0.45, -1, (8, 0.1, 4), 0)
CARTON = (-0.22, 0.0, 0, (0.2, 0.1, 0.15), 30)
BOOK = (0.2, -0.15, 0, (0.22, 0.15, 0.025), -20)


def box_depth(box):
    x, y, bottom, size, degrees = box
    axes = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    eye = (POSE[:3, 3] - (x, y, bottom + size[2] / 2)) @ axes
    directions = rays(CAMERA) @ POSE[:3, :3].T @ axes
    ends = np.array([(side * np.array(size) / 2 - eye) / directions for side in (-1, 1)])
    enters = ends.min(axis=0).max(axis=2)
    return np.where((enters < ends.max(axis=0).min(axis=2)) & (enters > 0), enters, np.inf)


def view_of(*things):
    """The depth of the desk with these boxes or depth images, and which one each pixel shows."""
    depths = [each if isinstance(each, np.ndarray) else box_depth(each) for each in things]
    depths = np.array([*depths, box_depth(DESK), box_depth(FLOOR)])
    return depths.min(axis=0), depths.argmin(axis=0)


def desk_of(result):
    return next(plane for plane in result.planes if abs(plane.offset - 0.6) < 0.005)


def in_world(points):
    return points @ POSE[:3, :3].T + POSE[:3, 3]


def iou(first, second):
    return np.sum(first & second) / np.sum(first | second)


@pytest.fixture(scope="module")
def desk(segmenter):
    depth, shown = view_of(CARTON, BOOK, WALL)
    return segmenter(pw.Frame(depth=depth, camera=CAMERA)), shown


def test_boxes_get_their_masks_sizes_and_places(desk):
    result, shown = desk
    plane = desk_of(result)
    found = sorted(result.objects_on(plane), key=lambda each: -each.height)
    assert len(found) == 2  # and so not the wall, which the desk touches
    for index, (x, y, _, size, degrees) in enumerate([CARTON, BOOK]):
        thing = found[index]
        assert iou(thing.mask, shown == index) > 0.93 and thing.pixels == thing.mask.sum()
        assert thing.height == pytest.approx(size[2], abs=0.001)
        assert thing.size == pytest.approx(size, abs=0.006)
        assert thing.footprint.area == pytest.approx(size[0] * size[1], rel=0.06)
        turn = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
        assert abs(turn[:, 0] @ POSE[:3, :3] @ thing.pose[:3, 0]) > 0.999
        corners = in_world(thing.box)
        np.testing.assert_allclose(corners.mean(axis=0), (x, y, size[2] / 2), atol=0.003)
        np.testing.assert_allclose(corners[:, 2], [0] * 4 + [size[2]] * 4, atol=0.001)
        foot = plane.pose @ (*shapely.get_coordinates(thing.footprint.centroid)[0], 0, 1)
        np.testing.assert_allclose(in_world(foot[:3]), (x, y, 0), atol=0.003)


def test_a_plane_is_named_in_any_way_and_a_filter_changes_nothing(desk):
    result, _ = desk
    plane = desk_of(result)
    expected = [each.pixels for each in result.objects_on(plane)]
    alone = result.filter(lambda other: other.id == plane.id)
    assert expected == sorted(expected, reverse=True)
    assert [each.pixels for each in alone.objects_on(plane)] == expected
    assert [each.pixels for each in result.objects_on(plane.id)] == expected
    assert [round(each.height, 2) for each in result.objects_on(plane, min_height=0.05)] == [0.15]


def test_objects_come_from_the_depth_whatever_the_labels_say(desk):
    result, shown = desk
    plane = desk_of(result)
    swallowed = replace(result, labels=np.where(shown == 1, plane.id, result.labels))
    heights = sorted(each.height for each in swallowed.objects_on(plane))
    assert heights == pytest.approx([0.025, 0.15], abs=0.001)


@pytest.mark.parametrize(
    "other",
    [
        pytest.param((0.2, 0.6, -0.75, (0.4, 0.06, 0.95), 0), id="a chair beyond the edge"),
        pytest.param((0.2, -0.1, 0.2, (0.15, 0.15, 0.06), 0), id="a lamp above it"),
        pytest.param((0, 0.5, -1, (8, 0.1, 4), 0), id="a wall just behind it"),
    ],
)
def test_what_merely_rises_above_the_desk_is_not_on_it(segmenter, other):
    depth, shown = view_of(CARTON, other)
    result = segmenter(pw.Frame(depth=depth, camera=CAMERA))
    assert np.sum(result.height_map(desk_of(result))[shown == 1] > 0.05) > 2000
    (carton,) = result.objects_on(desk_of(result))
    assert iou(carton.mask, shown == 0) > 0.93


def test_overlapping_objects_part_at_a_step_and_a_stack_is_one(segmenter):
    front = (0, -0.1, 0, (0.25, 0.05, 0.12), 0)
    behind = (0, 0.03, 0, (0.15, 0.1, 0.2), 0)  # its base is hidden
    on_book = (0.3, 0.1, 0.03, (0.06, 0.06, 0.05), 10)
    depth, shown = view_of(front, behind, on_book, (0.3, 0.1, 0, (0.2, 0.15, 0.03), 0))
    result = segmenter(pw.Frame(depth=depth, camera=CAMERA))
    found = sorted(result.objects_on(desk_of(result)), key=lambda each: each.height)
    assert [each.height for each in found] == pytest.approx([0.08, 0.12, 0.2], abs=0.001)
    for thing, indices in zip(found, ([2, 3], [0], [1]), strict=True):
        assert iou(thing.mask, np.isin(shown, indices)) > 0.9


def test_a_top_that_is_seen_at_a_grazing_angle_counts_towards_the_box(segmenter):
    tall = (0, 0.2, 0, (0.3, 0.25, 0.38), 0)  # at 11 degrees, a row of pixels spans 11 mm of it
    result = segmenter(pw.Frame(depth=view_of(tall)[0], camera=CAMERA))
    (found,) = result.objects_on(desk_of(result))
    assert found.size == pytest.approx(tall[3], abs=0.04)


@pytest.mark.parametrize("scale", [0.5, 1, 3])
def test_noise_holes_and_the_size_of_the_depth_change_little(segmenter, scale):
    centre = (np.array([0.2, 0.15, 0.05]) - POSE[:3, 3]) @ POSE[:3, :3]
    depth, shown = view_of(CARTON, BOOK, ball(CAMERA, centre, 0.05), WALL)
    depth = with_kinect_noise(depth)
    depth[200:203] = 0  # across the carton
    depth = cv2.resize(depth, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST_EXACT)
    color = np.dstack([40 * shown] * 3).astype(np.uint8)
    result = segmenter(pw.Frame(color=color, depth=depth, camera=CAMERA))
    found = sorted(result.objects_on(desk_of(result)), key=lambda each: each.height)
    assert [each.height for each in found] == pytest.approx([0.025, 0.1, 0.15], abs=0.004)
    assert iou(found[1].mask, shown == 2) > 0.8


def test_a_bare_noisy_desk_has_no_objects(segmenter):
    result = segmenter(pw.Frame(depth=with_kinect_noise(view_of(WALL)[0]), camera=CAMERA))
    assert result.objects_on(desk_of(result), min_height=0.001) == []


def test_a_plane_without_depth_has_no_objects(desk):
    result, _ = desk
    blind = replace(result, frame=pw.Frame(depth=np.zeros(CAMERA.shape), camera=CAMERA))
    assert blind.objects_on(desk_of(result)) == []
    assert np.isnan(blind.height_grid(desk_of(result)).heights).all()


def test_the_height_map_is_the_worlds_z(desk):
    result, _ = desk
    expected = in_world(rays(CAMERA) * result.frame.depth[..., None])[..., 2]
    np.testing.assert_allclose(result.height_map(desk_of(result)), expected, atol=0.001)


def test_the_height_grid_shows_tops_from_above_and_leaves_shadows_unknown(desk):
    result, _ = desk

    def height_at(grid, x, y):
        point = np.linalg.solve(POSE @ grid.pose, (x, y, 0, 1))
        column, row = np.rint(point[:2] / grid.cell).astype(int)
        return grid.heights[row, column]

    grid = result.height_grid(desk_of(result), cell=0.01)
    heights = [height_at(grid, *place) for place in (CARTON[:2], BOOK[:2], (0.2, 0.2))]
    assert heights == pytest.approx([0.15, 0.025, 0], abs=0.001)
    assert np.isnan(height_at(grid, -0.28, 0.28))  # behind the carton
    assert np.nanmax(result.height_grid(desk_of(result), max_height=0.1).heights) <= 0.1


def test_what_cannot_be_measured_is_refused_in_one_line(desk, tmp_path):
    result, _ = desk
    plane = desk_of(result)
    result.save(tmp_path / "desk")
    for message, call in {
        "a stored result does not hold": lambda: pw.load(tmp_path / "desk").objects_on(plane.id),
        "estimated from a photo": lambda: replace(result, scale="estimated").height_map(plane.id),
        "the plane is None": lambda: result.objects_on(None),
        "no plane is ceiling": lambda: result.objects_on("ceiling"),
        "another result's": lambda: result.objects_on(replace(plane, offset=2.0)),
        "give a positive height": lambda: result.objects_on(plane, min_height=float("nan")),
        "give a positive size": lambda: result.height_grid(plane, cell=0),
        "give a larger cell": lambda: result.height_grid(plane, cell=1e-6),
    }.items():
        with pytest.raises(pw.PlanewiseError, match=message):
            call()


def test_points_project_back_onto_their_pixels_through_the_lens():
    camera = replace(CAMERA, distortion=(-0.1, 0.02, 0.001, -0.002, 0))
    depth = np.random.default_rng(0).uniform(1, 3, camera.shape)
    depth[0, 0] = 0
    points = pw.Frame(depth=depth, camera=camera).points
    assert np.isnan(points[0, 0]).all() and not points.flags.writeable
    lattice = np.s_[9::10, 9::10]
    lens = (camera.matrix, np.array(camera.distortion))
    pixels, _ = cv2.projectPoints(points[lattice].reshape(-1, 3), np.zeros(3), np.zeros(3), *lens)
    expected = np.dstack(np.indices(camera.shape)[::-1])[lattice]
    np.testing.assert_allclose(pixels.reshape(expected.shape), expected, atol=0.02)
    np.testing.assert_allclose(points[lattice][..., 2], depth[lattice], rtol=1e-6)


def test_points_of_smaller_depth_match_the_labels_and_lie_on_the_surface():
    color = np.zeros((*CAMERA.shape, 3), np.uint8)
    normal = np.array([0, -0.6, -0.8])
    depth = depth_of((normal, 1.0), rays(CAMERA.resize(160, 120)))
    points = pw.Frame(color=color, depth=depth, camera=CAMERA).points
    assert points.shape == color.shape and abs(points @ normal + 1).max() < 1e-5
    assert pw.Frame(color=color).points is None
