"""Regions as runs: stretches of one image row. A frame has a few thousand, so steps on runs cost a
small part of what they would on cells.

A table of runs is (R, 4) int32, in reading order. END is the column after a run's last.
"""

from typing import NamedTuple

import numpy as np

from planewise.jit import kernel

ROW, START, END, KIND = range(4)


class Components(NamedTuple):
    labels: np.ndarray  # (R,) int32 of each run, from 1; 0 for none
    total: int  # of labels, 0 included


@kernel
def find_runs(kinds: np.ndarray, longest: int) -> np.ndarray:
    """The runs of each non-zero value of an (h, w) uint8 image, cut every `longest` columns."""
    height, width = kinds.shape
    runs = np.empty((height * width + 1, 4), np.int32)
    starts = np.empty(width + 1, np.int32)
    cuts = np.empty(width, np.uint8)
    begins_run = np.empty(width, np.uint8)
    for u in range(width):
        cuts[u] = u % longest == 0
    begins_run[0] = 1
    count = 0
    # Each list is written at its end, which moves on only if the entry is to stay. That spares a
    # branch, which no CPU could predict.
    for v in range(height):
        for u in range(1, width):
            begins_run[u] = cuts[u] | (kinds[v, u] != kinds[v, u - 1])
        in_row = np.uint64(0)
        for u in range(width):
            starts[in_row] = u
            in_row += begins_run[u]
        starts[in_row] = width
        for i in range(np.int64(in_row)):
            kind = kinds[v, np.uint32(starts[i])]
            runs[count, ROW] = v
            runs[count, START] = starts[i]
            runs[count, END] = starts[i + 1]
            runs[count, KIND] = kind
            count += kind > 0
    return runs[:count]


@kernel
def adjacent_runs(runs: np.ndarray) -> np.ndarray:
    """(P, 2) int32 indices of the runs that share a side."""
    pairs = np.empty((3 * len(runs), 2), np.int32)
    count = 0
    above = 0  # the first run of the row above that reaches this one's columns
    for run in range(1, len(runs)):
        v = runs[run, ROW]
        start = runs[run, START]
        pairs[count, 0] = run - 1
        pairs[count, 1] = run
        count += (runs[run - 1, ROW] == v) & (runs[run - 1, END] == start)
        while runs[above, ROW] < v - 1 or (runs[above, ROW] < v and runs[above, END] <= start):
            above += 1
        other = above
        while runs[other, ROW] < v and runs[other, START] < runs[run, END]:
            pairs[count, 0] = other
            pairs[count, 1] = run
            count += 1
            other += 1
    return pairs[:count]


def components(pairs: np.ndarray, groups: np.ndarray) -> Components:
    """Join adjacent runs of one group. `groups` is (R,), and group 0 gets label 0."""
    return Components(*_union_find(pairs, groups.astype(np.int32, copy=False)))


@kernel
def _union_find(pairs: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, int]:
    parent = np.empty(len(groups), np.uint32)
    for run in range(len(groups)):
        parent[run] = run
    for pair in range(len(pairs)):
        first = np.uint32(pairs[pair, 0])
        second = np.uint32(pairs[pair, 1])
        if groups[first] == groups[second]:
            while parent[first] != parent[second]:  # Rem's algorithm, with splicing
                if parent[first] < parent[second]:
                    first, second = second, first
                following = parent[first]
                parent[first] = parent[second]
                first = following
    labels = np.empty(len(groups), np.int32)
    count = 1
    for run in range(len(groups)):  # a parent always comes before its children
        if parent[run] != run:
            labels[run] = labels[parent[run]]
        elif groups[run]:
            labels[run] = count
            count += 1
        else:
            labels[run] = 0
    return labels, count


@kernel
def totals(rows: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """(count, K) sums of (R, K) float64 `rows` by their (R,) labels; zeros for label 0."""
    sums = np.zeros((count, rows.shape[1]))
    for run in range(len(labels)):
        label = np.uint32(labels[run])
        if label:
            for column in range(rows.shape[1]):
                sums[label, column] += rows[run, column]
    return sums


@kernel
def paint(runs: np.ndarray, values: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Draw each run whose entry in (R,) `values` is not 0 into the (h, w) `image`. Returns that."""
    for run in range(len(runs)):
        v = np.uint32(runs[run, ROW])
        value = values[run]
        if value:
            for u in range(np.uint64(runs[run, START]), np.uint64(runs[run, END])):
                image[v, u] = value
    return image
