"""Patches of sunlight, as a window's panes cast them. They are no edge of any surface."""

import cv2
import numpy as np

from planewise.synth.fields import blur, log_uniform

_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
_SUN_TINT = np.array([1, 0.93, 0.78], np.float32)


def sunlit(color: np.ndarray, reached: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3) uint8 colour with one window's light on some of the (H, W) `reached` pixels."""
    if not reached.any():
        return color
    start = rng.choice(np.argwhere(reached))[::-1]
    pane = reached.shape[1] * log_uniform((0.02, 0.12), rng)  # pixels
    axes = pane * (np.diag([1, rng.uniform(0.5, 2.5)]) + rng.normal(0, 0.4, (2, 2)))
    glass = rng.uniform(0.75, 0.95)  # share of each pane that is not its frame
    counts = rng.integers(1, 5, 2)
    panes = [
        start + (place - counts / 2 + glass * _CORNERS) @ axes for place in np.ndindex(*counts)
    ]
    light = np.zeros(reached.shape, np.float32)
    cv2.fillPoly(light, list(np.rint(panes).astype(np.int32)), 1)
    light = blur(light, log_uniform((0.5, 2.5), rng)) * reached
    gain = 1 + light[..., None] * _SUN_TINT * np.float32(log_uniform((0.2, 1.5), rng))
    return (color * gain).clip(0, 255).astype(np.uint8)
