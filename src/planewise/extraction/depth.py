"""From the network's two maps to planes: seed, merge, reject, fit, grow, refine."""

from typing import NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.steps.adjacency import Maps, far_links, near_links
from planewise.extraction.steps.boundaries import refine
from planewise.extraction.steps.classifiers import Judges, shipped_judges
from planewise.extraction.steps.creases import straighten
from planewise.extraction.steps.curvature import describe_regions, flatness
from planewise.extraction.steps.growth import grow
from planewise.extraction.steps.holes import bridge_gaps, fill_holes
from planewise.extraction.steps.merging import NO_RECORD, merge
from planewise.extraction.steps.seeds import Seeds, find_seeds
from planewise.extraction.steps.statistics import PlaneTable, describe
from planewise.extraction.thresholds import TUNING, Tuning
from planewise.geometry.fitting import CELLS, PLANARITY, robust_run_fits, roughness
from planewise.geometry.grid import Grid
from planewise.geometry.runs import paint
from planewise.jit import kernel

_MOST_SLACK = 3


class Regions(NamedTuple):
    """What became of the seeds. All but `planes` are by a seed's label."""

    first_owner: np.ndarray  # its region, once neighbours have merged
    features: np.ndarray  # of that region, if it has this label
    curved: np.ndarray
    plane: np.ndarray  # its label in the result, or 0
    planes: np.ndarray  # (P, 12) moments, largest first


def find_planes(
    depth: np.ndarray,
    camera: Camera,
    grid: Grid,
    planarity: np.ndarray,
    edges: np.ndarray,
    tuning: Tuning = TUNING,
    threads: int = 1,
) -> tuple[np.ndarray, PlaneTable]:
    """Labels at the size of `camera`, and their planes, largest first.

    `grid` is the binned `depth`. `planarity` and `edges` are (h, w) float32 probabilities on it.
    """
    cells, fits, scores, noise, reach = _plane_cells(
        grid.inverse,
        grid.rays,
        bridge_gaps(grid.inverse),
        planarity,
        edges,
        grid.focal,
        shipped_judges(),
        tuning,
        NO_RECORD,
    )
    return finish_planes(
        cells, fits, scores, planarity, noise, reach, grid, depth, camera, tuning, threads
    )


@kernel
def _plane_cells(
    inverse: np.ndarray,
    rays: np.ndarray,
    covered: np.ndarray,
    planarity: np.ndarray,
    edges: np.ndarray,
    focal: float,
    judges: Judges,
    tuning: Tuning,
    unused: np.ndarray,
) -> tuple[np.ndarray, ...]:
    seeds = find_seeds(inverse, rays, covered, planarity, edges, focal, tuning)
    maps = Maps(inverse, rays, seeds.noise, planarity, edges)
    regions = judge_seeds(seeds, maps, focal, judges, tuning, unused, unused)
    labels = regions.plane[seeds.labels]
    moments = regions.planes
    fits = robust_run_fits(seeds.run_moments, labels, moments)

    reach = reach_of(inverse, seeds.noise, focal, tuning)
    tolerance = np.ones_like(inverse)
    paint(seeds.runs, regions.curved[seeds.labels] * np.float32(tuning.curved_reach), tolerance)
    for v in range(inverse.shape[0]):
        for u in range(inverse.shape[1]):
            joins = covered[v, u] & (planarity[v, u] > np.float32(tuning.grow_planarity))
            tolerance[v, u] *= reach[v, u] * np.sqrt(planarity[v, u]) * np.float32(joins)
    slack = roughness(moments)
    scores = np.zeros(len(moments))
    for label in range(1, len(moments)):
        slack[label] = min(max(slack[label], 1), _MOST_SLACK)  # a rough surface keeps its pixels
        scores[label] = min(moments[label, PLANARITY] / moments[label, CELLS], 1)
    # Only the seeds were fitted: sensors smear depth at edges.
    cells = paint(seeds.runs, labels, np.zeros(inverse.shape, np.int32))
    cells = grow(cells, fits, slack, inverse, rays, tolerance, edges, tuning.grow_edge)
    return cells, fits, scores, seeds.noise, reach


@kernel
def judge_seeds(
    seeds: Seeds,
    maps: Maps,
    focal: float,
    judges: Judges,
    tuning: Tuning,
    near_record: np.ndarray,
    far_record: np.ndarray,
) -> Regions:
    """Merge neighbours, drop what is curved, merge across occluders, and keep the sure planes."""
    runs = seeds.runs
    moments = seeds.moments.copy()
    cells = paint(runs, seeds.labels, np.zeros(maps.inverse.shape, np.int32))
    near, rims = near_links(cells, moments, maps)
    first = merge(near, moments, judges.near, tuning.merge_near, True, focal, near_record)
    features = describe_regions(runs, first[seeds.labels], moments, maps.inverse, maps.rays, focal)
    odds = flatness(features, moments, judges.flat)
    curved = np.zeros(len(odds), np.float32)
    kept = np.zeros(len(odds), np.int32)
    for label in range(1, len(odds)):
        curved[label] = odds[first[label]] < tuning.curved
        if curved[label]:
            moments[label] = 0
    far = far_links(near, rims, first, moments, maps, tuning.see_through)
    second = merge(far, moments, judges.apart, tuning.merge_apart, False, focal, far_record)

    planes = np.zeros_like(moments)
    count = 1
    for label in np.argsort(-moments[:, CELLS]):
        size = moments[label, CELLS] / tuning.plane_cells
        # The smaller it is, the surer the judge must be.
        if size >= 1 and odds[label] > tuning.small_plane - tuning.smallness * np.log(size):
            for k in range(moments.shape[1]):
                planes[count, k] = moments[label, k]
            kept[label] = count
            count = count + 1
    return Regions(first, features, curved, kept[second[first]], planes[:count])


@kernel
def reach_of(inverse: np.ndarray, noise: np.ndarray, focal: float, tuning: Tuning) -> np.ndarray:
    """(h, w) how far from its plane each cell may lie, in inverse depth."""
    least = np.float32(tuning.reach_cells / focal)
    most = np.float32(tuning.reach_cap)
    reach = np.empty_like(noise)
    times = np.float32(tuning.reach)
    for v in range(reach.shape[0]):
        for u in range(reach.shape[1]):
            w = inverse[v, u]
            unit = noise[v, u]
            reach[v, u] = min(max(unit * times, w * least), max(w * most, unit))
    return reach


def finish_planes(
    cells: np.ndarray,
    fits: np.ndarray,
    scores: np.ndarray,
    planarity: np.ndarray,
    noise: np.ndarray,
    reach: np.ndarray,
    grid: Grid,
    depth: np.ndarray,
    camera: Camera,
    tuning: Tuning,
    threads: int = 1,
) -> tuple[np.ndarray, PlaneTable]:
    """Fill holes, straighten creases, and refine the (h, w) labels to the size of `camera`."""
    fill_holes(cells, grid.inverse, planarity, tuning.hole_cells, tuning.speck_weight)
    sides = straighten(cells, fits, grid.rays, (grid.camera.fx, grid.camera.fy), noise, tuning)
    labels = refine(cells, fits, sides, reach, planarity, grid, depth, camera, tuning, threads)
    return describe(labels, fits, scores, depth, camera)
