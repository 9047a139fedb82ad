"""Between pixels and 3D points."""

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.rays import slim_rays
from planewise.geometry.resample import resize_nearest


def points_of(depth: np.ndarray, camera: Camera) -> np.ndarray:
    """(H, W, 3) float32 metres at the camera's size, and NaN where `depth` is missing.

    Depth of another size is lifted first and resized then, so that each point is a measured one.
    """
    x, y = slim_rays(camera.resize(*depth.shape[::-1]))
    z = np.where(depth > 0, depth, np.float32(np.nan))
    points = cv2.merge([x * z, y * z, z])
    return points if depth.shape == camera.shape else resize_nearest(points, camera.shape)


def pixels_of(points: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 2) x and y at which (N, 3) points appear. NaN for those that are out of view."""
    with np.errstate(divide="ignore", invalid="ignore"):
        rays = points[:, :2] / points[:, 2:]
    seen = points[:, 2] > 0
    if camera.distortion is None or not len(points):
        pixels = rays * (camera.fx, camera.fy) + (camera.cx, camera.cy)
    else:
        for ray, known in zip(rays.T, slim_rays(camera), strict=True):
            seen &= (ray >= known.min()) & (ray <= known.max())  # a lens folds others back in
        lens = (camera.matrix, np.array(camera.distortion))
        pixels = cv2.projectPoints(points.astype(float), np.zeros(3), np.zeros(3), *lens)[0][:, 0]
    seen &= ((pixels > -0.5) & (pixels < (camera.width - 0.5, camera.height - 0.5))).all(axis=1)
    return np.where(seen[:, None], pixels, np.nan)
