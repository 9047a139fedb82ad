"""Small operations on (h, w) int32 label maps."""

import numpy as np

from planewise.geometry.jit import kernel


@kernel
def relabel(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Replace each label by its entry in `names`, in place. Returns `labels`."""
    for v in range(labels.shape[0]):
        for u in range(labels.shape[1]):
            labels[v, u] = names[np.uint32(labels[v, u])]
    return labels


@kernel
def run_end(labels: np.ndarray, row: int, start: int) -> int:
    """The column after the run of equal labels that begins at `start`."""
    for column in range(np.uint64(start), np.uint64(labels.shape[1])):
        if labels[row, column] != labels[row, start]:
            return np.int64(column)  # type: ignore[return-value]
    return labels.shape[1]


@kernel
def region_means(labels: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
    """(count,) mean of `values` over each label; 0 for label 0."""
    totals, sizes = np.zeros(count), np.full(count, 1e-9)
    for v in range(labels.shape[0]):
        end = 0
        while end < labels.shape[1]:
            label, start = labels[v, end], end
            end = run_end(labels, v, start)
            if label:
                total = 0.0
                for u in range(np.uint64(start), np.uint64(end)):
                    total += values[v, u]
                totals[label] += total
                sizes[label] += end - start
    return totals / sizes


def keep_largest(
    labels: np.ndarray, rows: np.ndarray, sizes: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Keep up to `most` labels of non-zero size, numbered from 1 by size, and their `rows`."""
    order = np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))]
    names = np.zeros(len(sizes), np.int32)
    names[order] = np.arange(1, len(order) + 1)
    return relabel(labels, names), rows[[0, *order]]
