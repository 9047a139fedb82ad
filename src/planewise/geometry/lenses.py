"""Undoing OpenCV's model of lens distortion, by Newton's method.

OpenCV's own inverse is a fixed-point iteration, which stops pixels short on a wide lens.
"""

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.jit import kernel, subkernel

_COEFFICIENTS = 12  # k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4; then come two of tilt
_MOST_STEPS = 50
_CONVERGED = 1e-9  # in units of the focal length
_DELTA = 1e-6  # for the derivatives
_LEAST_DAMPING = 1 / 64
_LONGEST_STEP = 0.25


def undistort(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 2) x and y of the rays that the camera's lens bends onto (N, 2) pixels.

    A calibration may fold back before the image's corners. Beyond the fold no ray fits, and the
    nearest one is given.
    """
    assert camera.distortion is not None
    coefficients = np.zeros(_COEFFICIENTS + 2)
    coefficients[: len(camera.distortion)] = camera.distortion
    targets = (pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    if coefficients[_COEFFICIENTS:].any():  # a tilted sensor is a homography, which OpenCV inverts
        tilt = np.append(np.zeros(_COEFFICIENTS), coefficients[_COEFFICIENTS:])
        targets = cv2.undistortPoints(targets[:, None], np.eye(3), tilt).reshape(-1, 2)
    return _solve(np.ascontiguousarray(targets, float), coefficients)


@kernel
def _solve(targets: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    rays = np.empty(targets.shape)
    for i in range(len(targets)):
        rays[i, 0], rays[i, 1] = _newton(targets[i, 0], targets[i, 1], coefficients)
    return rays


@subkernel
def _newton(target_x: float, target_y: float, coefficients: np.ndarray) -> tuple[float, float]:
    """From the centre outwards in short steps, so as to stay on this side of any fold."""
    x = 0.0
    y = 0.0
    bent_x = 0.0
    bent_y = 0.0
    damping = 1.0
    for _ in range(_MOST_STEPS):
        miss_x = target_x - bent_x
        miss_y = target_y - bent_y
        miss = np.hypot(miss_x, miss_y)
        if miss < _CONVERGED or damping < _LEAST_DAMPING:
            break
        a, b, c, d = _jacobian(x, y, coefficients)
        step_x = (d * miss_x - b * miss_y) / (a * d - b * c)
        step_y = (a * miss_y - c * miss_x) / (a * d - b * c)
        share = damping * min(_LONGEST_STEP * (1 + np.hypot(x, y)) / np.hypot(step_x, step_y), 1.0)
        next_x = x + share * step_x
        next_y = y + share * step_y
        next_bent_x, next_bent_y = _distort(next_x, next_y, coefficients)
        a, b, c, d = _jacobian(next_x, next_y, coefficients)
        if a * d > b * c and np.hypot(target_x - next_bent_x, target_y - next_bent_y) < miss:
            x = next_x
            y = next_y
            bent_x = next_bent_x
            bent_y = next_bent_y
        else:
            damping /= 2
    return x, y


@subkernel
def _jacobian(x: float, y: float, coefficients: np.ndarray) -> tuple[float, float, float, float]:
    """Of `_distort`, row by row."""
    here = _distort(x, y, coefficients)
    right = _distort(x + _DELTA, y, coefficients)
    below = _distort(x, y + _DELTA, coefficients)
    return (
        (right[0] - here[0]) / _DELTA,
        (below[0] - here[0]) / _DELTA,
        (right[1] - here[1]) / _DELTA,
        (below[1] - here[1]) / _DELTA,
    )


@subkernel
def _distort(x: float, y: float, coefficients: np.ndarray) -> tuple[float, float]:
    k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = coefficients[:_COEFFICIENTS]
    r2 = x * x + y * y
    radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    return (
        x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + r2 * s2),
        y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y + r2 * (s3 + r2 * s4),
    )
