"""A second view of the same place, for PlaneRCNN's warping loss."""

from dataclasses import dataclass

import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import Frame
from planewise.datasets import Dataset
from planewise.geometry.rays import rays_of

POINTS = 2048
_GAPS = (20, -20, 1, -1)  # frames: the paper's, then those of pairs and of thinned recordings
_LEAST_SHARED = 0.2  # of the points, which the first view must have measured too
_SAME_DEPTH = 0.03  # the ratio within which two measurements agree
_MOST_CHANGE = 1.0  # of the pose matrix: a metre, or 40 degrees


@dataclass(frozen=True, eq=False)
class Neighbour:
    """In the first view's camera frame."""

    points: np.ndarray  # (POINTS, 3) metres: what the second view measured; zeros for holes
    axis: np.ndarray  # (3,) the second camera's z axis


def neighbour_from(
    depth: np.ndarray, camera: Camera, pose: np.ndarray, first_pose: np.ndarray
) -> Neighbour:
    picked = np.unravel_index(np.linspace(0, depth.size - 1, POINTS).astype(int), depth.shape)
    x, y = (ray[picked] for ray in rays_of(camera.resize(*depth.shape[::-1])))
    z = depth[picked]
    motion = np.linalg.pinv(first_pose) @ pose
    points = np.column_stack([x * z, y * z, z]) @ motion[:3, :3].T + motion[:3, 3]
    return Neighbour(points * (z[:, None] > 0), motion[:3, 2])


def find_neighbour(dataset: Dataset, index: int, frame: Frame) -> Neighbour | None:
    """A nearby frame whose pose and depth show that it sees the same surfaces."""
    if frame.pose is None or frame.depth is None or frame.camera is None:
        return None
    camera = frame.camera.resize(*frame.depth.shape[::-1])
    for other in (dataset[index + gap].frame for gap in _GAPS if 0 <= index + gap < len(dataset)):
        if other.pose is None or other.depth is None or other.camera is None:
            continue
        if np.linalg.norm(other.pose - frame.pose) > _MOST_CHANGE:
            continue
        neighbour = neighbour_from(other.depth, other.camera, other.pose, frame.pose)
        points = neighbour.points[neighbour.points[:, 2] > 0.01]
        u, v, _ = np.round(camera.matrix @ (points / points[:, 2:]).T).astype(int)
        seen = (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
        agreeing = abs(frame.depth[v[seen], u[seen]] / points[seen, 2] - 1) < _SAME_DEPTH
        if agreeing.sum() > max(_LEAST_SHARED * POINTS, seen.sum() / 2):
            return neighbour
    return None
