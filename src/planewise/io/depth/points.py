"""Points on an image grid, as depth with the camera that puts each one on its own pixel."""

from pathlib import Path

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.core.frame import is_rigid
from planewise.io.cameras.calibration import Calibration
from planewise.io.depth.stored import StoredDepth

_FITTED_POINTS = 5000  # at most, from which the camera is found
_LEAST_POINTS = 20
_EXACT_FIT = 0.05  # pixels, RMS; a pinhole that is further off has a distorting lens
_WORST_FIT = 1.5
_WIDEST_RAY = 10  # x or y, over z


def depth_of_points(
    points: np.ndarray, color: np.ndarray | None, path: Path, viewpoint: np.ndarray | None = None
) -> StoredDepth:
    """`points` are (H, W, 3). Programs store them in the camera's frame or in the world of the
    (4, 4) `viewpoint`, and the fit tells which."""
    if viewpoint is not None and (not is_rigid(viewpoint) or np.allclose(viewpoint, np.eye(4))):
        viewpoint = None
    with np.errstate(all="ignore"):
        points = np.where(points.any(axis=2, keepdims=True), points, np.nan)  # zeros mark a hole
        readings = [points]
        if viewpoint is not None:
            readings.append((points - viewpoint[:3, 3]) @ viewpoint[:3, :3])
        fits = [_fit_camera(reading) for reading in readings]
    best = min(range(len(fits)), key=lambda index: fits[index][0])
    error, camera = fits[best]
    if camera is None or error > _WORST_FIT:
        raise PlanewiseError(
            f"{path}: its points do not lie on a pinhole camera's rays; save the cloud in the "
            "camera's frame (x right, y down, z forward), or use the depth image"
        )
    depth = np.ascontiguousarray(readings[best][..., 2])
    return StoredDepth(depth, None, Calibration.of(camera, "fitted to the cloud"), color, viewpoint)


def _fit_camera(points: np.ndarray) -> tuple[float, Camera | None]:
    """The RMS error in pixels, and the camera."""
    rows, columns = np.nonzero(np.isfinite(points).all(axis=2) & (points[..., 2] > 0))
    some = slice(None, None, len(rows) // _FITTED_POINTS + 1)
    pixels = np.array([columns[some], rows[some]])  # (2, N)
    seen = points[rows[some], columns[some]].astype(float)
    rays = seen.T[:2] / seen.T[2]  # (2, N)
    if len(seen) < _LEAST_POINTS or not np.ptp(rays, axis=1).all() or abs(rays).max() > _WIDEST_RAY:
        return np.inf, None
    error, lines = _fit_lines(rays, pixels)
    distortion = None
    if error > _EXACT_FIT:
        lens_error, lens_lines, coefficients = _fit_lens(rays, pixels, lines)
        if lens_error < error / 2:  # and so not merely noise
            error = lens_error
            lines = lens_lines
            distortion = tuple(coefficients.tolist())
    (fx, cx), (fy, cy) = lines.tolist()
    height, width = points.shape[:2]
    if not (error < _WORST_FIT and fx > 1 and fy > 1):
        return np.inf, None
    lens = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "distortion": distortion}
    return error, Camera(width=width, height=height, **lens)


def _fit_lines(rays: np.ndarray, pixels: np.ndarray) -> tuple[float, np.ndarray]:
    """The RMS error, and (2, 2) focal length and centre for each axis."""
    centred = rays - rays.mean(axis=1, keepdims=True)
    focals = np.sum(centred * pixels, axis=1) / np.sum(centred**2, axis=1)
    lines = np.column_stack([focals, pixels.mean(axis=1) - focals * rays.mean(axis=1)])
    return float(np.sqrt(np.mean((rays * lines[:, :1] + lines[:, 1:] - pixels) ** 2))), lines


def _fit_lens(
    rays: np.ndarray, pixels: np.ndarray, lines: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The same, and OpenCV's k1, k2, p1, p2 and k3. `lines` are a pinhole's."""
    x, y = rays
    r2 = x * x + y * y
    tangential = ([2 * x * y, r2 + 2 * y * y], [r2 + 2 * x * x, 2 * x * y])
    effects = np.array([rays * r2, rays * r2**2, *tangential, rays * r2**3])  # (5, 2, N)
    # The model is linear, if the pinhole's focal lengths stand in where they scale these effects.
    axes = np.eye(2)[..., None]
    terms = np.concatenate([axes * rays, axes * np.ones_like(rays), effects * lines[:, :1]])
    solution = np.linalg.lstsq(np.nan_to_num(terms).reshape(len(terms), -1).T, pixels.ravel())[0]
    coefficients = solution[4:] * lines[:, 0].sum() / solution[:2].sum()
    return *_fit_lines(rays + np.tensordot(coefficients, effects, 1), pixels), coefficients
