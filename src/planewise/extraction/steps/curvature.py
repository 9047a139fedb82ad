"""Telling a curved surface from a noisy plane, by fitting a paraboloid to it."""

import numpy as np

from planewise.geometry.fitting import CELLS, Fit, centre, predict, solve
from planewise.geometry.runs import END, ROW, START
from planewise.jit import kernel, subkernel

# A region's own coordinates: its fit and that fit's length, its centre's ray and inverse depth,
# and two unit axes in its plane.
_FIT = 0
_FIT_LENGTH = 3
_CENTRE_X, _CENTRE_Y, _CENTRE_W = range(4, 7)
_S_AXIS = 7
_T_AXIS = 10
_FRAME = 13

# The paraboloid's terms in the plane's coordinates s and t, and then the height above the plane.
_ONE, _S, _T, _SS, _ST, _TT, _HEIGHT = range(7)
_TERMS = 7

_SAMPLES = 100  # cells of a region, about, that are enough to measure its bending
_LEAST_SAMPLES = 8
_GOLDEN = 0.618034  # varies the stride, since even steps could fall into a few columns
_NEAR_HORIZON = 0.2  # of the centre's inverse depth: a plane is not followed further out
_MOST_TURN = 10.0  # radians
_WIDTH_SQUARED = 12  # of an even strip, over its variance


@kernel
def bending(
    runs: np.ndarray,  # (R, 4)
    labels: np.ndarray,  # (R,) int32
    moments: np.ndarray,  # (N, MOMENTS)
    inverse_depth: np.ndarray,
    rays: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each region: (N,) radians by which its normal turns across it, and the (N,) share of its
    squared distances from its plane that the paraboloid explains."""
    count = len(moments)
    frames = np.zeros((count, _FRAME))
    for label in range(1, count):
        if moments[label, CELLS]:
            _set_frame(frames[label], solve(moments[label]), centre(moments[label]))

    products = np.zeros((count, _TERMS, _TERMS))
    skip = np.zeros(count)  # cells that a region's stride has left over from its last run
    jitter = 0.0
    for run in range(len(runs)):
        label = labels[run]
        if moments[label, CELLS] == 0:
            continue
        v = runs[run, ROW]
        u = runs[run, START] + int(skip[label])
        while u < runs[run, END]:
            _add_cell(
                products[label], frames[label], rays[0, v, u], rays[1, v, u], inverse_depth[v, u]
            )
            jitter += _GOLDEN - 1 if jitter + _GOLDEN >= 1 else _GOLDEN
            u += 1 + int(moments[label, CELLS] / _SAMPLES * (0.5 + jitter))
        skip[label] = u - runs[run, END]

    turns = np.zeros(count)
    explained = np.zeros(count)
    for label in range(1, count):
        if products[label, _ONE, _ONE] >= _LEAST_SAMPLES:
            turns[label], explained[label] = _fit_paraboloid(products[label])
    return turns, explained


@subkernel
def _set_frame(frame: np.ndarray, fit: Fit, middle: tuple[float, float, float]) -> None:
    length = np.sqrt(fit[0] ** 2 + fit[1] ** 2 + fit[2] ** 2)
    a = fit[0] / length
    b = fit[1] / length
    c = fit[2] / length
    side = np.sqrt(a * a + c * c) + 1e-12
    s_axis = (c / side, 0.0, -a / side)
    t_axis = (-a * b / side, side, -b * c / side)
    frame[_FIT_LENGTH] = length
    for k in range(3):
        frame[_FIT + k] = fit[k]
        frame[_CENTRE_X + k] = middle[k]
        frame[_S_AXIS + k] = s_axis[k]
        frame[_T_AXIS + k] = t_axis[k]


@subkernel
def _add_cell(products: np.ndarray, frame: np.ndarray, x: float, y: float, w: float) -> None:
    """Add to the (_TERMS, _TERMS) sums of products. Lengths are over the centre's depth."""
    on_plane = predict((frame[_FIT], frame[_FIT + 1], frame[_FIT + 2]), x, y)
    if w == 0 or on_plane < _NEAR_HORIZON * frame[_CENTRE_W]:
        return
    depth = frame[_CENTRE_W] / on_plane
    right = x * depth - frame[_CENTRE_X]
    down = y * depth - frame[_CENTRE_Y]
    ahead = depth - 1
    s = right * frame[_S_AXIS] + down * frame[_S_AXIS + 1] + ahead * frame[_S_AXIS + 2]
    t = right * frame[_T_AXIS] + down * frame[_T_AXIS + 1] + ahead * frame[_T_AXIS + 2]
    height = (1 - on_plane / w) * frame[_CENTRE_W] / frame[_FIT_LENGTH]
    terms = (1.0, s, t, s * s, s * t, t * t, height)
    for i in range(_TERMS):
        for j in range(_TERMS):
            products[i, j] += terms[i] * terms[j]


@subkernel
def _fit_paraboloid(products: np.ndarray) -> tuple[float, float]:
    """The turn and the explained share, by least squares. It overwrites `products`."""
    count = products[_ONE, _ONE]
    mean_s = products[_S, _ONE] / count
    mean_t = products[_T, _ONE] / count
    variance_s = products[_S, _S] / count - mean_s * mean_s
    variance_t = products[_T, _T] / count - mean_t * mean_t
    covariance = products[_T, _S] / count - mean_s * mean_t
    squares = products[_HEIGHT, _HEIGHT]

    for k in range(_HEIGHT):  # Gaussian elimination on the lower triangle, with a tiny ridge
        products[k, k] += 1e-9 * products[k, k] + 1e-14 * count
        for i in range(k + 1, _TERMS):
            for j in range(k + 1, i + 1):
                products[i, j] -= products[i, k] * products[j, k] / products[k, k]
    explained = min(max(1 - products[_HEIGHT, _HEIGHT] / (squares + 1e-18), 0.0), 1.0)

    # Substituting back gives the coefficients of the three quadratic terms.
    tt = products[_HEIGHT, _TT] / products[_TT, _TT]
    st = (products[_HEIGHT, _ST] - products[_TT, _ST] * tt) / products[_ST, _ST]
    ss = products[_HEIGHT, _SS] - products[_ST, _SS] * st - products[_TT, _SS] * tt
    ss /= products[_SS, _SS]
    # The slope changes by the Hessian [[2ss, st], [st, 2tt]], so this is its variance.
    slope_variance = (4 * ss * ss + st * st) * variance_s + (st * st + 4 * tt * tt) * variance_t
    slope_variance += 4 * st * (ss + tt) * covariance
    return min(np.sqrt(_WIDTH_SQUARED * abs(slope_variance)), _MOST_TURN), explained
