"""The region adjacency graph: which regions touch, and which face each other across a gap."""

from typing import NamedTuple

import numpy as np

from planewise.extraction.steps.probes import (
    BEHIND,
    COLUMN,
    LABEL,
    PROBES,
    ROW,
    SUMS,
    Cell,
    Maps,
    probe,
    probe_jump,
)
from planewise.geometry.fitting import (
    CELLS,
    MOMENTS,
    add_moments,
    cosine,
    fit_of,
    residual_increase,
    solve,
    solve_all,
)
from planewise.jit import kernel, subkernel, widen

# A boundary point is a `Cell`, and then the label across the boundary or 0.
_NEIGHBOUR = 3

MOST_RESIDUAL_INCREASE = 20.0**2  # beyond which two regions are plainly not one plane
_WIDEST_SEAM = 9  # cells between adjacent regions
_EDGES_PER_REGION = 8  # on average, at most; a planar graph has under 3

_PARALLEL = 0.85  # least cosine between the normals of separated regions that may be one plane
_MOST_SEPARATED_INCREASE = MOST_RESIDUAL_INCREASE / 4
_SEPARATED_EDGES = (200, 4)  # at most: so many, and so many more for each region
_SEPARATED_PROBES = 3
_OUTLINE_POINTS = 192  # kept of each region
_PROBE_STARTS = 32  # of those, that are tried on the smaller region
# A squared gap and the index of an outline point share an int32, so one minimum finds both.
_INDEX_RANGE = 256
_FARTHEST = 2000  # cells; the squares of two such gaps leave those eight bits free
_NO_GAP = 2**31 - 1


class Edges(NamedTuple):
    ends: np.ndarray  # (E, 2) int32 labels
    sums: np.ndarray  # (E, SUMS) float64


def adjacent_edges(labels: np.ndarray, moments: np.ndarray, maps: Maps) -> tuple[Edges, np.ndarray]:
    """The edges between regions of (h, w) `labels` that nearly touch, from probes along every
    other row and column. Also returns (B, 4) int32 points on the regions' boundaries."""
    count = len(moments)
    edge_of = np.zeros((count, count), np.int16)
    ends = np.empty((_EDGES_PER_REGION * count, 2), np.int32)
    sums = np.zeros((len(ends), SUMS))
    boundary = np.empty((2 * labels.size + 2, 4), np.int32)
    edges, points = _scan(labels.ravel(), solve_all(moments), maps, edge_of, ends, sums, boundary)
    return Edges(ends[1:edges], sums[1:edges]), boundary[:points]


def separated_edges(
    adjacent: Edges,
    boundary: np.ndarray,
    owner: np.ndarray,
    moments: np.ndarray,
    maps: Maps,
    see_through: float,
) -> Edges:
    """The edges between regions that might be coplanar and are not adjacent. Those along which the
    camera sees through the plane are left out: two table tops of one height stay two.

    `owner` (N,) leads from the labels of `adjacent` and `boundary` to those of `moments`.
    """
    touching = np.zeros((len(owner), len(owner)), bool)
    first, second = owner[adjacent.ends].T
    touching[first, second] = True
    touching[second, first] = True
    sizes = moments[:, CELLS]
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    most = _SEPARATED_EDGES[0] + _SEPARATED_EDGES[1] * len(order)  # the largest get theirs first
    ends = np.empty((most, 2), np.int32)
    sums = np.zeros((most, SUMS))
    fits = solve_all(moments)
    found = _bridge(order, touching, moments, fits, boundary, owner, maps, see_through, ends, sums)
    return Edges(ends[:found], sums[:found])


@kernel
def _scan(
    labels: np.ndarray,  # (h·w,) int32
    fits: np.ndarray,
    maps: Maps,
    edge_of: np.ndarray,  # (N, N) int16 row of each pair's edge, or 0; written, like those below
    ends: np.ndarray,  # row 0 is unused
    sums: np.ndarray,
    boundary: np.ndarray,
) -> tuple[int, int]:
    """Returns the number of rows that are used in `ends`, and in `boundary`."""
    height, width = maps.noise.shape
    changes = np.empty(max(height, width) + 1, np.int32)
    edges = 1
    points = 0
    for down in range(2):
        length = height if down else width
        stride = width if down else 1
        for line in range(0, width if down else height, 2):
            origin = line if down else line * width
            last = (0, 0, 0)  # the latest labelled cell of this line
            last_place = 0
            for change in range(_label_changes(labels, origin, stride, length, changes)):
                place = widen(changes[change])
                before = _cell_at(labels, origin, stride, down, line, place - 1)
                here = _cell_at(labels, origin, stride, down, line, place)
                if before[LABEL]:
                    last = before
                    last_place = place - 1
                    _set_point(boundary[points], before, 0)
                    points += 1
                if not here[LABEL]:
                    continue
                neighbour = last[LABEL] if place - last_place <= _WIDEST_SEAM else 0
                _set_point(boundary[points], here, neighbour)
                points += 1
                if not neighbour:
                    continue
                boundary[points - 2, _NEIGHBOUR] = here[LABEL]
                low = min(neighbour, here[LABEL])
                high = max(neighbour, here[LABEL])
                if low != high and edge_of[low, high] == 0 and edges < len(ends):
                    ends[edges, 0] = low
                    ends[edges, 1] = high
                    edge_of[low, high] = edges
                    edges += 1
                if edge_of[low, high]:
                    probe(sums[edge_of[low, high]], maps, fits, last, here)
                    probe_jump(sums[edge_of[low, high]], labels, maps, fits, last, here)
    return edges, points


@subkernel
def _label_changes(
    labels: np.ndarray, origin: int, stride: int, length: int, changes: np.ndarray
) -> int:
    """List in `changes` the places along a line whose label differs from the one before."""
    count = 0
    for place in range(1, length):
        cell = origin + place * stride
        changes[np.uint64(count)] = place
        count += labels[np.uint64(cell)] != labels[np.uint64(cell - stride)]
    return count


@subkernel
def _cell_at(
    labels: np.ndarray, origin: int, stride: int, down: int, line: int, place: int
) -> Cell:
    label = widen(labels[origin + place * stride])
    return (label, place, line) if down else (label, line, place)


@subkernel
def _set_point(point: np.ndarray, cell: Cell, neighbour: int) -> None:
    point[LABEL], point[ROW], point[COLUMN] = cell
    point[_NEIGHBOUR] = neighbour


@subkernel
def _sample_outlines(
    boundary: np.ndarray,
    owner: np.ndarray,
    filled: np.ndarray,  # (N,) zeros; scratch
    outlines: np.ndarray,  # (N, 2, _OUTLINE_POINTS) rows and columns, written
    lengths: np.ndarray,  # (N,) number of points of each, written
) -> None:
    """Take an even sample of each merged region's boundary."""
    for label in range(len(owner)):
        lengths[label] = 0
    for point in range(len(boundary)):
        label = owner[boundary[point, LABEL]]
        lengths[label] += label != owner[boundary[point, _NEIGHBOUR]]
    for point in range(len(boundary)):
        label = owner[boundary[point, LABEL]]
        if label != owner[boundary[point, _NEIGHBOUR]]:
            slot = np.uint32(filled[label])
            outlines[label, 0, slot] = boundary[point, ROW]
            outlines[label, 1, slot] = boundary[point, COLUMN]
            filled[label] += min(_OUTLINE_POINTS / (lengths[label] + 1e-3), 1.0)
    for label in range(len(owner)):
        lengths[label] = min(lengths[label], _OUTLINE_POINTS - 1)


@kernel
def _bridge(
    order: np.ndarray,  # the labels, largest region first
    touching: np.ndarray,  # (N, N) bool
    moments: np.ndarray,
    fits: np.ndarray,
    boundary: np.ndarray,
    owner: np.ndarray,
    maps: Maps,
    see_through: float,
    ends: np.ndarray,  # written
    sums: np.ndarray,  # written
) -> int:
    """Returns the number of edges."""
    outlines = np.empty((len(owner), 2, _OUTLINE_POINTS), np.int32)
    lengths = np.empty(len(owner), np.int32)
    _sample_outlines(boundary, owner, np.zeros(len(owner)), outlines, lengths)
    joint = np.empty(MOMENTS)
    gaps = np.empty(_OUTLINE_POINTS, np.int32)
    found = 0
    for rank in range(len(order)):
        small = order[rank]
        own = fit_of(fits, small)
        for large in order[:rank]:
            parallel = cosine(own, fit_of(fits, large)) >= _PARALLEL
            if not parallel or touching[small, large] or found == len(ends):
                continue
            add_moments(moments[small], moments[large], joint)
            if residual_increase(moments[small], own, solve(joint)) > _MOST_SEPARATED_INCREASE:
                continue
            widest = _max_gap_cells(moments[small, CELLS], moments[large, CELLS])
            _probe_gap(sums[found], maps, fits, small, large, outlines, lengths, widest, gaps)
            if sums[found, BEHIND] < see_through * sums[found, PROBES]:
                ends[found, 0] = small
                ends[found, 1] = large
                found += 1
            else:
                for column in range(SUMS):
                    sums[found, column] = 0
    return found


@subkernel
def _max_gap_cells(small_cells: float, large_cells: float) -> float:
    """Three times the side of a square between the two regions in size. The smaller one counts
    more, since its fit says little about places far from it."""
    return 3 * small_cells**0.35 * large_cells**0.15


@subkernel
def _probe_gap(
    sums: np.ndarray,
    maps: Maps,
    fits: np.ndarray,
    small: int,
    large: int,
    outlines: np.ndarray,
    lengths: np.ndarray,
    widest: float,  # cells
    gaps: np.ndarray,  # scratch
) -> None:
    """Add the shortest few probes between two regions' outlines, if they are within `widest`."""
    stride = lengths[small] // _PROBE_STARTS + 1
    starts = (lengths[small] + stride - 1) // stride * (lengths[large] > 0)
    for i in range(starts):
        v = outlines[small, 0, i * stride]
        u = outlines[small, 1, i * stride]
        least = np.int32(_NO_GAP)
        for j in range(lengths[large]):
            down = np.int32(min(abs(outlines[large, 0, j] - v), _FARTHEST))
            across = np.int32(min(abs(outlines[large, 1, j] - u), _FARTHEST))
            squared_gap = np.int32(down * down + across * across)
            least = min(least, np.int32(squared_gap * _INDEX_RANGE + j))
        gaps[i] = least
    for _ in range(min(_SEPARATED_PROBES, starts)):
        shortest = 0
        for i in range(starts):
            shortest = i if gaps[i] < gaps[shortest] else shortest
        if gaps[shortest] // _INDEX_RANGE > widest**2:
            return
        start = _outline_cell(outlines, small, shortest * stride)
        end = _outline_cell(outlines, large, gaps[shortest] % _INDEX_RANGE)
        probe(sums, maps, fits, start, end)
        gaps[shortest] = _NO_GAP


@subkernel
def _outline_cell(outlines: np.ndarray, label: int, index: int) -> Cell:
    return label, widen(outlines[label, 0, index]), widen(outlines[label, 1, index])
