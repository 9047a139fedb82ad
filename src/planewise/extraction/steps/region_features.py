"""What the flatness classifier is told about a region. The order is that of its stored weights."""

import numpy as np

from planewise.extraction.steps.curvature import bending
from planewise.extraction.steps.probes import Maps
from planewise.geometry.fitting import (
    CELLS,
    PLANARITY,
    WEIGHT,
    Fit,
    centre,
    mean_squared_residual,
    principal_variances,
    solve,
)
from planewise.jit import kernel, subkernel

(
    LOG_CELLS,
    LOG_RUN_LENGTH,  # a ragged region has short runs
    LOG_WIDTH,  # the variance of its cells across it
    LOG_LENGTH,  # and along it
    LOG_NON_PLANARITY,  # by the network
    LOG_RESIDUAL,  # mean square, from its plane
    LOG_PARABOLOID_RESIDUAL,  # the same, from a paraboloid
    LOG_TURN,  # of the paraboloid's normal across it
    LOG_PRECISION,  # depth over noise
    LOG_INVERSE_DEPTH,
    LOG_FOCAL,
    LOG_FACING,  # how squarely it is seen
    MEAN_PLANARITY,
    EXPLAINED,  # share of the residual that the paraboloid takes away
    COUNT,
) = range(15)

# Each is added before a logarithm is taken, so that smaller values all look alike.
LEAST_RESIDUAL = 0.02  # squared units of noise
LEAST_VARIANCE = 0.2  # squared cells
_LEAST_NON_PLANARITY = 0.005
_LEAST_TURN = 0.01  # radians
_LEAST_FACING = 1e-3


def describe_regions(
    runs: np.ndarray, labels: np.ndarray, moments: np.ndarray, maps: Maps, focal: float
) -> np.ndarray:
    """(N, COUNT) float32 by label; zeros for an empty region. `labels` are those of `runs`."""
    turns, explained = bending(runs, labels, moments, maps.inverse_depth, maps.rays)
    run_counts = np.bincount(labels, minlength=len(moments))
    features = np.zeros((len(moments), COUNT), np.float32)
    _describe(moments, run_counts, turns, explained, focal, features)
    return features


@kernel
def _describe(
    moments: np.ndarray,
    run_counts: np.ndarray,
    turns: np.ndarray,
    explained: np.ndarray,
    focal: float,
    features: np.ndarray,  # written
) -> None:
    for label in range(1, len(moments)):
        region = moments[label]
        if region[CELLS] == 0:
            continue
        fit = solve(region)
        w = centre(region)[2]
        across, along = principal_variances(region)
        residual = mean_squared_residual(region, fit)
        out = features[label]
        out[LOG_CELLS] = np.log(region[CELLS])
        out[LOG_RUN_LENGTH] = np.log(region[CELLS] / run_counts[label])
        out[LOG_WIDTH] = np.log(LEAST_VARIANCE + across * focal**2)
        out[LOG_LENGTH] = np.log(LEAST_VARIANCE + along * focal**2)
        out[LOG_NON_PLANARITY] = np.log(_LEAST_NON_PLANARITY + 1 - mean_planarity(region))
        out[LOG_RESIDUAL] = np.log(LEAST_RESIDUAL + residual)
        out[LOG_PARABOLOID_RESIDUAL] = np.log(LEAST_RESIDUAL + residual * (1 - explained[label]))
        out[LOG_TURN] = np.log(_LEAST_TURN + turns[label])
        out[LOG_PRECISION] = np.log(w * inverse_noise(region))
        out[LOG_INVERSE_DEPTH] = np.log(w)
        out[LOG_FOCAL] = np.log(focal)
        out[LOG_FACING] = np.log(facing(fit, w))
        out[MEAN_PLANARITY] = mean_planarity(region)
        out[EXPLAINED] = explained[label]


@subkernel
def mean_planarity(region: np.ndarray) -> float:
    return min(region[PLANARITY] / region[CELLS], 1.0)


@subkernel
def inverse_noise(region: np.ndarray) -> float:
    """Multiplies an inverse depth into units of the region's noise."""
    return np.sqrt(region[WEIGHT] / region[CELLS])


@subkernel
def facing(fit: Fit, w: float) -> float:
    """The square of the plane's distance over the depth 1/w. It is near 0 at a grazing angle."""
    return _LEAST_FACING + w * w / (fit[0] ** 2 + fit[1] ** 2 + fit[2] ** 2)
