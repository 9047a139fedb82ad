"""Straight creases: where two planes meet, their boundary is the line in which they intersect."""

import numpy as np

from planewise.geometry.fitting import predict
from planewise.geometry.jit import kernel
from planewise.geometry.tuning import Tuning

_LEAST_LENGTH = 5  # cells


@kernel
def _offset(
    fits: np.ndarray, first: int, second: int, x: float, y: float, focal: tuple[float, float]
) -> float:
    """Signed distance, in cells, from a ray to the image of two planes' intersection."""
    across, down = (
        (fits[first, 0] - fits[second, 0]) / focal[0],
        (fits[first, 1] - fits[second, 1]) / focal[1],
    )
    return (predict(fits, first, x, y) - predict(fits, second, x, y)) / (
        np.sqrt(across**2 + down**2) + 1e-20
    )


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
    border = []
    for v in range(height):
        for u in range(width):
            for row, column in ((min(v + 1, height - 1), u), (v, min(u + 1, width - 1))):
                a, b = cells[v, u], cells[row, column]
                if a == b or a == 0 or b == 0:
                    continue
                x, y = rays[0, v, u], rays[1, v, u]
                here = _offset(fits, a, b, x, y, focal)
                there = _offset(fits, a, b, rays[0, row, column], rays[1, row, column], focal)
                away = abs(here + there) / 2
                # Noise lets a boundary wander further, while the two planes lie within it.
                blurred = (
                    abs(predict(fits, a, x, y) - predict(fits, b, x, y))
                    < tuning.crease_noise * noise[v, u]
                )
                if away < (tuning.crease_far if blurred else tuning.crease):
                    votes[a, b] += here - there
                    votes[b, a] += here - there
                    border.append((v, u, row, column))
                    border.append((row, column, v, u))
    sides = np.zeros(votes.shape, np.int8)
    for a in range(len(fits)):
        for b in range(len(fits)):
            if abs(votes[a, b]) >= _LEAST_LENGTH:
                sides[a, b] = 1 if votes[a, b] > 0 else -1

    # Push from the neighbour into the cell, and on in that direction until the line is reached.
    for v, u, row, column in border:
        a, b, down, across = cells[v, u], cells[row, column], v - row, u - column
        before = sides[a, b] * _offset(
            fits, a, b, rays[0, row, column], rays[1, row, column], focal
        )
        while 0 <= v < height and 0 <= u < width and cells[v, u] == a:
            inside = sides[a, b] * _offset(fits, a, b, rays[0, v, u], rays[1, v, u], focal)
            if inside >= 0 or inside < before + 0.7:  # a push along the line would leave a spur
                break
            cells[v, u], before, v, u = b, inside, v + down, u + across
    return sides
