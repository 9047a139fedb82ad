"""Planes drawn in colour over their frame."""

import colorsys

import cv2
import numpy as np

from planewise.core.frame import Frame
from planewise.geometry.labelmaps import relabel

_FIRST_HUE = 0.58  # blue
_HUE_STEP = 0.618034  # the golden ratio keeps the first, and so the largest, planes far apart
_SATURATIONS = (0.8, 0.95, 0.6)
_BRIGHTNESSES = (255, 255, 210, 170)  # each for five planes in a row
_PIXELS_PER_OUTLINE = 1200  # of the image's longer side, for each extra pixel of an outline's width


def _palette_color(index: int) -> tuple[float, float, float]:
    hue = (_FIRST_HUE + _HUE_STEP * index) % 1
    saturation = _SATURATIONS[index % len(_SATURATIONS)]
    brightness = _BRIGHTNESSES[index // 5 % len(_BRIGHTNESSES)]
    return colorsys.hsv_to_rgb(hue, saturation, brightness)


_PALETTE = np.array([_palette_color(index) for index in range(60)], np.uint8)


def plane_color(plane_id: int) -> tuple[int, int, int]:
    red, green, blue = _PALETTE[(plane_id - 1) % len(_PALETTE)].tolist()
    return red, green, blue


def draw_overlay(labels: np.ndarray, frame: Frame | None) -> np.ndarray:
    """(H, W, 3) RGB: planes tinted and outlined, and everything else in grey."""
    picture = cv2.cvtColor(_backdrop(labels.shape, frame), cv2.COLOR_GRAY2RGB)
    small = labels.astype(np.uint16)
    hues = np.arange(-1, int(small.max()), dtype=np.int32) % len(_PALETTE)
    hues = relabel(labels.astype(np.int32, order="C"), hues).astype(np.uint8)
    tint = cv2.applyColorMap(hues, np.resize(_PALETTE, (256, 1, 3)))
    cv2.copyTo(cv2.addWeighted(picture, 0.45, tint, 0.55, 0), (small > 0).view(np.uint8), picture)
    side = 2 + max(labels.shape) // _PIXELS_PER_OUTLINE
    outline = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
    return cv2.add(picture, (255, 255, 255, 0), picture, (outline > 0).view(np.uint8))


def _backdrop(shape: tuple[int, ...], frame: Frame | None) -> np.ndarray:
    if frame is not None and frame.color is not None:
        return cv2.cvtColor(frame.color, cv2.COLOR_RGB2GRAY)
    if frame is None or frame.depth is None or not frame.depth.any():
        return np.zeros(shape, np.uint8)
    near, far = np.percentile(frame.depth[frame.depth > 0], [2, 98])
    # From light grey where it is near to dark grey where it is far; black has no depth.
    grey = 230 - 170 * np.clip((frame.depth - near) / (far - near + 1e-6), 0, 1)
    return (grey * (frame.depth > 0)).astype(np.uint8)
