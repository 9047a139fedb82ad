"""Depth that was stored in coarse, even steps, which turn a slope into a flight of terraces."""

from functools import lru_cache

import cv2
import numpy as np

_LEAST_STEP = 0.01  # of the typical depth; finer steps vanish in a sensor's noise
_MOST_STEP = 0.06  # metres; coarser ones are real
_SAMPLE = 2000  # pixels


def soften_terraces(depth: np.ndarray) -> np.ndarray:
    """(H, W) metres with the steps smoothed and dithered. Any other depth is returned as it is.

    Smoothing alone leaves gentle waves, which look like a curved surface. Grain hides them.
    """
    stride = int((depth.size / _SAMPLE) ** 0.5) | 1
    sample = depth[::stride, ::stride]
    sample = sample[sample > 0]
    gaps = np.diff(np.sort(sample))
    gaps = gaps[gaps > 0]
    step = float(np.sort(gaps)[len(gaps) // 2]) if len(gaps) >= 8 else 0.0
    coarse = 0 < step < _MOST_STEP and step > _LEAST_STEP * sample.mean()
    if not coarse or np.mean(abs(gaps - step) < 0.04 * step) < 0.7:
        return depth
    smooth = np.clip(cv2.bilateralFilter(depth, 5, 2 * step, 2), depth - step / 2, depth + step / 2)
    return np.maximum(smooth + step / 4 * _grain(depth.shape), 0) * (depth > 0)


@lru_cache(maxsize=1)
def _grain(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)
