"""From the network's two maps to planes: seed, merge, reject, grow, fit, refine."""

import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.boundaries import fill_holes, refine
from planewise.geometry.curvature import bending
from planewise.geometry.fitting import CELLS, region_moments, robust_fits, solve_all, misfit
from planewise.geometry.grid import Grid, rays_of
from planewise.geometry.growth import grow
from planewise.geometry.merging import merge_apart, merge_touching
from planewise.geometry.noise import estimate_noise
from planewise.geometry.seeds import find_seeds
from planewise.geometry.tuning import Tuning


def find_planes(depth, camera, grid, planarity, edges, tuning=Tuning(), dbg=None):
    inverse, rays = grid.inverse, grid.rays
    valid = inverse > 0
    seeds, count = find_seeds(valid, planarity, edges, tuning)
    noise = estimate_noise(grid, seeds, count, tuning.least_noise)
    moments = region_moments(seeds, count, inverse, rays, noise)
    reach = noise * np.float32(tuning.reach)
    tolerance = reach * (valid & (planarity > tuning.grow_planarity))
    regions = grow(seeds, solve_all(moments), inverse, rays, tolerance, edges, tuning.grow_edge)
    if dbg is not None: dbg.update(seeds=seeds,regions=regions,noise=noise)
    owner = merge_touching(regions, moments, edges, tuning)
    seeds, regions = owner[seeds], owner[regions]
    cells = moments[:, CELLS]
    score = np.bincount(seeds.ravel(), planarity.ravel(), count) / np.maximum(cells, 1)
    turn, explained = bending(seeds, moments, solve_all(moments), inverse, rays, noise)
    bad = (score < tuning.planarity) | ((turn > tuning.turn) & (explained > 0.6))
    moments[bad] = 0
    total = score * moments[:, CELLS]
    owner = merge_apart(regions, moments, inverse, rays, noise, tuning)
    score = np.bincount(owner, total, count) / np.maximum(cells, 1)
    need = tuning.planarity + (tuning.small_planarity - tuning.planarity) * np.sqrt(tuning.plane_cells / np.maximum(cells, 1))
    keep = (cells >= tuning.plane_cells) & (score >= need)
    names = (np.cumsum(keep) * keep).astype(np.int32)[owner]
    keep[0] = True
    seeds = names[seeds]
    fits = robust_fits(seeds, solve_all(moments[keep]), inverse, rays, noise)
    cells = grow(seeds, fits, inverse, rays, tolerance, edges, tuning.grow_edge)
    fill_holes(cells, ~valid, tuning.hole_cells)
    fill_holes(cells, valid|~valid, 8)
    labels = refine(cells, fits, reach * np.float32(grid.step**0.5), grid.step, depth, rays_of(camera))
    return labels, fits
