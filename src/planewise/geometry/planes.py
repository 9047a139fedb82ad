"""From the network's two maps to planes: seed, merge, reject, fit, grow, refine."""

import numpy as np

from planewise.core.camera import Camera
from planewise.core.segmentation import PlaneData
from planewise.geometry.boundaries import refine
from planewise.geometry.creases import straighten
from planewise.geometry.curvature import bending
from planewise.geometry.fitting import CELLS, PLANARITY, robust_fits, roughness, solve_all
from planewise.geometry.grid import Grid
from planewise.geometry.growth import grow
from planewise.geometry.holes import bridge_gaps, fill_holes
from planewise.geometry.labelmaps import keep_largest, relabel
from planewise.geometry.measure import describe
from planewise.geometry.merging import merge_apart, merge_touching
from planewise.geometry.seeds import MAX_SEEDS, find_seeds
from planewise.geometry.tuning import TUNING, Tuning

_MOST_SLACK = 3


def find_planes(
    depth: np.ndarray,
    camera: Camera,
    grid: Grid,
    planarity: np.ndarray,
    edges: np.ndarray,
    tuning: Tuning = TUNING,
) -> tuple[np.ndarray, list[PlaneData]]:
    """Labels at the size of `camera`, and their planes, largest first.

    `grid` is the binned `depth`. `planarity` and `edges` are (h, w) float32 probabilities on it.
    """
    inverse, rays, covered = grid.inverse, grid.rays, bridge_gaps(grid.inverse)
    seeds, moments, noise = find_seeds(grid, covered, planarity, edges, tuning)
    tolerance = (
        reach_of(grid, noise, tuning)
        * np.sqrt(planarity)
        * (covered & (planarity > tuning.grow_planarity))
    )

    def grown(seeds: np.ndarray, moments: np.ndarray, fits: np.ndarray) -> np.ndarray:
        slack = np.clip(roughness(moments), 1, _MOST_SLACK)  # a rough surface keeps its own pixels
        return grow(seeds, fits, slack, inverse, rays, tolerance, edges, tuning.grow_edge)

    # Growth shows which seeds touch. Only the seeds are fitted: sensors smear depth at edges.
    regions = grown(seeds, moments, solve_all(moments))
    owner = merge_touching(regions, moments, edges, tuning)
    seeds, regions = relabel(seeds, owner), relabel(regions, owner)
    curved = _curved(seeds, moments, grid, noise, tuning)
    moments[curved] = 0
    tolerance *= np.where(curved, tuning.curved_reach, 1).astype(np.float32).take(regions)
    seeds = relabel(seeds, merge_apart(regions, moments, inverse, rays, noise, tuning))
    seeds, moments = keep_largest(
        seeds, moments, moments[:, CELLS] * _convincing(moments, tuning), MAX_SEEDS
    )

    fits = robust_fits(seeds, solve_all(moments), inverse, rays, noise)
    cells, scores = grown(seeds, moments, fits), _scores(moments)
    return finish_planes(cells, fits, scores, planarity, noise, grid, depth, camera, tuning)


def reach_of(grid: Grid, noise: np.ndarray, tuning: Tuning) -> np.ndarray:
    """(h, w) how far from its plane each cell may lie, in inverse depth."""
    least = grid.inverse * np.float32(tuning.reach_cells / grid.focal)
    most = np.maximum(grid.inverse * np.float32(tuning.reach_cap), noise)
    return np.minimum(np.maximum(noise * np.float32(tuning.reach), least), most)


def finish_planes(
    cells: np.ndarray,
    fits: np.ndarray,
    scores: np.ndarray,
    planarity: np.ndarray,
    noise: np.ndarray,
    grid: Grid,
    depth: np.ndarray,
    camera: Camera,
    tuning: Tuning,
) -> tuple[np.ndarray, list[PlaneData]]:
    """Fill holes, straighten creases, and refine the (h, w) labels to the size of `camera`."""
    fill_holes(cells, grid.inverse, planarity, tuning)
    sides = straighten(cells, fits, grid.rays, (grid.camera.fx, grid.camera.fy), noise, tuning)
    pixel_reach = reach_of(grid, noise, tuning) * tuning.pixel_reach
    rim_cost = tuning.rim * planarity**2 - 0.1
    labels = refine(cells, fits, sides, pixel_reach, rim_cost, grid, depth, camera)
    return describe(labels, fits, scores, depth, camera)


def _scores(moments: np.ndarray) -> np.ndarray:
    return np.minimum(moments[:, PLANARITY] / np.maximum(moments[:, CELLS], 1), 1)


def _curved(
    seeds: np.ndarray, moments: np.ndarray, grid: Grid, noise: np.ndarray, tuning: Tuning
) -> np.ndarray:
    """(N,) whether the depth or the network says that a region is not flat."""
    turn, explained = bending(seeds, moments, solve_all(moments), grid.inverse, grid.rays, noise)
    bent = (turn > tuning.turn) & (explained > tuning.explained)
    doubt = (1 - _scores(moments)) * np.maximum(roughness(moments), 0.5) ** tuning.rough_doubt
    doubt *= np.exp(tuning.bent_doubt * np.minimum(turn, 1) * explained)
    return (bent | (doubt > 1 - tuning.planarity)) & (moments[:, CELLS] > 0)


def _convincing(moments: np.ndarray, tuning: Tuning) -> np.ndarray:
    """(N,) whether a region is a plane. The smaller it is, the surer the network must be."""
    size = moments[:, CELLS] / tuning.plane_cells
    doubt_allowed = (1 - tuning.small_planarity) * size**tuning.smallness
    return (size >= 1) & (1 - _scores(moments) <= doubt_allowed)
