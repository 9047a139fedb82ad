"""Mending the class probabilities where they would leave a thing in rags.

A rug that is half painted looks worse than one that is painted whole or not at all.
Probabilities here are (K, h, w), and each function alters them.
"""

import cv2
import numpy as np

from planewise.extraction.steps.consensus import log_color, mean_nearby
from planewise.extraction.steps.recognition import FLOOR, FRAMED, HOSTS, OTHER, ROOM, RUG
from planewise.extraction.thresholds import PhotoThresholds
from planewise.geometry.labelmaps import region_means, without_specks

_MAYBE_RUG = 0.15  # a rug's share of a cell's probability of being rug or floor
_OUTLINE_WINDOW = 13  # cells
_RUG_CONTRAST = 0.1  # in the logarithm of colour
_MOST_UNSEEN = 1.0  # length of a rug's outline without that contrast, over the side of its square
_FRAME = 5  # cells
_FLAT = 0.8  # planarity
_CONVEX = 0.85  # share of its hull that a fixture fills, from which the rest is taken for a mistake
_ISLAND = 0.01  # of the image
_AMID = 0.7  # share of its rim


def settle_rugs(probabilities: np.ndarray, color: np.ndarray) -> None:
    """All that may be one rug becomes rug if it is likely and shows an outline, or else floor."""
    ground = probabilities[RUG] + probabilities[FLOOR]
    shares = probabilities[RUG] / (ground + 1e-6)
    is_ground = ground > 0.5
    maybe = is_ground & (cv2.blur((shares - _MAYBE_RUG) * ground, (5, 5)) > 0)
    count, pieces = cv2.connectedComponents(maybe.view(np.uint8), connectivity=4)
    is_likely = region_means(pieces, count, shares) > 0.5
    unseen = _unseen_outline(maybe, is_ground & ~maybe, color)
    sizes = np.bincount(pieces.ravel())
    is_outlined = region_means(pieces, count, unseen) * sizes < _MOST_UNSEEN * np.sqrt(sizes)
    is_rug = (is_likely & is_outlined).take(pieces)
    near_rug = cv2.dilate(is_rug.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    odds = shares * (1 - _MAYBE_RUG) / _MAYBE_RUG
    probabilities[RUG] = ground * near_rug * odds / (odds + 1 - shares)
    probabilities[FLOOR] = ground - probabilities[RUG]


def _unseen_outline(inside: np.ndarray, outside: np.ndarray, color: np.ndarray) -> np.ndarray:
    """(h, w) float32: 1 in the cells of one mask that touch the other and look like it."""
    image = log_color(color, inside.shape)
    means = [mean_nearby(image, mask, _OUTLINE_WINDOW) for mask in (inside, outside)]
    touches = inside & (cv2.dilate(outside.view(np.uint8), np.ones((3, 3), np.uint8)) > 0)
    return (touches & (abs(means[0] - means[1]).max(axis=2) < _RUG_CONTRAST)).astype(np.float32)


def add_frames(probabilities: np.ndarray, planarity: np.ndarray) -> None:
    """Whatever is flat, of no known class, and close around a door or a window is its frame."""
    classes = probabilities.argmax(axis=0)
    for fixture in FRAMED:
        distances = cv2.distanceTransform((classes != fixture).view(np.uint8), cv2.DIST_L2, 3)
        _hand_over(probabilities, OTHER, fixture, (distances <= _FRAME) & (planarity > _FLAT))


def sink_islands(probabilities: np.ndarray) -> None:
    """A small piece of wall amid the ceiling is ceiling, and so on for all the room's surfaces."""
    classes = probabilities.argmax(axis=0).astype(np.int32)
    around = without_specks(classes, _ISLAND * classes.size)
    for surface in ROOM:
        own = (classes == surface) & (around != surface)
        count, pieces = cv2.connectedComponents(own.view(np.uint8), connectivity=4)
        rims = (
            cv2.dilate(pieces.astype(np.uint16), np.ones((3, 3), np.uint8)).astype(np.int32) * ~own
        )
        for sea in (other for other in ROOM if other != surface):
            is_amid = region_means(rims, count, (classes == sea).astype(np.float32)) > _AMID
            _hand_over(probabilities, surface, sea, is_amid.take(pieces + rims))


def fill_fixtures(probabilities: np.ndarray, thresholds: PhotoThresholds) -> None:
    """Doors, windows, pictures and rugs are convex, so their host takes no bite out of one."""
    classes = probabilities.argmax(axis=0)
    for fixture, host in HOSTS.items():
        own = (classes == fixture).view(np.uint8)
        hulls = np.zeros_like(own)
        for outline in cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            hull = cv2.convexHull(outline)
            least = max(_CONVEX * cv2.contourArea(hull), thresholds.fixture_cells)
            if cv2.contourArea(outline) > least:
                cv2.fillConvexPoly(hulls, hull, 1)
        inside = cv2.erode(hulls, np.ones((3, 3), np.uint8)) > 0
        _hand_over(probabilities, host, fixture, inside)


def _hand_over(probabilities: np.ndarray, giver: int, taker: int, cells: np.ndarray) -> None:
    """In the (h, w) bool `cells`, one class gets all the probability of another."""
    probabilities[taker] += probabilities[giver] * cells
    probabilities[giver][cells] = 0
