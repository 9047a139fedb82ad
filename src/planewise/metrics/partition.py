"""Agreement between two label maps."""

import numpy as np


def overlap_table(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Pixel counts, with a row for each true label and a column for each predicted one."""
    rows, columns = int(truth.max(initial=0)) + 1, int(predicted.max(initial=0)) + 1
    pairs = truth.astype(np.int64).ravel() * columns + predicted.ravel()
    return np.bincount(pairs, minlength=rows * columns).reshape(rows, columns)


def variation_of_information(truth: np.ndarray, predicted: np.ndarray) -> float:
    """VOI in bits over the pixels that are planar in `truth`. "No plane" counts as one segment."""
    table = overlap_table(truth, predicted)[1:]
    return 2 * _entropy(table) - _entropy(table.sum(axis=0)) - _entropy(table.sum(axis=1))


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-np.sum(shares * np.log2(shares)))
