"""Telling a room from a view in which the `photo` network would only guess."""

import cv2
import numpy as np

from planewise.extraction.steps.recognition import SKY
from planewise.extraction.thresholds import PHOTO, PhotoThresholds
from planewise.geometry import photo_grid as channels
from planewise.geometry.resample import resize_color

_BLANK = 6  # grey levels between the lightest and darkest part of a picture that shows nothing
_BLANK_SIZE = (32, 24)  # at which noise has averaged out


def without_voids(
    maps: np.ndarray, color: np.ndarray, thresholds: PhotoThresholds = PHOTO
) -> np.ndarray:
    """The maps with nothing planar in the sky, the wilderness, or a blank picture."""
    maps = maps.copy()
    if np.ptp(resize_color(color, _BLANK_SIZE), axis=(0, 1)).max() <= _BLANK:
        maps[channels.STRANGENESS] = 1
    if not is_room(maps, thresholds):  # from within a room, the sky is a window
        wild = cv2.blur(maps[channels.STRANGENESS], (25, 25)) > thresholds.wild
        maps[channels.PLANARITY][wild | (maps[channels.CLASSED][SKY] > thresholds.sky)] = 0
    return maps


def is_room(maps: np.ndarray, thresholds: PhotoThresholds = PHOTO) -> bool:
    most = np.interp(np.median(maps[channels.DEPTH]), thresholds.close_up, thresholds.strangeness)
    return bool(maps[channels.STRANGENESS].mean() < most)
