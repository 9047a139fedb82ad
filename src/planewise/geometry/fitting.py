"""Plane fits by weighted least squares in inverse depth, where a sensor's error lies.

A fit is (a, b, c) with 1/z = a·x + b·y + c. A region is summed up by its moments, which add when
regions merge and give the error of any plane without a second look at the pixels.
"""

import numpy as np

from planewise.geometry.labelmaps import run_end
from planewise.jit import kernel

Fit = tuple[float, float, float]

# Weighted sums of 1, x, y, w (inverse depth) and their products; then the plain count of cells.
WEIGHT, X, Y, W, XX, XY, YY, XW, YW, WW, CELLS = range(11)
PLANARITY = 11  # the plain sum of the network's planarity
_CAUCHY = 0.18  # a cell counts half at 2.4 units of noise from its plane


@kernel
def region_moments(
    labels: np.ndarray, count: int, inverse: np.ndarray, rays: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """(count, 12) moments of labels 1 to count - 1, each cell weighted by 1/noise²."""
    moments = np.zeros((count, 12))
    height, width = labels.shape
    for v in range(height):
        u = 0
        while u < width:
            label = labels[v, u]
            start = u
            u = run_end(labels, v, start)
            if label > 0:
                add_run(moments, label, inverse, rays, noise, None, v, start, u)
    return moments


@kernel
def add_run(
    moments: np.ndarray,
    label: int,
    inverse: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray | None,
    planarity: np.ndarray | None,
    row: int,
    start: int,
    end: int,
) -> None:
    """Add part of a row to one label's moments. Either map stands for ones if it is None."""
    total = sx = sy = sw = xx = xy = yy = xw = yw = ww = cells = flat = 0.0
    v = np.uint64(row)
    for u in range(np.uint64(start), np.uint64(end)):  # unsigned indices let the loop vectorise
        x = np.float64(rays[0, v, u])
        y = np.float64(rays[1, v, u])
        w = np.float64(inverse[v, u])
        seen = 1.0 if w > 0 else 0.0
        k = seen if noise is None else seen / (noise[v, u] * noise[v, u])
        total = total + k
        sx = sx + k * x
        sy = sy + k * y
        sw = sw + k * w
        cells = cells + seen
        xx = xx + k * x * x
        xy = xy + k * x * y
        yy = yy + k * y * y
        xw = xw + k * x * w
        yw = yw + k * y * w
        ww = ww + k * w * w
        flat += seen if planarity is None else seen * planarity[v, u]
    for i, value in enumerate((total, sx, sy, sw, xx, xy, yy, xw, yw, ww, cells, flat)):
        moments[label, i] += value


@kernel
def centre(m: np.ndarray) -> tuple[float, float, float]:
    """A region's mean ray and inverse depth."""
    return m[X] / m[WEIGHT], m[Y] / m[WEIGHT], m[W] / m[WEIGHT]


@kernel
def spreads(m: np.ndarray) -> tuple[float, float]:
    """The variance of a region's rays across it and along it."""
    x, y, _ = centre(m)
    share = 1 / m[WEIGHT]
    xx = m[XX] * share - x * x
    xy = m[XY] * share - x * y
    yy = m[YY] * share - y * y
    middle = (xx + yy) / 2
    apart = np.sqrt((xx - yy) ** 2 / 4 + xy * xy)
    return max(middle - apart, 0.0), max(middle + apart, 0.0)


@kernel
def solve(m: np.ndarray) -> Fit:
    """The best plane for one row of moments."""
    if m[WEIGHT] <= 0:
        return 0.0, 0.0, 0.0
    share = 1 / m[WEIGHT]
    x = m[X] * share
    y = m[Y] * share
    w = m[W] * share
    xx = m[XX] * share - x * x
    xy = m[XY] * share - x * y
    yy = m[YY] * share - y * y
    xw = m[XW] * share - x * w
    yw = m[YW] * share - y * w
    ridge = 1e-9 * (xx + yy) + 1e-13  # keeps a line of cells solvable
    xx = xx + ridge
    yy = yy + ridge
    determinant = xx * yy - xy * xy
    a = (xw * yy - yw * xy) / determinant
    b = (yw * xx - xw * xy) / determinant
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
def excess(m: np.ndarray, own: Fit, other: Fit) -> float:
    """How much a region's misfit grows if it takes another plane for its own."""
    return max(misfit(m, other) - misfit(m, own), 0.0)


@kernel
def cosine(first: Fit, second: Fit) -> float:
    a, b, c = first
    d, e, f = second
    return (a * d + b * e + c * f) / np.sqrt((a * a + b * b + c * c) * (d * d + e * e + f * f))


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
    spread = np.sqrt(noise * noise + np.float32(_CAUCHY) * error * error)
    return solve_all(region_moments(labels, len(fits), inverse, rays, spread))


@kernel
def robust_run_fits(runs: np.ndarray, labels: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The same for regions with (N, 12) `moments`, from the moments and labels of their runs."""
    for _ in range(2):
        fits = solve_all(moments)
        moments = np.zeros_like(moments)
        for run, label in enumerate(labels):
            if label:
                error = misfit(runs[run], (fits[label, 0], fits[label, 1], fits[label, 2]))
                weight = 1 / (1 + _CAUCHY * error)
                for k in range(CELLS):
                    moments[label, k] += weight * runs[run, k]
    return solve_all(moments)


def equations(fits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit normals (N, 3) that face the camera, and offsets (N,) in metres."""
    offsets = 1 / np.maximum(np.linalg.norm(fits, axis=1), 1e-12)
    return -fits * offsets[:, None], offsets
