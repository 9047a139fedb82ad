"""Regions as runs: stretches of one image row. A frame has a few thousand, so steps on runs cost a
small part of what they would on cells.

A table of runs is (R, 4) int32, in reading order.
"""

import numpy as np

from planewise.jit import kernel

ROW, START, END, KIND = range(4)


@kernel
def find_runs(kinds: np.ndarray, side: int) -> np.ndarray:
    """The runs of each non-zero value of an (h, w) uint8 image, cut every `side` columns."""
    height, width = kinds.shape
    runs = np.empty((height * width + 1, 4), np.int32)
    count = 0
    cuts = np.zeros(width, np.uint8)
    starts = np.zeros(width + 1, np.int32)
    cuts[::side] = 1
    changes = np.ones(width, np.uint8)
    for v in range(height):
        for u in range(1, width):
            changes[u] = cuts[u] | (kinds[v, u] != kinds[v, u - 1])
        found = np.uint64(0)
        for u in range(width):  # both lists grow without a branch, which no CPU could predict
            starts[found] = u
            found += changes[u]
        starts[found] = width
        for i in range(np.int64(found)):
            kind = kinds[v, np.uint32(starts[i])]
            runs[count, ROW] = v
            runs[count, START] = starts[i]
            runs[count, END] = starts[i + 1]
            runs[count, KIND] = kind
            count += kind > 0
    return runs[:count].copy()


@kernel
def neighbours(runs: np.ndarray) -> np.ndarray:
    """(P, 2) the runs that share a side."""
    pairs = np.empty((3 * len(runs), 2), np.uint32)
    count = 0
    above = 0
    for i in range(1, len(runs)):
        v = runs[i, ROW]
        start = runs[i, START]
        end = runs[i, END]
        pairs[count, 0] = i - 1
        pairs[count, 1] = i
        count += (runs[i - 1, ROW] == v) & (runs[i - 1, END] == start)
        while runs[above, ROW] < v - 1 or (runs[above, ROW] < v and runs[above, END] <= start):
            above += 1
        other = above
        while runs[other, ROW] < v and runs[other, START] < end:
            pairs[count, 0] = other
            pairs[count, 1] = i
            count = count + 1
            other = other + 1
    return pairs[:count]


@kernel
def components(pairs: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, int]:
    """Label each run from 1, joining neighbours of one group. Group 0 gets label 0.

    Also returns the count of labels, 0 included.
    """
    parent = np.arange(len(groups)).astype(np.uint32)
    for pair in range(len(pairs)):
        first = pairs[pair, 0]
        second = pairs[pair, 1]
        if groups[first] == groups[second]:
            while parent[first] != parent[second]:  # Rem's algorithm
                if parent[first] < parent[second]:
                    first, second = second, first
                parent[first], first = parent[second], parent[first]
    labels = np.zeros(len(groups), np.int32)
    count = 1
    for i in range(len(groups)):
        if parent[i] != i:
            labels[i] = labels[parent[i]]
        elif groups[i]:
            labels[i] = count
            count = count + 1
    return labels, count


@kernel
def totals(rows: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """(count, K) sums of (R, K) `rows` by label; zeros for label 0."""
    sums = np.zeros((count, rows.shape[1]))
    for i in range(len(labels)):
        label = np.uint32(labels[i])
        if label:
            for k in range(rows.shape[1]):
                sums[label, k] += rows[i, k]
    return sums


@kernel
def paint(runs: np.ndarray, values: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Draw each run whose value is not 0 into `image`, and return that."""
    for i in range(len(runs)):
        v = np.uint32(runs[i, ROW])
        value = values[i]
        if value:
            for u in range(np.uint64(runs[i, START]), np.uint64(runs[i, END])):
                image[v, u] = value
    return image
