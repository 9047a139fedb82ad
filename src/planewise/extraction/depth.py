"""From the `rgbd` network's two maps to planes: seed, merge, reject, fit, grow, refine."""

from typing import NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.steps.adjacency import Maps
from planewise.extraction.steps.boundaries import refine
from planewise.extraction.steps.classifiers import Classifiers, classify, shipped_classifiers
from planewise.extraction.steps.creases import straighten
from planewise.extraction.steps.growth import grow, inlier_tolerance
from planewise.extraction.steps.holes import bridge_gaps, fill_holes
from planewise.extraction.steps.merging import RegionGraph, Trace
from planewise.extraction.steps.region_features import describe_regions
from planewise.extraction.steps.seeds import Seeds, find_seeds
from planewise.extraction.steps.statistics import PlaneTable, tabulate
from planewise.extraction.thresholds import DEPTH, DepthThresholds
from planewise.geometry.fitting import CELLS, PLANARITY, rms_residuals, robust_run_fits
from planewise.geometry.grid import Grid
from planewise.geometry.labelmaps import number_by_size
from planewise.geometry.runs import paint
from planewise.jit import kernel

_MOST_SLACK = 3  # times the tolerance, for a rough surface


class Regions(NamedTuple):
    """What became of the seeds. All but `moments` are indexed by a seed's label."""

    features: np.ndarray  # (N, F) of the region that has this label, once neighbours have merged
    curved: np.ndarray  # (N,) bool
    plane: np.ndarray  # (N,) int32 its label in the result, or 0
    moments: np.ndarray  # (P, MOMENTS) of the planes, largest first


class GridPlanes(NamedTuple):
    """Planes on the grid, before their boundaries are finished."""

    cells: np.ndarray  # (h, w) int32 labels
    fits: np.ndarray  # (P, 3) by label
    scores: np.ndarray  # (P,) from 0 to 1
    planarity: np.ndarray  # (h, w) float32 probability
    noise: np.ndarray  # (h, w) float32 1/metres
    tolerance: np.ndarray  # (h, w) float32 1/metres


def find_planes(
    depth: np.ndarray,
    camera: Camera,
    grid: Grid,
    planarity: np.ndarray,
    edges: np.ndarray,
    thresholds: DepthThresholds = DEPTH,
    threads: int = 1,
) -> tuple[np.ndarray, PlaneTable]:
    """Labels at the size of `camera`, and their planes, largest first.

    `grid` is the binned `depth`. `planarity` and `edges` are (h, w) float32 probabilities on it.
    """
    covered = bridge_gaps(grid.inverse_depth)
    seeds = find_seeds(grid, covered, planarity, edges, thresholds)
    maps = Maps(grid.inverse_depth, grid.rays, seeds.noise, planarity, edges)
    regions = merge_and_classify(seeds, maps, grid.focal, shipped_classifiers(), thresholds)

    # Only the seeds are fitted: sensors smear depth at edges.
    moments = regions.moments
    plane_of_run = regions.plane.take(seeds.labels)
    fits = robust_run_fits(seeds.run_moments, plane_of_run, moments)
    scores = np.minimum(moments[:, PLANARITY] / np.maximum(moments[:, CELLS], 1), 1)

    tolerance = inlier_tolerance(grid, seeds.noise, thresholds)
    seed_shares = np.where(regions.curved, np.float32(thresholds.curved_tolerance), np.float32(1))
    growth_tolerance = _growth_tolerance(
        tolerance, seeds.cells, seed_shares, covered, planarity, thresholds.grow_planarity
    )
    slack = rms_residuals(moments).clip(1, _MOST_SLACK)  # a rough surface keeps its pixels
    cells = paint(seeds.runs, plane_of_run, np.zeros(grid.shape, np.int32))
    cells = grow(
        cells,
        fits,
        slack,
        grid.inverse_depth,
        grid.rays,
        growth_tolerance,
        edges,
        thresholds.grow_edge,
    )
    planes = GridPlanes(cells, fits, scores, planarity, seeds.noise, tolerance)
    return finish_planes(planes, grid, depth, camera, thresholds, threads)


def merge_and_classify(
    seeds: Seeds,
    maps: Maps,
    focal: float,
    classifiers: Classifiers,
    thresholds: DepthThresholds,
    trace: Trace | None = None,
) -> Regions:
    """Merge neighbours, drop what is curved, merge across occluders, and keep the sure planes."""
    graph = RegionGraph(seeds.cells, seeds.moments, maps, focal, trace)
    graph.merge_adjacent(classifiers.near, thresholds.merge_near)

    features = describe_regions(
        seeds.runs, graph.owner.take(seeds.labels), graph.moments, maps, focal
    )
    flatness = np.where(graph.moments[:, CELLS] > 0, classify(classifiers.flat, features), -np.inf)
    curved = flatness[graph.owner] < thresholds.curved
    curved[0] = False
    graph.drop(curved)

    graph.merge_separated(classifiers.apart, thresholds.merge_apart, thresholds.see_through)

    # The smaller a region is, the surer the classifier must be.
    sizes = graph.moments[:, CELLS] / thresholds.plane_cells
    required = thresholds.small_plane - thresholds.size_discount * np.log(np.maximum(sizes, 1))
    label_lut, kept = number_by_size(sizes * ((sizes >= 1) & (flatness > required)), len(sizes))
    return Regions(features, curved, label_lut[graph.owner], graph.moments[kept])


def finish_planes(
    planes: GridPlanes,
    grid: Grid,
    depth: np.ndarray,
    camera: Camera,
    thresholds: DepthThresholds,
    threads: int = 1,
) -> tuple[np.ndarray, PlaneTable]:
    """Fill holes, straighten creases, and refine the labels to the size of `camera`."""
    cells, fits, scores, planarity, noise, tolerance = planes
    fill_holes(
        cells, grid.inverse_depth, planarity, thresholds.hole_cells, thresholds.measured_weight
    )
    sides = straighten(cells, fits, grid.rays, grid.camera, noise, thresholds)
    labels = refine(
        cells, fits, sides, tolerance, planarity, grid.step, depth, camera, thresholds, threads
    )
    return tabulate(labels, fits, scores, depth, camera)


@kernel
def _growth_tolerance(
    tolerance: np.ndarray,  # (h, w) float32
    seed_cells: np.ndarray,  # (h, w) int32 labels of the seeds
    seed_shares: np.ndarray,  # (N,) float32 share of the tolerance that is left on each seed
    covered: np.ndarray,  # (h, w) bool
    planarity: np.ndarray,  # (h, w) float32
    least_planarity: float,
) -> np.ndarray:
    """(h, w) float32: narrower where the surface looks curved, and 0 where no plane may grow."""
    narrowed = np.empty(tolerance.shape, np.float32)
    for v in range(tolerance.shape[0]):
        for u in range(tolerance.shape[1]):
            narrowed[v, u] = seed_shares[np.uint32(seed_cells[v, u])]
        for u in range(tolerance.shape[1]):
            may_join = covered[v, u] & (planarity[v, u] > np.float32(least_planarity))
            narrowed[v, u] *= tolerance[v, u] * np.sqrt(planarity[v, u]) * np.float32(may_join)
    return narrowed
