"""Small operations on (h, w) int32 label maps."""

import cv2
import numpy as np

from planewise.jit import kernel, subkernel

MAX_LABELS = 4096  # bounds the table of overlaps between two maps
_BLOCK = 16  # labels that one vector instruction compares
WORD = 8  # bytes

# A byte for each cell of a row, and the same memory as words: eight zeros are passed over at once.
RowFlags = tuple[np.ndarray, np.ndarray]


def row_flags(width: int) -> RowFlags:
    words = np.zeros(width // WORD + 1, np.uint64)
    return words.view(np.uint8), words


@kernel
def relabel(labels: np.ndarray, label_lut: np.ndarray) -> np.ndarray:
    """Replace each label by its entry in the look-up table, in place. Returns `labels`."""
    for v in range(labels.shape[0]):
        for u in range(labels.shape[1]):
            labels[v, u] = label_lut[np.uint32(labels[v, u])]
    return labels


@subkernel
def run_end(labels: np.ndarray, row: int, start: int) -> int:
    """The column after the run of equal labels that begins at `start`."""
    v = np.uint64(row)
    width = labels.shape[1]
    label = labels[v, np.uint64(start)]
    column = start + 1
    while column + _BLOCK <= width:
        differing_bits = np.int32(0)
        for k in range(_BLOCK):
            differing_bits = np.int32(differing_bits | labels[v, np.uint64(column + k)] ^ label)
        if differing_bits:
            break
        column += _BLOCK
    while column < width and labels[v, np.uint64(column)] == label:
        column += 1
    return column


@kernel
def region_means(labels: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
    """(count,) mean of the (h, w) `values` over each label; 0 for label 0 and for unused ones."""
    means = np.zeros(count)
    sizes = np.zeros(count)
    for v in range(labels.shape[0]):
        start = 0
        while start < labels.shape[1]:
            label = labels[v, start]
            end = run_end(labels, v, start)
            if label:
                total = 0.0
                for u in range(np.uint64(start), np.uint64(end)):
                    total += values[v, u]
                means[label] += total
                sizes[label] += end - start
            start = end
    for label in range(count):
        means[label] /= max(sizes[label], 1.0)
    return means


def keep_largest(
    labels: np.ndarray, rows: np.ndarray, sizes: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Keep up to `most` labels of non-zero size, numbered from 1 by size. Alters `labels`.

    `rows` and `sizes` are indexed by label. Returns the labels, and the rows in their new order.
    """
    label_lut, old_labels = number_by_size(sizes, most)
    return relabel(labels, label_lut), rows[old_labels]


def number_by_size(sizes: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """New labels from 1, largest first, for up to `most` of those with a size. `sizes[0]` is 0.

    Returns the int32 look-up table from old labels to new ones, and the old label of each new one.
    """
    count = min(most, int(np.count_nonzero(sizes)))
    old_labels = np.zeros(count + 1, np.int64)
    old_labels[1:] = (-sizes).argsort(kind="stable")[:count]
    label_lut = np.zeros(len(sizes), np.int32)
    label_lut[old_labels] = np.arange(count + 1)
    return label_lut, old_labels


def pixels_by_label(labels: np.ndarray) -> dict[int, int]:
    """The number of pixels of each label other than 0 that occurs."""
    counts = np.bincount(labels.ravel())
    return {label: int(counts[label]) for label in np.flatnonzero(counts).tolist() if label}


def compact(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels from 1 without gaps, in their old order, and the old label of each new one."""
    used = np.bincount(labels.ravel()) > 0
    used[0] = True
    return (np.cumsum(used, dtype=np.int32) - 1).take(labels), np.flatnonzero(used)


def nearest_labels(labels: np.ndarray, given: np.ndarray) -> np.ndarray:
    """A copy in which each cell has the label of the nearest of the `given` cells."""
    if not given.any():
        return labels.copy()
    # OpenCV numbers the given cells from 1, row by row.
    nearest = cv2.distanceTransformWithLabels(
        (~given).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    return labels[given][nearest - 1]


def without_specks(labels: np.ndarray, least: float) -> np.ndarray:
    """A copy in which each connected piece under `least` cells takes its main neighbour's label."""
    cleaned = labels.copy()
    _absorb_specks(labels, least, int(labels.max()) + 1, cleaned)
    return cleaned


@kernel
def _absorb_specks(labels: np.ndarray, least: float, count: int, cleaned: np.ndarray) -> None:
    height, width = labels.shape
    visited = np.zeros(labels.shape, np.uint8)
    piece = np.empty((labels.size, 2), np.int32)  # rows and columns; the flood fill's queue
    shared_sides = np.empty(count, np.int32)  # of the piece with each label
    for top in range(height):
        for left in range(width):
            if visited[top, left]:
                continue
            visited[top, left] = 1
            piece[0, 0] = top
            piece[0, 1] = left
            shared_sides[:] = 0
            size = 1
            done = 0
            while done < size:
                v = np.int64(piece[done, 0])
                u = np.int64(piece[done, 1])
                done += 1
                for row, column in ((v - 1, u), (v + 1, u), (v, u - 1), (v, u + 1)):
                    if not (0 <= row < height and 0 <= column < width):
                        continue
                    if labels[row, column] != labels[top, left]:
                        shared_sides[cleaned[row, column]] += 1
                    elif not visited[row, column]:
                        visited[row, column] = 1
                        piece[size, 0] = row
                        piece[size, 1] = column
                        size += 1
            if size < least:
                neighbour = shared_sides.argmax()
                for index in range(size):
                    cleaned[piece[index, 0], piece[index, 1]] = neighbour
