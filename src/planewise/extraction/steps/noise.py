"""The sensor's error, estimated from how far the frame's own flat patches stray from planes.

The standard deviation of inverse depth w grows about as w^power. The power is 0 for triangulation,
and 2 for an error that is constant in metres.
"""

import math
from typing import NamedTuple

import numpy as np

from planewise.extraction.thresholds import DepthThresholds
from planewise.geometry.fitting import CELLS, WEIGHT, W, rms_residuals
from planewise.geometry.grid import Grid
from planewise.jit import kernel, subkernel

f32 = np.float32

_BANDS = 6  # of range, whose median errors give the power
_PATCH_CELLS = 40  # a smaller patch fits its own noise
_POWER_PRIOR = 0.05  # over a short span of depths the power is mostly chance; this pulls it to 1
_TILE = 12  # cells along the side of the squares in which the grain is measured
_LAG = 2  # cells between the samples of a second difference
_SECOND_DIFFERENCE = f32(1.95)  # its mean size on white noise, in standard deviations


class _PowerLaw(NamedTuple):
    typical: float  # the median inverse depth
    error: float  # the noise there
    power: float


_NO_EVIDENCE = _PowerLaw(typical=0.5, error=0.0, power=1.0)


def estimate_noise(
    patches: np.ndarray,  # (N, MOMENTS) unweighted
    grid: Grid,
    flat: np.ndarray,  # (h, w) uint8: not 0 where the surface is planar
    thresholds: DepthThresholds,
) -> np.ndarray:
    """(h, w) float32 standard deviation of the inverse depth, in 1/metres."""
    typical, error, power = _fit_power_law(patches)
    # The coefficients of 1, w and w²: w^power as a blend of the whole powers on either side.
    polynomial = (
        f32(error * max(1 - power, 0)),
        f32(error * (1 - abs(power - 1)) / typical),
        f32(error * max(power - 1, 0) / typical**2),
    )
    # Near things are no flatter than far ones, however well the sensor sees them.
    least_metres = f32(thresholds.near_noise * error / typical**2)
    # Without the upper bound, any jumble of depths would pass for a noisy plane.
    ratios = (f32(thresholds.least_noise / grid.focal), f32(thresholds.most_noise))
    noise = _noise_map(grid.inverse_depth, flat, f32(typical), polynomial, least_metres, ratios)
    return np.maximum(noise, grid.least_noise) if grid.least_noise else noise


def _fit_power_law(patches: np.ndarray) -> _PowerLaw:
    patches = patches[patches[:, CELLS] >= _PATCH_CELLS]
    if not len(patches):
        return _NO_EVIDENCE
    log_nearness = np.log(patches[:, W] / patches[:, WEIGHT])
    log_errors = np.log(rms_residuals(patches) + 1e-12)
    areas = patches[:, CELLS].copy()
    nearness = (log_nearness, log_nearness.argsort())
    slope, middle, _ = _median_line(*nearness, log_errors, log_errors.argsort(), areas)
    power = min(max(slope, 0.0), 2.0)
    log_errors -= power * (log_nearness - middle)
    _, _, log_error = _median_line(*nearness, log_errors, log_errors.argsort(), areas)
    return _PowerLaw(math.exp(middle), math.exp(log_error), power)


@kernel
def _median_line(
    xs: np.ndarray, by_x: np.ndarray, ys: np.ndarray, by_y: np.ndarray, areas: np.ndarray
) -> tuple[float, float, float]:
    """For (N,) `ys` over `xs`, which those indices sort: the slope of the line through the medians
    of bands in x, and the medians of all x and of all y.

    Each band holds an equal share of the area. A patch may lie partly in several.
    """
    band_area = 0.0
    for area in areas:
        band_area += area / _BANDS
    in_band = np.empty(len(areas))
    x_sum, y_sum, xx, xy = (0.0,) * 4
    for band in range(_BANDS):
        start = -band * band_area  # of the next patch, from that of the band
        for patch in by_x:
            in_band[patch] = max(min(start + areas[patch], band_area) - max(start, 0.0), 0.0)
            start += areas[patch]
        x = _weighted_median(xs, by_x, in_band)
        y = _weighted_median(ys, by_y, in_band)
        x_sum += x
        y_sum += y
        xx += x * x
        xy += x * y
    covariance = xy - x_sum * y_sum / _BANDS
    variance = xx - x_sum * x_sum / _BANDS
    slope = (covariance + _POWER_PRIOR) / (variance + _POWER_PRIOR)
    return slope, _weighted_median(xs, by_x, areas), _weighted_median(ys, by_y, areas)


@subkernel
def _weighted_median(values: np.ndarray, order: np.ndarray, weights: np.ndarray) -> float:
    """Of (N,) values, which `order` sorts."""
    remaining = 0.0
    for weight in weights:
        remaining += weight / 2
    for index in order:
        remaining -= weights[index]
        if remaining < 0:
            return values[index]
    return values[order[-1]]


@kernel
def _noise_map(
    inverse_depth: np.ndarray,
    flat: np.ndarray,
    typical: f32,  # stands in for missing inverse depth
    polynomial: tuple[f32, f32, f32],
    least_metres: f32,
    ratios: tuple[f32, f32],  # the least and the most noise, over the depth
) -> np.ndarray:
    """The power law or, where that is larger, the grain: the noise from cell to cell. A dark
    carpet is far noisier than the rest of its frame."""
    height, width = inverse_depth.shape
    tile_rows = (height - 1) // _TILE + 1
    tile_columns = (width - 1) // _TILE + 1
    scratch = np.empty((2, tile_columns * _TILE), f32)
    tile_grain = np.empty(tile_columns, f32)
    row_grain = np.empty((tile_rows, width), f32)
    for row in range(tile_rows):
        _measure_grain(inverse_depth, flat, row * _TILE, scratch[0], scratch[1], tile_grain)
        for u in range(width):
            left, right, share = _tiles_around(u, tile_columns)
            row_grain[row, u] = tile_grain[left] + share * (tile_grain[right] - tile_grain[left])

    constant, linear, square = polynomial
    least_ratio, most_ratio = ratios
    noise = np.empty((height, width), f32)
    for v in range(height):
        above, below, share = _tiles_around(v, tile_rows)
        for u in range(width):
            noise[v, u] = row_grain[above, u] + share * (row_grain[below, u] - row_grain[above, u])
        for u in range(width):
            w = inverse_depth[v, u] if inverse_depth[v, u] > 0 else typical
            expected = max(constant + w * (linear + w * square), noise[v, u])
            least = w * max(least_metres * w, least_ratio)
            noise[v, u] = min(max(expected, least), w * most_ratio)
    return noise


@subkernel
def _measure_grain(
    inverse_depth: np.ndarray,
    flat: np.ndarray,
    top: int,
    sums: np.ndarray,  # (tiles · _TILE,) scratch
    counts: np.ndarray,  # likewise
    grain: np.ndarray,  # (tiles,) written
) -> None:
    """In the row of tiles that begins at `top`, from the second differences of every other line."""
    height, width = inverse_depth.shape
    for u in range(len(sums)):
        sums[u] = 0
        counts[u] = 0
    for v in range(top, min(top + _TILE, height), 2):
        for u in range(width - 2 * _LAG):
            left = inverse_depth[v, u]
            here = inverse_depth[v, u + _LAG]
            right = inverse_depth[v, u + 2 * _LAG]
            planar = min(flat[v, u], flat[v, u + _LAG], flat[v, u + 2 * _LAG]) > 0
            usable = planar & (left * here * right > 0)
            sums[u + _LAG] += abs(left - here - here + right) if usable else f32(0)
            counts[u + _LAG] += f32(usable)
    for tile in range(len(grain)):
        total = f32(0)
        count = f32(0)
        for u in range(tile * _TILE, tile * _TILE + _TILE):
            total += sums[u]
            count += counts[u]
        grain[tile] = total / (_SECOND_DIFFERENCE * max(count, f32(_TILE)))


@subkernel
def _tiles_around(cell: int, tiles: int) -> tuple[np.uint32, np.uint32, f32]:
    """The tiles whose centres lie on either side of a cell, and the second one's share."""
    place = max((f32(cell) + f32(0.5)) * f32(1 / _TILE) - f32(0.5), f32(0))
    before = np.uint32(place)
    return before, np.uint32(min(int(before) + 1, tiles - 1)), place - f32(before)
