"""Agreement between two partitions of an image: VOI, RI and SC."""

from typing import NamedTuple

import numpy as np


class PartitionScores(NamedTuple):
    voi: float  # variation of information, bits
    ri: float  # Rand index
    sc: float  # segmentation covering, the mean of both directions


def overlap_table(
    truth: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray | None = None,
    shape: tuple[int, int] | None = None,  # if there may be more labels than occur
) -> np.ndarray:
    """Pixel counts or summed `weights`: a row for each true label, a column for each predicted."""
    rows, columns = shape or (int(part.max(initial=0)) + 1 for part in (truth, predicted))
    pairs = truth.astype(np.int64).ravel() * columns + predicted.ravel()
    weights = None if weights is None else weights.ravel()
    return np.bincount(pairs, weights, rows * columns).reshape(rows, columns)


def mask_table(truth: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The same for (M, H, W) masks that may overlap. Column 0 counts pixels in no mask."""
    rows = int(truth.max(initial=0)) + 1
    parts = [~masks.any(axis=0), *masks]
    return np.column_stack([np.bincount(truth[part], minlength=rows) for part in parts])


def iou_table(table: np.ndarray, true_areas: np.ndarray | None = None) -> np.ndarray:
    """Intersection over union of every pair. Overlapping masks need the `true_areas` given."""
    areas = table.sum(axis=1) if true_areas is None else true_areas
    return table / np.maximum(areas[:, None] + table.sum(axis=0) - table, 1)


def partition_scores(table: np.ndarray, true_areas: np.ndarray | None = None) -> PartitionScores:
    """Scores over the pixels in `table`, each row and column being a segment. NaN without any."""
    table = table.astype(float)
    rows = table.sum(axis=1)
    columns = table.sum(axis=0)
    total = table.sum()
    if total < 2:
        return PartitionScores(np.nan, np.nan, np.nan)
    split_pairs = (rows @ rows + columns @ columns) / 2 - np.sum(table * table)
    iou = iou_table(table, true_areas)
    covered = (rows if true_areas is None else true_areas) @ iou.max(axis=1)
    return PartitionScores(
        voi=max(2 * _entropy(table) - _entropy(rows) - _entropy(columns), 0.0),
        ri=float(1 - split_pairs / (total * (total - 1) / 2)),
        sc=float((covered + columns @ iou.max(axis=0)) / (2 * total)),
    )


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-np.sum(shares * np.log2(shares)))
