"""Planes as triangles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class PlaneMesh:
    name: str
    color: tuple[int, int, int]
    flat: np.ndarray  # (V, 2) metres on the plane
    pose: np.ndarray  # (4, 4) plane to camera
    faces: np.ndarray  # (F, 3), counter-clockwise as the camera sees them
    pixels: int

    @property
    def vertices(self) -> np.ndarray:
        """(V, 3) in the camera frame."""
        return self.flat @ self.pose[:3, :2].T + self.pose[:3, 3]


def joined(meshes: Sequence[PlaneMesh]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices (V, 3) in the camera frame, their planes' colours (V, 3), and faces (F, 3)."""
    counts = [len(mesh.flat) for mesh in meshes]
    faces = [
        mesh.faces + first for mesh, first in zip(meshes, np.cumsum([0, *counts]), strict=False)
    ]
    return (
        np.vstack([np.empty((0, 3)), *(mesh.vertices for mesh in meshes)]),
        np.repeat(np.array([mesh.color for mesh in meshes], int).reshape(-1, 3), counts, axis=0),
        np.vstack([np.empty((0, 3), int), *faces]),
    )
