"""Telling a curved surface from a noisy plane."""

import numpy as np

from planewise.extraction.steps.classifiers import REGION_FEATURES, UNITS, log_odds
from planewise.geometry.fitting import CELLS, PLANARITY, WEIGHT, centre, misfit, solve, spreads
from planewise.geometry.runs import END, ROW, START
from planewise.jit import kernel

_FEATURES = len(REGION_FEATURES)
_SAMPLES = 150  # cells of a region, about, that are enough to measure its bending


@kernel
def describe_regions(
    runs: np.ndarray,
    labels: np.ndarray,
    moments: np.ndarray,
    inverse: np.ndarray,
    rays: np.ndarray,
    focal: float,
) -> np.ndarray:
    """(N, F) the features from which a judge tells which regions are planes."""
    turn, explained = bending(runs, labels, moments, inverse, rays)
    features = np.zeros((len(moments), _FEATURES), np.float32)
    rows = np.zeros(len(moments))
    for label in labels:
        rows[label] += 1
    for label in range(1, len(moments)):
        m = moments[label]
        if m[CELLS] == 0:
            continue
        fit = solve(m)
        w = centre(m)[2]
        narrow, wide = spreads(m)
        scatter = misfit(m, fit)
        planarity = min(m[PLANARITY] / m[CELLS], 1.0)
        positive = (
            m[CELLS],
            m[CELLS] / rows[label],
            0.2 + narrow * focal**2,
            0.2 + wide * focal**2,
            1.005 - planarity,
            0.02 + scatter,
            0.02 + scatter * (1 - min(explained[label], 1.0)),
            0.01 + turn[label],
            w * np.sqrt(m[WEIGHT] / m[CELLS]),
            w,
            focal,
            1e-3 + w * w / (fit[0] ** 2 + fit[1] ** 2 + fit[2] ** 2),  # how squarely it is seen
        )
        for k, value in enumerate(positive):
            features[label, k] = np.log(value)
        features[label, -2] = planarity
        features[label, -1] = explained[label]
    return features


@kernel
def flatness(features: np.ndarray, moments: np.ndarray, judge: np.ndarray) -> np.ndarray:
    """(N,) log odds that each region is a plane."""
    odds = np.full(len(moments), -np.inf)
    units = np.empty((2, UNITS), np.float32)
    for label in range(1, len(moments)):
        if moments[label, CELLS]:
            odds[label] = log_odds(judge, features[label], units)
    return odds


@kernel
def bending(
    runs: np.ndarray, labels: np.ndarray, moments: np.ndarray, inverse: np.ndarray, rays: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a paraboloid to each region's distances from its plane. `labels` are those of `runs`.

    Returns (N,) radians by which its normal turns across the region, and (N,) share of the
    squared distances that it explains.
    """
    products = _paraboloid_products(runs, labels, moments, inverse, rays)
    turn = np.zeros(len(moments))
    explained = np.zeros(len(moments))
    terms = np.empty(6)
    for label in range(1, len(moments)):
        p = products[label]
        count = products[label, 0, 0]
        if count < 8:
            continue
        s = p[1, 0] / count
        t = p[2, 0] / count
        squares = p[6, 6]
        ss = p[1, 1] / count - s * s
        st = p[2, 1] / count - s * t
        tt = p[2, 2] / count - t * t
        for k in range(6):  # Gaussian elimination on the lower triangle
            p[k, k] += 1e-9 * p[k, k] + 1e-14 * count
            for i in range(k + 1, 7):
                for j in range(k + 1, i + 1):
                    p[i, j] -= p[i, k] * p[j, k] / p[k, k]
        for k in range(5, 2, -1):
            terms[k] = p[6, k] / p[k, k]
            for i in range(k + 1, 6):
                terms[k] -= p[i, k] * terms[i] / p[k, k]
        explained[label] = min(max(1 - p[6, 6] / (squares + 1e-18), 0.0), 1.0)
        # The curvatures, each times the region's width in its direction.
        a = 2 * terms[3]
        b = terms[4]
        c = 2 * terms[5]
        trace = (a * a + b * b) * ss + 2 * b * (a + c) * st + (b * b + c * c) * tt
        turn[label] = min(np.sqrt(12 * abs(trace)), 10.0)
    return turn, explained


@kernel
def _paraboloid_products(
    runs: np.ndarray, labels: np.ndarray, moments: np.ndarray, inverse: np.ndarray, rays: np.ndarray
) -> np.ndarray:
    """(N, 7, 7) lower triangles: sums of products of 1, s, t, s², st, t² and the distance.

    s and t are coordinates on the plane about the region's centre; all in units of its depth.
    """
    frames = np.zeros((len(moments), 13))  # fit, its length, centre, and two axes in the plane
    for label in range(1, len(moments)):
        if moments[label, CELLS]:
            fit = solve(moments[label])
            length = np.sqrt(fit[0] ** 2 + fit[1] ** 2 + fit[2] ** 2)
            a = fit[0] / length
            b = fit[1] / length
            c = fit[2] / length
            side = np.sqrt(a * a + c * c) + 1e-12
            axes = (c / side, 0.0, -a / side, -a * b / side, side, -b * c / side)
            for i, value in enumerate((*fit, length, *centre(moments[label]), *axes)):
                frames[label, i] = value
    products = np.zeros((len(moments), 7, 7))
    skipped = np.zeros(len(moments), np.int64)
    jitter = 0.0
    for run in range(len(runs)):
        label = labels[run]
        v = runs[run, ROW]
        if moments[label, CELLS] == 0:
            continue
        u = runs[run, START] + skipped[label]
        f = frames[label]
        while u < runs[run, END]:
            w = inverse[v, u]
            x = rays[0, v, u]
            y = rays[1, v, u]
            on_plane = f[0] * x + f[1] * y + f[2]
            jitter = (jitter + 0.618034) % 1  # even steps could fall into a few columns
            u += 1 + int(moments[label, CELLS] / _SAMPLES * (0.5 + jitter))
            if w == 0 or on_plane < 0.2 * f[6]:
                continue
            scale = f[6] / on_plane
            x = x * scale - f[4]
            y = y * scale - f[5]
            z = scale - 1
            s = x * f[7] + y * f[8] + z * f[9]
            t = x * f[10] + y * f[11] + z * f[12]
            values = (1.0, s, t, s * s, s * t, t * t, (1 - on_plane / w) * f[6] / f[3])
            for i in range(7):
                for j in range(7):
                    products[label, i, j] += values[i] * values[j]
        skipped[label] = u - runs[run, END]
    return products
