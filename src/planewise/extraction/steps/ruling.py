"""Ruling the boundaries between a photo's planes: what is nearly a line becomes one.

The line is fitted to the boundary, and then moved onto the photo's edge if one runs close by.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from planewise.geometry.labelmaps import nearest_labels
from planewise.geometry.resample import resize_color, resize_nearest
from planewise.jit import kernel, subkernel

# Lengths are in pixels of a copy of the photo with this many.
_PIXELS = 640 * 480
_TOLERANCE = 3.0  # within which a point of a boundary supports a line
_REACH = 7.0  # on each side of the line, within which labels are changed
_GAP = 7  # that a crease closes
_GAP_CONTRAST = 45.0  # grey levels
_SHORTEST = 24
_LEAST_FILL = 0.5  # points for each pixel of a line's length
_LONGEST_GAP = 20.0  # within one stretch of a line
_MOST_LINES = 6  # between two planes
_TRIALS = 48
_SHIFTS = np.arange(-5, 5.01, 0.25)  # of a line's ends, onto an edge
_PROBES = np.linspace(0.05, 0.95, 32)  # shares of a line's length at which the photo is read
_FAINTEST_EDGE = 0.6  # grey levels for each pixel, averaged along it
# (P, S, S) the shift of each probe, as an index, for each shift of the first end and of the second.
_STEPS = np.arange(len(_SHIFTS))
_MOVES = np.rint([(1 - share) * _STEPS[:, None] + share * _STEPS for share in _PROBES]).astype(int)
_PRIORS = np.exp(-(_SHIFTS[:, None] ** 2 + _SHIFTS**2) / _SHIFTS[-1] ** 2)
_Pixel = tuple[int, int]  # row and column


class _Line(NamedTuple):
    ends: np.ndarray  # (2, 2) x and y
    across: np.ndarray  # (2,) unit vector, towards the second plane


def rule_boundaries(
    labels: np.ndarray, color: np.ndarray, leeway: np.ndarray, is_room: np.ndarray
) -> None:
    """Alter the (H, W) int32 `labels` of each pair of planes whose (N, N) `leeway` is not 0.
    That is a factor on how far their boundary may move.

    Two planes for which (N,) `is_room` holds also close a narrow gap between them. The photo's
    `color` may have another size.
    """
    scale = (_PIXELS / labels.size) ** 0.5
    rows, columns = (max(round(side * scale), 2) for side in labels.shape)
    if max(rows, columns) > _PIXELS // _SHORTEST:  # a strip, which holds no line
        return
    small = _without_gaps(resize_nearest(labels, (rows, columns)), is_room)
    image = cv2.GaussianBlur(resize_color(color, (columns, rows)).astype(np.float32), (3, 3), 0.6)
    to_photo = np.array(labels.shape[::-1]) / (columns, rows)
    for pair, points, steps in _boundaries(small, leeway):
        for line in _lines(points, steps, leeway[pair]):
            ends = (_on_edge(line, image, leeway[pair]).ends + 0.5) * to_photo - 0.5
            reach = leeway[pair] * _REACH * to_photo.mean()
            _draw(labels, image, *pair, ends, line.across, reach, all(is_room[list(pair)]))


def _without_gaps(labels: np.ndarray, is_room: np.ndarray) -> np.ndarray:
    room = is_room[labels]
    closed = cv2.morphologyEx(room.view(np.uint8), cv2.MORPH_CLOSE, np.ones((_GAP, _GAP), np.uint8))
    return np.where(closed, nearest_labels(labels, room), labels)


def _boundaries(
    labels: np.ndarray, leeway: np.ndarray
) -> Iterator[tuple[tuple[int, int], np.ndarray, np.ndarray]]:
    """Each pair of labels, the (P, 2) points between them, and the step from first to second."""
    found = []
    for across, down in ((1, 0), (0, 1)):
        own = labels[: len(labels) - down, : labels.shape[1] - across]
        other = labels[down:, across:]
        v, u = np.nonzero(own != other)
        first = np.minimum(own[v, u], other[v, u])
        second = np.maximum(own[v, u], other[v, u])
        sign = np.where(own[v, u] == first, 1, -1)
        columns = [first * len(leeway) + second, u + across / 2, v + down / 2]
        rows = np.column_stack([*columns, sign * across, sign * down])
        found.append(rows[leeway[first, second] > 0])
    table = np.vstack(found)
    codes, counts = np.unique(table[:, 0], return_counts=True)
    for code in codes[counts >= _SHORTEST]:
        rows = table[table[:, 0] == code]
        yield divmod(int(code), len(leeway)), rows[:, 1:3], rows[:, 3:]


def _lines(points: np.ndarray, steps: np.ndarray, leeway: float) -> Iterator[_Line]:
    """The straight stretches of one boundary, by RANSAC."""
    rng = np.random.default_rng(0)
    tolerance = leeway * _TOLERANCE
    for _ in range(_MOST_LINES):
        if len(points) < _SHORTEST:
            return
        starts, ends = points[rng.integers(len(points), size=(2, _TRIALS))]
        normals = (ends - starts)[:, ::-1] * [1, -1] + 1e-6
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        distances = abs(points @ normals.T - np.sum(starts * normals, axis=1))
        support = np.maximum(1 - (distances / tolerance) ** 2, 0).sum(axis=0)
        near = distances[:, support.argmax()] < tolerance
        fitted = cv2.fitLine(points[near].astype(np.float32), cv2.DIST_HUBER, 1, 0.01, 0.01)
        along, centre = fitted.reshape(2, 2).astype(float)
        across = along[::-1] * [1, -1]
        across *= np.sign(steps[near].sum(axis=0) @ across) or 1
        places = np.sort((points[near] - centre) @ along)
        for stretch in np.split(places, np.flatnonzero(np.diff(places) > _LONGEST_GAP) + 1):
            length = stretch[-1] - stretch[0]
            if length >= _SHORTEST and len(stretch) > _LEAST_FILL * length:
                yield _Line(centre + stretch[[0, -1], None] * along, across)
        left = abs((points - centre) @ across) > leeway * _REACH
        points = points[left]
        steps = steps[left]


def _on_edge(line: _Line, image: np.ndarray, leeway: float) -> _Line:
    """Averaged along a line, even the edge between two white walls stands out of the noise."""
    points = line.ends[0] + _PROBES[:, None] * (line.ends[1] - line.ends[0])
    shifts = leeway * _SHIFTS[:, None] * line.across
    grid = points[:, None] + shifts
    before, after = (_sampled(image, grid + side * line.across) for side in (-0.5, 0.5))
    slopes = after - before
    slopes = np.sign(slopes) * np.sqrt(abs(slopes))  # a faint, long edge beats a strong, short one
    sums = sum(probe.take(moves, axis=0) for probe, moves in zip(slopes, _MOVES, strict=True))
    strengths = np.square(sums / len(_PROBES)).mean(axis=2)
    best = np.unravel_index((strengths * _PRIORS).argmax(), strengths.shape)
    if strengths[best] < _FAINTEST_EDGE:
        return line
    return line._replace(ends=line.ends + shifts[list(best)])


def _sampled(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    x, y = places.astype(np.float32).transpose(2, 0, 1)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@kernel
def _draw(
    labels: np.ndarray,
    image: np.ndarray,  # (h, w, 3) float32, of any size
    first: int,
    second: int,
    ends: np.ndarray,
    across: np.ndarray,
    reach: float,
    closes: bool,
) -> None:
    """Within `reach` of the line, give the two labels' pixels to the one on whose side they lie.

    If it `closes`, they also get what lies between them and looks like either. So a leg that
    crosses the line stays, and so does a dark pole in a corner.
    """
    dx = ends[1, 0] - ends[0, 0]
    dy = ends[1, 1] - ends[0, 1]
    length = np.sqrt(dx * dx + dy * dy)
    side = (1 if dy * across[0] > dx * across[1] else -1) / length
    top = max(int(min(ends[0, 1], ends[1, 1]) - reach), 0)
    bottom = min(int(max(ends[0, 1], ends[1, 1]) + reach) + 1, labels.shape[0])
    left = max(int(min(ends[0, 0], ends[1, 0]) - reach), 0)
    right = min(int(max(ends[0, 0], ends[1, 0]) + reach) + 1, labels.shape[1])
    for v in range(top, bottom):
        y = v - ends[0, 1]
        for u in range(left, right):
            x = u - ends[0, 0]
            distance = (x * dy - y * dx) * side
            if abs(distance) < reach and 0 <= x * dx + y * dy <= length * length:
                is_theirs = labels[v, u] in (first, second)
                if closes and not is_theirs:
                    before = _beside(labels, v, u, across, -distance - reach)
                    after = _beside(labels, v, u, across, reach - distance)
                    is_theirs = labels[before] == first and labels[after] == second
                    is_theirs &= _is_between(image, labels.shape, (v, u), before, after)
                if is_theirs:
                    labels[v, u] = second if distance > 0 else first


@subkernel
def _beside(labels: np.ndarray, v: int, u: int, direction: np.ndarray, pixels: float) -> _Pixel:
    row = min(max(round(v + pixels * direction[1]), 0), labels.shape[0] - 1)
    column = min(max(round(u + pixels * direction[0]), 0), labels.shape[1] - 1)
    return row, column


@subkernel
def _is_between(
    image: np.ndarray, shape: tuple[int, ...], pixel: _Pixel, before: _Pixel, after: _Pixel
) -> bool:
    """Whether a pixel's colour lies between those of two others. They are of a photo of `shape`."""
    rows = image.shape[0] / shape[0]
    columns = image.shape[1] / shape[1]
    rgb = image[int(pixel[0] * rows), int(pixel[1] * columns)]
    first = image[int(before[0] * rows), int(before[1] * columns)]
    second = image[int(after[0] * rows), int(after[1] * columns)]
    for channel in range(3):
        least = min(first[channel], second[channel]) - _GAP_CONTRAST
        most = max(first[channel], second[channel]) + _GAP_CONTRAST
        if not least <= rgb[channel] <= most:
            return False
    return True
