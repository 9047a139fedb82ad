"""Depth that was stored in coarse, even steps, which turn a slope into a flight of terraces."""

from functools import lru_cache

import cv2
import numpy as np

_LEAST_STEP = 0.01  # of the typical depth; finer steps vanish in a sensor's noise
_MOST_STEP = 0.06  # metres; coarser ones are real
_SAMPLE = 2000  # pixels in which the step is looked for
_LEAST_LEVELS = 9  # fewer distinct depths may be real surfaces
_STEP_TOLERANCE = 0.04  # of the step: how far a gap between two levels may be off
_EVEN_SHARE = 0.7  # of the gaps, that must be one step wide
_WINDOW = 5  # pixels: the side of the smoothing filter
_BLUR = 2  # pixels: its standard deviation
_DITHER = 0.25  # steps


def dequantise(depth: np.ndarray) -> np.ndarray:
    """(H, W) metres with the steps smoothed and dithered. Any other depth is returned as it is.

    Smoothing alone leaves gentle waves, which look like a curved surface. Dither hides them.
    """
    step = _even_step(depth)
    if step is None:
        return depth
    smooth = cv2.bilateralFilter(depth, _WINDOW, 2 * step, _BLUR)
    smooth = np.clip(smooth, depth - step / 2, depth + step / 2)
    return np.maximum(smooth + _DITHER * step * _white_noise(depth.shape), 0) * (depth > 0)


def _even_step(depth: np.ndarray) -> float | None:
    """Metres between the stored levels, if they are even and coarse."""
    stride = int((depth.size / _SAMPLE) ** 0.5) | 1
    sample = depth[::stride, ::stride]
    sample = sample[sample > 0]
    sample.sort()
    gaps = sample[1:] - sample[:-1]
    gaps = gaps[gaps > 0]
    if len(gaps) + 1 < _LEAST_LEVELS:
        return None
    gaps.sort()
    step = float(gaps[len(gaps) // 2])
    if not _LEAST_STEP * sample.sum() / len(sample) < step < _MOST_STEP:
        return None
    return step if np.mean(abs(gaps - step) < _STEP_TOLERANCE * step) >= _EVEN_SHARE else None


@lru_cache(maxsize=1)
def _white_noise(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)
