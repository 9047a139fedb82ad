"""Between a label map's planes and depth: fit the one to the other, or render it back.

Equations here are (N, 4) rows of normal and offset, indexed by label. Row 0 is unused, and a plane
that is not known has a row of zeros.
"""

import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.fitting import (
    CELLS,
    equations,
    region_moments,
    residuals,
    robust_fits,
    solve_all,
)
from planewise.geometry.labelmaps import region_means, run_end
from planewise.geometry.rays import rays_of, row_rays, slim_rays
from planewise.jit import kernel

FARTHEST = 100.0  # metres at which a plane that a ray misses or grazes is drawn
_ROUNDS = 3


def fit_labels(labels: np.ndarray, depth: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 3) robust fits in inverse depth. `labels`, `depth` and `camera` have one size."""
    labels, count = np.ascontiguousarray(labels, np.int32), int(labels.max()) + 1
    inverse = np.divide(1, depth, out=np.zeros(depth.shape, np.float32), where=depth > 0)
    rays = np.array(rays_of(camera), order="C")
    moments = region_moments(labels, count, inverse, rays, np.ones_like(inverse))
    fits = solve_all(moments)
    for _ in range(_ROUNDS):
        error = np.abs(residuals(labels, fits, inverse, rays))
        spread = (0.5 * region_means(labels, count, error) + 1e-6).astype(np.float32)
        fits = robust_fits(labels, fits, inverse, rays, spread[labels])
    return fits * (moments[:, CELLS, None] >= 3)


def to_equations(fits: np.ndarray) -> np.ndarray:
    """From (N, 3) fits, which the papers call n/d."""
    return np.column_stack(equations(fits)) * fits.any(axis=1, keepdims=True)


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
    _draw(labels.astype(np.int32, copy=False), to_fits(planes), slim_rays(camera), depth)
    return depth


@kernel
def _draw(
    labels: np.ndarray, fits: np.ndarray, rays: tuple[np.ndarray, np.ndarray], depth: np.ndarray
) -> None:
    line = np.empty(labels.shape[1], np.float32)
    for v in range(labels.shape[0]):
        end = 0
        xs, ys = row_rays(rays, v, line)
        while end < labels.shape[1]:
            label = labels[v, end]
            start = end
            end = run_end(labels, v, start)
            a = fits[label, 0]
            b = fits[label, 1]
            c = fits[label, 2]
            if label > 0 and (a != 0 or b != 0 or c != 0):
                for u in range(np.uint64(start), np.uint64(end)):
                    depth[v, u] = 1 / max(a * xs[u] + b * ys[u] + c, 1 / FARTHEST)
