"""The sensor's error, estimated from how far the frame's own flat patches stray from planes."""

from dataclasses import dataclass

import cv2
import numpy as np

from planewise.geometry.fitting import CELLS, WEIGHT, W, roughness
from planewise.geometry.tuning import Tuning

_BANDS = 6
_PATCH_CELLS = 40  # a smaller patch fits its own noise


@dataclass(frozen=True)
class NoiseModel:
    """The standard deviation of inverse depth w: scale·w^power, within two lower bounds.

    The power is 0 for triangulation, and 2 for an error that is constant in metres.
    """

    scale: float
    power: float
    least_ratio: float  # of the depth
    least_metres: float

    def __call__(self, inverse: np.ndarray) -> np.ndarray:
        # A hole is given the noise of something far away, which keeps every division finite.
        w = np.maximum(inverse, 1e-4).astype(np.float32, copy=False)
        least = w * np.maximum(np.float32(self.least_metres) * w, np.float32(self.least_ratio))
        return np.maximum(np.float32(self.scale) * cv2.pow(w, self.power).reshape(w.shape), least)


def estimate_noise(patches: np.ndarray, focal: float, tuning: Tuning) -> NoiseModel:
    """Fit the model to the unweighted moments of patches. `focal` is in cells."""
    least_ratio = tuning.least_noise / focal
    patches = patches[patches[:, CELLS] >= _PATCH_CELLS]
    if len(patches) == 0:
        return NoiseModel(0, 1, least_ratio, 0)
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
    return NoiseModel(scale, power, least_ratio, tuning.near_noise * typical_metres)


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[..., values.shape[-1] // 2]  # np.median is slow on small arrays
