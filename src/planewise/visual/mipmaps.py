"""Repeating textures at ever smaller sizes, so that they do not shimmer where they lie far."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from planewise.jit import subkernel

f32 = np.float32
Rgb = tuple[f32, f32, f32]

_MOST_TEXELS = 4096  # along a side
_LEVELS = 14  # enough to halve that down to one, and one more to blend with


class Mipmaps(NamedTuple):
    texels: np.ndarray  # (T, 3) uint8 of all levels of all textures, row after row
    levels: np.ndarray  # (M, _LEVELS, 3) int64 first texel, width and height


def make_mipmaps(textures: Sequence[np.ndarray]) -> Mipmaps:
    """From (h, w, 3) uint8 images."""
    images = []
    for image in textures:
        size = np.minimum(image.shape[1::-1], _MOST_TEXELS)
        for _ in range(_LEVELS):
            image = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA)
            images.append(image)
            size = (size + 1) // 2
    sizes = np.array([image.shape[1::-1] for image in images], np.int64)
    counts = sizes.prod(axis=1)
    levels = np.column_stack([np.cumsum(counts) - counts, sizes]).reshape(-1, _LEVELS, 3)
    return Mipmaps(np.vstack([image.reshape(-1, 3) for image in images]), levels)


@subkernel
def sample(mipmaps: Mipmaps, texture: int, u: f32, v: f32, footprint: f32) -> Rgb:
    """The colour at `u` and `v` repeats, for a pixel that spans `footprint` full-size texels."""
    level = min(np.log2(max(footprint, f32(1))), f32(_LEVELS - 2))
    finer = int(level)
    u -= np.floor(u)
    v -= np.floor(v)
    sharp = _bilinear(mipmaps, texture, finer, u, v)
    if level == finer:
        return sharp
    return mixed(sharp, _bilinear(mipmaps, texture, finer + 1, u, v), level - f32(finer))


@subkernel
def _bilinear(mipmaps: Mipmaps, texture: int, level: int, u: f32, v: f32) -> Rgb:
    start = mipmaps.levels[texture, level, 0]
    width = mipmaps.levels[texture, level, 1]
    height = mipmaps.levels[texture, level, 2]
    x = u * f32(width) + f32(0.5)
    y = v * f32(height) + f32(0.5)
    right = min(max(int(x), 0), width)
    below = min(max(int(y), 0), height)
    across = x - f32(right)
    down = y - f32(below)
    left = right - 1 if right else width - 1
    right = right if right < width else 0
    upper = start + width * (below - 1 if below else height - 1)
    lower = start + width * (below if below < height else 0)
    texels = mipmaps.texels
    return mixed(
        mixed(rgb_of(texels[upper + left]), rgb_of(texels[upper + right]), across),
        mixed(rgb_of(texels[lower + left]), rgb_of(texels[lower + right]), across),
        down,
    )


@subkernel
def rgb_of(pixel: np.ndarray) -> Rgb:
    return f32(pixel[0]), f32(pixel[1]), f32(pixel[2])


@subkernel
def mixed(first: Rgb, second: Rgb, share: f32) -> Rgb:
    """`share` is the second's."""
    return (
        first[0] + share * (second[0] - first[0]),
        first[1] + share * (second[1] - first[1]),
        first[2] + share * (second[2] - first[2]),
    )
