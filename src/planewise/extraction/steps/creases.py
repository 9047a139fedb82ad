"""Straight creases: where two planes meet, their boundary is the line in which they intersect."""

import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.thresholds import DepthThresholds
from planewise.geometry.fitting import fit_of, predict
from planewise.geometry.labelmaps import WORD, RowFlags, row_flags
from planewise.jit import kernel, subkernel

_LEAST_LENGTH = 5  # cells
_LEAST_PROGRESS = 0.7  # cells towards the line for each step; a push along it would leave a spur

_Cell = tuple[int, int]  # row and column
_Focal = tuple[float, float]  # fx and fy, in cells


def straighten(
    cells: np.ndarray,  # (h, w) int32 labels, altered
    fits: np.ndarray,  # (N, 3)
    rays: np.ndarray,  # (2, h, w) float32
    camera: Camera,  # of the cells
    noise: np.ndarray,  # (h, w) float32 1/metres
    thresholds: DepthThresholds,
) -> np.ndarray:
    """Move each boundary that lies near its planes' intersection onto it.

    Returns (N, N) int8 sides: [a, b] is 1 if a crease has plane a wherever a is the nearer of the
    two, -1 if wherever it is the farther, and 0 if they share no crease.
    """
    pairs = np.empty((2 * cells.size, 4), np.int64)
    sides = np.zeros((len(fits), len(fits)), np.int8)
    votes = np.zeros(sides.shape, np.float32)
    limits = (thresholds.crease, thresholds.crease_far, thresholds.crease_noise)
    scratch = (pairs, row_flags(cells.shape[1]), votes)
    _straighten(cells, fits, rays, (camera.fx, camera.fy), noise, limits, *scratch, sides)
    return sides


@kernel
def _straighten(
    cells: np.ndarray,
    fits: np.ndarray,
    rays: np.ndarray,
    focal: _Focal,
    noise: np.ndarray,
    limits: tuple[float, float, float],
    pairs: np.ndarray,  # this and the next two are scratch
    flags: RowFlags,
    votes: np.ndarray,
    sides: np.ndarray,  # written
) -> None:
    near, far, noise_limit = limits
    on_crease = 0  # the pairs that lie near their planes' intersection move to the front
    for pair in range(_boundary_pairs(cells, flags, pairs)):
        first, second = _cells_of(pairs, pair)
        a = cells[first]
        b = cells[second]
        here = _distance_to_line(fits, a, b, rays, first, focal)
        there = _distance_to_line(fits, a, b, rays, second, focal)
        # Noise lets a boundary wander further, while the two planes lie within it.
        blurred = abs(_lead(fits, a, b, rays, first)) < noise_limit * noise[first]
        if abs(here + there) / 2 < (far if blurred else near):
            votes[a, b] += here - there
            votes[b, a] += here - there
            for column in range(4):
                pairs[on_crease, column] = pairs[pair, column]
            on_crease += 1

    for a in range(len(fits)):
        for b in range(len(fits)):
            if abs(votes[a, b]) >= _LEAST_LENGTH:
                sides[a, b] = 1 if votes[a, b] > 0 else -1

    for pair in range(on_crease):
        first, second = _cells_of(pairs, pair)
        _push(cells, second, first, fits, sides, rays, focal)
        _push(cells, first, second, fits, sides, rays, focal)


@subkernel
def _boundary_pairs(cells: np.ndarray, scratch: RowFlags, pairs: np.ndarray) -> int:
    """List in `pairs` the rows and columns of each two neighbouring cells of different planes."""
    flags, flag_words = scratch
    height, width = cells.shape
    count = 0
    for v in range(height):
        for down in range(2 if v + 1 < height else 1):
            across = 1 - down
            own = cells[v]
            other = cells[v + down, across:]
            flags[width - 1] = 0
            for u in range(len(other)):
                flags[u] = (own[u] != other[u]) & (own[u] > 0) & (other[u] > 0)
            for word in range(len(flag_words)):
                if flag_words[word] == 0:
                    continue
                for u in range(WORD * word, WORD * (word + 1)):
                    if flags[u]:
                        pairs[count, 0] = v
                        pairs[count, 1] = u
                        pairs[count, 2] = v + down
                        pairs[count, 3] = u + across
                        count += 1
    return count


@subkernel
def _cells_of(pairs: np.ndarray, pair: int) -> tuple[_Cell, _Cell]:
    return (pairs[pair, 0], pairs[pair, 1]), (pairs[pair, 2], pairs[pair, 3])


@subkernel
def _lead(fits: np.ndarray, a: int, b: int, rays: np.ndarray, cell: _Cell) -> float:
    """By how much plane a is nearer than plane b in a cell, in inverse depth."""
    x = rays[0, cell[0], cell[1]]
    y = rays[1, cell[0], cell[1]]
    return predict(fit_of(fits, a), x, y) - predict(fit_of(fits, b), x, y)


@subkernel
def _distance_to_line(
    fits: np.ndarray, a: int, b: int, rays: np.ndarray, cell: _Cell, focal: _Focal
) -> float:
    """In cells, to the image of two planes' intersection. It is positive where a is nearer."""
    across = (fits[a, 0] - fits[b, 0]) / focal[0]
    down = (fits[a, 1] - fits[b, 1]) / focal[1]
    return _lead(fits, a, b, rays, cell) / (np.sqrt(across**2 + down**2) + 1e-20)


@subkernel
def _push(
    cells: np.ndarray,
    source: _Cell,
    target: _Cell,
    fits: np.ndarray,
    sides: np.ndarray,
    rays: np.ndarray,
    focal: _Focal,
) -> None:
    """Spread a cell's label into its neighbour, and on in that direction up to their crease."""
    height, width = cells.shape
    loser = cells[target]
    winner = cells[source]
    side = sides[loser, winner]
    v, u = target
    down = v - source[0]
    across = u - source[1]
    before = side * _distance_to_line(fits, loser, winner, rays, source, focal)
    while 0 <= v < height and 0 <= u < width and cells[v, u] == loser:
        inside = side * _distance_to_line(fits, loser, winner, rays, (v, u), focal)
        if inside >= 0 or inside < before + _LEAST_PROGRESS:
            return
        cells[v, u] = winner
        before = inside
        v += down
        u += across
