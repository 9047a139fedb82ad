"""Faults for the classifiers to learn from. The network is seldom wrong on rendered scenes, so
without these they would trust it, and the fit of a plane, more than real frames allow."""

from dataclasses import replace

import cv2
import numpy as np

from planewise.core.frame import Frame
from planewise.synth.fields import log_uniform, noise_field

_WAVE_LENGTH = (20, 90)  # pixels
_WAVE_HEIGHT = (5e-4, 6e-3)  # of the depth
_RIM_HEIGHT = 0.015  # of the depth, in the image's corners
_RIPPLE_PERIOD = (0.02, 0.12)  # of the median inverse depth
_MOST_RIPPLE = 0.14  # of that period; a little more would make level terraces
_RIPPLE_WOBBLE = (0.05, 15)  # periods by which a crest wanders, over so many pixels
_FALSE_EDGE = (0.3, 1.0)  # probability
_LEAST_PROBABILITY = 0.002
_LOGIT_GAIN = (0.5, 1.0)
_LOGIT_BIAS = (-0.5, 0.7)  # its mean and deviation
_PATCH_SIZE = (15, 50)  # cells
_MOST_PATCHINESS = 2.0  # logits


def bent(frame: Frame, rng: np.random.Generator) -> Frame:
    """Bend the depth far beyond its noise, as a badly calibrated sensor does. Otherwise the
    classifiers would part two regions whenever no one plane fits both."""
    assert frame.depth is not None
    waves = noise_field(frame.shape, log_uniform(_WAVE_LENGTH, rng), rng)
    down, across = np.meshgrid(*(np.linspace(-1, 1, side) for side in frame.shape), indexing="ij")
    rim = ((across**2 + down**2) / 2) ** rng.uniform(1, 4)
    error = log_uniform(_WAVE_HEIGHT, rng) * waves + rng.normal(0, _RIM_HEIGHT) * rim
    # A narrow view is bent less, or its surfaces would turn by many degrees.
    assert frame.camera is not None
    return replace(
        frame, depth=frame.depth * (1 + error * min(frame.shape[1] / frame.camera.fx, 1))
    )


def rippled(frame: Frame, rng: np.random.Generator) -> tuple[Frame, np.ndarray]:
    """Ripples at even disparities, as stereo matching leaves them, and (H, W) probabilities of the
    edges that a network may see along their steep sides."""
    assert frame.depth is not None
    measured = frame.depth > 0
    if not measured.any():
        return frame, np.zeros_like(frame.depth)
    inverse_depth = 1 / np.where(measured, frame.depth, np.inf)
    period = log_uniform(_RIPPLE_PERIOD, rng) * float(np.median(inverse_depth[measured]))
    wobble, grain = _RIPPLE_WOBBLE
    phase = inverse_depth / period + wobble * noise_field(frame.shape, grain, rng)
    ripples = rng.uniform(0, _MOST_RIPPLE) * period * np.sin(2 * np.pi * phase)
    depth = measured / np.maximum(inverse_depth + ripples, 1e-3)
    crossing = cv2.morphologyEx(np.floor(phase), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) == 1
    return replace(frame, depth=depth), crossing * np.float32(rng.uniform(*_FALSE_EDGE))


def unsure(planarity: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """On real frames the network's planarity is lower and patchier than on rendered ones, and it
    changes with the smallest shift. The classifiers must not come to rely on it."""
    bounded = planarity.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    logits = np.log(bounded / (1 - bounded)) * rng.uniform(*_LOGIT_GAIN) + rng.normal(*_LOGIT_BIAS)
    patches = noise_field(planarity.shape, rng.uniform(*_PATCH_SIZE), rng)
    return 1 / (1 + np.exp(-logits - rng.uniform(0, _MOST_PATCHINESS) * patches))
