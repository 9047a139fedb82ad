"""Probes: straight lines of cells that lead from one region to another, and what they find.

An edge of the region adjacency graph is one row of sums over its probes.
"""

from typing import NamedTuple

import numpy as np

from planewise.geometry.fitting import (
    Fit,
    fit_of,
    predict,
)
from planewise.jit import subkernel, widen

# The columns of an edge's sums over its probes.
PROBES = 0  # their number
LENGTH = 1  # cells
HIGHEST_EDGE = 2  # of the network's edge probability along a probe
UNBROKEN = 3  # 1 if that is low
LOWEST_PLANARITY = 4
BEHIND = 5  # share of a probe that lies behind the two planes
IN_FRONT = 6
MISSING = 7  # share that has no depth
RAY_X = 8  # of the ray through a probe's middle
RAY_Y = 9
# These follow the depth itself across the boundary, in units of the noise. A step is abrupt, where
# a surface that the sensor bends slowly has no jump anywhere, however badly one plane fits it.
JUMP_PROBES = 10  # the probes along which that could be measured
JUMP = 11  # how much nearer the edge's second region is than its first
SQUARED_JUMP = 12
SHARPEST = 13  # the largest change from one cell to the next
BEND = 14  # the change of slope, for each cell; positive in a concave crease
SUMS = 15

LABEL, ROW, COLUMN = range(3)  # the parts of a `Cell`


_LOW_EDGE = 0.4  # probability


_INSIDE = 3  # cells of each region, beside the boundary, from which a jump is measured


_MOST_JUMP = 15.0  # one wild reading must not outweigh the other probes


_CLEARLY_OFF = 6.0  # units of noise from which a cell lies wholly behind or in front


Cell = tuple[int, int, int]  # label, row and column


class Maps(NamedTuple):
    """(h, w) float32, but for the (2, h, w) rays."""

    inverse_depth: np.ndarray  # 1/metres; 0 is missing
    rays: np.ndarray
    noise: np.ndarray  # 1/metres
    planarity: np.ndarray  # probability
    edges: np.ndarray  # probability


@subkernel
def probe(sums: np.ndarray, maps: Maps, fits: np.ndarray, start: Cell, end: Cell) -> None:
    """Add the probe between two cells to an edge's (SUMS,) `sums`."""
    inverse_depth, rays, noise, planarity, edges = maps
    start_label, start_v, start_u = start
    end_label, end_v, end_u = end
    steps = max(abs(end_v - start_v), abs(end_u - start_u), 1)
    per_step = 1 / steps
    start_x = rays[0, start_v, start_u]
    start_y = rays[1, start_v, start_u]
    end_x = rays[0, end_v, end_u]
    end_y = rays[1, end_v, end_u]
    # The surface is expected to run straight from the one plane to the other.
    expected = predict(fit_of(fits, start_label), start_x, start_y)
    slope = (predict(fit_of(fits, end_label), end_x, end_y) - expected) * per_step
    scale = 2 / (_CLEARLY_OFF * (noise[start_v, start_u] + noise[end_v, end_u]))
    highest_edge = np.float32(0)
    lowest_planarity = np.float32(1)
    behind = 0.0
    in_front = 0.0
    missing = 0.0
    for step in range(steps + 1):
        v = np.uint32(start_v + (end_v - start_v) * per_step * step + 0.5)
        u = np.uint32(start_u + (end_u - start_u) * per_step * step + 0.5)
        highest_edge = max(highest_edge, edges[v, u])
        lowest_planarity = min(lowest_planarity, planarity[v, u])
        off = (inverse_depth[v, u] - expected - slope * step) * scale * (inverse_depth[v, u] > 0)
        share = min(off * off, 1.0)
        behind += share * (off < 0)
        in_front += share * (off > 0)
        missing += inverse_depth[v, u] == 0
    sums[PROBES] += 1
    sums[LENGTH] += steps
    sums[HIGHEST_EDGE] += highest_edge
    sums[UNBROKEN] += highest_edge < _LOW_EDGE
    sums[LOWEST_PLANARITY] += lowest_planarity
    sums[BEHIND] += behind * per_step
    sums[IN_FRONT] += in_front * per_step
    sums[MISSING] += missing * per_step
    sums[RAY_X] += (start_x + end_x) / 2
    sums[RAY_Y] += (start_y + end_y) / 2


@subkernel
def probe_jump(
    sums: np.ndarray, labels: np.ndarray, maps: Maps, fits: np.ndarray, start: Cell, end: Cell
) -> None:
    """Add the jump between two cells of one row or column. `labels` is the flat label map."""
    down = widen(end[ROW] > start[ROW])
    across = 1 - down
    # Heights are taken from the plane with the lower label, which for seeds is the larger.
    fit = fit_of(fits, min(start[LABEL], end[LABEL]))
    start_height, start_slope = _shore(labels, maps, fit, start, -down, -across)
    end_height, end_slope = _shore(labels, maps, fit, end, down, across)
    if np.isnan(start_height + end_height):
        return
    sharpest = 0.0
    previous = np.nan
    for step in range(end[ROW] - start[ROW] + end[COLUMN] - start[COLUMN] + 1):
        height = _height(maps, fit, start[ROW] + step * down, start[COLUMN] + step * across)
        change = abs(height - previous)
        sharpest = change if change > sharpest else sharpest
        previous = previous if np.isnan(height) else height
    noises = maps.noise[start[ROW], start[COLUMN]] + maps.noise[end[ROW], end[COLUMN]]
    per_noise = 2 / noises
    jump = min(max((end_height - start_height) * per_noise, -_MOST_JUMP), _MOST_JUMP)
    sums[JUMP_PROBES] += 1
    sums[JUMP] += jump if start[LABEL] < end[LABEL] else -jump
    sums[SQUARED_JUMP] += jump * jump
    sums[SHARPEST] += min(sharpest * per_noise, _MOST_JUMP)
    sums[BEND] += min(max((start_slope + end_slope) * per_noise, -_MOST_JUMP), _MOST_JUMP)


@subkernel
def _shore(
    labels: np.ndarray, maps: Maps, fit: Fit, cell: Cell, down: int, across: int
) -> tuple[float, float]:
    """The mean `_height` of a region's first few cells from `cell` on in that direction, and how
    it rises with each cell. The mean is NaN if none has depth."""
    label, v, u = cell
    height, width = maps.noise.shape
    total = 0.0
    count = 0
    first = 0.0
    last = 0.0
    for _ in range(_INSIDE):
        if not (0 <= v < height and 0 <= u < width) or labels[np.uint64(v * width + u)] != label:
            break
        value = _height(maps, fit, v, u)
        if not np.isnan(value):
            first = first if count else value
            last = value
            total += value
            count += 1
        v += down
        u += across
    return total / count, (last - first) / max(count - 1, 1)


@subkernel
def _height(maps: Maps, fit: Fit, row: int, column: int) -> float:
    """A cell's inverse depth less the plane's; NaN where it is missing."""
    v = np.uint32(row)
    u = np.uint32(column)
    w = maps.inverse_depth[v, u]
    return w - predict(fit, maps.rays[0, v, u], maps.rays[1, v, u]) if w > 0 else np.nan
