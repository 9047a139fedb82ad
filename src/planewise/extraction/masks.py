"""From a network's overlapping masks and measured depth to planes, at most one for each mask."""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.depth import finish_planes, reach_of
from planewise.extraction.steps.adjacency import Maps, far_links, near_links
from planewise.extraction.steps.classifiers import UNKNOWN_EDGE, shipped_judges
from planewise.extraction.steps.growth import grow
from planewise.extraction.steps.holes import bridge_gaps
from planewise.extraction.steps.merging import NO_RECORD, merge
from planewise.extraction.steps.seeds import find_seeds
from planewise.extraction.steps.statistics import PlaneTable
from planewise.extraction.thresholds import TUNING
from planewise.geometry.fitting import (
    CELLS,
    Fit,
    misfit,
    region_moments,
    robust_fits,
    solve,
    solve_all,
)
from planewise.geometry.grid import Grid
from planewise.geometry.labelmaps import relabel
from planewise.jit import kernel

_DUPLICATE = 0.5  # share of a mask that better ones may cover
_TRIES = 16  # planes tried for each mask


class MaskTuning(NamedTuple):
    tile: int = 5  # cells along a side
    misfit: float = 2.5  # RMS distance of a tile from its plane, in units of the noise
    noise: float = 1.3  # over the estimate
    share: float = 0.2  # of a mask, that must be free and lie on its plane
    tiles: float = 12  # of the smallest plane
    slack: float = 1.7  # over the reach of the `rgbd` model
    margin: int = 41  # cells: the window within which a plane may grow beyond its tiles
    merge_near: float = 0.0  # log odds
    merge_apart: float = 0.0


MASK_TUNING = MaskTuning()
PROMPTED_TUNING = MaskTuning(tiles=2, slack=1.0, margin=15)  # no neighbour is there to push back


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
            claim = np.tanh(cv2.resize(logits[index], shape[::-1]) / 2) * max(scores[index], 1e-3)
            labels[claim > best] = index + 1
            best = np.maximum(best, claim)
    return labels


def planes_from_masks(
    logits: np.ndarray,
    scores: np.ndarray,
    depth: np.ndarray,
    camera: Camera,
    grid: Grid,
    tuning: MaskTuning = MASK_TUNING,
) -> tuple[np.ndarray, PlaneTable]:
    """`logits` (K, h, w) cover the whole view, and have `scores` (K,).

    Best first, each mask takes the free tiles that lie on its main plane. So the depth settles
    overlaps, and a mask that spills over a crease does not rob its neighbour.
    """
    inverse = grid.inverse
    rays = grid.rays
    count = 1 + len(scores)
    rough = resolve_overlaps(logits, scores, inverse.shape)
    inside = _cores(rough) & (inverse > 0)
    flat = np.ones_like(inverse)
    no_edges = np.zeros_like(inverse)
    focal = grid.focal
    noise = find_seeds(inverse, rays, inside, flat, no_edges, focal, TUNING).noise
    noise *= np.float32(tuning.noise)

    down, across = (np.arange(side, dtype=np.int32) // tuning.tile for side in inverse.shape)
    size = (int(across[-1]) + 1, int(down[-1]) + 1)
    tiles = 1 + down[:, None] * size[0] + across
    claims = np.zeros((len(scores), 1 + size[0] * size[1]), bool)
    for row, mask in zip(claims, logits, strict=True):
        row[1:] = cv2.resize(mask, size).ravel() > 0
    tile_moments = region_moments(tiles, claims.shape[1], inverse, rays, noise)
    order = np.argsort(-scores, kind="stable")
    seeds = relabel(tiles, _claim(tile_moments, size[0], claims, order, tuning)) * (inverse > 0)

    near = cv2.dilate((seeds > 0).view(np.uint8), np.ones((tuning.margin,) * 2, np.uint8)) > 0
    reach = reach_of(inverse, noise, focal, TUNING)
    tolerance = reach * (near & bridge_gaps(inverse))
    slack = np.full(count, tuning.slack)
    moments = region_moments(seeds, count, inverse, rays, noise)
    maps = Maps(inverse, rays, noise, flat, no_edges + UNKNOWN_EDGE)
    judges = shipped_judges()
    links, rims = near_links(seeds, moments, maps)
    owner = merge(links, moments, judges.near, tuning.merge_near, True, focal, NO_RECORD)
    links = far_links(links, rims, owner, moments, maps, TUNING.see_through)
    owner = merge(links, moments, judges.apart, tuning.merge_apart, False, focal, NO_RECORD)[owner]
    seeds = relabel(seeds, owner) * _cores(relabel(tiles, owner))  # growth redraws the tiles' rims
    fits = robust_fits(seeds, solve_all(moments), inverse, rays, noise)
    cells = grow(seeds, fits, slack, inverse, rays, tolerance, no_edges, 0.0)
    best = np.zeros(count)
    np.maximum.at(best, owner[1:], scores)
    planarity = np.where(rough > 0, np.float32(0.9), np.float32(0.3))
    return finish_planes(cells, fits, best, planarity, noise, reach, grid, depth, camera, TUNING)


def _cores(labels: np.ndarray) -> np.ndarray:
    """The labelled cells that lie over two cells from another label."""
    rims = cv2.morphologyEx(labels.astype(np.uint16), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    return (rims == 0) & (labels > 0)


@kernel
def _main_plane(moments: np.ndarray, tiles: np.ndarray, limit: float) -> tuple[Fit, int]:
    """The plane that holds the most of these tiles, and how many."""
    best = (0.0, 0.0, 0.0)
    most = 0
    total = np.empty(moments.shape[1])
    for start in tiles[:: len(tiles) // _TRIES + 1]:
        fit = solve(moments[start])
        held = 0
        for _ in range(4):  # one tile's tilt is rough, and improves as others join
            total[:] = 0
            held = 0
            for tile in tiles:
                if misfit(moments[tile], fit) < limit:
                    held += 1
                    for k in range(len(total)):
                        total[k] += moments[tile, k]
            fit = solve(total)
        if held > most:
            best = fit
            most = held
    return best, most


@kernel
def _claim(
    moments: np.ndarray, columns: int, claims: np.ndarray, order: np.ndarray, tuning: MaskTuning
) -> np.ndarray:
    """The label of each tile. `claims` (masks, tiles) says which tiles each mask covers."""
    owner = np.zeros(len(moments), np.int32)
    limit = tuning.misfit**2
    measured = moments[:, CELLS] >= tuning.tile**2 / 3
    for mask in order:
        own = measured & claims[mask]
        free = measured & (owner == 0)
        fit, held = _main_plane(moments, np.flatnonzero(own & free), limit)
        if held >= max(tuning.tiles, tuning.share * own.sum()):
            # From the mask, it spreads to every adjoining tile that lies on the same plane.
            waiting = list(np.flatnonzero(own & free))
            while waiting:
                tile = waiting.pop()
                if 0 < tile < len(free) and free[tile] and misfit(moments[tile], fit) < limit:
                    owner[tile] = mask + 1
                    free[tile] = False
                    column = (tile - 1) % columns
                    sides = (tile - (column > 0), tile + (column < columns - 1))
                    waiting.extend((*sides, tile - columns, tile + columns))
    return owner
