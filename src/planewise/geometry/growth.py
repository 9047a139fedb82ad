"""Growing regions into the cells around them, cheapest cell first."""

import numpy as np

from planewise.geometry.fitting import predict
from planewise.geometry.jit import kernel

_LEVELS = 64


@kernel
def grow(
    seeds: np.ndarray,
    fits: np.ndarray,
    inverse: np.ndarray,
    rays: np.ndarray,
    tolerance: np.ndarray,
    edges: np.ndarray,
    edge_weight: float,
) -> np.ndarray:
    """Extend (h, w) labels over cells within `tolerance` of their plane; 0 there bars a cell.

    A cell costs its distance from the plane plus its edge probability, so that two planes meet
    on the network's edge where depth cannot tell them apart.
    """
    height, width = seeds.shape
    labels = seeds.copy()
    # A bucket queue of offers, as one linked list for each cost.
    heads, offers = np.full(_LEVELS, -1, np.int32), np.empty((4 * seeds.size + 1, 4), np.int32)
    tails = np.full(_LEVELS, -1, np.int32)
    best = np.full(seeds.shape, _LEVELS, np.int8)
    used, scale = 0, (_LEVELS - 1) / (1 + edge_weight)

    def offer(v: int, u: int, label: int, used: int) -> int:
        distance = abs(inverse[v, u] - predict(fits, label, rays[0, v, u], rays[1, v, u]))
        if not distance < tolerance[v, u]:
            return _LEVELS
        cost = int(scale * (distance / tolerance[v, u] + edge_weight * edges[v, u]))
        if cost >= best[v, u]:
            return _LEVELS
        best[v, u] = cost
        offers[used, 0], offers[used, 1], offers[used, 2], offers[used, 3] = v, u, label, -1
        if heads[cost] < 0:
            heads[cost] = used
        else:
            offers[tails[cost], 3] = used
        tails[cost] = used
        return cost

    for v in range(height):
        for u in range(width):
            if seeds[v, u] == 0 and tolerance[v, u] > 0:
                for row, column in ((v - 1, u), (v + 1, u), (v, u - 1), (v, u + 1)):
                    if 0 <= row < height and 0 <= column < width and seeds[row, column] > 0:
                        used += offer(v, u, seeds[row, column], used) < _LEVELS
    level = 0
    while level < _LEVELS:
        taken = heads[level]
        if taken < 0:
            level += 1
            continue
        v, u, label = np.int64(offers[taken, 0]), np.int64(offers[taken, 1]), offers[taken, 2]
        heads[level] = offers[taken, 3]
        if labels[v, u]:
            continue
        labels[v, u] = label
        for row, column in ((v - 1, u), (v + 1, u), (v, u - 1), (v, u + 1)):
            if 0 <= row < height and 0 <= column < width and labels[row, column] == 0:
                cost = offer(row, column, label, used)
                used, level = used + (cost < _LEVELS), min(level, cost)
    return labels
