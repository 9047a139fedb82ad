"""The sensor's error, estimated from how far the frame's own flat patches stray from planes.

The standard deviation of inverse depth w grows about as w^power. The power is 0 for triangulation,
and 2 for an error that is constant in metres.
"""

import numpy as np

from planewise.extraction.thresholds import Tuning
from planewise.geometry.fitting import CELLS, WEIGHT, W, roughness
from planewise.jit import kernel

_BANDS = 6
_TILE = 12
_PATCH_CELLS = 40  # a smaller patch fits its own noise
f32 = np.float32


@kernel
def estimate_noise(
    patches: np.ndarray, inverse: np.ndarray, flat: np.ndarray, focal: float, tuning: Tuning
) -> np.ndarray:
    """(h, w) float32 noise, from the unweighted moments of patches and the grain where `flat`.

    `focal` is in cells.
    """
    typical, error, power = _power_law(patches)
    # w^power, as a blend of the whole powers on either side.
    constant = f32(error * max(1 - power, 0))
    square = f32(error * max(power - 1, 0) / typical**2)
    linear = f32(error * (1 - abs(power - 1)) / typical)
    # Near things are no flatter than far ones, however well the sensor sees them.
    least_metres = f32(tuning.near_noise * error / typical**2)
    least_ratio = f32(tuning.least_noise / focal)
    most_ratio = f32(tuning.most_noise)
    noise = _grain(inverse, flat)
    for v in range(noise.shape[0]):
        for u in range(noise.shape[1]):
            w = inverse[v, u] if inverse[v, u] > 0 else f32(typical)
            expected = max(constant + w * (linear + w * square), noise[v, u])
            least = w * max(least_metres * w, least_ratio)
            # Without the upper bound, any jumble of depths would pass for a noisy plane.
            noise[v, u] = min(max(expected, least), w * most_ratio)
    return noise


@kernel
def _power_law(patches: np.ndarray) -> tuple[float, float, float]:
    """The median inverse depth, the error there, and its power."""
    used = np.flatnonzero(patches[:, CELLS] >= _PATCH_CELLS)
    if len(used) == 0:
        return 0.5, 0.0, 1.0
    rough = roughness(patches)
    table = np.empty((3, len(used)))
    for i, patch in enumerate(used):
        table[0, i] = np.log(patches[patch, W] / patches[patch, WEIGHT])
        table[1, i] = np.log(rough[patch] + 1e-12)
        table[2, i] = patches[patch, CELLS]
    near = table[0]
    errors = table[1]
    areas = table[2]
    # Each band holds an equal share of the area. A patch may lie partly in several.
    shares = np.empty((_BANDS, len(used)))
    below = 0.0
    band_area = areas.sum() / _BANDS
    for i in np.argsort(near):
        for band in range(_BANDS):
            inside = min(below + areas[i], (band + 1) * band_area) - max(below, band * band_area)
            shares[band, i] = max(inside, 0.0)
        below += areas[i]
    x = _medians(near, shares)
    y = _medians(errors, shares)
    # Over a short span of depths the slope is mostly chance, so it is pulled towards 1.
    across = spread = 0.05
    for band in range(_BANDS):
        across += (x[band] - x.mean()) * y[band]
        spread += (x[band] - x.mean()) ** 2
    power = min(max(across / spread, 0.0), 2.0)
    middle = _medians(near, table[2:])[0]
    for i in range(len(used)):
        errors[i] -= power * (near[i] - middle)
    return np.exp(middle), np.exp(_medians(errors, table[2:])[0]), power


@kernel
def _medians(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted median of (N,) values for each row of (K, N) weights."""
    order = np.argsort(values)
    medians = np.empty(len(weights))
    for row in range(len(weights)):
        left = weights[row].sum() / 2
        for i in order:
            medians[row] = values[i]
            left = left - weights[row, i]
            if left < 0:
                break
    return medians


@kernel
def _grain(inverse: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """(h, w) noise from cell to cell where `flat`: a dark carpet is far noisier than its frame."""
    height, width = inverse.shape
    rows = (height - 1) // _TILE + 1
    columns = (width - 1) // _TILE + 1
    lines = np.empty((rows, width), f32)
    tiles = np.empty(columns, f32)
    sums = np.empty(columns * _TILE, f32)
    counts = np.empty(columns * _TILE, f32)
    for row in range(rows):
        sums[:] = 0
        counts[:] = 0
        for v in range(row * _TILE, min(row * _TILE + _TILE, height), 2):
            for u in range(width - 4):
                left = inverse[v, u]
                here = inverse[v, u + 2]
                right = inverse[v, u + 4]
                known = (min(flat[v, u], flat[v, u + 2], flat[v, u + 4]) > 0) & (
                    left * here * right > 0
                )
                sums[u + 2] += abs(left - here - here + right) if known else f32(0)
                counts[u + 2] += f32(known)
        for column in range(columns):
            total = count = f32(0)
            for u in range(column * _TILE, column * _TILE + _TILE):
                total = total + sums[u]
                count = count + counts[u]
            # A second difference of white noise has a mean size of 1.95 deviations.
            tiles[column] = total / (f32(1.95) * max(count, f32(_TILE)))
        for u in range(width):
            before, after, share = _between(u, columns)
            lines[row, u] = tiles[before] + share * (tiles[after] - tiles[before])
    grain = np.empty((height, width), f32)
    for v in range(height):
        before, after, share = _between(v, rows)
        for u in range(width):
            grain[v, u] = lines[before, u] + share * (lines[after, u] - lines[before, u])
    return grain


@kernel
def _between(cell: int, tiles: int) -> tuple[np.uint32, np.uint32, f32]:
    """The tiles whose centres lie on either side of a cell, and the second one's share."""
    place = max((f32(cell) + f32(0.5)) * f32(1 / _TILE) - f32(0.5), f32(0))
    before = np.uint32(place)
    return before, np.uint32(min(int(before) + 1, tiles - 1)), place - f32(before)
