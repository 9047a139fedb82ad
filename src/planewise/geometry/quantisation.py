"""Depth that comes in coarse, even steps, which turn a slope into a flight of terraces.

The steps are even in metres where depth was stored in few bits, and in inverse depth where a
stereo camera matches whole pixels.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

_SAMPLE = 2000  # pixels in which the step is looked for
_STEP_TOLERANCE = 0.04  # of the step: how far a gap between two levels may be off
_EVEN_SHARE = 0.7  # of the gaps, that must be one step wide

# Steps in metres
_LEAST_STEP = 0.01  # of the typical depth; finer steps vanish in a sensor's noise
_MOST_STEP = 0.06  # metres; coarser ones are real
_LEAST_LEVELS = 9  # fewer distinct depths may be real surfaces
_WINDOW = 5  # pixels: the side of the smoothing filter
_BLUR = 2  # pixels: its standard deviation
_DITHER = 0.25  # steps

# Steps in inverse depth
_DISPARITY_STEPS = (0.018, 0.25)  # the least and the most, over the typical inverse depth
_LEAST_DISPARITIES = 4
_DISPARITY_TOLERANCE = 0.12  # wider, since the depth was rounded again when it was stored
_TERRACE_WIDTH = 0.35  # on a typical slope, over the image's width times the relative step
_SAMPLES_PER_TERRACE = 6  # along a side of the small image in which terraces are smoothed
_SMOOTHINGS = 3
_SAME_SLOPE = 1.2  # steps within which two pixels are smoothed together
_MOST_CORRECTION = 1.3  # steps; noise also moves a match to the next level
_DISPARITY_DITHER = 0.04  # steps
_DISPARITY_ERROR = 0.15  # steps; a terrace that is wider than the smoothing stays flat


class Dequantised(NamedTuple):
    depth: np.ndarray  # (H, W) float32 metres
    noise: float = 0.0  # 1/metres: the error that is left, however smooth the depth now looks


def dequantise(depth: np.ndarray) -> Dequantised:
    """(H, W) metres with the steps smoothed and dithered. Any other depth is returned as it is.

    Smoothing alone leaves gentle waves, which look like a curved surface. Dither hides them.
    """
    stride = int((depth.size / _SAMPLE) ** 0.5) | 1
    sample = depth[::stride, ::stride]
    sample = sample[sample > 0]
    sample.sort()
    levels = np.append(sample[:-1][sample[1:] > sample[:-1]], sample[-1:])
    if len(levels) >= _LEAST_LEVELS:
        step = _even_step(levels, _STEP_TOLERANCE)
        if _LEAST_STEP * sample.sum() / len(sample) < step < _MOST_STEP:
            return Dequantised(_smooth_depth(depth, step))
    if len(levels) >= _LEAST_DISPARITIES:
        step = _even_step(1 / levels[::-1], _DISPARITY_TOLERANCE)
        relative_step = step * float(sample[len(sample) // 2])
        if _DISPARITY_STEPS[0] < relative_step < _DISPARITY_STEPS[1]:
            return Dequantised(
                _smooth_disparity(depth, step, relative_step), _DISPARITY_ERROR * step
            )
    return Dequantised(depth)


def _even_step(levels: np.ndarray, tolerance: float) -> float:
    """The usual gap between ascending levels; 0 unless most gaps are that wide."""
    gaps = levels[1:] - levels[:-1]
    gaps.sort()
    step = float(gaps[len(gaps) // 2])
    even = np.count_nonzero(abs(gaps - step) < tolerance * step)
    return step if even >= _EVEN_SHARE * len(gaps) else 0.0


def _smooth_depth(depth: np.ndarray, step: float) -> np.ndarray:
    smooth = cv2.bilateralFilter(depth, _WINDOW, 2 * step, _BLUR)
    smooth = np.clip(smooth, depth - step / 2, depth + step / 2)
    return np.maximum(smooth + _DITHER * step * _white_noise(depth.shape), 0) * (depth > 0)


def _smooth_disparity(depth: np.ndarray, step: float, relative_step: float) -> np.ndarray:
    """These terraces are tens of pixels wide, so they are smoothed in a small image."""
    measured = depth > 0
    levels = np.divide(1 / step, depth, out=np.zeros_like(depth), where=measured)
    terrace = _TERRACE_WIDTH * max(depth.shape) * relative_step
    shrink = max(terrace / _SAMPLES_PER_TERRACE, 1)
    size = [max(round(side / shrink), 1) for side in depth.shape[::-1]]
    small = cv2.resize(levels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    for _ in range(_SMOOTHINGS):
        small = cv2.bilateralFilter(
            small, _SAMPLES_PER_TERRACE + 1, _SAME_SLOPE, _SAMPLES_PER_TERRACE / 2
        )
    weights = (small > 0).astype(np.float32)
    totals, weights = (cv2.resize(image, depth.shape[::-1]) for image in (small, weights))
    smooth = totals / np.maximum(weights, 1e-6)
    # Beside a jump, and on thin things, the small image knows nothing of a pixel.
    smooth = np.where(abs(smooth - levels) < _MOST_CORRECTION, smooth, levels)
    smooth += _DISPARITY_DITHER * _white_noise(depth.shape)
    return np.divide(1 / step, smooth, out=np.zeros_like(depth), where=measured & (smooth > 0))


@lru_cache(maxsize=1)
def _white_noise(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)
