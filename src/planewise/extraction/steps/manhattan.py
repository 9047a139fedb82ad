"""Squaring estimated planes up with each other, and with the photo's straight lines.

Most of a room follows three axes. A network's normals give those roughly, and the lines that run
along them, which a calibrated photo shows exactly, give them finely.
"""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.rays import rays_at
from planewise.geometry.resample import resize_color

_LINE_PIXELS = 320 * 240  # of the image in which lines are found
_SHORTEST_LINE = 14  # pixels of that image


class SquaringTuning(NamedTuple):
    spread: float = 0.2  # radians within which a normal counts for an axis
    line_weight: float = 20.0  # of lines as long as the image is wide, against all the planes
    last_line_spread: float = 0.03  # radians
    snap: float = 0.25  # radians within which a plane is laid on an axis


SQUARING = SquaringTuning()


def find_lines(color: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Unit normals (N, 3) of the planes through the camera and each line, and the lines' lengths
    in image widths."""
    scale = (_LINE_PIXELS / (camera.width * camera.height)) ** 0.5
    size = tuple(max(8, round(side * scale)) for side in (camera.width, camera.height))
    grey = cv2.cvtColor(resize_color(color, size), cv2.COLOR_RGB2GRAY)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(grey)[0]
    ends = np.reshape([] if found is None else found, (-1, 2, 2))
    lengths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    ends = ends[lengths > _SHORTEST_LINE]
    lengths = lengths[lengths > _SHORTEST_LINE]
    if not len(ends):
        return np.empty((0, 3)), lengths
    first, second = (rays_at(ends[:, end], camera.resize(*size)) for end in (0, 1))
    normals = np.cross(first, second)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True), lengths / max(size)


def squared_up(
    normals: np.ndarray,
    shares: np.ndarray,
    lines: tuple[np.ndarray, np.ndarray],
    tuning: SquaringTuning = SQUARING,
) -> np.ndarray:
    """Better unit `normals` (N, 3) for planes, largest first, with these `shares` of the image."""
    if not len(normals):
        return normals
    weights = shares / shares.sum()
    rough = _refined(_first_axes(normals, weights, tuning), normals, weights, None, tuning)
    axes = _refined(rough, normals, weights, lines, tuning)
    # The network's error is mostly one turn of the whole view.
    local = normals @ rough
    near = abs(local) < np.sin(tuning.snap)
    local = np.where(near, 0, local)
    return local / np.linalg.norm(local, axis=1, keepdims=True) @ axes.T


def _first_axes(normals: np.ndarray, weights: np.ndarray, tuning: SquaringTuning) -> np.ndarray:
    """(3, 3) columns: the best of the frames that pairs of large planes span."""
    main = normals[:6]
    frames = [
        np.column_stack([first, side, np.cross(first, side)])
        for first in main
        for second in (*main, np.eye(3)[np.argmin(abs(first))])
        if abs(first @ second) < 0.6
        for side in [(second - first * (first @ second)) / np.sqrt(1 - (first @ second) ** 2)]
    ]
    misses = 1 - np.max((normals @ np.array(frames)) ** 2, axis=2)
    return frames[np.argmax(np.exp(-misses / (2 * tuning.spread**2)) @ weights)]


def _refined(
    axes: np.ndarray,
    normals: np.ndarray,
    weights: np.ndarray,
    lines: tuple[np.ndarray, np.ndarray] | None,
    tuning: SquaringTuning,
) -> np.ndarray:
    """Gauss-Newton on the turn. A line is normal to its axis, and a plane to the other two."""
    for spread in np.geomspace(0.12, tuning.last_line_spread, 8 if lines else 3):
        local = normals @ axes
        own = abs(local).argmax(axis=1)
        trust = weights * np.exp(-(1 - np.max(local**2, axis=1)) / (2 * tuning.spread**2))
        parts = [(normals, (own + shift) % 3, trust) for shift in (1, 2)]
        if lines:
            misses = abs(lines[0] @ axes)
            trust = lines[1] * np.exp(-(misses.min(axis=1, initial=1) ** 2) / (2 * spread**2))
            parts.append((lines[0], misses.argmin(axis=1), tuning.line_weight * trust))
        vectors, chosen, trust = (np.concatenate(part) for part in zip(*parts, strict=True))
        slopes = np.cross(axes.T[chosen], vectors)
        errors = np.sum(axes.T[chosen] * vectors, axis=1)
        system = (slopes.T * trust) @ slopes + 1e-3 * np.eye(3)
        axes = cv2.Rodrigues(np.linalg.solve(system, -(slopes.T * trust) @ errors))[0] @ axes
    return axes
