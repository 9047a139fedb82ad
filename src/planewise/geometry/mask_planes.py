"""From a network's masks and measured depth to planes, at most one for each mask."""

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.segmentation import Plane
from planewise.geometry.fitting import CELLS, region_moments, residuals, solve_all
from planewise.geometry.grid import Grid
from planewise.geometry.growth import grow
from planewise.geometry.holes import bridge_gaps
from planewise.geometry.labelmaps import relabel, without_specks
from planewise.geometry.merging import merge_touching
from planewise.geometry.planes import finish_planes, reach_of
from planewise.geometry.seeds import frame_noise
from planewise.geometry.surfaces import fit_labels
from planewise.geometry.tuning import TUNING

_DUPLICATE = 0.5  # share of a mask that better ones may cover
_SLACK = 2.0  # over the reach of the `rgbd` model, which has finer seeds
_MARGIN = 15  # cells: the window within which a plane may grow beyond its mask


def resolve_overlaps(logits: np.ndarray, scores: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(K, h, w) mask logits to int32 labels of `shape`, in which mask k has label k + 1.

    A mask that better ones mostly cover is dropped. Elsewhere the surer mask wins.
    """
    taken = np.zeros(logits.shape[1:], bool)
    labels, best = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    for index in np.argsort(-scores, kind="stable"):
        mask = logits[index] > 0
        if np.count_nonzero(mask & taken) < _DUPLICATE * np.count_nonzero(mask):
            taken |= mask
            claim = np.tanh(cv2.resize(logits[index], shape[::-1]) / 2) * max(scores[index], 1e-3)
            labels[claim > best], best = index + 1, np.maximum(best, claim)
    return labels


def planes_from_masks(
    masks: np.ndarray, scores: np.ndarray, depth: np.ndarray, camera: Camera, grid: Grid
) -> tuple[np.ndarray, list[Plane]]:
    """`masks` (h, w) are labels on the grid, and `scores` (N,) are indexed by them.

    Each mask keeps the cells that lie on its plane, and grows over those around it that do.
    """
    inverse, rays, count = grid.inverse, grid.rays, len(scores)
    window = np.ones((3, 3), np.uint8)
    edges = cv2.morphologyEx(masks.astype(np.uint16), cv2.MORPH_GRADIENT, window) > 0
    inside = (masks > 0) & ~edges & (inverse > 0)
    noise = frame_noise(grid, inside, inside, TUNING)[0]
    reach, seeds = reach_of(grid, noise, TUNING), masks * inside

    fits = np.zeros((count, 3))
    found = fit_labels(seeds, 1 / np.where(inverse > 0, inverse, np.inf), grid.camera)
    fits[: len(found)] = found
    seeds *= abs(residuals(seeds, fits, inverse, rays)) < reach
    seeds = without_specks(seeds, TUNING.plane_cells, fill=False)
    near = cv2.dilate((masks > 0).view(np.uint8), np.ones((_MARGIN, _MARGIN), np.uint8)) > 0
    tolerance, borders = reach * (near & bridge_gaps(inverse)), edges.astype(np.float32)

    def grown(fits: np.ndarray) -> np.ndarray:
        slack = np.full(count, _SLACK)
        return grow(seeds, fits, slack, inverse, rays, tolerance, borders, TUNING.grow_edge)

    moments = region_moments(seeds, count, inverse, rays, noise)
    moments = np.column_stack([moments, moments[:, CELLS]])
    seeds = relabel(seeds, merge_touching(grown(solve_all(moments)), moments, borders, TUNING))
    fits = solve_all(moments)
    planarity = np.where(masks > 0, np.float32(0.9), np.float32(0.3))
    return finish_planes(grown(fits), fits, scores, planarity, noise, grid, depth, camera, TUNING)
