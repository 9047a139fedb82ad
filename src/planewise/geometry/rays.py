"""The ray (x, y, 1) through each pixel, with the lens's distortion undone."""

from functools import lru_cache

import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.lenses import undistort
from planewise.jit import kernel

# Float32 x and y: (H, W) each or, for a lens without distortion, (1, W) and (H, 1).
SlimRays = tuple[np.ndarray, np.ndarray]


def rays_at(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 3) undistorted rays (x, y, 1) through (N, 2) pixels."""
    rays = np.ones((len(pixels), 3))
    if camera.distortion is None:
        rays[:, :2] = (pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    else:
        rays[:, :2] = undistort(pixels, camera)
    return rays


@lru_cache(maxsize=8)
def slim_rays(camera: Camera) -> SlimRays:
    """As `rays_of`, but without distortion one row of x and one column of y stand for them all."""
    u = np.arange(camera.width, dtype=np.float32)
    v = np.arange(camera.height, dtype=np.float32)
    if camera.distortion is None:
        return (u[None] - camera.cx) / camera.fx, (v[:, None] - camera.cy) / camera.fy
    rays = rays_at(np.dstack(np.meshgrid(u, v)).reshape(-1, 2), camera)
    x, y = rays.T[:2].reshape(2, *camera.shape).astype(np.float32, order="C")
    return x, y


def rays_of(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) float32 x and y of the undistorted ray (x, y, 1) through each pixel. Read-only."""
    x, y = slim_rays(camera)
    return np.broadcast_to(x, camera.shape), np.broadcast_to(y, camera.shape)


@lru_cache(maxsize=8)
def lens_stretch(camera: Camera) -> np.ndarray:
    """(2, 2, H, W) float32: how each ray's x and y (second axis) change along the image's rows and
    columns (first axis), over the change in a pinhole camera. For a camera with distortion."""
    rays = np.array(rays_of(camera))
    if min(camera.shape) < 2:
        return np.eye(2, dtype=np.float32)[..., None, None] * np.ones_like(rays[0])
    return np.array([np.gradient(rays, axis=2) * camera.fx, np.gradient(rays, axis=1) * camera.fy])


@kernel
def row_rays(rays: SlimRays, row: int, scratch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(W,) x and y along a row. `scratch` (W,) float32 may be overwritten, and returned as y."""
    x, y = rays
    if y.shape[1] == len(scratch):
        return x[min(row, len(x) - 1)], y[row]
    row_y = y[row, 0]
    for u in range(len(scratch)):
        scratch[u] = row_y
    return x[0], scratch
