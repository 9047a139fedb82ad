"""Plane fits by weighted least squares in inverse depth, where a sensor's error lies.

A fit is (a, b, c) with 1/z = a·x + b·y + c. A region is summed up by its moments, which add when
regions merge and give the error of any plane without a second look at the pixels.
"""

import numpy as np

from planewise.geometry.jit import kernel
from planewise.geometry.labelmaps import run_end

Fit = tuple[float, float, float]

# Weighted sums of 1, x, y, w (inverse depth) and their products; then the plain count of cells.
WEIGHT, X, Y, W, XX, XY, YY, XW, YW, WW, CELLS = range(11)
PLANARITY = 11  # where a caller appends the sum of the network's planarity


@kernel
def region_moments(
    labels: np.ndarray, count: int, inverse: np.ndarray, rays: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """(count, 11) moments of labels 1 to count - 1, each cell weighted by 1/noise²."""
    moments = np.zeros((count, 11))
    height, width = labels.shape
    for v in range(height):
        u = 0
        while u < width:
            label, start = labels[v, u], u
            u = run_end(labels, v, start)
            if label > 0:
                _add_run(moments[label], inverse[v], rays[0, v], rays[1, v], noise[v], start, u)
    return moments


@kernel
def _add_run(
    m: np.ndarray,
    ws: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    noise: np.ndarray,
    start: int,
    end: int,
) -> None:
    total = sx = sy = sw = xx = xy = yy = xw = yw = ww = cells = 0.0
    for u in range(np.uint64(start), np.uint64(end)):  # unsigned indices let the loop vectorise
        x, y, w = np.float64(xs[u]), np.float64(ys[u]), np.float64(ws[u])
        k = 1.0 / (noise[u] * noise[u]) if w > 0 else 0.0
        total, sx, sy, sw, cells = total + k, sx + k * x, sy + k * y, sw + k * w, cells + (w > 0)
        xx, xy, yy = xx + k * x * x, xy + k * x * y, yy + k * y * y
        xw, yw, ww = xw + k * x * w, yw + k * y * w, ww + k * w * w
    for i, value in enumerate((total, sx, sy, sw, xx, xy, yy, xw, yw, ww, cells)):
        m[i] += value


@kernel
def solve(m: np.ndarray) -> Fit:
    """The best plane for one row of moments."""
    if m[WEIGHT] <= 0:
        return 0.0, 0.0, 0.0
    share = 1 / m[WEIGHT]
    x, y, w = m[X] * share, m[Y] * share, m[W] * share
    xx, xy, yy = m[XX] * share - x * x, m[XY] * share - x * y, m[YY] * share - y * y
    xw, yw = m[XW] * share - x * w, m[YW] * share - y * w
    ridge = 1e-9 * (xx + yy) + 1e-13  # keeps a line of cells solvable
    xx, yy = xx + ridge, yy + ridge
    determinant = xx * yy - xy * xy
    a, b = (xw * yy - yw * xy) / determinant, (yw * xx - xw * xy) / determinant
    return a, b, w - a * x - b * y


@kernel
def solve_all(moments: np.ndarray) -> np.ndarray:
    """(N, 3) fits."""
    fits = np.empty((len(moments), 3))
    for i in range(len(moments)):
        fits[i, 0], fits[i, 1], fits[i, 2] = solve(moments[i])
    return fits


@kernel
def misfit(m: np.ndarray, fit: Fit) -> float:
    """Mean squared distance of a region from a plane, in units of the noise."""
    a, b, c = fit
    squares = a * a * m[XX] + b * b * m[YY] + c * c * m[WEIGHT] + m[WW]
    products = a * b * m[XY] + a * c * m[X] + b * c * m[Y] - a * m[XW] - b * m[YW] - c * m[W]
    return max(squares + 2 * products, 0.0) / max(m[CELLS], 1.0)


@kernel
def roughness(moments: np.ndarray) -> np.ndarray:
    """(N,) RMS distance of each region from its own plane, in units of the noise."""
    out = np.empty(len(moments))
    for i in range(len(moments)):
        out[i] = np.sqrt(misfit(moments[i], solve(moments[i])))
    return out


@kernel
def predict(fits: np.ndarray, label: int, x: float, y: float) -> float:
    """Inverse depth of plane `label` along the ray (x, y, 1)."""
    return fits[label, 0] * x + fits[label, 1] * y + fits[label, 2]


@kernel
def residuals(
    labels: np.ndarray, fits: np.ndarray, inverse: np.ndarray, rays: np.ndarray
) -> np.ndarray:
    """(h, w) float32 inverse depth less that of each cell's plane; 0 where either is missing."""
    out = np.zeros(labels.shape, np.float32)
    for v in range(labels.shape[0]):
        for u in range(labels.shape[1]):
            if labels[v, u] > 0 and inverse[v, u] > 0:
                out[v, u] = inverse[v, u] - predict(
                    fits, labels[v, u], rays[0, v, u], rays[1, v, u]
                )
    return out


def robust_fits(
    labels: np.ndarray, fits: np.ndarray, inverse: np.ndarray, rays: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """Improve (N, 3) fits by reweighting with Cauchy's function, so that outliers count little."""
    error = residuals(labels, fits, inverse, rays)
    spread = np.sqrt(noise * noise + np.float32(0.18) * error * error)
    return solve_all(region_moments(labels, len(fits), inverse, rays, spread))


def equations(fits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit normals (N, 3) that face the camera, and offsets (N,) in metres."""
    offsets = 1 / np.maximum(np.linalg.norm(fits, axis=1), 1e-12)
    return -fits * offsets[:, None], offsets
