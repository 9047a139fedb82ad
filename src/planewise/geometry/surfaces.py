"""Between a label map's planes and depth: fit the one to the other, or render it back.

Equations here are (N, 4) rows of normal and offset, indexed by label. Row 0 is unused, and a plane
that is not known has a row of zeros.
"""

import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.fitting import (
    CELLS,
    fit_of,
    predict,
    region_moments,
    residuals,
    robust_fits,
    solve_all,
)
from planewise.geometry.labelmaps import region_means, run_end
from planewise.geometry.rays import SlimRays, rays_of, row_rays, slim_rays
from planewise.jit import kernel

FARTHEST = 100.0  # metres at which a plane that a ray misses or grazes is drawn
_REWEIGHTINGS = 3
_NOISE_SHARE = 0.5  # of a region's mean residual, which its outliers inflate
_LEAST_NOISE = 1e-6  # 1/metres
_LEAST_PIXELS = 3  # with depth, to fix a plane


def fit_labels(labels: np.ndarray, depth: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 3) robust fits in inverse depth. `labels`, `depth` and `camera` have one size."""
    labels = np.ascontiguousarray(labels, np.int32)
    count = int(labels.max()) + 1
    inverse_depth = np.divide(1, depth, out=np.zeros(depth.shape, np.float32), where=depth > 0)
    rays = np.array(rays_of(camera), order="C")
    moments = region_moments(labels, count, inverse_depth, rays, np.ones_like(inverse_depth))
    fits = solve_all(moments)
    for _ in range(_REWEIGHTINGS):
        error = np.abs(residuals(labels, fits, inverse_depth, rays))
        noise = _NOISE_SHARE * region_means(labels, count, error) + _LEAST_NOISE
        fits = robust_fits(labels, fits, inverse_depth, rays, noise.astype(np.float32)[labels])
    return fits * (moments[:, CELLS, None] >= _LEAST_PIXELS)


def to_equations(fits: np.ndarray) -> np.ndarray:
    """From (N, 3) fits, which the papers call n/d. The normals face the camera."""
    lengths = np.sqrt((fits * fits).sum(axis=1, keepdims=True))
    offsets = 1 / np.where(lengths > 0, lengths, np.inf)
    return np.concatenate([-fits * offsets, offsets], axis=1)


def to_fits(planes: np.ndarray) -> np.ndarray:
    offsets = planes[:, 3:]
    return np.divide(-planes[:, :3], offsets, out=np.zeros((len(planes), 3)), where=offsets != 0)


def planar_depth(
    labels: np.ndarray, planes: np.ndarray, camera: Camera, elsewhere: np.ndarray | None = None
) -> np.ndarray:
    """(H, W) float32 metres: each pixel's plane, and `elsewhere` or 0 where it has none."""
    depth = (
        np.zeros(labels.shape, np.float32) if elsewhere is None else elsewhere.astype(np.float32)
    )
    return flatten_depth(depth, labels, planes, camera)


def flatten_depth(
    depth: np.ndarray, labels: np.ndarray, planes: np.ndarray, camera: Camera
) -> np.ndarray:
    """Put the (H, W) float32 `depth` on each pixel's plane, in place. Returns it."""
    _draw(labels.astype(np.int32, copy=False), to_fits(planes), slim_rays(camera), depth)
    return depth


@kernel
def _draw(labels: np.ndarray, fits: np.ndarray, rays: SlimRays, depth: np.ndarray) -> None:
    """Overwrite (H, W) `depth` wherever a label has a fit."""
    height, width = labels.shape
    scratch = np.empty(width, np.float32)
    for v in range(height):
        xs, ys = row_rays(rays, v, scratch)
        start = 0
        while start < width:
            label = labels[v, start]
            end = run_end(labels, v, start)
            fit = fit_of(fits, label)
            if label > 0 and (fit[0] != 0 or fit[1] != 0 or fit[2] != 0):
                for u in range(np.uint64(start), np.uint64(end)):
                    depth[v, u] = 1 / max(predict(fit, xs[u], ys[u]), 1 / FARTHEST)
            start = end
