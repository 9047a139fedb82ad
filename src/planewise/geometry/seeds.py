"""Seed regions: connected cells that the network calls planar and free of edges."""

import cv2
import numpy as np

from planewise.geometry.jit import kernel
from planewise.geometry.tuning import Tuning


def find_seeds(
    valid: np.ndarray, planarity: np.ndarray, edges: np.ndarray, tuning: Tuning
) -> tuple[np.ndarray, int]:
    """(h, w) int32 labels, and one more than the highest.

    A strict edge threshold keeps neighbouring planes apart. Looser ones then add the narrow
    faces that it left without a seed.
    """
    usable = valid & (planarity > tuning.seed_planarity)
    seeds, count = np.zeros(valid.shape, np.int32), 1
    for threshold in tuning.seed_edges:
        mask = (usable & (edges < threshold)).view(np.uint8)
        found, parts = cv2.connectedComponents(mask, connectivity=4)
        count = _adopt_new(seeds, count, parts, found, tuning.seed_cells)
    return seeds, count


@kernel
def _adopt_new(seeds: np.ndarray, count: int, parts: np.ndarray, found: int, least: int) -> int:
    """Make a seed of each part that is large enough and holds none yet."""
    flat_seeds, flat_parts = seeds.ravel(), parts.ravel()
    sizes, taken = np.zeros(found, np.int32), np.zeros(found, np.bool_)
    for i in range(len(flat_parts)):
        if flat_seeds[i]:
            taken[flat_parts[i]] = True
        elif flat_parts[i]:
            sizes[flat_parts[i]] += 1
    names = np.zeros(found, np.int32)
    for part in range(1, found):
        if sizes[part] >= least and not taken[part]:
            names[part], count = count, count + 1
    for i in range(len(flat_parts)):
        flat_seeds[i] += names[flat_parts[i]]
    return count
