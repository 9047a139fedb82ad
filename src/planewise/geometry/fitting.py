"""Plane fits by weighted least squares in inverse depth, where a sensor's error lies.

A fit is (a, b, c), in 1/metres, with w = a·x + b·y + c for the inverse depth w along the ray
(x, y, 1). A region is summed up by its moments, which add when regions merge and give the error of
any plane without a second look at the pixels. A table of moments is (N, MOMENTS) float64, and a
table of fits (N, 3) float64. Both are indexed by label, so row 0 is unused.

Maps are (h, w) float32: `inverse_depth` in 1/metres with 0 for missing, and `noise` as its standard
deviation. `rays` (2, h, w) float32 holds x and y. Labels are (h, w) int32.
"""

from typing import Any

import numpy as np

from planewise.geometry.labelmaps import run_end
from planewise.jit import kernel, subkernel

Fit = tuple[float, float, float]
Real = Any  # a float of either width; a kernel is compiled for the one that it is given

# Sums of 1, x, y, w and their products, each cell weighted by 1/noise².
WEIGHT, X, Y, W, XX, XY, YY, XW, YW, WW = range(10)
CELLS = 10  # the plain count of cells with depth
PLANARITY = 11  # the plain sum of the network's planarity over them
MOMENTS = 12

_CAUCHY = 0.18  # in a robust fit, a cell counts half at 2.4 units of noise from its plane
_RIDGE = 1e-9  # of the rays' variance, and
_LEAST_RIDGE = 1e-13  # besides it: they keep a line of cells, or a single one, solvable
_REWEIGHTINGS = 2


@kernel
def region_moments(
    labels: np.ndarray,
    count: int,
    inverse_depth: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray,
    planarity: np.ndarray | None = None,
) -> np.ndarray:
    """(count, MOMENTS) moments of the labels from 1."""
    moments = np.zeros((count, MOMENTS))
    height, width = labels.shape
    for v in range(height):
        start = 0
        while start < width:
            label = labels[v, start]
            end = run_end(labels, v, start)
            if label > 0:
                add_run(moments[label], inverse_depth, rays, noise, planarity, v, start, end)
            start = end
    return moments


@subkernel
def add_run(
    region: np.ndarray,  # (MOMENTS,), added to
    inverse_depth: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray | None,  # None stands for ones
    planarity: np.ndarray | None,  # likewise
    row: int,
    start: int,
    end: int,
) -> None:
    """Add the cells of one row, from column `start` up to `end`, to a region's moments."""
    weight_sum, x_sum, y_sum, w_sum, xx, xy, yy, xw, yw, ww, cells, planar = (0.0,) * 12
    v = np.uint64(row)
    for u in range(np.uint64(start), np.uint64(end)):  # unsigned indices let the loop vectorise
        x = np.float64(rays[0, v, u])
        y = np.float64(rays[1, v, u])
        w = np.float64(inverse_depth[v, u])
        measured = 1.0 if w > 0 else 0.0
        weight = measured if noise is None else measured / (noise[v, u] * noise[v, u])
        weight_sum += weight
        x_sum += weight * x
        y_sum += weight * y
        w_sum += weight * w
        xx += weight * x * x
        xy += weight * x * y
        yy += weight * y * y
        xw += weight * x * w
        yw += weight * y * w
        ww += weight * w * w
        cells += measured
        planar += measured if planarity is None else measured * planarity[v, u]
    sums = (weight_sum, x_sum, y_sum, w_sum, xx, xy, yy, xw, yw, ww, cells, planar)
    for column in range(MOMENTS):
        region[column] += sums[column]


@subkernel
def add_moments(first: np.ndarray, second: np.ndarray, joint: np.ndarray) -> None:
    """Write the moments of two regions together into `joint`, which may be one of them."""
    for column in range(MOMENTS):
        joint[column] = first[column] + second[column]


@subkernel
def centre(region: np.ndarray) -> tuple[float, float, float]:
    """A region's mean x, y and w."""
    return region[X] / region[WEIGHT], region[Y] / region[WEIGHT], region[W] / region[WEIGHT]


@subkernel
def _ray_covariance(region: np.ndarray) -> tuple[float, float, float]:
    """Its entries xx, xy and yy."""
    x, y, _ = centre(region)
    share = 1 / region[WEIGHT]
    return region[XX] * share - x * x, region[XY] * share - x * y, region[YY] * share - y * y


@subkernel
def principal_variances(region: np.ndarray) -> tuple[float, float]:
    """The variance of a region's rays across it and along it."""
    xx, xy, yy = _ray_covariance(region)
    mean = (xx + yy) / 2
    half_gap = np.sqrt((xx - yy) ** 2 / 4 + xy * xy)
    return max(mean - half_gap, 0.0), max(mean + half_gap, 0.0)


@subkernel
def solve(region: np.ndarray) -> Fit:
    """The best plane for one region's moments; zeros if it is empty."""
    if region[WEIGHT] <= 0:
        return 0.0, 0.0, 0.0
    x, y, w = centre(region)
    xx, xy, yy = _ray_covariance(region)
    share = 1 / region[WEIGHT]
    xw = region[XW] * share - x * w
    yw = region[YW] * share - y * w
    ridge = _RIDGE * (xx + yy) + _LEAST_RIDGE
    xx += ridge
    yy += ridge
    determinant = xx * yy - xy * xy
    a = (xw * yy - yw * xy) / determinant
    b = (yw * xx - xw * xy) / determinant
    return a, b, w - a * x - b * y


@kernel
def solve_all(moments: np.ndarray) -> np.ndarray:
    """(N, 3) fits."""
    fits = np.empty((len(moments), 3))
    for label in range(len(moments)):
        fits[label, 0], fits[label, 1], fits[label, 2] = solve(moments[label])
    return fits


@subkernel
def fit_of(fits: np.ndarray, label: int | np.integer) -> Fit:
    return fits[label, 0], fits[label, 1], fits[label, 2]


@subkernel
def predict(fit: Fit, x: Real, y: Real) -> float:
    """The plane's inverse depth along the ray (x, y, 1)."""
    return fit[0] * x + fit[1] * y + fit[2]


@subkernel
def mean_squared_residual(region: np.ndarray, fit: Fit) -> float:
    """Of a region from any plane, in squared units of the noise."""
    a, b, c = fit
    squares = a * a * region[XX] + b * b * region[YY] + c * c * region[WEIGHT] + region[WW]
    of_rays = a * b * region[XY] + a * c * region[X] + b * c * region[Y]
    products = of_rays - a * region[XW] - b * region[YW] - c * region[W]
    return max(squares + 2 * products, 0.0) / max(region[CELLS], 1.0)


@subkernel
def residual_increase(region: np.ndarray, own: Fit, other: Fit) -> float:
    """How much a region's mean squared residual grows if it takes another plane for its own."""
    return max(mean_squared_residual(region, other) - mean_squared_residual(region, own), 0.0)


@subkernel
def cosine(first: Fit, second: Fit) -> float:
    """Of the angle between two planes' normals."""
    a, b, c = first
    d, e, f = second
    return (a * d + b * e + c * f) / np.sqrt((a * a + b * b + c * c) * (d * d + e * e + f * f))


@kernel
def rms_residuals(moments: np.ndarray) -> np.ndarray:
    """(N,) of each region from its own plane, in units of the noise."""
    rms = np.empty(len(moments))
    for label in range(len(moments)):
        rms[label] = np.sqrt(mean_squared_residual(moments[label], solve(moments[label])))
    return rms


@kernel
def residuals(
    labels: np.ndarray, fits: np.ndarray, inverse_depth: np.ndarray, rays: np.ndarray
) -> np.ndarray:
    """(h, w) float32 inverse depth less that of each cell's plane; 0 where either is missing."""
    out = np.zeros(labels.shape, np.float32)
    for v in range(labels.shape[0]):
        for u in range(labels.shape[1]):
            if labels[v, u] > 0 and inverse_depth[v, u] > 0:
                expected = predict(fit_of(fits, labels[v, u]), rays[0, v, u], rays[1, v, u])
                out[v, u] = inverse_depth[v, u] - expected
    return out


def robust_fits(
    labels: np.ndarray,
    fits: np.ndarray,
    inverse_depth: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    """Improve `fits` by reweighting with Cauchy's function, so that outliers count little."""
    error = residuals(labels, fits, inverse_depth, rays)
    widened_noise = np.sqrt(noise * noise + np.float32(_CAUCHY) * error * error)
    return solve_all(region_moments(labels, len(fits), inverse_depth, rays, widened_noise))


def robust_run_fits(run_moments: np.ndarray, labels: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The same for regions with these `moments`, from the moments and (R,) labels of their runs."""
    for _ in range(_REWEIGHTINGS):
        moments = _reweighted(run_moments, labels, solve_all(moments))
    return solve_all(moments)


@kernel
def _reweighted(run_moments: np.ndarray, labels: np.ndarray, fits: np.ndarray) -> np.ndarray:
    moments = np.zeros((len(fits), MOMENTS))
    for run in range(len(labels)):
        label = labels[run]
        if label:
            error = mean_squared_residual(run_moments[run], fit_of(fits, label))
            weight = 1 / (1 + _CAUCHY * error)
            for column in range(CELLS):
                moments[label, column] += weight * run_moments[run, column]
    return moments
