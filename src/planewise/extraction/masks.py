"""From a network's overlapping masks and measured depth to planes, at most one for each mask."""

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.steps.claims import Masks, around, claimed_tiles
from planewise.extraction.steps.classifiers import UNKNOWN_EDGE, mask_classifiers
from planewise.extraction.steps.finishing import GridPlanes, finish_planes
from planewise.extraction.steps.growth import grow, inlier_tolerance
from planewise.extraction.steps.holes import bridge_gaps
from planewise.extraction.steps.merging import RegionGraph
from planewise.extraction.steps.probes import Maps
from planewise.extraction.steps.seeds import frame_noise
from planewise.extraction.steps.statistics import PlaneTable
from planewise.extraction.thresholds import DEPTH, MASKS, MaskThresholds
from planewise.geometry.fitting import CELLS, region_moments, robust_fits, solve_all
from planewise.geometry.grid import Grid
from planewise.geometry.labelmaps import relabel

_DUPLICATE = 0.5  # share of a mask that better ones may cover
_LEAST_SCORE = 1e-3  # a mask with a score of 0 still wins over none
_CLICK_REACH = 3  # cells on each side of a click,
_LEAST_NEAR_CLICK = 4  # and how many of those its plane must have
_CORE_WINDOW = np.ones((5, 5), np.uint8)
# These stand in for the planarity map, which masks come without.
_PLANARITY_INSIDE = np.float32(0.9)
_PLANARITY_OUTSIDE = np.float32(0.3)


def resolve_overlaps(logits: np.ndarray, scores: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(K, h, w) mask logits to int32 labels of `shape`, in which mask k has label k + 1.

    A mask that better ones mostly cover is dropped. Elsewhere the surer mask wins.
    """
    taken = np.zeros(logits.shape[1:], bool)
    labels = np.zeros(shape, np.int32)
    best = np.zeros(shape, np.float32)
    for index in np.argsort(-scores, kind="stable"):
        mask = logits[index] > 0
        if np.count_nonzero(mask & taken) < _DUPLICATE * np.count_nonzero(mask):
            taken |= mask
            confidence = np.tanh(cv2.resize(logits[index], shape[::-1]) / 2)
            claim = confidence * max(scores[index], _LEAST_SCORE)
            labels[claim > best] = index + 1
            best = np.maximum(best, claim)
    return labels


def planes_from_masks(
    masks: Masks,
    depth: np.ndarray,
    camera: Camera,
    grid: Grid,
    thresholds: MaskThresholds = MASKS,
) -> tuple[np.ndarray, PlaneTable]:
    """The tiles that each mask claims go through the steps of the `rgbd` model."""
    inverse_depth = grid.inverse_depth
    scores = masks.scores
    count = 1 + len(scores)
    drawn = resolve_overlaps(masks.logits, scores, grid.shape)
    noise = frame_noise(grid, _cores(drawn) & (inverse_depth > 0), DEPTH)
    noise *= np.float32(thresholds.noise)

    tiles = claimed_tiles(masks, grid, noise, thresholds)
    seeds = tiles * (inverse_depth > 0)
    window = np.ones((thresholds.margin, thresholds.margin), np.uint8)
    near_a_seed = cv2.dilate((seeds > 0).view(np.uint8), window) > 0

    moments = region_moments(seeds, count, inverse_depth, grid.rays, noise)
    ones = np.ones_like(inverse_depth)
    maps = Maps(inverse_depth, grid.rays, noise, ones, UNKNOWN_EDGE * ones)
    classifiers = mask_classifiers()
    graph = RegionGraph(seeds, moments, maps, grid.focal)
    graph.merge_adjacent(classifiers["near"], thresholds.merge_near)
    graph.merge_separated(classifiers["apart"], thresholds.merge_apart, DEPTH.see_through)
    merged_scores = np.zeros(count)
    np.maximum.at(merged_scores, graph.owner[1:], scores)

    # Growth redraws the tiles' blocky boundaries.
    seeds = relabel(seeds, graph.owner) * _cores(relabel(tiles, graph.owner))
    for mask, click in masks.clicks.items():
        if graph.moments[graph.owner[mask + 1], CELLS] and inverse_depth[click]:
            seeds[click] = graph.owner[mask + 1]
    fits = robust_fits(seeds, solve_all(graph.moments), inverse_depth, grid.rays, noise)
    tolerance = inlier_tolerance(grid, noise, DEPTH)
    growth_tolerance = tolerance * (near_a_seed & bridge_gaps(inverse_depth))
    slack = np.full(count, thresholds.slack)
    cells = grow(seeds, fits, slack, inverse_depth, grid.rays, growth_tolerance, 0 * ones, 0.0)
    if masks.clicks:
        cells = _without_strays(cells, graph.owner, masks.clicks)
    planarity = np.where(drawn > 0, _PLANARITY_INSIDE, _PLANARITY_OUTSIDE)
    planes = GridPlanes(cells, fits, merged_scores, planarity, noise, tolerance)
    return finish_planes(planes, grid, depth, camera, DEPTH)


def _without_strays(
    cells: np.ndarray, owner: np.ndarray, clicks: dict[int, tuple[int, int]]
) -> np.ndarray:
    """A plane that does not reach its click is some other surface. `owner` gives each mask's label
    after merging, so a plane stays if any of its prompts is a box or a click that it reaches."""
    is_wanted = np.arange(len(owner)) > 0
    for mask, click in clicks.items():
        near = cells[around(click, _CLICK_REACH)]
        is_wanted[mask + 1] = np.count_nonzero(near == owner[mask + 1]) >= _LEAST_NEAR_CLICK
    return cells * np.isin(cells, owner[is_wanted])


def _cores(labels: np.ndarray) -> np.ndarray:
    """The labelled cells that lie over two cells from another label."""
    change = cv2.morphologyEx(labels.astype(np.uint16), cv2.MORPH_GRADIENT, _CORE_WINDOW)
    return (change == 0) & (labels > 0)
