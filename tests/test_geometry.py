"""Seeded property tests of the geometry's parts, without the network."""

import numpy as np
import pytest
from scenes import CAMERA, CORNER, corner, degrees_between, depth_of, plane, rays
from scipy import ndimage

from planewise.extraction.depth import find_planes
from planewise.extraction.parameters import Parameters
from planewise.extraction.steps.curvature import bending
from planewise.extraction.steps.growth import grow
from planewise.extraction.steps.seeds import find_seeds, frame_noise
from planewise.extraction.thresholds import DEPTH
from planewise.geometry.fitting import (
    mean_squared_residual,
    region_moments,
    robust_fits,
    solve_all,
)
from planewise.geometry.grid import make_grid
from planewise.geometry.runs import KIND, adjacent_runs, components, find_runs, paint
from planewise.geometry.surfaces import to_equations
from planewise.runtime.models import open_checkpoint

SMALL = CAMERA.resize(320, 240)
WHOLE = np.ones(SMALL.shape, np.int32)
ONES = np.ones(SMALL.shape, np.float32)


@pytest.fixture(scope="module", params=["fine", "coarse"])
def parameters(request):
    return Parameters.from_stored(open_checkpoint("rgbd").geometry[request.param])


def random_plane(rng):
    return plane((*rng.uniform(-0.6, 0.6, 2), -1), rng.uniform(0.3, 8))


def grid_of(depth):
    return make_grid(depth.astype(np.float32), SMALL)


@pytest.mark.parametrize("seed", range(10))
def test_fits_equal_weighted_least_squares(seed):
    rng = np.random.default_rng(seed)
    depth = depth_of(random_plane(rng), rays(SMALL)) * rng.normal(1, 0.01, SMALL.shape)
    grid = grid_of(depth * (rng.random(SMALL.shape) > 0.2))
    labels = rng.integers(0, 3, SMALL.shape, dtype=np.int32)
    noise = rng.uniform(0.5, 2, SMALL.shape).astype(np.float32)
    moments = region_moments(labels, 3, grid.inverse_depth, grid.rays, noise)
    for label in (1, 2):
        own = (labels == label) & (grid.inverse_depth > 0)
        design = rays(SMALL)[own] / noise[own, None]
        target = (grid.inverse_depth / noise)[own]
        expected, (squares,), *_ = np.linalg.lstsq(design, target)
        np.testing.assert_allclose(solve_all(moments)[label], expected, atol=1e-5)
        assert mean_squared_residual(moments[label], tuple(expected)) == pytest.approx(
            squares / own.sum(), 1e-3
        )


@pytest.mark.parametrize("step", [2, 3, 5])
def test_binning_keeps_a_plane(step):
    normal, offset = random_plane(np.random.default_rng(step))
    grid = make_grid(depth_of((normal, offset), rays(CAMERA)).astype(np.float32), CAMERA, step)
    expected = 1 / depth_of((normal, offset), rays(grid.camera))
    np.testing.assert_allclose(grid.inverse_depth[:-1, :-1], expected[:-1, :-1], rtol=1e-5)


def test_binning_never_blends_across_a_jump_or_a_hole():
    depth = np.random.default_rng(0).choice(np.float32([0, 1, 2]), CAMERA.shape)
    assert set(np.unique(make_grid(depth, CAMERA).inverse_depth)) == {0, 0.5, 1}


def test_outliers_barely_move_a_robust_fit():
    normal, offset = plane((0.2, -0.3, -1), 2)
    depth = depth_of((normal, offset), rays(SMALL))
    depth[:40, :60] -= 0.1
    grid = grid_of(depth)
    noise = ONES * np.float32(1e-3)
    plain = solve_all(region_moments(WHOLE, 2, grid.inverse_depth, grid.rays, noise))
    robust = robust_fits(WHOLE, plain, grid.inverse_depth, grid.rays, noise)
    before, after = (degrees_between(to_equations(fits)[1, :3], normal) for fits in (plain, robust))
    assert before > 0.3 and after < before / 8


@pytest.mark.parametrize(("scale", "power"), [(0.0015, 2), (0.004, 1), (0.008, 0)])
def test_noise_is_recovered_from_the_frame(scale, power):
    depth = depth_of(plane((0, -1, -0.9), 1.6), rays(SMALL))
    sigma = scale * depth**power
    grid = grid_of(depth + sigma * np.random.default_rng(0).normal(size=depth.shape))
    noise = find_seeds(grid, WHOLE > 0, ONES, 0 * ONES, DEPTH).noise
    assert np.array_equal(noise, frame_noise(grid, WHOLE > 0, DEPTH))
    far = depth > np.median(depth)
    np.testing.assert_allclose((noise * depth**2 / sigma)[far].mean(), 1, atol=0.1)


@pytest.mark.parametrize("radius", [3, 6, 20])
def test_bending_is_the_angle_of_the_arc(radius):
    directions = rays(SMALL)
    a = 1 + directions[..., 0] ** 2
    centre = 1.5 + radius
    depth = (centre - np.sqrt(centre**2 - a * (centre**2 - radius**2))) / a
    grid = grid_of(depth)
    moments = region_moments(WHOLE, 2, grid.inverse_depth, grid.rays, ONES)
    runs = find_runs(WHOLE.astype(np.uint8), 28)
    turn, explained = bending(
        runs, np.ones(len(runs), np.int32), moments, grid.inverse_depth, grid.rays
    )
    arc = 2 * np.arcsin(np.max(directions[..., 0] * depth) / radius)
    assert turn[1] == pytest.approx(arc, rel=0.15) and explained[1] > 0.95


@pytest.mark.parametrize("seed", range(20))
def test_runs_give_the_connected_components(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 60, 2)
    kinds = rng.choice(3, shape, p=rng.dirichlet([2, 2, 2])).astype(np.uint8)
    runs = find_runs(kinds, rng.integers(1, 30))
    assert np.array_equal(paint(runs, runs[:, KIND].copy(), np.zeros(shape, np.int32)), kinds)
    labels, count = components(adjacent_runs(runs), runs[:, KIND].copy())
    (ones, first), (twos, second) = (ndimage.label(kinds == kind) for kind in (1, 2))
    expected = ones + (twos + first) * (twos > 0)
    found = paint(runs, labels, np.zeros(shape, np.int32))
    pairs = set(zip(found[kinds > 0], expected[kinds > 0], strict=True))
    assert len(pairs) == count - 1 == first + second == len(set(labels))


@pytest.mark.parametrize("seed", range(10))
def test_growth_fills_just_the_cells_that_it_can_reach(seed):
    rng = np.random.default_rng(seed)
    grid = make_grid(np.ones(rng.integers(1, 50, 2), np.float32), CAMERA)
    tolerance = (rng.random(grid.shape) < 0.6).astype(np.float32)
    seeds = (rng.random(tolerance.shape) < 0.02).astype(np.int32)
    fits = np.array([[0, 0, 0], [0, 0, 1.0]])
    edges = rng.random(tolerance.shape, np.float32)
    grown = grow(seeds, fits, np.ones(2), grid.inverse_depth, grid.rays, tolerance, edges, 1.0)
    assert np.array_equal(grown, ndimage.binary_propagation(seeds, mask=tolerance + seeds > 0))


def test_planes_are_parted_even_where_the_network_sees_no_edge(parameters):
    depth, truth = corner(SMALL)
    labels, planes = find_planes(depth, SMALL, grid_of(depth), ONES, 0 * ONES, parameters)
    assert sorted(planes.offsets) == pytest.approx([1.3, 2.1, 2.4], abs=0.01)
    for label, (normal, _) in enumerate(CORNER, start=1):
        (index,) = np.flatnonzero(planes.normals @ normal > np.cos(np.radians(1)))
        assert np.mean(labels[truth == label] == index + 1) > 0.98


def test_a_plane_is_whole_even_where_the_network_sees_false_edges(parameters):
    depth = depth_of(plane((0.3, 0.1, -1), 2), rays(SMALL)).astype(np.float32)
    edges = 0 * ONES
    edges[::17] = 1
    edges[:, ::23] = 1
    assert (find_planes(depth, SMALL, grid_of(depth), ONES, edges, parameters)[0] == 1).all()


@pytest.mark.parametrize("seed", range(25))
def test_any_maps_give_a_consistent_result(seed, parameters):
    rng = np.random.default_rng(seed)
    camera = CAMERA.resize(*rng.integers(1, 700, 2).tolist())

    def blocks(shape):
        side = rng.integers(1, 40)
        coarse = rng.random((shape[0] // side + 1, shape[1] // side + 1), np.float32)
        return coarse.repeat(side, 0).repeat(side, 1)[: shape[0], : shape[1]].copy()

    depth = (1 + blocks(camera.shape) * rng.random() ** 4) * (
        blocks(camera.shape) > rng.random() / 2
    )
    grid = make_grid(depth, camera)
    shape = grid.shape
    labels, planes = find_planes(
        depth, camera, grid, blocks(shape) ** 0.05, blocks(shape) ** 2, parameters
    )
    areas = planes.pixels.tolist()
    assert np.bincount(labels.ravel())[1:].tolist() == areas == sorted(areas, reverse=True)
    assert np.isfinite(planes.normals).all() and np.isfinite(planes.rms).all()
    assert (planes.offsets > 0).all()
