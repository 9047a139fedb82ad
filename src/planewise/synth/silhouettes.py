"""Outlines of things that stand before a wall: rods, wires, leaves, frames and lumps."""

import cv2
import numpy as np

from planewise.synth.fields import log_uniform, noise_field

_FINER = 4  # they are drawn this much larger, so that each pixel gets its true share


def draw_silhouette(side: int, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    """(side, side) float32 share of each pixel that one thing covers, and whether it is thin."""
    canvas = np.zeros((side * _FINER, side * _FINER), np.uint8)
    thin = (_rod, _rod, _wire, _leaves, _cage)
    draw = rng.choice(np.array([*thin, _board, _board, _lump]))
    draw(canvas, rng.uniform(0, len(canvas), 2), rng)
    cover = cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA)
    return cover / np.float32(255), draw in thin


def _direction(rng: np.random.Generator) -> np.ndarray:
    """Most things in a photo are nearly upright or level."""
    angle = rng.choice([0, np.pi / 2]) + rng.normal(0, rng.choice([0.04, 0.2, 2]))
    return np.array([np.cos(angle), np.sin(angle)])


def _stroke(canvas: np.ndarray, points: np.ndarray, pixels: float) -> None:
    cv2.polylines(canvas, [points.astype(np.int32)], False, 255, max(round(pixels * _FINER), 1))


def _rod(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    reach = _direction(rng) * len(canvas) * rng.uniform(0.2, 1.5)
    _stroke(canvas, np.array([centre - reach, centre + reach]), log_uniform((1, 9), rng))


def _curve(start: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    steps = 24
    angles = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(rng.normal(0, 0.05), 0.08, steps))
    return start + np.cumsum(np.column_stack([np.cos(angles), np.sin(angles)]), 0) * length / steps


def _wire(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    _stroke(canvas, _curve(centre, 1.2 * len(canvas), rng), log_uniform((0.8, 3), rng))


def _leaves(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    leaf = _FINER * log_uniform((2, 12), rng)
    for _ in range(rng.integers(2, 9)):
        stem = _curve(centre, len(canvas) * rng.uniform(0.15, 0.5), rng)
        _stroke(canvas, stem, 0.8)
        for x, y in rng.choice(stem, rng.integers(3, 14)) + rng.normal(0, leaf / 2, 2):
            axes = (2 * leaf, leaf * rng.uniform(0.3, 1.2))
            cv2.ellipse(canvas, ((x, y), axes, rng.uniform(0, 180)), 255, cv2.FILLED)


def _cage(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    gap = _FINER * log_uniform((7, 30), rng)
    along = _direction(rng)
    axes = gap * np.array([along, along[::-1] * [-1, 1] + rng.normal(0, 0.2, 2)])
    across, down = rng.integers(1, 7, 2)
    pixels = gap / _FINER * rng.uniform(0.08, 0.3)
    for bar in range(across + 1):
        _stroke(canvas, centre + np.array([[bar, 0], [bar, down]]) @ axes, pixels)
    for bar in range(0, down + 1, rng.choice([1, down])):
        _stroke(canvas, centre + np.array([[0, bar], [across, bar]]) @ axes, pixels)


def _board(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    along = _direction(rng)
    axes = np.array([along, along[::-1] * [-1, 1] + rng.normal(0, 0.15, 2)])
    sides = len(canvas) * np.array([log_uniform((0.08, 2), rng), log_uniform((0.08, 2), rng)])
    corners = (
        centre + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * sides * rng.choice([-1, 1]) @ axes
    )
    cv2.fillPoly(canvas, [corners.astype(np.int32)], 255)


def _lump(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    steps = 96
    angles = np.linspace(0, 2 * np.pi, steps)
    bumps = noise_field((2, steps), log_uniform((2, 24), rng), rng)[0] * rng.uniform(0, 0.2)
    radii = len(canvas) * log_uniform((0.04, 0.5), rng) * np.exp(bumps)[:, None]
    ring = np.column_stack([np.cos(angles), np.sin(angles) * log_uniform((0.5, 2), rng)])
    cv2.fillPoly(canvas, [(centre + radii * ring).astype(np.int32)], 255)
