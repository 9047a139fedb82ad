"""Noise fields and filters that the sensor models share."""

import cv2
import numpy as np


def noise_field(shape: tuple[int, ...], grain: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of about unit variance, correlated over `grain` pixels."""
    if grain <= 1:
        return rng.standard_normal(shape, dtype=np.float32)
    coarse = rng.standard_normal([int(side / grain) + 2 for side in shape], dtype=np.float32)
    field = cv2.resize(coarse, None, fx=grain, fy=grain, interpolation=cv2.INTER_CUBIC)
    return field[: shape[0], : shape[1]] * 1.15


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma > 0.25 else image


def wobbled(
    images: list[np.ndarray], jitter: float, grain: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """The images with their pixels moved alike, by about `jitter` pixels."""
    shape = images[0].shape
    rows, columns = np.indices(shape, dtype=np.float32)
    u, v = (axis + jitter * noise_field(shape, grain, rng) for axis in (columns, rows))
    return [
        cv2.remap(image, u, v, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        for image in images
    ]


def jumps(inverse: np.ndarray) -> np.ndarray:
    """Pixels on either side of a jump in depth."""
    return cv2.morphologyEx(inverse, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0.06 * inverse


def log_uniform(bounds: tuple[float, float], rng: np.random.Generator) -> float:
    return float(bounds[0] * (bounds[1] / bounds[0]) ** rng.random())
