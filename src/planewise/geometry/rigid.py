"""Rigid motions, as (4, 4) matrices."""

from collections.abc import Sequence

import numpy as np

from planewise.jit import subkernel

Vector = tuple[float, float, float]


def from_rotation_vector(vector: np.ndarray, position: Sequence[float]) -> np.ndarray:
    pose = np.eye(4)
    x, y, z = np.ravel(vector).astype(float)
    set_rotation(pose, (x, y, z))
    pose[:3, 3] = position
    return pose


def from_quaternion(xyzw: Sequence[float], position: Sequence[float]) -> np.ndarray:
    axis = np.array(xyzw[:3], float)
    sine = np.linalg.norm(xyzw[:3])
    return from_rotation_vector(axis * 2 * np.arctan2(sine, xyzw[3]) / (sine or 1), position)


@subkernel
def set_rotation(motion: np.ndarray, vector: Vector) -> None:
    """Write the rotation about `vector`, by its length in radians, into the first 3×3 entries."""
    x, y, z = vector
    angle = np.sqrt(x * x + y * y + z * z)
    per_angle = 1 / angle if angle > 0 else 0.0
    axis = (x * per_angle, y * per_angle, z * per_angle)
    sine = np.sin(angle)
    cosine = np.cos(angle)
    for i in range(3):  # Rodrigues' formula
        for j in range(3):
            motion[i, j] = (1 - cosine) * axis[i] * axis[j] + cosine * (i == j)
    for i in range(3):
        motion[(i + 2) % 3, (i + 1) % 3] += sine * axis[i]
        motion[(i + 1) % 3, (i + 2) % 3] -= sine * axis[i]


@subkernel
def transform(motion: np.ndarray, vector: Vector, w: float) -> Vector:
    """Move a point, with `w` = 1, or turn a direction, with `w` = 0."""
    x, y, z = vector
    return (
        motion[0, 0] * x + motion[0, 1] * y + motion[0, 2] * z + motion[0, 3] * w,
        motion[1, 0] * x + motion[1, 1] * y + motion[1, 2] * z + motion[1, 3] * w,
        motion[2, 0] * x + motion[2, 1] * y + motion[2, 2] * z + motion[2, 3] * w,
    )


@subkernel
def follow_by(motion: np.ndarray, later: np.ndarray) -> None:
    """Replace `motion` by `later @ motion`. Numba's own product needs SciPy."""
    for j in range(4):
        column = (motion[0, j], motion[1, j], motion[2, j])
        motion[0, j], motion[1, j], motion[2, j] = transform(later, column, motion[3, j])


@subkernel
def cross(first: Vector, second: Vector) -> Vector:
    a, b, c = first
    d, e, f = second
    return b * f - c * e, c * d - a * f, a * e - b * d


@subkernel
def dot(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@subkernel
def vector_at(rows: np.ndarray, index: int) -> Vector:
    """The first three numbers of a row."""
    return rows[index, 0], rows[index, 1], rows[index, 2]
