"""Straight creases: where two planes meet, their boundary is the line in which they intersect."""

import numpy as np

from planewise.extraction.thresholds import Tuning
from planewise.geometry.fitting import predict
from planewise.jit import kernel

_LEAST_LENGTH = 5  # cells


@kernel
def _offset(
    fits: np.ndarray, first: int, second: int, x: float, y: float, focal: tuple[float, float]
) -> float:
    """Signed distance, in cells, from a ray to the image of two planes' intersection."""
    across = (fits[first, 0] - fits[second, 0]) / focal[0]
    down = (fits[first, 1] - fits[second, 1]) / focal[1]
    return (predict(fits, first, x, y) - predict(fits, second, x, y)) / (
        np.sqrt(across**2 + down**2) + 1e-20
    )


@kernel
def _borders(cells: np.ndarray) -> np.ndarray:
    """(B, 4) the rows and columns of each two neighbouring cells of different planes."""
    height, width = cells.shape
    border = np.empty((2 * cells.size, 4), np.int64)
    count = 0
    flags = np.zeros(width // 8 * 8 + 8, np.uint8)
    words = flags.view(np.uint64)  # eight flags are passed over at once
    for v in range(height):
        for down in range(2 if v + 1 < height else 1):
            own = cells[v]
            other = cells[v + down, 1 - down :]
            flags[width - 1] = 0
            for u in range(len(other)):
                flags[u] = (own[u] != other[u]) & (own[u] > 0) & (other[u] > 0)
            for word in range(len(words)):
                for u in range(8 * word, 8 * word + 8 * (words[word] != 0)):
                    if flags[u]:
                        border[count, 0] = v
                        border[count, 1] = u
                        border[count, 2] = v + down
                        border[count, 3] = u + 1 - down
                        count += 1
    return border[:count]


@kernel
def straighten(
    cells: np.ndarray,
    fits: np.ndarray,
    rays: np.ndarray,
    focal: tuple[float, float],
    noise: np.ndarray,
    tuning: Tuning,
) -> np.ndarray:
    """Move each boundary that lies near its planes' intersection onto it. Alters `cells`.

    Returns (N, N) int8 sides: [a, b] is 1 if a crease has plane a wherever a is the nearer of the
    two, -1 if wherever it is the farther, and 0 if they share no crease.
    """
    height, width = cells.shape
    votes = np.zeros((len(fits), len(fits)), np.float32)
    border = _borders(cells)
    count = 0
    for i in range(len(border)):
        v = border[i, 0]
        u = border[i, 1]
        row = border[i, 2]
        column = border[i, 3]
        a = cells[v, u]
        b = cells[row, column]
        x = rays[0, v, u]
        y = rays[1, v, u]
        here = _offset(fits, a, b, x, y, focal)
        there = _offset(fits, a, b, rays[0, row, column], rays[1, row, column], focal)
        # Noise lets a boundary wander further, while the two planes lie within it.
        gap = abs(predict(fits, a, x, y) - predict(fits, b, x, y))
        blurred = gap < tuning.crease_noise * noise[v, u]
        if abs(here + there) / 2 < (tuning.crease_far if blurred else tuning.crease):
            votes[a, b] += here - there
            votes[b, a] += here - there
            border[count, 0] = v
            border[count, 1] = u
            border[count, 2] = row
            border[count, 3] = column
            count += 1
    sides = np.zeros(votes.shape, np.int8)
    for a in range(len(fits)):
        for b in range(len(fits)):
            if abs(votes[a, b]) >= _LEAST_LENGTH:
                sides[a, b] = 1 if votes[a, b] > 0 else -1

    # Push from the neighbour into the cell, and on in that direction until the line is reached.
    for push in range(2 * count):
        i = push // 2
        own = push % 2 * 2
        v = border[i, own]
        u = border[i, own + 1]
        row = border[i, 2 - own]
        column = border[i, 3 - own]
        a = cells[v, u]
        b = cells[row, column]
        down = v - row
        across = u - column
        before = sides[a, b] * _offset(
            fits, a, b, rays[0, row, column], rays[1, row, column], focal
        )
        while 0 <= v < height and 0 <= u < width and cells[v, u] == a:
            inside = sides[a, b] * _offset(fits, a, b, rays[0, v, u], rays[1, v, u], focal)
            if inside >= 0 or inside < before + 0.7:  # a push along the line would leave a spur
                break
            cells[v, u] = b
            before = inside
            v = v + down
            u = u + across
    return sides
