"""Agglomerative clustering of regions by their mean features, nearest pair first."""

import numpy as np

from planewise.jit import kernel, subkernel

_SEAM = 2  # cells from a seed to its neighbour, across the line that parts them


def cluster(labels: np.ndarray, features: np.ndarray, near: float, apart: float) -> np.ndarray:
    """(N,) int32 new label of each of the (h, w) `labels`, whose `features` are (N, F).

    Regions merge within the squared distance `near` if they are adjacent, and `apart` if not.
    """
    count = len(features)
    adjacent = np.zeros((count, count), bool)
    own = labels[:-_SEAM, :-_SEAM]
    adjacent[own, labels[_SEAM:, :-_SEAM]] = True
    adjacent[own, labels[:-_SEAM, _SEAM:]] = True
    sizes = np.bincount(labels.ravel()).astype(float)
    costs = np.full((count, count), np.inf, np.float32)
    owner = np.arange(count, dtype=np.int32)
    _agglomerate(features.copy(), sizes, adjacent | adjacent.T, (near, apart), costs, owner)
    return owner


@kernel
def _agglomerate(
    features: np.ndarray,  # (N, F); this and the other arrays are updated
    sizes: np.ndarray,  # (N,) cells
    adjacent: np.ndarray,  # (N, N) bool
    limits: tuple[float, float],  # for adjacent regions, and for others
    costs: np.ndarray,  # (N, N) float32 squared distance over its limit
    owner: np.ndarray,  # (N,) int32
) -> None:
    count = len(sizes)
    for label in range(1, count):
        _update_costs(label, label, features, adjacent, limits, owner, costs)
    nearest = np.empty(count, np.int64)
    for label in range(count):
        nearest[label] = costs[label].argmin()
    while True:
        kept = 0
        for label in range(1, count):
            if costs[label, nearest[label]] < costs[kept, nearest[kept]]:
                kept = label
        gone = nearest[kept]
        if not costs[kept, gone] < 1:
            return
        _absorb(kept, gone, features, sizes, adjacent, owner, costs)
        _update_costs(kept, count, features, adjacent, limits, owner, costs)
        for label in range(1, count):
            if owner[label] == label and (label == kept or nearest[label] in (kept, gone)):
                nearest[label] = costs[label].argmin()


@subkernel
def _update_costs(
    label: int,
    stop: int,
    features: np.ndarray,
    adjacent: np.ndarray,
    limits: tuple[float, float],
    owner: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Between `label` and each remaining region below `stop`."""
    for other in range(1, stop):
        if other != label and owner[other] == other:
            distance = 0.0
            for k in range(features.shape[1]):
                distance += (features[label, k] - features[other, k]) ** 2
            costs[label, other] = distance / (limits[0] if adjacent[label, other] else limits[1])
            costs[other, label] = costs[label, other]


@subkernel
def _absorb(
    kept: int,
    gone: int,
    features: np.ndarray,
    sizes: np.ndarray,
    adjacent: np.ndarray,
    owner: np.ndarray,
    costs: np.ndarray,
) -> None:
    share = sizes[gone] / (sizes[kept] + sizes[gone])
    for k in range(features.shape[1]):
        features[kept, k] += share * (features[gone, k] - features[kept, k])
    sizes[kept] += sizes[gone]
    for label in range(len(owner)):
        adjacent[kept, label] |= adjacent[gone, label]
        adjacent[label, kept] = adjacent[kept, label]
        costs[gone, label] = np.inf
        costs[label, gone] = np.inf
        if owner[label] == gone:
            owner[label] = kept
