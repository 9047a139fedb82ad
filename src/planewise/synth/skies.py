"""Skies, clear or with clouds, over a ragged skyline."""

import numpy as np

from planewise.synth.fields import log_uniform, noise_field

_OCTAVES = 5
_ZENITHS = ((40, 90, 200), (110, 160, 230), (160, 170, 190), (240, 240, 245), (70, 70, 130))
_HORIZONS = ((170, 205, 240), (225, 230, 240), (255, 252, 240), (250, 190, 130))


def paint_sky(shape: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An (H, W, 3) uint8 sky, and the (H, W) pixels above its skyline."""
    height, width = shape
    descent = np.linspace(0, 1, height)[:, None]
    zenith, horizon = (rng.normal(rng.choice(colors), 10) for colors in (_ZENITHS, _HORIZONS))
    sky = zenith + descent[..., None] * (horizon - zenith)
    grain = width * log_uniform((0.1, 0.4), rng)
    cover = (rng.normal(0, 0.7) + log_uniform((0.3, 1.5), rng) * _clouds(shape, grain, rng)).clip(
        0, 1
    )
    shade = rng.uniform(190, 255) + rng.uniform(5, 30) * _clouds(shape, grain, rng)
    sky = sky + cover[..., None] * (shade[..., None] * rng.uniform((0.9, 0.95, 1), 1) - sky)
    skyline = rng.uniform(0.2, 1.3) + 0.1 * rng.random() * _clouds((2, width), width / 3, rng)[0]
    return sky.clip(0, 255).astype(np.uint8), descent < skyline


def _clouds(shape: tuple[int, int], grain: float, rng: np.random.Generator) -> np.ndarray:
    """Fractal noise, flattened as clouds are when they are seen from the side."""
    tall = (2 * shape[0], shape[1])
    layers = [noise_field(tall, grain / 2**k, rng) * 0.55**k for k in range(_OCTAVES)]
    return np.sum(layers, axis=0)[::2]
