"""From a network's overlapping masks and measured depth to planes, at most one for each mask."""

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.steps.classifiers import UNKNOWN_EDGE, mask_classifiers
from planewise.extraction.steps.finishing import GridPlanes, finish_planes
from planewise.extraction.steps.growth import grow, inlier_tolerance
from planewise.extraction.steps.holes import bridge_gaps
from planewise.extraction.steps.merging import RegionGraph
from planewise.extraction.steps.probes import Maps
from planewise.extraction.steps.seeds import frame_noise
from planewise.extraction.steps.statistics import PlaneTable
from planewise.extraction.thresholds import DEPTH, MASKS, MaskThresholds
from planewise.geometry.fitting import (
    CELLS,
    MOMENTS,
    Fit,
    add_moments,
    mean_squared_residual,
    region_moments,
    robust_fits,
    solve,
    solve_all,
)
from planewise.geometry.grid import Grid
from planewise.geometry.labelmaps import relabel
from planewise.jit import kernel

_DUPLICATE = 0.5  # share of a mask that better ones may cover
_LEAST_SCORE = 1e-3  # a mask with a score of 0 still wins over none
_HYPOTHESES = 16  # planes tried for each mask
_REFITS = 4  # of each: one tile's tilt is rough, and improves as others join
_MEASURED_SHARE = 1 / 3  # of a tile's cells, that must have depth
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
    logits: np.ndarray,
    scores: np.ndarray,
    depth: np.ndarray,
    camera: Camera,
    grid: Grid,
    thresholds: MaskThresholds = MASKS,
) -> tuple[np.ndarray, PlaneTable]:
    """`logits` (K, h, w) cover the whole view, and have `scores` (K,).

    Best first, each mask takes the free tiles that lie on its main plane. So the depth settles
    overlaps, and a mask that spills over a crease does not rob its neighbour.
    """
    inverse_depth = grid.inverse_depth
    count = 1 + len(scores)
    masks = resolve_overlaps(logits, scores, grid.shape)
    noise = frame_noise(grid, _cores(masks) & (inverse_depth > 0), DEPTH)
    noise *= np.float32(thresholds.noise)

    tiles = _claimed_tiles(logits, scores, grid, noise, thresholds)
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
    fits = robust_fits(seeds, solve_all(graph.moments), inverse_depth, grid.rays, noise)
    tolerance = inlier_tolerance(grid, noise, DEPTH)
    growth_tolerance = tolerance * (near_a_seed & bridge_gaps(inverse_depth))
    slack = np.full(count, thresholds.slack)
    cells = grow(seeds, fits, slack, inverse_depth, grid.rays, growth_tolerance, 0 * ones, 0.0)
    planarity = np.where(masks > 0, _PLANARITY_INSIDE, _PLANARITY_OUTSIDE)
    planes = GridPlanes(cells, fits, merged_scores, planarity, noise, tolerance)
    return finish_planes(planes, grid, depth, camera, DEPTH)


def _cores(labels: np.ndarray) -> np.ndarray:
    """The labelled cells that lie over two cells from another label."""
    change = cv2.morphologyEx(labels.astype(np.uint16), cv2.MORPH_GRADIENT, _CORE_WINDOW)
    return (change == 0) & (labels > 0)


def _claimed_tiles(
    logits: np.ndarray,
    scores: np.ndarray,
    grid: Grid,
    noise: np.ndarray,
    thresholds: MaskThresholds,
) -> np.ndarray:
    """(h, w) int32: the label of the mask that took each cell's tile, or 0."""
    down, across = (np.arange(side, dtype=np.int32) // thresholds.tile for side in grid.shape)
    rows = int(down[-1]) + 1
    columns = int(across[-1]) + 1
    tiles = 1 + down[:, None] * columns + across
    moments = region_moments(tiles, 1 + rows * columns, grid.inverse_depth, grid.rays, noise)
    measured = moments[:, CELLS] >= _MEASURED_SHARE * thresholds.tile**2
    owner = np.zeros(len(moments), np.int32)
    limit = thresholds.tile_rms**2
    for mask in np.argsort(-scores, kind="stable").tolist():
        covered = measured & np.append(False, cv2.resize(logits[mask], (columns, rows)) > 0)
        free = measured & (owner == 0)
        candidates = np.flatnonzero(covered & free)
        fit, inliers = _main_plane(moments, candidates, limit)
        if inliers >= max(thresholds.tiles, thresholds.share * covered.sum()):
            owner[_flood(candidates, free, columns, moments, fit, limit)] = mask + 1
    return relabel(tiles, owner)


@kernel
def _main_plane(moments: np.ndarray, tiles: np.ndarray, limit: float) -> tuple[Fit, int]:
    """The plane on which most of these tiles have a mean squared residual under `limit`, and the
    number of them."""
    best = (0.0, 0.0, 0.0)
    most_inliers = 0
    joint = np.empty(MOMENTS)
    for start in tiles[:: len(tiles) // _HYPOTHESES + 1]:
        fit = solve(moments[start])
        inliers = 0
        for _ in range(_REFITS):
            joint[:] = 0
            inliers = 0
            for tile in tiles:
                if mean_squared_residual(moments[tile], fit) < limit:
                    inliers += 1
                    add_moments(joint, moments[tile], joint)
            fit = solve(joint)
        if inliers > most_inliers:
            best = fit
            most_inliers = inliers
    return best, most_inliers


@kernel
def _flood(
    starts: np.ndarray,  # (S,) tiles, numbered from 1 in reading order
    free: np.ndarray,  # (T,) bool
    columns: int,
    moments: np.ndarray,  # (T, MOMENTS)
    fit: Fit,
    limit: float,
) -> np.ndarray:
    """(T,) bool: the free tiles on the plane that can be reached from `starts` over such tiles."""
    reached = np.zeros(len(free), np.bool_)
    waiting = list(starts)
    while waiting:
        tile = waiting.pop()
        if not 0 < tile < len(free) or reached[tile] or not free[tile]:
            continue
        if mean_squared_residual(moments[tile], fit) < limit:
            reached[tile] = True
            column = (tile - 1) % columns
            waiting.append(tile - (column > 0))
            waiting.append(tile + (column < columns - 1))
            waiting.append(tile - columns)
            waiting.append(tile + columns)
    return reached
