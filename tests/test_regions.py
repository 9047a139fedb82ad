"""Adjacency, merging and boundary refinement, against plain NumPy and known answers."""

from itertools import pairwise

import numpy as np
import pytest
from scenes import CAMERA, CORNER, corner

from planewise.extraction.steps import pair_features, probes
from planewise.extraction.steps.adjacency import adjacent_edges
from planewise.extraction.steps.boundaries import refine
from planewise.extraction.steps.classifiers import UNITS, classify
from planewise.extraction.steps.creases import straighten
from planewise.extraction.steps.holes import fill_holes
from planewise.extraction.steps.merging import EVENT, MERGED, RegionGraph
from planewise.extraction.steps.probes import Maps
from planewise.extraction.thresholds import DEPTH
from planewise.geometry.fitting import region_moments
from planewise.geometry.grid import make_grid

SMALL = CAMERA.resize(80, 60)
ONES = np.ones(SMALL.shape, np.float32)
NOISE = 1e-3


def regions_of(labels, depth=ONES, edges=0 * ONES):
    """Moments and maps."""
    grid = make_grid(depth.astype(np.float32), SMALL)
    maps = Maps(grid.inverse_depth, grid.rays, NOISE * ONES, ONES, edges)
    return region_moments(labels, labels.max() + 1, *maps[:3]), maps


def mosaic(rng, count=12):
    """Voronoi cells, with some stretches unlabelled."""
    sites = rng.random((count, 2)) * SMALL.shape
    cells = np.moveaxis(np.indices(SMALL.shape), 0, -1)
    labels = np.linalg.norm(cells[:, :, None] - sites, axis=3).argmin(axis=2) + 1
    for top, left, height, width in rng.integers([60, 80, 14, 14], size=(5, 4)):
        labels[top : top + height, left : left + width] = 0
    return np.unique(labels, return_inverse=True)[1].reshape(SMALL.shape).astype(np.int32)


def linear_classifier(feature, weight, bias):
    table = np.zeros((pair_features.COUNT + UNITS + 4, UNITS), np.float32)
    table[-1, 0] = bias
    table[-1, 1 + feature] = weight
    return table


def same_partition(first, second):
    return np.array_equal(first[:, None] == first, second[:, None] == second)


@pytest.mark.parametrize("seed", range(10))
def test_adjacency_equals_a_plain_scan_of_every_other_line(seed):
    rng = np.random.default_rng(seed)
    labels = mosaic(rng)
    edge_map = rng.random(SMALL.shape, np.float32)
    expected = {}
    for image, probabilities in ((labels, edge_map), (labels.T, edge_map.T)):
        for line, values in zip(image[::2], probabilities[::2], strict=True):
            places = np.flatnonzero(line)
            for start, end in pairwise(places):
                if line[start] != line[end] and end - start <= 9:
                    pair = tuple(sorted((line[start], line[end])))
                    probe = np.array([1, end - start, values[start : end + 1].max()])
                    expected[pair] = expected.get(pair, 0) + probe
    edges, _ = adjacent_edges(labels, *regions_of(labels, edges=edge_map))
    assert sorted(map(tuple, edges.ends)) == sorted(expected)
    columns = [probes.PROBES, probes.LENGTH, probes.HIGHEST_EDGE]
    for pair, sums in zip(edges.ends, edges.sums, strict=True):
        np.testing.assert_allclose(sums[columns], expected[tuple(pair)], rtol=1e-5)


def halves(gap, between):
    """Two regions of one plane, with `gap` columns at the depth `between` in the middle."""
    labels = np.zeros(SMALL.shape, np.int32)
    labels[:, :30] = 1
    labels[:, 30 + gap :] = 2
    return labels, np.where(labels > 0, 1, between)


@pytest.mark.parametrize(
    ("between", "column"),
    [(2, probes.BEHIND), (0.5, probes.IN_FRONT), (0, probes.MISSING)],
)
def test_a_probe_tells_what_lies_between_two_regions(between, column):
    labels, depth = halves(4, between)
    (sums,) = adjacent_edges(labels, *regions_of(labels, depth))[0].sums
    shares = sums / sums[probes.PROBES]
    assert shares[column] == pytest.approx(4 / 5)
    assert shares[probes.BEHIND : probes.MISSING + 1].sum() == pytest.approx(4 / 5)


@pytest.mark.parametrize("rise", [-6, 0, 4])
def test_the_jump_is_that_at_the_boundary_however_the_surface_bends(rise):
    labels, _ = halves(2, 0)
    columns = np.indices(SMALL.shape)[1]
    bend = 30 * ((columns - 30.5) / 50) ** 3  # no plane fits both regions to within ten noises
    inverse_depth = 1 + NOISE * (bend + rise * (labels == 2))
    (sums,) = adjacent_edges(labels, *regions_of(labels, 1 / inverse_depth))[0].sums
    means = sums / sums[probes.JUMP_PROBES]
    assert means[probes.JUMP] == pytest.approx(rise, abs=1.2)
    assert means[probes.SHARPEST] == pytest.approx(abs(rise), abs=0.3)


@pytest.mark.parametrize(("between", "merged"), [(0.5, True), (0, True), (2, False)])
def test_separated_regions_merge_unless_the_camera_sees_between_them(between, merged):
    labels, depth = halves(20, between)
    graph = RegionGraph(labels, *regions_of(labels, depth), SMALL.fx)
    always = linear_classifier(0, 0, 1)
    graph.merge_adjacent(always, 0.0)
    assert graph.owner[1] != graph.owner[2]
    graph.merge_separated(always, 0.0, see_through=0.3)
    assert (graph.owner[1] == graph.owner[2]) == merged


@pytest.mark.parametrize("seed", range(10))
def test_merging_equals_average_linkage(seed):
    """With the mean edge probability as its only feature, that is what greedy merging is."""
    rng = np.random.default_rng(seed)
    labels = mosaic(rng, 25)
    edge_map = rng.random(labels.max() + 1, np.float32)[labels] * rng.random(ONES.shape, np.float32)
    moments, maps = regions_of(labels, edges=edge_map)
    edges, _ = adjacent_edges(labels, moments, maps)
    owner = np.arange(len(moments))
    while True:
        totals = np.zeros((len(owner), len(owner), 2))
        pairs = tuple(np.sort(owner[edges.ends], axis=1).T)
        np.add.at(totals, pairs, edges.sums[:, [probes.HIGHEST_EDGE, probes.PROBES]])
        means = np.where(totals[..., 1] > 0, totals[..., 0] / np.maximum(totals[..., 1], 1), np.inf)
        np.fill_diagonal(means, np.inf)
        kept, gone = np.unravel_index(means.argmin(), means.shape)
        if means[kept, gone] >= 0.35:
            break
        owner[owner == gone] = kept

    trace = []
    graph = RegionGraph(labels, moments, maps, SMALL.fx, trace)
    graph.merge_adjacent(linear_classifier(pair_features.HIGHEST_EDGE, -1, 0.35), 0.0)
    assert 2 < len(set(owner)) < len(owner) and same_partition(graph.owner, owner)
    assert np.sum(trace[0][:, EVENT] == MERGED) == len(owner) - len(set(owner))
    np.testing.assert_allclose(graph.moments, np.eye(len(owner))[graph.owner].T @ moments)


def test_regions_far_from_one_plane_never_merge():
    labels, _ = halves(0, 1)
    graph = RegionGraph(labels, *regions_of(labels, np.where(labels == 1, 1, 2)), SMALL.fx)
    graph.merge_adjacent(linear_classifier(0, 0, 9), 0.0)
    assert graph.owner.tolist() == [0, 1, 2]


def test_a_classifier_is_a_perceptron():
    rng = np.random.default_rng(0)
    table = rng.normal(0, 0.3, (5 + UNITS + 4, UNITS)).astype(np.float32)
    features = rng.normal(size=(20, 5)).astype(np.float32)
    first = np.maximum(features @ table[:5] + table[5], 0)
    second = np.maximum(first @ table[6 : 6 + UNITS] + table[6 + UNITS], 0)
    expected = second @ table[-2] + table[-1, 0] + features @ table[-1, 1:6]
    np.testing.assert_allclose(classify(table, features), expected, atol=1e-5)


def refined(cells, fits, depth, step, threads=1):
    grid = make_grid(depth, CAMERA, step)
    noise = np.full(grid.shape, NOISE, np.float32)
    cells = np.ascontiguousarray(cells, np.int32)
    sides = straighten(cells, fits, grid.rays, grid.camera, noise, DEPTH)
    planarity = np.ones_like(noise)
    return refine(cells, fits, sides, 7 * noise, planarity, step, depth, CAMERA, DEPTH, threads)


@pytest.mark.parametrize(("step", "threads"), [(2, 1), (4, 2), (5, 3)])
def test_refinement_follows_a_jump_in_depth_to_the_pixel(step, threads):
    v, u = np.indices(CAMERA.shape)
    truth = np.where(np.hypot(u - 300.3, v - 250.6) < 120, 2, 1)
    depth = np.where(truth == 2, 1, 2).astype(np.float32)
    fits = np.array([[0, 0, 0], [0, 0, 0.5], [0, 0, 1]])
    cells = truth[step // 2 :: step, step // 2 :: step]
    assert np.array_equal(refined(cells, fits, depth, step, threads), truth)


def test_a_ragged_crease_becomes_the_planes_intersection():
    depth, truth = corner(CAMERA)
    fits = np.array([np.zeros(3), *(-normal / offset for normal, offset in CORNER)])
    v, u = np.indices((120, 160))
    cells = truth[2::4, 2::4][np.minimum(v + u // 3 % 2, 119), np.minimum(u + v // 3 % 2, 159)]
    blocky = np.count_nonzero(cells.repeat(4, 0).repeat(4, 1) != truth)
    assert blocky > 1000 and np.count_nonzero(refined(cells, fits, depth, 4) != truth) < 20


def test_only_small_holes_within_one_plane_are_filled():
    labels, _ = halves(0, 1)
    expected = labels.copy()
    labels[5:8, 5:8] = 0
    for image in (labels, expected):
        image[20:23, 28:33] = 0  # between two planes
        image[30:50, 40:60] = 0  # too large
    fill_holes(labels, ONES * (labels > 0), ONES, 150, 4.0)
    assert np.array_equal(labels, expected)
