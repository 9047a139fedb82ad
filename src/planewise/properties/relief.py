"""The measured depth as a relief on one plane: in that plane's axes, and with less noise."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.points import pixels_of, points_of
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import planar_depth

_MOST_PIXELS = 500_000  # larger depth images are thinned out
_NOISE_PERCENTILE = 90  # not the median, which is 0 where depth comes in coarse steps
_SIGMAS_AT_PERCENTILE = 1.645
_INLIER_SIGMAS = 3.0
_FACE_SIGMAS = 12.0  # many, since dark and slanted faces are noisier than the plane
_LEAST_TOLERANCE = 0.001  # of the depth
_MEDIAN_WINDOW = 5  # pixels
_WARP_CELLS = 64  # across the image
_WARP_BLUR = 2.5  # cells
_WARP_PRIOR = 0.01  # the weight of "no warp", where little of the plane is near


@dataclass(frozen=True, eq=False)
class Relief:
    """Images of one size. Their floats are NaN where the depth is missing."""

    points: np.ndarray  # (h, w, 3) metres along the plane's x, y and normal
    depth: np.ndarray  # (h, w) metres
    labels: np.ndarray  # (h, w)
    faces: np.ndarray  # (h, w) the labels of other planes, where the depth bears them out
    label: int  # the plane's
    on_plane: np.ndarray  # (h, w) bool: where the labels hold it
    camera: Camera
    pose: np.ndarray  # (4, 4) plane to camera
    noise: float  # the standard deviation of a height, for each metre of depth

    @property
    def heights(self) -> np.ndarray:
        return self.points[..., 2]

    @property
    def eye(self) -> np.ndarray:
        """(3,) the camera's place in the plane's axes."""
        return -self.pose[:3, 3] @ self.pose[:3, :3]

    def pixel_width(self, depth: np.ndarray) -> np.ndarray:
        return depth / min(self.camera.fx, self.camera.fy)

    def depth_noise(self, depth: np.ndarray) -> np.ndarray:
        return _depth_noise(depth, self.noise, float(self.eye[2]))

    def look_up(self, image: np.ndarray, points: np.ndarray, outside: float) -> np.ndarray:
        """(N,) values of an (h, w) image where (N, 3) points in the plane's axes would appear."""
        pixels = pixels_of(points @ self.pose[:3, :3].T + self.pose[:3, 3], self.camera)
        columns, rows = np.rint(np.nan_to_num(pixels)).astype(int).T
        return np.where(np.isnan(pixels[:, 0]), outside, image[rows, columns])


def in_plane_axes(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """(H, W, 3) points of the camera frame in the axes of a (4, 4) plane-to-camera `pose`."""
    return cv2.transform(points, np.linalg.inv(pose)[:3])


def make_relief(
    depth: np.ndarray,  # (h, w) metres
    labels: np.ndarray,  # (H, W)
    equations: np.ndarray,  # (N, 4), indexed by label
    camera: Camera,
    label: int,  # of the plane
    pose: np.ndarray,  # (4, 4) that plane to camera
) -> Relief:
    step = math.ceil(math.sqrt(depth.size / _MOST_PIXELS))
    shape = (math.ceil(depth.shape[0] / step), math.ceil(depth.shape[1] / step))
    depth = resize_nearest(depth, shape)
    labels = resize_nearest(labels, shape)
    camera = camera.resize(*shape[::-1])
    on_plane = labels == label
    offset = float(equations[label, 3])

    fitted = planar_depth(labels, equations, camera, cv2.medianBlur(depth, _MEDIAN_WINDOW))
    warp, noise = _errors_on_plane(depth, fitted, on_plane & (depth > 0), offset)
    # Where a face's plane, or the median around, explains a reading, it is the better value.
    tolerance = np.maximum(
        _FACE_SIGMAS * _depth_noise(depth, noise, offset), _LEAST_TOLERANCE * depth
    )
    explained = (abs(fitted - depth) < tolerance) & ~on_plane
    points = points_of(np.where(explained, fitted, depth) * (1 + warp), camera)
    return Relief(
        points=in_plane_axes(points, pose),
        depth=points[..., 2].copy(),
        labels=labels,
        faces=labels * explained,
        label=label,
        on_plane=on_plane,
        camera=camera,
        pose=pose,
        noise=noise,
    )


def _depth_noise(depth: np.ndarray, noise: float, offset: float) -> np.ndarray:
    """By similar triangles, a height's error is to the camera's height as a depth's is to it."""
    return depth * depth * (noise / offset)


def _errors_on_plane(
    depth: np.ndarray, fitted: np.ndarray, own: np.ndarray, offset: float
) -> tuple[np.ndarray, float]:
    """A sensor bends a plane slowly, and what stands on it too. Returns the (h, w) share by which
    its depth falls short, and the `Relief.noise` that is left."""
    if not own.any():
        return np.zeros_like(depth), 0.0
    shortfall = np.divide(fitted - depth, fitted, out=np.zeros_like(depth), where=own)
    per_metre = shortfall[own] / depth[own]
    inliers = own & (abs(shortfall) <= _INLIER_SIGMAS * _deviation(per_metre) * depth)
    cells = (_WARP_CELLS, math.ceil(_WARP_CELLS * depth.shape[0] / depth.shape[1]))
    sums, weights = (
        cv2.GaussianBlur(cv2.resize(image, cells, interpolation=cv2.INTER_AREA), (0, 0), _WARP_BLUR)
        for image in (shortfall * inliers, inliers.astype(np.float32))
    )
    warp = cv2.resize(sums / (weights + _WARP_PRIOR), depth.shape[::-1])
    return warp, offset * _deviation(per_metre - warp[own] / depth[own])


def _deviation(errors: np.ndarray) -> float:
    """A standard deviation that outliers do not inflate."""
    return float(np.percentile(abs(errors), _NOISE_PERCENTILE)) / _SIGMAS_AT_PERCENTILE
