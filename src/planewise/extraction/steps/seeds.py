"""Seed regions: connected cells that the network calls planar and free of edges."""

from typing import NamedTuple

import numpy as np

from planewise.extraction.steps.noise import estimate_noise
from planewise.extraction.thresholds import DepthThresholds
from planewise.geometry.fitting import CELLS, MOMENTS, WEIGHT, add_run, rms_residuals
from planewise.geometry.grid import Grid
from planewise.geometry.labelmaps import number_by_size
from planewise.geometry.runs import (
    END,
    KIND,
    ROW,
    START,
    Components,
    adjacent_runs,
    components,
    find_runs,
    paint,
    totals,
)
from planewise.jit import kernel

MAX_SEEDS = 1000  # bounds the time of merging, which compares all pairs
_PATCH = 28  # cells along a side
# The kinds of cell: planar and under the looser edge threshold, or under the strict one too.
_LOOSE = 1
_STRICT = 2


class Seeds(NamedTuple):
    runs: np.ndarray  # (R, 4)
    labels: np.ndarray  # (R,) int32 of each run, largest seed first; 0 for none
    cells: np.ndarray  # (h, w) int32 the same as an image
    run_moments: np.ndarray  # (R, MOMENTS)
    moments: np.ndarray  # (N, MOMENTS) by label
    noise: np.ndarray  # (h, w) float32 1/metres


def find_seeds(
    grid: Grid,
    covered: np.ndarray,  # (h, w) bool: the cells that may be part of a plane
    planarity: np.ndarray,  # (h, w) float32 probability
    edges: np.ndarray,  # (h, w) float32 probability
    thresholds: DepthThresholds,
) -> Seeds:
    """A strict edge threshold keeps neighbouring planes apart. A looser one then adds the narrow
    faces that it left without a seed."""
    limits = (thresholds.seed_planarity, thresholds.narrow_edge, thresholds.seed_edge)
    kinds = _kinds(covered, planarity, edges, *map(np.float32, limits))
    runs = find_runs(kinds, _PATCH)
    pairs = adjacent_runs(runs)
    run_moments = _unweighted_moments(runs, grid.inverse_depth, grid.rays, planarity)

    labels = np.zeros(len(runs), np.int32)
    count = 1
    for weakest in (_STRICT, _LOOSE):
        parts = components(pairs, runs[:, KIND] >= weakest)
        count = _adopt_new(
            labels, count, parts.labels, parts.total, run_moments, thresholds.seed_cells
        )

    patches = _patches(runs, pairs, labels > 0, grid)
    noise = estimate_noise(totals(run_moments, *patches), grid, kinds, thresholds)
    _weigh(run_moments, runs, grid.inverse_depth, noise)

    # A rough seed ran through a gap in an edge. Its smooth patches become seeds in its place.
    moments = totals(run_moments, labels, count)
    smooth = rms_residuals(moments) <= thresholds.seed_rms
    if not smooth.all():
        labels *= smooth[labels]
        smooth_patches = rms_residuals(totals(run_moments, *patches)) <= thresholds.seed_rms
        pieces = patches.labels * smooth_patches[patches.labels]
        count = _adopt_new(labels, count, pieces, patches.total, run_moments, thresholds.seed_cells)
        moments = totals(run_moments, labels, count)

    label_lut, kept = number_by_size(moments[:, CELLS], MAX_SEEDS)
    labels = label_lut.take(labels)
    cells = paint(runs, labels, np.zeros(grid.shape, np.int32))
    return Seeds(runs, labels, cells, run_moments, moments[kept], noise)


def frame_noise(grid: Grid, flat: np.ndarray, thresholds: DepthThresholds) -> np.ndarray:
    """The noise that `find_seeds` gives if just the cells of (h, w) bool `flat` are planar."""
    kinds = flat.view(np.uint8)
    runs = find_runs(kinds, _PATCH)
    run_moments = _unweighted_moments(runs, grid.inverse_depth, grid.rays, flat.astype(np.float32))
    patches = _patches(runs, adjacent_runs(runs), np.ones(len(runs), bool), grid)
    return estimate_noise(totals(run_moments, *patches), grid, kinds, thresholds)


def _patches(runs: np.ndarray, pairs: np.ndarray, chosen: np.ndarray, grid: Grid) -> Components:
    """The (R,) `chosen` runs, cut along a lattice. Few patches span two planes, even where the
    seed that they come from does."""
    tiles = 1 + runs[:, ROW] // _PATCH * grid.shape[1] + runs[:, START] // _PATCH
    return components(pairs, tiles * chosen)


@kernel
def _kinds(
    covered: np.ndarray,
    planarity: np.ndarray,
    edges: np.ndarray,
    least_planarity: np.float32,
    loose_edge: np.float32,
    strict_edge: np.float32,
) -> np.ndarray:
    """(h, w) uint8: _STRICT, _LOOSE, or 0 for a cell that can be no seed's."""
    kinds = np.empty(covered.shape, np.uint8)
    for v in range(covered.shape[0]):
        for u in range(covered.shape[1]):
            kind = np.uint8(edges[v, u] < loose_edge) + np.uint8(edges[v, u] < strict_edge)
            kinds[v, u] = kind if covered[v, u] & (planarity[v, u] > least_planarity) else 0
    return kinds


@kernel
def _unweighted_moments(
    runs: np.ndarray, inverse_depth: np.ndarray, rays: np.ndarray, planarity: np.ndarray
) -> np.ndarray:
    """(R, MOMENTS) of each run, as if the noise were 1."""
    moments = np.zeros((len(runs), MOMENTS))
    for run in range(len(runs)):
        v = runs[run, ROW]
        add_run(
            moments[run], inverse_depth, rays, None, planarity, v, runs[run, START], runs[run, END]
        )
    return moments


@kernel
def _weigh(
    run_moments: np.ndarray, runs: np.ndarray, inverse_depth: np.ndarray, noise: np.ndarray
) -> None:
    """Weight each run's moments, in place, by the noise of a measured cell near its middle."""
    for run in range(len(runs)):
        if run_moments[run, CELLS]:
            v = runs[run, ROW]
            u = (runs[run, START] + runs[run, END]) // 2
            while inverse_depth[v, u] == 0:
                u = u + 1 if u + 1 < runs[run, END] else runs[run, START]
            weight = 1 / np.float64(noise[v, u]) ** 2
            for column in range(WEIGHT, CELLS):
                run_moments[run, column] *= weight


@kernel
def _adopt_new(
    labels: np.ndarray,  # (R,) int32 seed of each run, added to
    count: int,  # of those labels, 0 included
    parts: np.ndarray,  # (R,) int32 candidate of each run, or 0
    part_count: int,
    run_moments: np.ndarray,
    least_cells: int,
) -> int:
    """Make a seed of each part that is large enough and holds none yet. Returns the new count."""
    sizes = np.zeros(part_count)
    for run in range(len(parts)):
        sizes[parts[run]] += -np.inf if labels[run] else run_moments[run, CELLS]
    new_labels = np.empty(part_count, np.int32)
    new_labels[:] = 0
    for part in range(1, part_count):
        if sizes[part] >= least_cells:
            new_labels[part] = count
            count += 1
    for run in range(len(parts)):
        labels[run] += new_labels[parts[run]]
    return count
