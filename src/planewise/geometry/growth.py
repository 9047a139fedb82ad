"""Growing regions into the cells around them, cheapest cell first."""

import numpy as np

from planewise.geometry.fitting import predict
from planewise.geometry.jit import kernel

_LEVELS = 32
_CLOSED = -1  # in place of the best offer, for a cell that takes none


@kernel
def grow(
    seeds: np.ndarray,
    fits: np.ndarray,
    slack: np.ndarray,
    inverse: np.ndarray,
    rays: np.ndarray,
    tolerance: np.ndarray,
    edges: np.ndarray,
    edge_weight: float,
) -> np.ndarray:
    """Extend (h, w) labels over cells within `tolerance` of their plane; 0 there bars a cell.

    `slack` (N,) widens the tolerance for each plane. A cell costs its distance from the plane
    plus its edge probability, so two planes meet on an edge where depth cannot tell them apart.
    """
    height, width = seeds.shape
    # A closed frame around the image spares every test of bounds.
    labels = np.zeros((height + 2, width + 2), np.int32)
    best = np.full(labels.shape, _CLOSED, np.int8)
    for v in range(height):
        for u in range(width):
            labels[v + 1, u + 1] = seeds[v, u]
            best[v + 1, u + 1] = _LEVELS if (seeds[v, u] == 0) & (tolerance[v, u] > 0) else _CLOSED
    # A bucket queue: one first-in, first-out list of offers for each cost.
    offers = np.empty((4 * np.count_nonzero(best > 0) + 1, 4), np.int32)  # row, column, label, next
    heads, tails = np.full(_LEVELS, -1, np.int32), np.full(_LEVELS, -1, np.int32)
    used, scale = 0, (_LEVELS - 1) / (1 + edge_weight)

    def offer(row: int, column: int, label: int, used: int) -> int:
        v, u = np.uint32(row - 1), np.uint32(column - 1)
        plane = predict(fits, label, rays[0, v, u], rays[1, v, u])
        # A gap in the depth waits until the measured cells around it are settled.
        distance = abs(inverse[v, u] - plane) / tolerance[v, u] if inverse[v, u] > 0 else 0.9
        cost = int(scale * (min(distance, 1.0) + edge_weight * edges[v, u]))
        if not (distance < slack[label] and 0 <= cost < best[row, column]):
            return _LEVELS
        best[row, column] = cost
        offers[used, 0], offers[used, 1], offers[used, 2], offers[used, 3] = row, column, label, -1
        if heads[cost] < 0:
            heads[cost] = used
        else:
            offers[tails[cost], 3] = used
        tails[cost] = used
        return cost

    for v in range(1, height + 1):
        for u in range(1, width + 1):
            if best[v, u] > 0:
                offered = 0
                for label in (
                    labels[v - 1, u],
                    labels[v + 1, u],
                    labels[v, u - 1],
                    labels[v, u + 1],
                ):
                    if label > 0 and label != offered:
                        used, offered = used + (offer(v, u, label, used) < _LEVELS), label
    level = 0
    while level < _LEVELS:
        taken = heads[level]
        if taken < 0:
            level += 1
            continue
        v, u, label = offers[taken, 0] + 0, offers[taken, 1] + 0, offers[taken, 2]  # + 0 widens
        heads[level] = offers[taken, 3]
        if best[v, u] == _CLOSED:
            continue
        labels[v, u], best[v, u] = label, _CLOSED
        for row, column in ((v - 1, u), (v + 1, u), (v, u - 1), (v, u + 1)):
            if best[row, column] > 0:
                cost = offer(row, column, label, used)
                used, level = used + (cost < _LEVELS), min(level, cost)
    return labels[1:-1, 1:-1].copy()
