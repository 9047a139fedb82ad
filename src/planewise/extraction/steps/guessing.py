"""What the `matte` network is told of each surface, and where it may depart from that.

It goes by colour alone, so it would cut patches of sunlight out of a wall, and paint white doors.
"""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.extraction.steps.consensus import log_color, mean_nearby
from planewise.extraction.steps.recognition import FLOOR, HOSTS, OTHER

# Probabilities.
_SURE_THING = 0.12  # of the surface, under which something else is there
_POSSIBLE_THING = 0.9  # of the surface before mending, under which a thin thing may be
_POSSIBLE_SURFACE = 0.02
_SURE_FIXTURE = 0.7  # from which colour cannot turn a door into wall
# In the logarithm of colour: by more than these, light alone seldom darkens or tints a surface.
_DARKER = 0.45
_TINTED = 0.16
_NEARBY = 15  # cells


class Guess(NamedTuple):
    """(h, w) each."""

    logits: np.ndarray  # float32, from which the network starts
    holes: np.ndarray  # bool: a hole in the surface must touch one of these cells
    pieces: np.ndarray  # and a piece of it one of these
    barred: np.ndarray  # and none of it lies in these


def make_guesses(
    surfaces: list[int], mended: np.ndarray, raw: np.ndarray, color: np.ndarray
) -> list[Guess]:
    """For some classes, from the (K, h, w) probabilities after and before they were mended."""
    classes = mended.argmax(axis=0)
    fixtures = np.isin(classes, list(HOSTS)) & (raw[[OTHER, *HOSTS]].sum(axis=0) > _SURE_FIXTURE)
    barred = cv2.erode(fixtures.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    image = log_color(color, classes.shape)
    guesses = []
    for surface in surfaces:
        own = mended[surface].clip(1e-4, 1 - 1e-4)
        holes = own < _SURE_THING
        if surface != FLOOR:  # many floors have dark flecks
            holes |= (raw[surface] < _POSSIBLE_THING) & _stands_out(image, classes == surface)
        is_another = np.isin(classes, surfaces) & (classes != surface)
        pieces = (raw[surface] > _POSSIBLE_SURFACE) & ~is_another
        guesses.append(Guess(np.log(own / (1 - own)), holes, pieces, barred))
    return guesses


def _stands_out(image: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """(h, w) bool: cells that differ from the surface nearby by more than light would make them."""
    red, green, blue = cv2.split(image - mean_nearby(image, surface, _NEARBY))
    return (green < -_DARKER) | (np.maximum(abs(red - green), abs(blue - green)) > _TINTED)
