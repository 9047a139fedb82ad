"""Seed regions: connected cells that the network calls planar and free of edges."""

import cv2
import numpy as np

from planewise.geometry.fitting import CELLS, region_moments, roughness
from planewise.geometry.grid import Grid
from planewise.geometry.jit import kernel
from planewise.geometry.labelmaps import keep_largest, region_means, relabel, run_end
from planewise.geometry.noise import estimate_noise, local_grain
from planewise.geometry.tuning import Tuning

MAX_SEEDS = 1000  # bounds the time of merging, which compares all pairs
_PATCH = 28  # cells along a side


def find_seeds(
    grid: Grid, covered: np.ndarray, planarity: np.ndarray, edges: np.ndarray, tuning: Tuning
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels (h, w), their moments with the summed planarity appended, and the noise (h, w).

    A strict edge threshold keeps neighbouring planes apart. A looser one then adds the narrow
    faces that it left without a seed.
    """
    usable = covered & (planarity > tuning.seed_planarity)
    seeds, count = np.zeros(covered.shape, np.int32), 1
    strict, loose = usable & (edges < tuning.seed_edge), usable & (edges < tuning.narrow_edge)
    for inside in (strict, loose):
        count = _adopt_new(seeds, count, *_components(inside), tuning.seed_cells)

    noise, patches, found = frame_noise(grid, seeds > 0, loose, tuning)
    moments = region_moments(seeds, count, grid.inverse, grid.rays, noise)
    leaky = roughness(moments) > tuning.leak
    if leaky.any():  # these ran through a gap in an edge, and are replaced by their flat patches
        rough = (
            roughness(region_moments(patches, found, grid.inverse, grid.rays, noise)) > tuning.leak
        )
        seeds, patches = _without(seeds, leaky), _without(patches, rough)
        count = _adopt_new(seeds, count, patches, found, tuning.seed_cells)
        moments = region_moments(seeds, count, grid.inverse, grid.rays, noise)

    cells = moments[:, CELLS]
    moments = np.column_stack([moments, cells * region_means(seeds, count, planarity)])
    return *keep_largest(seeds, moments, cells * (cells >= tuning.seed_cells), MAX_SEEDS), noise


def frame_noise(
    grid: Grid, inside: np.ndarray, flat: np.ndarray, tuning: Tuning
) -> tuple[np.ndarray, np.ndarray, int]:
    """The (h, w) noise, from the cells `inside` planes, and the patches that it was measured on."""
    patches, found = lattice_patches(inside, _PATCH)
    plain = region_moments(patches, found, grid.inverse, grid.rays, np.ones_like(grid.inverse))
    model = estimate_noise(plain, grid.focal, tuning)
    return model(grid.inverse, local_grain(grid.inverse, flat)), patches, found


def lattice_patches(mask: np.ndarray, side: int) -> tuple[np.ndarray, int]:
    """Cut along a lattice, few pieces of a mask span two planes even where the mask does."""
    mask = mask.copy()
    mask[side - 1 :: side] = mask[:, side - 1 :: side] = False
    return _components(mask)


def _components(mask: np.ndarray) -> tuple[np.ndarray, int]:
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return labels, count


def _without(labels: np.ndarray, dropped: np.ndarray) -> np.ndarray:
    return relabel(labels, np.arange(len(dropped), dtype=np.int32) * ~dropped)


@kernel
def _adopt_new(seeds: np.ndarray, count: int, parts: np.ndarray, found: int, least: int) -> int:
    """Make a seed of each part that is large enough and holds none yet. Returns the new count."""
    sizes, taken = np.zeros(found, np.int32), np.zeros(found, np.int32)
    for v in range(parts.shape[0]):
        end = 0
        while end < parts.shape[1]:
            part, start = parts[v, end], end
            end, held = run_end(parts, v, start), 0
            for u in range(np.uint64(start), np.uint64(end)):
                held |= seeds[v, u]
            sizes[part] += end - start
            taken[part] |= held
    names = np.zeros(found, np.int32)
    for part in range(1, found):
        if sizes[part] >= least and not taken[part]:
            names[part], count = count, count + 1
    for v in range(parts.shape[0]):
        for u in range(parts.shape[1]):
            seeds[v, u] += names[np.uint32(parts[v, u])]
    return count
