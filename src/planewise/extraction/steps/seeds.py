"""Seed regions: connected cells that the network calls planar and free of edges."""

from typing import NamedTuple

import numpy as np

from planewise.extraction.steps.noise import estimate_noise
from planewise.extraction.thresholds import Tuning
from planewise.geometry.fitting import CELLS, WEIGHT, add_run, roughness
from planewise.geometry.runs import END, KIND, ROW, START, components, find_runs, neighbours, totals
from planewise.jit import kernel

MAX_SEEDS = 1000  # bounds the time of merging, which compares all pairs
_PATCH = 28  # cells along a side
_LOOSE = 1
_STRICT = 2


class Seeds(NamedTuple):
    runs: np.ndarray
    labels: np.ndarray  # (R,) of each run; 0 for none
    run_moments: np.ndarray  # (R, 12)
    moments: np.ndarray  # (N, 12) by label
    noise: np.ndarray  # (h, w)


@kernel
def find_seeds(
    inverse: np.ndarray,
    rays: np.ndarray,
    covered: np.ndarray,
    planarity: np.ndarray,
    edges: np.ndarray,
    focal: float,
    tuning: Tuning,
) -> Seeds:
    """A strict edge threshold keeps neighbouring planes apart. A looser one then adds the narrow
    faces that it left without a seed."""
    kinds = np.empty(covered.shape, np.uint8)
    least = np.float32(tuning.seed_planarity)
    strict = np.float32(tuning.seed_edge)
    loose = np.float32(tuning.narrow_edge)
    for v in range(len(kinds)):
        for u in range(covered.shape[1]):
            kind = np.uint8(edges[v, u] < loose) + np.uint8(edges[v, u] < strict)
            kinds[v, u] = kind if covered[v, u] & (planarity[v, u] > least) else 0
    runs = find_runs(kinds, _PATCH)
    pairs = neighbours(runs)
    run_moments = _plain_moments(runs, inverse, rays, planarity)

    labels = np.zeros(len(runs), np.int32)
    count = 1
    groups = np.empty(len(runs), np.int32)
    for weakest in (_STRICT, _LOOSE):
        for i in range(len(runs)):
            groups[i] = runs[i, KIND] >= weakest
        parts, found = components(pairs, groups)
        count = _adopt_new(labels, count, parts, found, run_moments, tuning.seed_cells)

    # Cut along a lattice, few pieces of a seed span two planes even where the seed does.
    for i in range(len(runs)):
        tile = 1 + runs[i, ROW] // _PATCH * covered.shape[1] + runs[i, START] // _PATCH
        groups[i] = tile if labels[i] else 0
    patches, found = components(pairs, groups)
    noise = estimate_noise(totals(run_moments, patches, found), inverse, kinds, focal, tuning)
    _weigh(run_moments, runs, inverse, noise)

    moments = totals(run_moments, labels, count)
    rough = roughness(moments)
    if rough.max() > tuning.leak:  # such seeds ran through a gap in an edge
        rough_patches = roughness(totals(run_moments, patches, found))
        for i in range(len(runs)):
            labels[i] *= rough[labels[i]] <= tuning.leak
            patches[i] *= rough_patches[patches[i]] <= tuning.leak
        count = _adopt_new(labels, count, patches, found, run_moments, tuning.seed_cells)
        moments = totals(run_moments, labels, count)

    names = np.zeros(count, np.int32)
    count = 1
    for label in np.argsort(-moments[:, CELLS])[:MAX_SEEDS]:
        if moments[label, CELLS]:
            names[label] = count
            count = count + 1
    for i in range(len(runs)):
        labels[i] = names[labels[i]]
    return Seeds(runs, labels, run_moments, totals(run_moments, labels, count), noise)


@kernel
def _plain_moments(
    runs: np.ndarray, inverse: np.ndarray, rays: np.ndarray, planarity: np.ndarray
) -> np.ndarray:
    moments = np.zeros((len(runs), 12))
    for i in range(len(runs)):
        v = runs[i, ROW]
        start = runs[i, START]
        end = runs[i, END]
        add_run(moments, i, inverse, rays, None, planarity, v, start, end)
    return moments


@kernel
def _weigh(moments: np.ndarray, runs: np.ndarray, inverse: np.ndarray, noise: np.ndarray) -> None:
    """Weight each run by the noise of a measured cell near its middle."""
    for i in range(len(runs)):
        if moments[i, CELLS]:
            v = runs[i, ROW]
            start = runs[i, START]
            end = runs[i, END]
            u = (start + end) // 2
            while inverse[v, u] == 0:
                u = u + 1 if u + 1 < end else start
            weight = 1 / np.float64(noise[v, u]) ** 2
            for k in range(WEIGHT, CELLS):
                moments[i, k] *= weight


@kernel
def _adopt_new(
    labels: np.ndarray, count: int, parts: np.ndarray, found: int, moments: np.ndarray, least: int
) -> int:
    """Make a seed of each part that is large enough and holds none yet. Returns the new count."""
    sizes = np.zeros(found)
    names = np.zeros(found, np.int32)
    for i in range(len(parts)):
        sizes[parts[i]] += -np.inf if labels[i] else moments[i, CELLS]
    for part in range(1, found):
        if sizes[part] >= least:
            names[part] = count
            count = count + 1
    for i in range(len(parts)):
        labels[i] += names[parts[i]]
    return count
