"""Joining regions that are one surface: those that touch, then those parted by an occluder."""

import numpy as np

from planewise.geometry.fitting import (
    CELLS,
    PLANARITY,
    WEIGHT,
    XX,
    YY,
    Fit,
    W,
    X,
    Y,
    misfit,
    solve,
)
from planewise.geometry.jit import kernel
from planewise.geometry.tuning import Tuning

_RIM_POINTS = 48
_LINKS = 3


@kernel
def _strain_on(m: np.ndarray, fit: Fit, span: float, tuning: Tuning) -> float:
    """The squared strain of moving one region from its own plane to `fit`."""
    own = solve(m)
    scatter = misfit(m, own)
    x, y, w = m[X] / m[WEIGHT], m[Y] / m[WEIGHT], m[W] / m[WEIGHT]
    shift = (fit[0] * x + fit[1] * y + fit[2] - w) ** 2 * m[WEIGHT] / m[CELLS]
    tilt = misfit(m, fit) - scatter - shift
    # A wide turn marks another face, even where the region is too small to stray far.
    turned = min(1 - _cosine(own, fit) ** 2, tuning.turn_cap)
    # Sensors and builders both bend large surfaces.
    leeway = 1 + tuning.sag * span + tuning.own * scatter
    # However noisy the sensor, a step of a few percent of the range is another surface.
    leeway = min(leeway, (tuning.merge_cap * w) ** 2 * m[WEIGHT] / m[CELLS])
    strain = (shift + tilt * (1 + tuning.turned * turned)) / leeway
    doubt = (m[CELLS] / m[PLANARITY]) ** tuning.doubt
    return max(strain, 0.0) * doubt * (m[CELLS] / 300) ** tuning.size_power


@kernel
def _cosine(first: Fit, second: Fit) -> float:
    (a, b, c), (d, e, f) = first, second
    return (a * d + b * e + c * f) / np.sqrt((a * a + b * b + c * c) * (d * d + e * e + f * f))


@kernel
def _strain(
    first: np.ndarray, second: np.ndarray, joint: np.ndarray, tuning: Tuning
) -> tuple[float, Fit]:
    """How much further, in noise units, one plane leaves either region than its own plane does.

    Returns that plane too, and its moments in `joint`.
    """
    for i in range(len(joint)):
        joint[i] = first[i] + second[i]
    fit = solve(joint)
    span = (joint[XX] + joint[YY] - (joint[X] ** 2 + joint[Y] ** 2) / joint[WEIGHT]) / joint[WEIGHT]
    return np.sqrt(
        max(_strain_on(first, fit, span, tuning), _strain_on(second, fit, span, tuning))
    ), fit


@kernel
def _borders(regions: np.ndarray, count: int, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of regions that touch (P, 2), with each border's length and summed edge probability."""
    height, width = regions.shape
    pairs, sums = np.empty((8 * count, 3), np.int32), np.zeros((8 * count, 2))
    heads, found = np.full(count, -1, np.int32), 0  # column 2 chains the pairs of one region
    for v in range(height):
        for u in range(width):
            here = regions[v, u]
            for row, column in ((min(v + 1, height - 1), u), (v, min(u + 1, width - 1))):
                there = regions[row, column]
                if here == there or here == 0 or there == 0:
                    continue
                low, high = min(here, there), max(here, there)
                pair = heads[high]
                while pair >= 0 and pairs[pair, 0] != low:
                    pair = pairs[pair, 2]
                if pair < 0:  # a map of connected regions has under 3 borders for each
                    pair, found = found, found + 1
                    pairs[pair, 0], pairs[pair, 1], pairs[pair, 2] = low, high, heads[high]
                    heads[high] = pair
                sums[pair, 0] += 1
                sums[pair, 1] += max(edges[v, u], edges[row, column])
    return pairs[:found, :2].copy(), sums[:found]


@kernel
def merge_touching(
    regions: np.ndarray, moments: np.ndarray, edges: np.ndarray, tuning: Tuning
) -> np.ndarray:
    """Merge best pair first. Updates `moments`, and returns the new label of each old one."""
    count = len(moments)
    pairs, sums = _borders(regions, count, edges)
    owner, joint = np.arange(count).astype(np.int32), np.empty(moments.shape[1])

    def cost_of(pair: int) -> float:
        edge = sums[pair, 1] / sums[pair, 0]
        allowed = tuning.merge_smooth + edge * (tuning.merge_edge - tuning.merge_smooth)
        return _strain(moments[pairs[pair, 0]], moments[pairs[pair, 1]], joint, tuning)[0] / allowed

    costs, slot = np.empty(len(pairs)), np.empty(count, np.int32)
    for pair in range(len(pairs)):
        costs[pair] = cost_of(pair)
    while len(costs) and costs.min() < 1:
        best = costs.argmin()
        kept, gone = pairs[best, 0], pairs[best, 1]
        moments[kept] += moments[gone]
        moments[gone], costs[best], slot[:] = 0, np.inf, -1
        for label in range(count):
            if owner[label] == gone:
                owner[label] = kept
        for pair in range(len(pairs)):
            first, second = owner[pairs[pair, 0]], owner[pairs[pair, 1]]
            if costs[pair] == np.inf or (first != kept and second != kept):
                continue
            other = first + second - kept
            if slot[other] < 0:
                slot[other], pairs[pair, 0], pairs[pair, 1] = pair, kept, other
            else:
                sums[slot[other]] += sums[pair]
                costs[pair] = np.inf
        for changed in slot:
            if changed >= 0:
                costs[changed] = cost_of(int(changed))
    return owner


@kernel
def _rims(regions: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """An even sample of each region's outline, (count, K, 2) as row and column, and its length."""
    height, width = regions.shape
    points = np.empty((count, _RIM_POINTS, 2), np.int32)
    kept, seen, stride = (
        np.zeros(count, np.int32),
        np.zeros(count, np.int32),
        np.full(count, 3, np.int32),
    )
    for v in range(height):
        for u in range(width):
            label = regions[v, u]
            above, below = regions[max(v - 1, 0), u], regions[min(v + 1, height - 1), u]
            left, right = regions[v, max(u - 1, 0)], regions[v, min(u + 1, width - 1)]
            if label == 0 or (
                above == label and below == label and left == label and right == label
            ):
                continue
            if seen[label] % stride[label] == 0:
                if kept[label] == _RIM_POINTS:  # full: keep every other one
                    points[label, : _RIM_POINTS // 2] = points[label, ::2].copy()
                    kept[label], stride[label] = _RIM_POINTS // 2, stride[label] * 2 + 1
                points[label, kept[label], 0], points[label, kept[label], 1] = v, u
                kept[label] += 1
            seen[label] += 1
    return points, kept


@kernel
def _bridged(
    small: np.ndarray,
    large: np.ndarray,
    widest: float,
    fit: Fit,
    inverse: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray,
    tuning: Tuning,
) -> bool:
    """Whether the plane could run on between two outlines: the camera does not see through it."""
    gaps, nearest = np.full(len(small), np.inf), np.zeros(len(small), np.int32)
    for i in range(len(small)):
        for j in range(len(large)):
            gap = (small[i, 0] - large[j, 0]) ** 2 + (small[i, 1] - large[j, 1]) ** 2
            if gap < gaps[i]:
                gaps[i], nearest[i] = gap, j
    for i in np.argsort(gaps)[:_LINKS]:
        steps = int(np.sqrt(gaps[i])) + 1
        if steps > widest:
            break
        behind = 0.0
        for step in range(1, steps):
            v = round(small[i, 0] + (large[nearest[i], 0] - small[i, 0]) * step / steps)
            u = round(small[i, 1] + (large[nearest[i], 1] - small[i, 1]) * step / steps)
            plane = fit[0] * rays[0, v, u] + fit[1] * rays[1, v, u] + fit[2]
            if inverse[v, u] == 0:
                behind += tuning.unseen
            elif inverse[v, u] < plane - tuning.behind * noise[v, u]:
                behind += 1
        if behind <= tuning.see_through * steps:
            return True
    return False


@kernel
def merge_apart(
    regions: np.ndarray,
    moments: np.ndarray,
    inverse: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray,
    tuning: Tuning,
) -> np.ndarray:
    """Merge coplanar regions that something in front, or a hole, keeps apart.

    Two table tops of one height stay two, because the floor shows between them. Updates
    `moments`, and returns the new label of each old one.
    """
    count = len(moments)
    points, lengths = _rims(regions, count)
    owner, joint = np.arange(count).astype(np.int32), np.empty(moments.shape[1])
    cells = moments[:, CELLS].copy()
    order = np.array([label for label in np.argsort(-cells) if cells[label] > 0])
    fits = [solve(moments[label]) for label in order]
    candidates = []
    for rank, small in enumerate(order):
        for other, large in enumerate(order[:rank]):
            if _cosine(fits[rank], fits[other]) > 0.85:
                strain = _strain(moments[small], moments[large], joint, tuning)[0]
                if strain < 1.5 * tuning.merge_apart:
                    # Large regions go first: small ones agree with too many planes.
                    candidates.append((rank, strain, small, large))
    candidates.sort()
    for _, _, small, large in candidates:
        gone, kept = owner[small], owner[large]
        if gone == kept:
            continue
        strain, fit = _strain(moments[gone], moments[kept], joint, tuning)
        widest = (
            tuning.merge_gap
            * np.sqrt(cells[small])
            * (cells[large] / cells[small]) ** tuning.gap_power
        )
        rims = points[small, : lengths[small]], points[large, : lengths[large]]
        if strain < tuning.merge_apart and _bridged(
            rims[0], rims[1], widest, fit, inverse, rays, noise, tuning
        ):
            moments[kept], moments[gone] = joint, 0
            for label in order:
                if owner[label] == gone:
                    owner[label] = kept
    return owner
