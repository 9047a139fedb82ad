"""The sensor's error, estimated from how far the frame's own flat patches stray from planes."""

from dataclasses import dataclass

import cv2
import numpy as np

from planewise.geometry.fitting import CELLS, WEIGHT, W, roughness
from planewise.geometry.jit import kernel
from planewise.geometry.tuning import Tuning

_BANDS = 6
_TILE = 12
_PATCH_CELLS = 40  # a smaller patch fits its own noise


@dataclass(frozen=True)
class NoiseModel:
    """The standard deviation of inverse depth w: scale·w^power, within bounds.

    The power is 0 for triangulation, and 2 for an error that is constant in metres.
    """

    scale: float
    power: float
    least_ratio: float  # of the depth
    least_metres: float
    most_ratio: float  # without it, any jumble of depths would pass for a noisy plane

    def __call__(self, inverse: np.ndarray, grain: np.ndarray) -> np.ndarray:
        """(h, w) float32 noise of each cell, and at least its `grain`."""
        # A hole is given the noise of something far away, which keeps every division finite.
        w = np.maximum(inverse, np.float32(1e-4))
        least = w * np.maximum(np.float32(self.least_metres) * w, np.float32(self.least_ratio))
        noise = np.maximum(np.float32(self.scale) * cv2.pow(w, self.power), grain)
        return np.minimum(np.maximum(noise, least), w * np.float32(self.most_ratio))


def estimate_noise(patches: np.ndarray, focal: float, tuning: Tuning) -> NoiseModel:
    """Fit the model to the unweighted moments of patches. `focal` is in cells."""
    least_ratio = tuning.least_noise / focal
    patches = patches[patches[:, CELLS] >= _PATCH_CELLS]
    if len(patches) == 0:
        return NoiseModel(0, 1, least_ratio, 0, tuning.most_noise)
    patches = patches[np.argsort(patches[:, W] / patches[:, WEIGHT])]
    # Repeating each patch by its area makes plain medians weighted ones.
    copies = (patches[:, CELLS] // _PATCH_CELLS).astype(int) * _BANDS
    log_inverse = np.log(patches[:, W] / patches[:, WEIGHT]).repeat(copies)
    log_error = np.log(roughness(patches) + 1e-12).repeat(copies)
    x, y = (_median(values.reshape(_BANDS, -1)) for values in (log_inverse, log_error))
    # Over a short span of depths the slope is mostly chance, so it is pulled towards 1.
    x, prior = x - x.mean(), 0.05
    power = min(max((x @ y + prior) / (x @ x + prior), 0), 2)
    scale = np.exp(_median(log_error - power * log_inverse))
    # Near things are no flatter than far ones, however well the sensor sees them.
    typical_metres = scale * np.exp(_median(log_inverse) * (power - 2))
    return NoiseModel(
        scale, power, least_ratio, tuning.near_noise * typical_metres, tuning.most_noise
    )


def local_grain(inverse: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """(h, w) noise from cell to cell where `flat`: a dark carpet is far noisier than its frame."""
    height, width = inverse.shape
    tiles = _tile_grain(inverse, flat)
    return cv2.resize(tiles, None, fx=_TILE, fy=_TILE)[:height, :width]


@kernel
def _tile_grain(inverse: np.ndarray, flat: np.ndarray) -> np.ndarray:
    height, width = inverse.shape
    sums = np.zeros((2, (height - 1) // _TILE + 1, (width - 1) // _TILE + 1), np.float32)
    for v in range(0, height, 2):
        for u in range(2, width - 2):
            left, here, right = inverse[v, u - 2], inverse[v, u], inverse[v, u + 2]
            if flat[v, u - 2] & flat[v, u] & flat[v, u + 2] & (left * here * right > 0):
                sums[0, v // _TILE, u // _TILE] += abs(left - 2 * here + right)
                sums[1, v // _TILE, u // _TILE] += 1
    # A second difference of white noise has a mean size of 1.95 deviations.
    return sums[0] / (np.float32(1.95) * np.maximum(sums[1], np.float32(_TILE)))


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[..., values.shape[-1] // 2]  # np.median is slow on small arrays
