"""Letting the cells of a smooth patch of the photo agree on one class.

Where the network is in doubt, its classes change in the middle of a bare wall. Real outlines show
in the photo, so each cell hears the others as far as no edge lies between them. This is mean-field
inference in a random field, with a recursive filter for the messages.
"""

from functools import reduce

import cv2
import numpy as np

from planewise.extraction.thresholds import PhotoThresholds
from planewise.geometry.resample import resize_color
from planewise.jit import kernel, subkernel

_ROUNDS = 4
_BLACK_LEVEL = 40  # added to the colour, so that noise in the dark is no edge
_LEVELS = 1000  # of a step of 1; wide medians need bytes
_PATTERN_WINDOW = 11  # cells
_MOST_PATTERN = 0.1  # stronger steps everywhere are clutter
_FINER = 3  # pixels along a cell's side in which edges are looked for


def agreed(
    probabilities: np.ndarray, edges: np.ndarray, color: np.ndarray, thresholds: PhotoThresholds
) -> np.ndarray:
    """New (K, h, w) probabilities, given the network's (h, w) `edges` and the photo."""
    across, down = _links(edges, color, thresholds)
    own = np.ascontiguousarray(probabilities.transpose(1, 2, 0)) + np.float32(1e-5)
    beliefs = own
    for _ in range(_ROUNDS):
        heard = _summed(_summed(beliefs, across, True), down, False)
        heard += _summed(_summed(beliefs, down, False), across, True)
        voices = heard.sum(axis=2, keepdims=True) + np.float32(thresholds.quorum)
        beliefs = own * np.exp(np.float32(thresholds.agreement) * heard / voices)
        beliefs /= beliefs.sum(axis=2, keepdims=True)
    return np.ascontiguousarray(beliefs.transpose(2, 0, 1))


def log_color(color: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The photo at that height and width as float32, where shade weakens no edge."""
    return np.log(resize_color(color, shape[::-1]) + np.float32(_BLACK_LEVEL))


def mean_nearby(image: np.ndarray, mask: np.ndarray, window: int) -> np.ndarray:
    """(h, w, 3) mean of the float32 image over those cells of each window that are in the mask."""
    weights = mask.astype(np.float32)[..., None]
    sums = cv2.blur(np.dstack([image * weights, weights]), (window, window))
    return sums[..., :3] / (sums[..., 3:] + 1e-6)


def _links(edges: np.ndarray, color: np.ndarray, thresholds: PhotoThresholds) -> list[np.ndarray]:
    """(h, w) float32 share of a message that enters each cell from the left, and from above."""
    rows, columns = edges.shape
    image = cv2.GaussianBlur(log_color(color, (_FINER * rows, _FINER * columns)), (3, 3), 0)
    links = []
    for order in ((1, 0), (0, 1)):
        steps = reduce(np.maximum, cv2.split(abs(cv2.Sobel(image, -1, *order, ksize=1))))
        strongest = cv2.dilate(steps, np.ones((_FINER, _FINER), np.uint8))
        between = strongest[order[0] :: _FINER, order[1] :: _FINER]
        # The steps of a pattern lie everywhere, and are no outline.
        pattern = cv2.medianBlur(cv2.convertScaleAbs(between, alpha=_LEVELS), _PATTERN_WINDOW)
        usual = np.clip(
            pattern * thresholds.pattern / _LEVELS, thresholds.faintest_step, _MOST_PATTERN
        )
        cost = np.maximum(between - usual, 0) / thresholds.clear_step
        cost += thresholds.edge_cost * edges**2 + 1 / thresholds.earshot
        links.append(np.exp(-cost, dtype=np.float32))
    return links


@kernel
def _summed(values: np.ndarray, links: np.ndarray, along_rows: bool) -> np.ndarray:
    """(h, w, K) sums over each cell's row or column, weakened by the links on the way."""
    summed = np.empty_like(values)
    carried = np.empty(values.shape[2], np.float32)
    lines, length = links.shape if along_rows else (links.shape[1], links.shape[0])
    for line in range(lines):
        carried[:] = 0
        for step in range(length):
            v, u = _cell(line, step, along_rows)
            for k in range(len(carried)):
                carried[k] = carried[k] * links[v, u] + values[v, u, k]
                summed[v, u, k] = carried[k]
        carried[:] = 0
        for step in range(length - 1, -1, -1):
            v, u = _cell(line, step, along_rows)
            for k in range(len(carried)):
                summed[v, u, k] += carried[k]
                carried[k] = (carried[k] + values[v, u, k]) * links[v, u]
    return summed


@subkernel
def _cell(line: int, step: int, along_rows: bool) -> tuple[int, int]:
    return (line, step) if along_rows else (step, line)
