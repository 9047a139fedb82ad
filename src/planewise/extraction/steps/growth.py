"""Growing regions into the cells around them, cheapest cell first."""

from typing import NamedTuple

import numpy as np

from planewise.extraction.thresholds import DepthThresholds
from planewise.geometry.grid import Grid
from planewise.geometry.labelmaps import WORD, RowFlags, row_flags
from planewise.jit import kernel, subkernel, widen

f32 = np.float32
u32 = np.uint32  # as an index, it spares Numba the test for a negative one

_LEVELS = 32  # of cost; it also stands for "no offer yet"
_GAP_DISTANCE = f32(0.9)  # a gap in the depth waits until the measured cells around it are settled
_CELL, _LABEL, _NEXT = range(3)  # the columns of an offer
_SLACK = 3  # the column of a plane after its fit


class _Costs(NamedTuple):
    """What it costs a plane to take a cell."""

    planes: np.ndarray  # (N, 4) float32 fit and slack
    inverse_depth: np.ndarray
    rays: np.ndarray
    tolerance: np.ndarray
    edges: np.ndarray
    edge_weight: f32
    to_levels: f32


class _Queue(NamedTuple):
    """A bucket queue of planes' offers for cells: one first-in, first-out list for each cost.

    Cells are numbered in a flat image with a closed frame, which spares every test of bounds.
    """

    offers: np.ndarray  # (O, 3) uint32; the first _LEVELS rows head the lists
    tails: np.ndarray  # (_LEVELS,) uint32 last row of each list
    lowest: np.ndarray  # (cells,) uint8 cost of a cell's best offer; 0 if it takes none


def inlier_tolerance(grid: Grid, noise: np.ndarray, thresholds: DepthThresholds) -> np.ndarray:
    """(h, w) float32: how far from its plane each cell may lie, in inverse depth."""
    least_ratio = f32(thresholds.least_tolerance / grid.focal)
    most_ratio = f32(thresholds.most_tolerance)
    return _bounded(grid.inverse_depth, noise, f32(thresholds.tolerance), least_ratio, most_ratio)


@kernel
def _bounded(
    inverse_depth: np.ndarray, noise: np.ndarray, times: f32, least_ratio: f32, most_ratio: f32
) -> np.ndarray:
    tolerance = np.empty(noise.shape, f32)
    for v in range(noise.shape[0]):
        for u in range(noise.shape[1]):
            w = inverse_depth[v, u]
            most = max(w * most_ratio, noise[v, u])
            tolerance[v, u] = min(max(noise[v, u] * times, w * least_ratio), most)
    return tolerance


def grow(
    seeds: np.ndarray,  # (h, w) int32 labels
    fits: np.ndarray,  # (N, 3)
    slack: np.ndarray,  # (N,) widens the tolerance for each plane
    inverse_depth: np.ndarray,  # (h, w) float32
    rays: np.ndarray,  # (2, h, w) float32
    tolerance: np.ndarray,  # (h, w) float32 1/metres; 0 bars a cell
    edges: np.ndarray,  # (h, w) float32 probability
    edge_weight: float,
) -> np.ndarray:
    """New labels: the seeds, extended over the cells within `tolerance` of their plane.

    A cell costs its distance from the plane plus its edge probability, so two planes meet on an
    edge where depth cannot tell them apart.
    """
    height, width = seeds.shape
    labels = np.zeros((height + 2, width + 1), np.int32)  # one column closes both sides
    labels[1:-1, :-1] = seeds
    planes = np.empty((len(fits), 4), f32)
    planes[:, :_SLACK] = fits
    planes[:, _SLACK] = slack
    weights = (f32(edge_weight), f32((_LEVELS - 1) / (1 + edge_weight)))
    _flood(
        labels.ravel(),
        np.zeros(labels.size, np.uint8),
        row_flags(width),
        (planes, inverse_depth, rays, tolerance, edges, *weights),
    )
    return labels[1:-1, :-1].copy()


@kernel
def _flood(labels: np.ndarray, lowest: np.ndarray, scratch: RowFlags, cost_fields: tuple) -> None:
    """Grow the flat, framed `labels` in place. Python passes plain tuples the fastest."""
    costs = _Costs(*cost_fields)
    open_cells = _open_cells(labels, costs.tolerance, lowest)
    offers = np.empty((_LEVELS + 4 * open_cells, 3), u32)  # at most one from each side
    tails = np.empty(_LEVELS, u32)
    for level in range(_LEVELS):
        offers[level, _NEXT] = 0
        tails[level] = level
    queue = _Queue(offers, tails, lowest)
    height, width = costs.tolerance.shape
    stride = width + 1
    steps = (-stride, stride, -1, 1)
    cells = np.empty(height * width + WORD, u32)
    used = _LEVELS  # rows of the offers

    for i in range(_frontier(labels, queue.lowest, width, scratch, cells)):
        offered = u32(0)
        for step in steps:
            label = u32(labels[u32(cells[i] + step)])
            if (label > 0) & (label != offered):
                used += _offer(queue, u32(used), cells[i], label, costs) < _LEVELS
                offered = label

    level = 0
    while level < _LEVELS:
        cell, label = _pop(queue, u32(level))
        if label == 0:
            level += 1
        elif labels[cell] == 0:
            labels[cell] = label
            queue.lowest[cell] = 0
            open_neighbours = 0
            for step in steps:  # listed first, to spare a branch that no CPU could predict
                cells[u32(open_neighbours)] = cell + step
                open_neighbours += queue.lowest[u32(cell + step)] > 0
            for i in range(open_neighbours):
                cost = _offer(queue, u32(used), cells[i], label, costs)
                used += cost < _LEVELS
                level = min(level, cost)


@subkernel
def _open_cells(labels: np.ndarray, tolerance: np.ndarray, lowest: np.ndarray) -> int:
    """Let the cells that a plane may take accept offers, and count them."""
    height, width = tolerance.shape
    count = 0
    for v in range(height):
        row_labels = labels[(v + 1) * (width + 1) :]
        row_costs = lowest[(v + 1) * (width + 1) :]
        for u in range(width):
            is_open = (row_labels[u] == 0) & (tolerance[v, u] > 0)
            row_costs[u] = _LEVELS * is_open
            count += is_open
    return count


@subkernel
def _frontier(
    labels: np.ndarray, lowest: np.ndarray, width: int, scratch: RowFlags, cells: np.ndarray
) -> int:
    """List in `cells` the open cells beside a label."""
    flags, flag_words = scratch
    stride = width + 1
    count = 0
    for start in range(stride, len(labels) - stride, stride):
        above = labels[start - stride :]
        below = labels[start + stride :]
        beside = labels[start - 1 :]
        costs = lowest[start:]
        for u in range(width):
            flags[u] = (costs[u] > 0) & ((above[u] | below[u] | beside[u] | beside[u + 2]) > 0)
        for word in range(len(flag_words)):
            if flag_words[word]:
                for u in range(WORD * word, WORD * (word + 1)):
                    cells[u32(count)] = start + u
                    count += flags[u32(u)]
    return count


@subkernel
def _offer(queue: _Queue, row: u32, cell: u32, label: u32, costs: _Costs) -> int:
    """Queue a plane's offer in `row`, unless the cell is too far from it or has a cheaper one.
    Returns the offer's cost, or _LEVELS if it was not queued."""
    planes, inverse_depth, rays, tolerance, edges, edge_weight, to_levels = costs
    stride = tolerance.shape[1] + 1
    framed_row = u32((cell + 0.5) * (1 / stride))  # faster than dividing integers
    v = u32(framed_row - 1)
    u = u32(cell - framed_row * stride)
    tilt = planes[label, 0] * rays[0, v, u] + planes[label, 1] * rays[1, v, u]
    distance = abs(inverse_depth[v, u] - tilt - planes[label, 2]) / tolerance[v, u]
    distance = distance if inverse_depth[v, u] > 0 else _GAP_DISTANCE
    cost = u32(to_levels * (min(distance, f32(1)) + edge_weight * edges[v, u]))
    if not ((distance < planes[label, _SLACK]) & (cost < queue.lowest[cell])):
        return _LEVELS
    queue.offers[row, _CELL] = cell
    queue.offers[row, _LABEL] = label
    queue.offers[row, _NEXT] = 0
    queue.offers[queue.tails[cost], _NEXT] = row
    queue.tails[cost] = row
    queue.lowest[cell] = cost
    return widen(cost)


@subkernel
def _pop(queue: _Queue, level: u32) -> tuple[u32, u32]:
    """The cell and label of the oldest offer at this cost; zeros if there is none."""
    row = queue.offers[level, _NEXT]
    if row == 0:
        return u32(0), u32(0)
    following = queue.offers[row, _NEXT]
    queue.offers[level, _NEXT] = following
    queue.tails[level] = queue.tails[level] if following else level
    return queue.offers[row, _CELL], queue.offers[row, _LABEL]
