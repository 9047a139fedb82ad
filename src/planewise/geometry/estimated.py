"""The last step of every model that sees only a photo."""

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.segmentation import PlaneData, equations_of
from planewise.geometry.guided import follow_edges
from planewise.geometry.labelmaps import without_specks
from planewise.geometry.measure import describe
from planewise.geometry.surfaces import planar_depth, to_equations

_MOST_RATIO = 2.0  # between a cell's predicted depth and its plane's
_SPECK = 0.001  # of the image


def finish_estimate(
    cells: np.ndarray,
    fits: np.ndarray,
    scores: np.ndarray,
    depth: np.ndarray,
    color: np.ndarray,
    camera: Camera,
) -> tuple[np.ndarray, list[PlaneData], np.ndarray]:
    """From (h, w) labels and predicted depth, and (N, 3) fits by label, to the photo's size:
    the labels, their planes, and depth that is planar wherever there is a plane."""
    ratio = planar_depth(cells, to_equations(fits), camera.resize(*cells.shape[::-1])) / depth
    cells = cells * ((ratio < _MOST_RATIO) & (ratio > 1 / _MOST_RATIO))
    for _ in range(2):  # two specks side by side first become one
        cells = without_specks(cells, _SPECK * cells.size)
    labels = follow_edges(cells, color)
    depth = cv2.resize(depth, camera.shape[::-1])
    labels, planes = describe(labels, fits, scores, depth, camera)
    return labels, planes, planar_depth(labels, equations_of(planes), camera, depth)
