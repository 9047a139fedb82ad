"""Best first, each of a network's masks claims the free tiles of depth that lie on its plane.

So the depth settles overlaps, and a mask that spills over a crease does not rob its neighbour.
"""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.extraction.thresholds import MaskThresholds
from planewise.geometry.fitting import (
    CELLS,
    MOMENTS,
    Fit,
    add_moments,
    mean_squared_residual,
    region_moments,
    solve,
)
from planewise.geometry.grid import Grid
from planewise.geometry.labelmaps import relabel
from planewise.jit import kernel

_HYPOTHESES = 16  # planes tried for each mask
_REFITS = 4  # of each: one tile's tilt is rough, and improves as others join
_MEASURED_SHARE = 1 / 3  # of a tile's cells, that must have depth
_SAME_SURFACE = 0.03  # cells beside a click whose depth differs by a larger ratio are not its own


class Masks(NamedTuple):
    logits: np.ndarray  # (K, h, w) over the whole view
    scores: np.ndarray  # (K,)
    clicks: dict[int, tuple[int, int]]  # by mask, the row and column of the cell that prompted it


def claimed_tiles(
    masks: Masks, grid: Grid, noise: np.ndarray, thresholds: MaskThresholds
) -> np.ndarray:
    """(h, w) int32: for each cell, 1 + the index of the mask that took its tile, or 0.

    A mask's plane is the one that most of it lies on, of those that pass through its click.
    """
    down, across = (np.arange(side, dtype=np.int32) // thresholds.tile for side in grid.shape)
    rows = int(down[-1]) + 1
    columns = int(across[-1]) + 1
    tiles = 1 + down[:, None] * columns + across
    moments = region_moments(tiles, 1 + rows * columns, grid.inverse_depth, grid.rays, noise)
    measured = moments[:, CELLS] >= _MEASURED_SHARE * thresholds.tile**2
    owner = np.zeros(len(moments), np.int32)
    limit = thresholds.tile_rms**2
    order = np.argsort(-masks.scores, kind="stable")
    for mask in order[masks.scores[order] >= thresholds.least_score].tolist():
        covered = np.append(False, cv2.resize(masks.logits[mask], (columns, rows)) > 0)
        covered &= measured
        free = measured & (owner == 0)
        candidates = np.flatnonzero(covered & free)
        starts = candidates[:: len(candidates) // _HYPOTHESES + 1]
        anchor = np.zeros(MOMENTS)
        if click := masks.clicks.get(mask):
            anchor = _moments_at(click, grid, noise)
            near = np.unique(tiles[around(click, thresholds.tile)])
            starts = np.union1d(starts, near[free[near]])
            candidates = np.union1d(candidates, starts)
        fit, inliers = _main_plane(moments, candidates, starts, limit, anchor, thresholds.click_rms)
        if inliers >= max(thresholds.tiles, thresholds.share * covered.sum()):
            owner[_flood(candidates, free, columns, moments, fit, limit)] = mask + 1
    return relabel(tiles, owner)


def around(cell: tuple[int, int], reach: int) -> tuple[slice, ...]:
    return tuple(slice(max(place - reach, 0), place + reach + 1) for place in cell)


def _moments_at(cell: tuple[int, int], grid: Grid, noise: np.ndarray) -> np.ndarray:
    """Of the cell and its neighbours on the same surface. They are empty if it has no depth."""
    own = grid.inverse_depth[cell]
    window = around(cell, 1)
    labels = np.zeros(grid.shape, np.int32)
    labels[window] = abs(grid.inverse_depth[window] - own) < _SAME_SURFACE * own
    return region_moments(labels, 2, grid.inverse_depth, grid.rays, noise)[1]


@kernel
def _main_plane(
    moments: np.ndarray,  # (T, MOMENTS) of every tile
    tiles: np.ndarray,  # those that vote
    starts: np.ndarray,  # those whose own planes are tried
    limit: float,  # of an inlier's mean squared residual
    anchor: np.ndarray,  # (MOMENTS,) of cells that the plane must pass through, if there are any
    anchor_rms: float,
) -> tuple[Fit, int]:
    """The plane with the most inliers, and the number of them."""
    best = (0.0, 0.0, 0.0)
    most_inliers = 0
    joint = np.empty(MOMENTS)
    for start in starts:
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
        is_anchored = anchor[CELLS] == 0 or mean_squared_residual(anchor, fit) < anchor_rms**2
        if is_anchored and inliers > most_inliers:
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
