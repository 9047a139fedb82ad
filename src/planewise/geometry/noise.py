"""The sensor's error, estimated from how far the frame's own flat regions stray from planes."""

import cv2
import numpy as np

from planewise.geometry.fitting import region_moments, residuals, solve_all
from planewise.geometry.grid import Grid
from planewise.geometry.jit import kernel

_TILE = 8
_BANDS = 6


def estimate_noise(grid: Grid, seeds: np.ndarray, count: int, least: float) -> np.ndarray:
    """(h, w) float32 standard deviation of inverse depth, and at least `least` of it.

    It is a power of inverse depth: the zeroth for triangulation, the second for an error that is
    constant in metres.
    """
    even = np.ones_like(grid.inverse)
    fits = solve_all(region_moments(seeds, count, grid.inverse, grid.rays, even))
    tiles = _tile_errors(seeds, residuals(seeds, fits, grid.inverse, grid.rays), grid.inverse)
    # A hole is given the noise of something far away, which keeps every division finite.
    inverse = np.maximum(grid.inverse, np.float32(1e-3))
    if len(tiles) < _BANDS:
        return inverse * np.float32(10 * least)
    log_inverse, log_error = np.log(tiles[np.argsort(tiles[:, 0])]).T
    bands = len(tiles) // _BANDS * _BANDS
    x, y = (np.median(values[:bands].reshape(_BANDS, -1), axis=1) for values in (log_inverse, log_error))
    # Over a short span of depths the slope is mostly chance, so it is pulled towards 1.
    x, prior = x - x.mean(), 0.05
    power = float(np.clip((x @ y + prior) / (x @ x + prior), 0, 2))
    scale = np.float32(np.exp(np.median(log_error - power * log_inverse)))
    return np.maximum(scale * cv2.pow(inverse, power), np.float32(least) * inverse)


@kernel
def _tile_errors(seeds: np.ndarray, error: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    """(N, 2) mean inverse depth and RMS error of each tile that seeds mostly cover."""
    rows, columns = seeds.shape[0] // _TILE, seeds.shape[1] // _TILE
    tiles, found = np.empty((rows * columns, 2)), 0
    for row in range(rows):
        for column in range(columns):
            cells, total, squares = 0, 0.0, 0.0
            for v in range(row * _TILE, (row + 1) * _TILE):
                for u in range(column * _TILE, (column + 1) * _TILE):
                    if seeds[v, u] > 0 and inverse[v, u] > 0:
                        cells, total, squares = cells + 1, total + inverse[v, u], squares + error[v, u] ** 2
            if cells > _TILE * _TILE // 3:
                tiles[found, 0], tiles[found, 1] = total / cells, np.sqrt(squares / cells) + 1e-12
                found += 1
    return tiles[:found]
