"""What the last classifier is told about a plane that has grown.

A narrow face's seed is a few cells, of which a small shift of the image can take most. What it
grows to changes far less, and so does the answer that is based on it.
"""

import numpy as np

from planewise.extraction.steps import region_features
from planewise.extraction.steps.region_features import (
    LEAST_RESIDUAL,
    LEAST_VARIANCE,
    mean_planarity,
)
from planewise.geometry.fitting import (
    CELLS,
    fit_of,
    mean_squared_residual,
    principal_variances,
    solve,
)
from planewise.jit import kernel

# These follow the features of its seeds, from `region_features`.
(
    LOG_CELLS,
    LOG_SEED_SHARE,  # of those cells
    LOG_WIDTH,  # the variance of its cells across it
    LOG_LENGTH,  # and along it
    LOG_NON_PLANARITY,  # by the network
    LOG_RESIDUAL,  # mean square, from the plane of its seeds
    LOG_OWN_RESIDUAL,  # the same, from its own best plane
    COUNT,
) = range(region_features.COUNT, region_features.COUNT + 8)

_LEAST_NON_PLANARITY = 0.01


def describe_planes(
    seed_features: np.ndarray,  # (P, region_features.COUNT)
    seed_moments: np.ndarray,  # (P, MOMENTS)
    moments: np.ndarray,  # (P, MOMENTS) after growth
    fits: np.ndarray,  # (P, 3)
    focal: float,  # cells
) -> np.ndarray:
    """(P, COUNT) float32."""
    features = np.zeros((len(fits), COUNT), np.float32)
    features[:, : region_features.COUNT] = seed_features
    _describe(seed_moments, moments, fits, focal, features)
    return features


@kernel
def _describe(
    seed_moments: np.ndarray,
    moments: np.ndarray,
    fits: np.ndarray,
    focal: float,
    features: np.ndarray,  # written
) -> None:
    for label in range(1, len(fits)):
        plane = moments[label]
        if plane[CELLS] == 0:
            continue
        across, along = principal_variances(plane)
        residual = mean_squared_residual(plane, fit_of(fits, label))
        out = features[label]
        out[LOG_CELLS] = np.log(plane[CELLS])
        out[LOG_SEED_SHARE] = np.log(seed_moments[label, CELLS] / plane[CELLS])
        out[LOG_WIDTH] = np.log(LEAST_VARIANCE + across * focal**2)
        out[LOG_LENGTH] = np.log(LEAST_VARIANCE + along * focal**2)
        out[LOG_NON_PLANARITY] = np.log(_LEAST_NON_PLANARITY + 1 - mean_planarity(plane))
        out[LOG_RESIDUAL] = np.log(LEAST_RESIDUAL + residual)
        out[LOG_OWN_RESIDUAL] = np.log(LEAST_RESIDUAL + mean_squared_residual(plane, solve(plane)))
