"""From the `rgbd` network's two maps to planes: seed, merge, fit, grow, accept, refine."""

import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.parameters import Parameters
from planewise.extraction.steps.candidates import grow_candidates
from planewise.extraction.steps.classifiers import classify
from planewise.extraction.steps.finishing import GridPlanes, finish_planes
from planewise.extraction.steps.growth import grow
from planewise.extraction.steps.holes import bridge_gaps
from planewise.extraction.steps.probes import Maps
from planewise.extraction.steps.seeds import find_seeds
from planewise.extraction.steps.statistics import PlaneTable
from planewise.geometry.fitting import (
    CELLS,
    PLANARITY,
)
from planewise.geometry.grid import Grid
from planewise.geometry.labelmaps import number_by_size, relabel

_SMALL_PLANE = 50  # cells
_SURELY_PLANAR = 0.9  # probability


def find_planes(
    depth: np.ndarray,
    camera: Camera,
    grid: Grid,
    planarity: np.ndarray,
    edges: np.ndarray,
    parameters: Parameters,
    threads: int = 1,
) -> tuple[np.ndarray, PlaneTable]:
    """Labels at the size of `camera`, and their planes, largest first.

    `grid` is the binned `depth`. `planarity` and `edges` are (h, w) float32 probabilities on it.
    """
    classifiers, thresholds = parameters
    covered = bridge_gaps(grid.inverse_depth)
    seeds = find_seeds(grid, covered, planarity, edges, thresholds)
    maps = Maps(grid.inverse_depth, grid.rays, seeds.noise, planarity, edges)
    candidates = grow_candidates(seeds, maps, covered, grid, classifiers, thresholds)

    # The smaller a plane is, the surer the classifier must be.
    sizes = np.maximum(candidates.moments[:, CELLS], 1)
    required = thresholds.small_plane - thresholds.size_discount * np.log(sizes / _SMALL_PLANE)
    accepted = classify(classifiers.grown, candidates.features) > required
    label_lut, kept = number_by_size(candidates.moments[:, CELLS] * accepted, len(sizes))
    fits = candidates.fits[kept]
    scores = np.minimum(candidates.moments[kept, PLANARITY] / sizes[kept], 1)

    # Their neighbours may take the cells of rejected fragments, but not of what looks curved.
    freed = candidates.growth_tolerance * ((candidates.cells > 0) & (planarity > _SURELY_PLANAR))
    cells = relabel(candidates.cells, label_lut[candidates.owner])  # in place, so after `freed`
    if candidates.moments[~accepted, CELLS].any():
        slack = candidates.slack[kept]
        cells = grow(
            cells, fits, slack, grid.inverse_depth, grid.rays, freed, edges, thresholds.grow_edge
        )
    planes = GridPlanes(cells, fits, scores, planarity, seeds.noise, candidates.tolerance)
    return finish_planes(planes, grid, depth, camera, thresholds, threads)
