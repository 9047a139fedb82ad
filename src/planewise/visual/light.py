"""The light that falls on some planes of a photo, taken from their own pixels alone."""

import cv2
import numpy as np

from planewise.geometry.labelmaps import region_means

_BLACK_LEVEL = 14  # added to the colour, so that a dark plane's noise is not taken for light
_TINT = 0.35  # share of a lamp's colour that shows on the new material
_LEAST_LIGHT = 0.12  # of the usual brightness
_MOST_GLARE = 0.55  # above the usual brightness; stronger light only comes near to that
# A plane's usual brightness, and its colour, may differ from the others' by this much through light
# alone, as logarithms. Beyond that it had another paint.
_LIGHT_SPREAD = 0.3
_TINT_SPREAD = 0.09
_EVENING = 0.7  # share of that brightness which goes too, where the paint was another
_LEAST_ACCENT = 0.08  # share of the painted pixels
_PATTERN = (0.008, 0.02)  # a plane's usual contrast: up to which it is plain, and from which not
_PATTERN_WINDOW = 13  # pixels at half the size
_DIMMEST_EXPOSURE = 0.7


def own_pixels(labels: np.ndarray) -> np.ndarray:
    """(h, w) bool: those that lie wholly on one plane."""
    around = np.ones((3, 3), np.uint8)
    edges = cv2.morphologyEx(labels.astype(np.uint16), cv2.MORPH_GRADIENT, around)
    inner = (labels > 0) & (edges == 0)
    return inner if inner.any() else labels > 0


def filled(image: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The (h, w, 3) float32 image where it is `given`, and continued smoothly from there."""
    weights = given.astype(np.float32)
    return _pulled(cv2.copyTo(image, given.view(np.uint8)), weights)


def _pulled(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Push and pull: each level takes what it lacks from the next coarser one."""
    means = sums / np.maximum(weights, 1e-12)[..., None]
    if max(weights.shape) <= 2:
        return np.where(weights[..., None] > 0, means, sums.sum((0, 1)) / (weights.sum() + 1e-12))
    half = [(side + 1) // 2 for side in weights.shape[::-1]]
    coarser = _pulled(
        *(cv2.resize(part, half, interpolation=cv2.INTER_AREA) for part in (sums, weights))
    )
    trust = np.minimum(4 * weights, 1)
    return cv2.blendLinear(means, cv2.resize(coarser, weights.shape[::-1]), trust, 1 - trust)


def exposure_of(picture: np.ndarray) -> float:
    """How bright white is in the (h, w, 3) picture, up to 1. Paint in a dim room looks dim."""
    white = np.percentile(picture[::4, ::4].max(axis=2), 90) / 255
    return float(np.clip(white + 0.2, _DIMMEST_EXPOSURE, 1))


def light_on(picture: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(h, w, 3) float32 factors, 1 where the light is as usual, for the planes of (h, w) `labels`.

    Beyond them it continues smoothly, so that nothing that stands before them leaves a mark.
    """
    own = own_pixels(labels)
    color = picture + np.float32(_BLACK_LEVEL)
    ratios = color * _gains(color[own], labels[own], labels.max() + 1).take(labels, axis=0)
    light = _without_pattern(filled(ratios, own), labels * own)
    grey = cv2.cvtColor(light, cv2.COLOR_RGB2GRAY)
    level = np.maximum(np.minimum(grey, 1), _LEAST_LIGHT)
    level += _MOST_GLARE * np.tanh(np.maximum(grey - 1, 0) / _MOST_GLARE)
    return cv2.addWeighted(
        light * (level / (grey + 1e-6))[..., None], _TINT, cv2.merge([level] * 3), 1 - _TINT, 0
    )


def _gains(colors: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """(N, 3) factors that bring each label's usual colour near 1, from (P, 3) pixels.

    Walls of one paint share their factors, so that the corner between them still shows.
    """
    step = len(labels) // 20_000 + 1
    logs = np.log(colors[::step])
    labels = labels[::step]
    present, sizes = np.unique(labels, return_counts=True)
    usual = np.zeros((count, 3), np.float32)
    usual[present] = [np.percentile(logs[labels == label], 60, axis=0) for label in present]
    levels = usual.mean(axis=1, keepdims=True)
    tints = usual - levels
    # The reference is the plane in the middle by brightness, where each counts by its size.
    order = np.argsort(levels[present, 0])
    middle = present[order[np.searchsorted(np.cumsum(sizes[order]), 0.55 * sizes.sum())]]
    levels_apart = levels - levels[middle]
    tints_apart = tints - tints[middle]
    spreads = np.hstack([levels_apart / _LIGHT_SPREAD, tints_apart / _TINT_SPREAD])
    otherness = (abs(spreads).max(axis=1, keepdims=True) - 1).clip(0, 1)
    kept = levels_apart.clip(-_LIGHT_SPREAD, _LIGHT_SPREAD) * (1 - _EVENING * otherness)
    kept -= np.average(kept[present, 0], weights=sizes)
    gains = np.exp(kept + tints_apart * (1 - otherness) - usual)
    # A small plane is more likely a dim piece of a wall, and its own factors would leave a seam.
    is_small = np.bincount(labels, minlength=count) < _LEAST_ACCENT * len(labels)
    gains[is_small] = gains[middle]
    return gains


def _without_pattern(light: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A plain plane keeps its sharpest shadows. One with grain, joints or print is smoothed."""
    sharp = cv2.GaussianBlur(cv2.medianBlur(light, 3), (3, 3), 0)
    half = cv2.convertScaleAbs(cv2.sqrt(cv2.pyrDown(light)), alpha=150)  # wide medians need bytes
    for _ in range(2):
        half = cv2.medianBlur(half, _PATTERN_WINDOW)
    smooth = cv2.GaussianBlur(np.square(half / np.float32(150)), (0, 0), 2)
    smooth = cv2.resize(smooth, labels.shape[::-1])
    contrast = cv2.cvtColor(cv2.absdiff(light, smooth) / (smooth + 0.05), cv2.COLOR_RGB2GRAY)
    # The geometric mean hardly notices the few pixels on the edges of shadows.
    usual = np.exp(region_means(labels, labels.max() + 1, np.log(contrast + 1e-3)))
    shares = np.interp(usual, _PATTERN, (0, 1)).astype(np.float32)
    shares[0] = np.average(shares[1:], weights=np.bincount(labels.ravel())[1:] + 1e-9)
    share = cv2.blur(shares.take(labels), (5, 5))
    # On a patterned plane, a light part is as likely another material as a pool of light.
    smooth = np.minimum(smooth, (1 + smooth) / 2)
    return cv2.blendLinear(smooth, sharp, share, 1 - share)
