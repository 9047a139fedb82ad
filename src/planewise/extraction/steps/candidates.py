"""From seeds to grown planes, of which the last classifier then accepts some."""

from typing import NamedTuple

import numpy as np

from planewise.extraction.steps.classifiers import Classifiers, classify
from planewise.extraction.steps.growth import grow, inlier_tolerance
from planewise.extraction.steps.merging import RegionGraph, Trace
from planewise.extraction.steps.plane_features import describe_planes
from planewise.extraction.steps.probes import Maps
from planewise.extraction.steps.region_features import describe_regions
from planewise.extraction.steps.seeds import Seeds
from planewise.extraction.thresholds import DepthThresholds
from planewise.geometry.fitting import (
    CELLS,
    centre,
    fit_of,
    predict,
    region_moments,
    rms_residuals,
    robust_run_fits,
)
from planewise.geometry.grid import Grid
from planewise.geometry.labelmaps import number_by_size
from planewise.geometry.runs import paint, totals
from planewise.jit import kernel

_MOST_SLACK = 3  # times the tolerance, for a rough surface


class Candidates(NamedTuple):
    """The planes that the seeds have grown to. The last classifier has yet to accept them."""

    cells: np.ndarray  # (h, w) int32 labels, as they grew
    owner: np.ndarray  # (P,) int32 the label that each has merged into, which indexes the rest
    fits: np.ndarray  # (P, 3)
    slack: np.ndarray  # (P,) on the tolerance
    moments: np.ndarray  # (P, MOMENTS) of the cells
    features: np.ndarray  # (P, plane_features.COUNT)
    tolerance: np.ndarray  # (h, w) float32 1/metres
    growth_tolerance: np.ndarray  # the same, narrowed where the surface looks curved
    region_features: np.ndarray  # (N, F) by a seed's label, once neighbours had merged


def grow_candidates(
    seeds: Seeds,
    maps: Maps,
    covered: np.ndarray,  # (h, w) bool: the cells that may be part of a plane
    grid: Grid,
    classifiers: Classifiers,
    thresholds: DepthThresholds,
    trace: Trace | None = None,
) -> Candidates:
    """Merge neighbours, drop what is plainly curved, merge across occluders, fit and grow."""
    graph = RegionGraph(seeds.cells, seeds.moments, maps, grid.focal, trace)
    graph.merge_adjacent(classifiers.near, thresholds.merge_near)

    region_of_run = graph.owner.take(seeds.labels)
    region_features = describe_regions(seeds.runs, region_of_run, graph.moments, maps, grid.focal)
    curved = classify(classifiers.flat, region_features)[graph.owner] < thresholds.curved
    curved[0] = False
    graph.drop(curved)

    graph.merge_separated(classifiers.apart, thresholds.merge_apart, thresholds.see_through)

    # Only the seeds are fitted: sensors smear depth at edges.
    sizes = graph.moments[:, CELLS]
    label_lut, regions = number_by_size(sizes * (sizes >= thresholds.plane_cells), len(sizes))
    seed_moments = graph.moments[regions]
    plane_of_run = label_lut[graph.owner].take(seeds.labels)
    fits = robust_run_fits(seeds.run_moments, plane_of_run, seed_moments)
    _release_strays(plane_of_run, seeds.run_moments, fits, thresholds.most_tolerance)

    tolerance = inlier_tolerance(grid, seeds.noise, thresholds)
    seed_shares = np.where(curved, np.float32(thresholds.curved_tolerance), np.float32(1))
    limits = np.float32(thresholds.grow_planarity), np.float32(thresholds.smooth_edge)
    narrowed = _growth_tolerance(
        tolerance, seeds.cells, seed_shares, covered, maps.planarity, maps.edges, limits
    )
    slack = _slack(seed_moments)
    cells = paint(seeds.runs, plane_of_run, np.zeros(grid.shape, np.int32))
    cells = grow(
        cells,
        fits,
        slack,
        maps.inverse_depth,
        maps.rays,
        narrowed,
        maps.edges,
        thresholds.grow_edge,
    )

    moments = region_moments(
        cells, len(fits), maps.inverse_depth, maps.rays, maps.noise, maps.planarity
    )

    # Only now is the whole boundary between two planes known. Where a sensor bends one surface,
    # the pieces fit no one plane, but there is neither a jump nor a crease between them.
    grown = RegionGraph(cells, moments, maps, grid.focal, trace)
    grown.merge_adjacent(classifiers.touching, thresholds.merge_touching)
    seed_moments = totals(seed_moments, grown.owner, len(fits))
    fits = robust_run_fits(seeds.run_moments, grown.owner.take(plane_of_run), seed_moments)
    features = describe_planes(
        region_features[regions], seed_moments, grown.moments, fits, grid.focal
    )
    slack = _slack(seed_moments)
    return Candidates(
        cells,
        grown.owner,
        fits,
        slack,
        grown.moments,
        features,
        tolerance,
        narrowed,
        region_features,
    )


def _slack(seed_moments: np.ndarray) -> np.ndarray:
    """(P,) on the tolerance, so that a rough surface keeps its pixels."""
    return rms_residuals(seed_moments).clip(1, _MOST_SLACK)


@kernel
def _release_strays(
    labels: np.ndarray, run_moments: np.ndarray, fits: np.ndarray, most_ratio: float
) -> None:
    """Clear the (R,) labels of the runs that lie off their plane by over this share of their depth.

    A large seed that has leaked a little, such as a wall onto a noisy floor, still fits well.
    """
    for run in range(len(labels)):
        if labels[run] and run_moments[run, CELLS]:
            x, y, w = centre(run_moments[run])
            if abs(w - predict(fit_of(fits, labels[run]), x, y)) > most_ratio * w:
                labels[run] = 0


@kernel
def _growth_tolerance(
    tolerance: np.ndarray,  # (h, w) float32
    seed_cells: np.ndarray,  # (h, w) int32 labels of the seeds
    seed_shares: np.ndarray,  # (N,) float32 share of the tolerance that is left on each seed
    covered: np.ndarray,  # (h, w) bool
    planarity: np.ndarray,  # (h, w) float32
    edges: np.ndarray,  # (h, w) float32
    limits: tuple[np.float32, np.float32],  # the least planarity, and the highest edge below that
) -> np.ndarray:
    """(h, w) float32: narrower where the surface looks curved, and 0 where no plane may grow.

    Noise can make a patch of floor look curved. Unlike a curved thing, it has no edge around it.
    """
    least_planarity, smooth_edge = limits
    narrowed = np.empty(tolerance.shape, np.float32)
    for v in range(tolerance.shape[0]):
        for u in range(tolerance.shape[1]):
            narrowed[v, u] = seed_shares[np.uint32(seed_cells[v, u])]
        for u in range(tolerance.shape[1]):
            plausible = (planarity[v, u] > least_planarity) | (edges[v, u] < smooth_edge)
            share = np.sqrt(max(planarity[v, u], least_planarity))
            narrowed[v, u] *= tolerance[v, u] * share * np.float32(covered[v, u] & plausible)
    return narrowed
