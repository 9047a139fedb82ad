"""Rigid motions, as (4, 4) matrices."""

from collections.abc import Sequence

import cv2
import numpy as np


def from_rotation_vector(vector: np.ndarray, position: Sequence[float]) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3] = cv2.Rodrigues(np.array(vector, float))[0]
    pose[:3, 3] = position
    return pose


def from_quaternion(xyzw: Sequence[float], position: Sequence[float]) -> np.ndarray:
    axis = np.array(xyzw[:3], float)
    sine = np.linalg.norm(xyzw[:3])
    return from_rotation_vector(axis * 2 * np.arctan2(sine, xyzw[3]) / (sine or 1), position)
