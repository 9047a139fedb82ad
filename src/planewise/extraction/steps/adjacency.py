"""What lies between two regions, from straight crossings that lead from one to the other."""

from typing import NamedTuple

import numpy as np

from planewise.geometry.fitting import CELLS, cosine, excess, predict, solve, solve_all
from planewise.jit import kernel

# A link's sums over its crossings. Each has a length, its highest edge probability and whether
# that is low, its lowest planarity, the shares of it that lie behind the regions, in front of them
# and in holes, and the ray through its middle.
CROSSINGS, LENGTH, EDGE, SMOOTH, FLAT, BEHIND, IN_FRONT, UNSEEN, RAY_X, RAY_Y = range(10)
_WIDEST = 9  # cells between neighbours
_ASIDE = 6.0  # units of noise from which a cell lies wholly behind or in front
_TRIES = 3  # crossings between regions that lie apart
_RIM_POINTS = 192
_FARTHEST = 2000  # cells; its square leaves eight bits free
MOST_EXCESS = 20.0**2  # beyond which two regions are plainly not one plane


class Maps(NamedTuple):
    """(h, w) float32, but for the (2, h, w) rays."""

    inverse: np.ndarray
    rays: np.ndarray
    noise: np.ndarray
    planarity: np.ndarray
    edges: np.ndarray


class Links(NamedTuple):
    ends: np.ndarray  # (L, 2) labels
    sums: np.ndarray  # (L, 10)


@kernel
def _cross(
    sums: np.ndarray,
    link: int,
    maps: Maps,
    fits: np.ndarray,
    first: tuple[int, int, int],
    second: tuple[int, int, int],
) -> None:
    """Add the crossing between two cells, each given as label, row and column."""
    inverse, rays, noise, planarity, edges = maps
    a, top, left = first
    b, bottom, right = second
    steps = max(abs(bottom - top), abs(right - left), 1)
    x = rays[0, top, left]
    y = rays[1, top, left]
    far_x = rays[0, bottom, right]
    far_y = rays[1, bottom, right]
    expected = predict(fits, a, x, y)
    pace = 1 / steps
    slope = (predict(fits, b, far_x, far_y) - expected) * pace
    unit = 2 / (_ASIDE * (noise[top, left] + noise[bottom, right]))
    edge = np.float32(0)
    flat = np.float32(1)
    behind = 0.0
    in_front = 0.0
    unseen = 0.0
    for step in range(steps + 1):
        v = np.uint32(top + (bottom - top) * pace * step + 0.5)
        u = np.uint32(left + (right - left) * pace * step + 0.5)
        edge = max(edge, edges[v, u])
        flat = min(flat, planarity[v, u])
        aside = (inverse[v, u] - expected - slope * step) * unit * (inverse[v, u] > 0)
        share = min(aside * aside, 1.0)
        behind = behind + share * (aside < 0)
        in_front = in_front + share * (aside > 0)
        unseen += inverse[v, u] == 0
    along = (1.0, 1.0 * steps, 1.0 * edge, 1.0 * (edge < 0.4), 1.0 * flat)
    around = (behind * pace, in_front * pace, unseen * pace, (x + far_x) / 2, (y + far_y) / 2)
    for k, value in enumerate(along + around):
        sums[link, k] += value


@kernel
def near_links(labels: np.ndarray, moments: np.ndarray, maps: Maps) -> tuple[Links, np.ndarray]:
    """Links along every other row and column, and (P, 4) points on the regions' outlines: label,
    row, column, and the neighbour's label or 0."""
    height, width = labels.shape
    count = len(moments)
    fits = solve_all(moments)
    slots = np.zeros((count, count), np.int16)
    ends = np.empty((8 * count, 2), np.int32)
    sums = np.zeros((8 * count, 10))
    found = 1
    rims = np.empty((2 * labels.size + 2, 4), np.int32)
    points = 0
    flat = labels.reshape(-1)
    changes = np.empty(max(height, width) + 1, np.int64)
    for down in range(2):
        length, stride = (height, width) if down else (width, 1)
        for line in range(0, width if down else height, 2):
            start = line if down else line * width
            changed = 0
            for place in range(1, length):
                cell = start + place * stride
                changes[changed] = place
                changed += flat[np.uint64(cell)] != flat[np.uint64(cell - stride)]
            last = (0, 0, 0)
            left = 0
            for place in changes[:changed]:
                v, u = (place, line) if down else (line, place)
                before = (labels[v - down, u + down - 1] + 0, v - down, u + down - 1)
                here = (labels[v, u] + 0, v, u)  # + 0 widens
                if before[0]:
                    last = before
                    left = place - 1
                    rims[points, 0], rims[points, 1], rims[points, 2] = before
                    rims[points, 3] = 0
                    points = points + 1
                if not here[0]:
                    continue
                other = last[0] if place - left <= _WIDEST else 0
                rims[points, 0], rims[points, 1], rims[points, 2] = here
                rims[points, 3] = other
                points = points + 1
                if other:
                    rims[points - 2, 3] = here[0]
                    low = min(other, here[0])
                    high = max(other, here[0])
                    if low != high and slots[low, high] == 0 and found < len(ends):
                        ends[found, 0] = low
                        ends[found, 1] = high
                        slots[low, high] = found
                        found = found + 1
                    if slots[low, high]:
                        _cross(sums, int(slots[low, high]), maps, fits, last, here)
    return Links(ends[1:found], sums[1:found]), rims[:points]


@kernel
def _outlines(rims: np.ndarray, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An even sample of each merged region's outline, (N, 2, K) rows and columns, and its size."""
    seen = np.zeros(len(owner), np.int64)
    for i in range(len(rims)):
        seen[owner[rims[i, 0]]] += owner[rims[i, 0]] != owner[rims[i, 3]]
    points = np.empty((len(owner), 2, _RIM_POINTS), np.int32)
    done = np.zeros(len(owner))
    pace = np.minimum(_RIM_POINTS / (seen + 1e-3), 1.0)
    for i in range(len(rims)):
        label = owner[rims[i, 0]]
        if label != owner[rims[i, 3]]:
            slot = np.uint32(done[label])
            points[label, 0, slot] = rims[i, 1]
            points[label, 1, slot] = rims[i, 2]
            done[label] += pace[label]
    return points, np.minimum(seen, _RIM_POINTS - 1)


@kernel
def far_links(
    near: Links,
    rims: np.ndarray,
    owner: np.ndarray,
    moments: np.ndarray,
    maps: Maps,
    see_through: float,
) -> Links:
    """Links between regions that might be coplanar and are not neighbours. Those along which the
    camera sees through the plane are left out: two table tops of one height stay two.

    `owner` leads from the labels of `near` and `rims` to those of `moments`.
    """
    points, sizes = _outlines(rims, owner)
    fits = solve_all(moments)
    cells = moments[:, CELLS]
    judged = np.zeros((len(owner), len(owner)), np.bool_)
    for link in range(len(near.ends)):
        first = owner[near.ends[link, 0]]
        second = owner[near.ends[link, 1]]
        judged[first, second] = judged[second, first] = True
    order = np.argsort(-cells)[: np.count_nonzero(cells)]
    most = 4 * len(order) + 200  # the largest regions get theirs first
    ends = np.empty((most, 2), np.int32)
    sums = np.zeros((most, 10))
    found = 0
    joint = np.empty(moments.shape[1])
    gaps = np.empty(_RIM_POINTS, np.int32)
    for rank, small in enumerate(order):
        own = solve(moments[small])
        for large in order[:rank]:
            other = (fits[large, 0], fits[large, 1], fits[large, 2])
            if cosine(own, other) < 0.85 or judged[small, large] or found == most:
                continue
            for k in range(len(joint)):
                joint[k] = moments[small, k] + moments[large, k]
            if excess(moments[small], own, solve(joint)) > MOST_EXCESS / 4:
                continue
            stride = sizes[small] // 32 + 1
            tried = (sizes[small] + stride - 1) // stride * (sizes[large] > 0)
            for i in range(tried):  # the squared gap, with the point's index in the low bits
                v = points[small, 0, i * stride]
                u = points[small, 1, i * stride]
                least = np.int32(2**31 - 1)
                for j in range(sizes[large]):
                    down = np.int32(min(abs(points[large, 0, j] - v), _FARTHEST))
                    across = np.int32(min(abs(points[large, 1, j] - u), _FARTHEST))
                    gap = np.int32(down * down + across * across)
                    least = min(least, np.int32(gap * 256 + j))
                gaps[i] = least
            widest = 3 * cells[small] ** 0.35 * cells[large] ** 0.15
            for _ in range(min(_TRIES, tried)):
                i = int(gaps[:tried].argmin())
                if gaps[i] // 256 > widest**2:
                    break
                j = gaps[i] % 256
                gaps[i] = 2**31 - 1
                i = i * stride
                start = (small, points[small, 0, i] + 0, points[small, 1, i] + 0)
                stop = (large, points[large, 0, j] + 0, points[large, 1, j] + 0)
                _cross(sums, found, maps, fits, start, stop)
            ends[found, 0] = small
            ends[found, 1] = large
            if sums[found, BEHIND] < see_through * sums[found, CROSSINGS]:
                found += 1
            else:
                sums[found] = 0
    return Links(ends[:found], sums[:found])
