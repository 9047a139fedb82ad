"""Growing regions into the cells around them, cheapest cell first."""

import numpy as np

from planewise.jit import kernel

_LEVELS = 32
f32 = np.float32
u32 = np.uint32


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
    # One flat array with a closed frame around the image spares every test of bounds.
    stride = width + 1
    size = (height + 2) * (width + 1)
    labels = np.zeros(size, np.int32)
    best = np.zeros(size, np.uint8)  # 0 takes no offer
    frontier = np.empty(seeds.size + 4, u32)
    flags = np.empty(width, np.uint8)
    count = np.uint64(0)
    for v in range(height):
        own = labels[(v + 1) * stride :]
        cost = best[(v + 1) * stride :]
        for u in range(width):
            own[u] = seeds[v, u]
        for u in range(width):
            cost[u] = _LEVELS * ((seeds[v, u] == 0) & (tolerance[v, u] > 0))
    free = 0
    for v in range(height):
        start = (v + 1) * stride
        above = labels[start - stride :]
        below = labels[start + stride :]
        beside = labels[start - 1 :]
        cost = best[start:]
        for u in range(width):
            flags[u] = (cost[u] > 0) & ((above[u] | below[u] | beside[u] | beside[u + 2]) > 0)
            free += cost[u] > 0
        for u in range(width):
            frontier[count] = start + u
            count += flags[u]

    # A bucket queue: one first-in, first-out list of offers for each cost. An offer has a cell, a
    # label and the next offer. The first rows head the lists.
    offers = np.empty((_LEVELS + 4 * free, 3), u32)
    tails = np.arange(_LEVELS).astype(u32)
    offers[:_LEVELS, 2] = 0
    used = _LEVELS
    scale = f32((_LEVELS - 1) / (1 + edge_weight))
    weight = f32(edge_weight)
    per_row = 1 / stride
    planes = np.empty((len(fits), 4), f32)
    for i in range(len(fits)):
        planes[i, 0] = fits[i, 0]
        planes[i, 1] = fits[i, 1]
        planes[i, 2] = fits[i, 2]
        planes[i, 3] = slack[i]

    def offer(cell: u32, label: u32, used: int) -> int:
        row = u32((cell + 0.5) * per_row)
        v = u32(row - 1)
        u = u32(cell - row * stride)
        plane = planes[label, 0] * rays[0, v, u] + planes[label, 1] * rays[1, v, u]
        distance = abs(inverse[v, u] - plane - planes[label, 2]) / tolerance[v, u]
        # A gap in the depth waits until the measured cells around it are settled.
        distance = distance if inverse[v, u] > 0 else f32(0.9)
        cost = u32(scale * (min(distance, f32(1)) + weight * edges[v, u]))
        if not ((distance < planes[label, 3]) & (cost < best[cell])):
            return _LEVELS
        offers[u32(used), 0] = cell
        offers[u32(used), 1] = label
        offers[u32(used), 2] = 0
        offers[tails[cost], 2] = used
        tails[cost] = used
        best[cell] = cost
        return np.int64(cost)  # type: ignore[return-value]

    steps = (-stride, stride, -1, 1)
    for cell in frontier[:count]:
        offered = u32(0)
        for step in steps:
            label = u32(labels[u32(cell + step)])
            if (label > 0) & (label != offered):
                used = used + (offer(cell, label, used) < _LEVELS)
                offered = label
    level = 0
    while level < _LEVELS:
        taken = offers[u32(level), 2]
        if taken == 0:
            level += 1
            continue
        cell = offers[taken, 0]
        label = offers[taken, 1]
        offers[u32(level), 2] = offers[taken, 2]
        tails[u32(level)] = tails[u32(level)] if offers[taken, 2] else level
        if labels[cell]:
            continue
        labels[cell] = label
        best[cell] = 0
        waiting = 0
        for step in steps:
            frontier[u32(waiting)] = cell + step
            waiting += best[u32(cell + step)] > 0
        for i in range(waiting):
            cheapest = offer(frontier[i], label, used)
            used = used + (cheapest < _LEVELS)
            level = min(level, cheapest)
    grown = np.empty_like(seeds)
    for v in range(height):
        own = labels[(v + 1) * stride :]
        for u in range(width):
            grown[v, u] = own[u]
    return grown
