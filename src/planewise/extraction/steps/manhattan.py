"""Manhattan alignment: laying estimated planes on the room's three axes.

Most of a room follows three axes. A network's normals give those roughly, and the lines that run
along them, which a calibrated photo shows exactly, give them finely.
"""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.thresholds import MANHATTAN, ManhattanThresholds
from planewise.geometry.rays import rays_at
from planewise.geometry.resample import resize_color

_LINE_PIXELS = 320 * 240  # of the image in which lines are found
_LEAST_SIDE = 8  # pixels of that image
_SHORTEST_LINE = 14  # pixels of that image
_MAIN_PLANES = 6  # the largest, from which the first axes are drawn
_MOST_COSINE = 0.6  # between two normals that span a frame
_PLANE_STEPS = 3  # of Gauss-Newton on the planes alone
_LINE_STEPS = 8  # and then with the lines
_DAMPING = 1e-3


class Lines(NamedTuple):
    normals: np.ndarray  # (L, 3) of the planes through the camera and each line; unit length
    lengths: np.ndarray  # (L,) over the image's longer side


def find_lines(color: np.ndarray, camera: Camera) -> Lines:
    scale = (_LINE_PIXELS / (camera.width * camera.height)) ** 0.5
    size = tuple(max(_LEAST_SIDE, round(side * scale)) for side in (camera.width, camera.height))
    grey = cv2.cvtColor(resize_color(color, size), cv2.COLOR_RGB2GRAY)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(grey)[0]
    ends = np.reshape([] if found is None else found, (-1, 2, 2))
    lengths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    long = lengths > _SHORTEST_LINE
    if not long.any():
        return Lines(np.empty((0, 3)), lengths[long])
    first, second = (rays_at(ends[long, end], camera.resize(*size)) for end in (0, 1))
    normals = np.cross(first, second)
    return Lines(
        normals / np.linalg.norm(normals, axis=1, keepdims=True), lengths[long] / max(size)
    )


def align_normals(
    normals: np.ndarray,  # (N, 3) unit length, largest plane first
    sizes: np.ndarray,  # (N,) of the planes in the image
    lines: Lines,
    thresholds: ManhattanThresholds = MANHATTAN,
) -> np.ndarray:
    """(N, 3) better unit normals."""
    if not len(normals):
        return normals
    weights = sizes / sizes.sum()
    first_axes = _first_axes(normals, weights, thresholds)
    network_axes = _refined(first_axes, normals, weights, None, thresholds)
    true_axes = _refined(network_axes, normals, weights, lines, thresholds)
    # The network's error is mostly one rotation of the whole view.
    local = normals @ network_axes
    local[abs(local) < np.sin(thresholds.snap)] = 0
    return local / np.linalg.norm(local, axis=1, keepdims=True) @ true_axes.T


def _first_axes(
    normals: np.ndarray, weights: np.ndarray, thresholds: ManhattanThresholds
) -> np.ndarray:
    """(3, 3) columns: the best of the frames that pairs of large planes span."""
    main = normals[:_MAIN_PLANES]
    frames = []
    for first in main:
        any_other = np.eye(3)[np.argmin(abs(first))]
        for second in (*main, any_other):
            cosine = first @ second
            if abs(cosine) < _MOST_COSINE:
                side = (second - first * cosine) / np.sqrt(1 - cosine**2)
                frames.append(np.column_stack([first, side, np.cross(first, side)]))
    squared_sines = 1 - np.max((normals @ np.array(frames)) ** 2, axis=2)
    return frames[np.argmax(_gaussian(squared_sines, thresholds.spread) @ weights)]


def _refined(
    axes: np.ndarray,
    normals: np.ndarray,
    weights: np.ndarray,
    lines: Lines | None,
    thresholds: ManhattanThresholds,
) -> np.ndarray:
    """Gauss-Newton on the rotation. Each constraint is a vector, the axis to which it should be
    perpendicular, and a weight: one for each line, and two for each plane."""
    steps = _PLANE_STEPS if lines is None else _LINE_STEPS
    for spread in np.geomspace(thresholds.first_line_spread, thresholds.last_line_spread, steps):
        local = normals @ axes
        own_axis = abs(local).argmax(axis=1)
        plane_weights = weights * _gaussian(1 - np.max(local**2, axis=1), thresholds.spread)
        constraints = [(normals, (own_axis + shift) % 3, plane_weights) for shift in (1, 2)]
        if lines is not None:
            sines = abs(lines.normals @ axes)
            line_weights = lines.lengths * _gaussian(sines.min(axis=1, initial=1) ** 2, spread)
            line_weights = thresholds.line_weight * line_weights
            constraints.append((lines.normals, sines.argmin(axis=1), line_weights))
        vectors, chosen, trust = (np.concatenate(part) for part in zip(*constraints, strict=True))
        jacobian = np.cross(axes.T[chosen], vectors)
        errors = np.sum(axes.T[chosen] * vectors, axis=1)
        weighted = jacobian.T * trust
        step = np.linalg.solve(weighted @ jacobian + _DAMPING * np.eye(3), -weighted @ errors)
        axes = cv2.Rodrigues(step)[0] @ axes
    return axes


def _gaussian(squares: np.ndarray, spread: float) -> np.ndarray:
    return np.exp(-squares / (2 * spread**2))
