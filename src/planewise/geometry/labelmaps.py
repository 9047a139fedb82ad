"""Small operations on (h, w) int32 label maps."""

import numpy as np

from planewise.jit import kernel

MAX_LABELS = 4096  # bounds the table of overlaps between two maps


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
    v = np.uint64(row)
    width = labels.shape[1]
    label = labels[v, np.uint64(start)]
    column = start + 1
    while column + 16 <= width:  # whole blocks compare at once
        change = np.int32(0)
        for k in range(16):
            change = np.int32(change | labels[v, np.uint64(column + k)] ^ label)
        if change:
            break
        column += 16
    while column < width and labels[v, np.uint64(column)] == label:
        column += 1
    return column


@kernel
def region_means(labels: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
    """(count,) mean of `values` over each label; 0 for label 0."""
    totals = np.zeros(count)
    sizes = np.full(count, 1e-9)
    for v in range(labels.shape[0]):
        end = 0
        while end < labels.shape[1]:
            label = labels[v, end]
            start = end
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
    changed = not np.array_equal(names[order], order) or len(order) + 1 < len(sizes)
    return relabel(labels, names) if changed else labels, rows[[0, *order]]


def pixels_by_label(labels: np.ndarray) -> dict[int, int]:
    """The number of pixels of each label other than 0 that occurs."""
    counts = np.bincount(labels.ravel())
    return {label: int(counts[label]) for label in np.flatnonzero(counts).tolist() if label}


def compact(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels from 1 without gaps, in their old order, and the old label of each new one."""
    used = np.bincount(labels.ravel()) > 0
    used[0] = True
    return (np.cumsum(used, dtype=np.int32) - 1).take(labels), np.flatnonzero(used)


@kernel
def without_specks(labels: np.ndarray, least: float) -> np.ndarray:
    """A copy in which each connected piece under `least` cells takes its main neighbour's label."""
    height, width = labels.shape
    out = labels.copy()
    seen = np.zeros(labels.shape, np.bool_)
    piece = np.empty((labels.size, 2), np.int32)
    borders = np.zeros(labels.max() + 1, np.int32)
    for top in range(height):
        for left in range(width):
            if seen[top, left]:
                continue
            label = labels[top, left]
            size = 1
            done = 0
            piece[0, 0] = top
            piece[0, 1] = left
            seen[top, left] = True
            borders[:] = 0
            while done < size:
                v = piece[done, 0] + 0
                u = piece[done, 1] + 0
                done = done + 1  # + 0 widens
                for row, column in ((v - 1, u), (v + 1, u), (v, u - 1), (v, u + 1)):
                    if not (0 <= row < height and 0 <= column < width):
                        continue
                    if labels[row, column] != label:
                        borders[out[row, column]] += 1
                    elif not seen[row, column]:
                        piece[size, 0] = row
                        piece[size, 1] = column
                        size = size + 1
                        seen[row, column] = True
            if size < least:
                chosen = borders.argmax()
                for index in range(size):
                    out[piece[index, 0], piece[index, 1]] = chosen
    return out
