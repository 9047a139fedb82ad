"""Trimap accuracy: how right the labels are near true boundaries."""

import cv2
import numpy as np

from planewise.metrics.detection import Matches

TRIMAP_WIDTHS = np.arange(1, 21)


def trimap_accuracy(truth: np.ndarray, predicted: np.ndarray, matches: Matches) -> np.ndarray:
    """(3, widths) correct band pixels over those planar in either map, the truth, the prediction.

    NaN where there are none.
    """
    labels = truth.astype(np.int32)
    away = np.ones(truth.shape, np.uint8)
    change = labels[:-2, 1:-1] - labels[2:, 1:-1] + labels[1:-1, :-2] - labels[1:-1, 2:]
    away[1:-1, 1:-1] = change == 0
    distance = cv2.distanceTransform(away, cv2.DIST_C, 3)
    rows, columns = (np.minimum(np.arange(side), np.arange(side)[::-1]) for side in truth.shape)
    widths = len(TRIMAP_WIDTHS)
    # A pixel is in the bands that reach it, up to the one whose cleared frame covers it.
    last = np.minimum(np.minimum.outer(rows, columns) + 1, widths)
    near = distance < last
    first = distance[near].astype(int)
    last = last[near]
    true = truth[near]
    found = predicted[near]
    partner = np.full(len(matches.table), -1)
    partner[matches.true] = matches.predicted

    def in_bands(counted: np.ndarray) -> np.ndarray:
        entering, leaving = (np.bincount(edge, counted, widths + 1) for edge in (first, last))
        return np.cumsum(entering - leaving)[:widths]

    planar = [in_bands(part) for part in ((true > 0) | (found > 0), true > 0, found > 0)]
    with np.errstate(invalid="ignore"):
        return in_bands(partner[true] == found) / np.array(planar)
