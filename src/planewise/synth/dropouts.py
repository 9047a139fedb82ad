"""Where a depth camera gives no reading, and the in-painting that hides it."""

import cv2
import numpy as np

from planewise.jit import kernel
from planewise.synth.fields import jumps, noise_field
from planewise.synth.render import Rendering
from planewise.synth.sensors import Sensor


def find_holes(
    view: Rendering,
    inverse: np.ndarray,
    typical: float,
    sensor: Sensor,
    rng: np.random.Generator,
    zoom: float,
) -> np.ndarray:
    shape = inverse.shape
    missing = np.zeros(shape, bool)
    if sensor.holes == 0:
        return missing
    baseline = rng.uniform(0.15, 1) * min(sensor.shadow / typical, 0.3)
    side = np.s_[:, :: rng.choice([-1, 1])]
    missing[side] = _shadowed(
        np.ascontiguousarray(inverse[side]) * np.float32(baseline * view.camera.fx)
    )
    ragged = noise_field(shape, rng.uniform(1, 5) * zoom, rng)
    if rng.random() < 0.7 * sensor.holes:
        missing |= view.facing < rng.uniform(0.03, 0.22) * (1 + 0.4 * ragged)
    if rng.random() < 0.6 * sensor.holes:
        missing |= jumps(inverse) & (ragged > rng.uniform(-1.5, 1))
    if rng.random() < 0.6 * sensor.holes:  # black, shiny and glass things
        lost = rng.random(view.solids.max() + 2) < 0.05
        missing |= lost[view.solids] & (ragged > rng.uniform(-2, 0.5))
    if rng.random() < 0.3 * sensor.holes:  # the darkest parts, in patches
        dark = cv2.cvtColor(view.color, cv2.COLOR_RGB2GRAY) < rng.uniform(15, 35)
        missing |= dark & (noise_field(shape, 8 * zoom, rng) + 0.5 * ragged > rng.uniform(0, 1.2))
    if rng.random() < 0.4 * sensor.holes:
        missing |= noise_field(shape, 20 * zoom, rng) + 0.5 * ragged > rng.uniform(1.4, 2.6)
    if rng.random() < 0.2 * sensor.holes:  # out of range
        missing |= inverse * (1 + 0.05 * ragged) < typical / rng.uniform(1.5, 3)
    if rng.random() < 0.3 * sensor.holes:  # outside the depth camera's view
        missing[side][:, : int(rng.uniform(2, 20) * zoom)] = True
    if rng.random() < sensor.mesh:
        period = rng.uniform(2.2, 7)
        gap = rng.uniform(0.08, 0.3)
        for lines in np.indices(shape):
            missing |= (
                (lines + 6 * noise_field(shape, 40 * zoom, rng)) / period + inverse * 5
            ) % 1 < gap
    return missing


@kernel
def _shadowed(disparity: np.ndarray) -> np.ndarray:
    """Pixels that a projector to the right of the camera cannot light."""
    hidden = np.zeros(disparity.shape, np.bool_)
    for v in range(disparity.shape[0]):
        leftmost = 1e9
        for u in range(disparity.shape[1] - 1, -1, -1):
            hidden[v, u] = u - disparity[v, u] > leftmost + 0.5
            leftmost = min(leftmost, u - disparity[v, u])
    return hidden


def inpaint(inverse: np.ndarray) -> np.ndarray:
    """Fill zeros from ever coarser averages."""
    known = inverse > 0
    if known.all() or not known.any() or min(inverse.shape) < 2:
        return inverse
    weight = cv2.pyrDown(known.astype(np.float32))
    coarse = inpaint(np.where(weight > 0.02, cv2.pyrDown(inverse) / np.maximum(weight, 0.02), 0))
    return np.where(known, inverse, cv2.resize(coarse, inverse.shape[::-1]))
