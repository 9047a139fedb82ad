"""What the merging classifiers are told about two regions. The order is that of their weights.

A feature is the smaller region's unless it names the larger. Distances are in units of the noise.
"""

import numpy as np

from planewise.extraction.steps import adjacency, probes
from planewise.extraction.steps.region_features import (
    LEAST_RESIDUAL,
    LEAST_VARIANCE,
    facing,
    inverse_noise,
    mean_planarity,
)
from planewise.geometry.fitting import (
    CELLS,
    Fit,
    centre,
    cosine,
    mean_squared_residual,
    predict,
    principal_variances,
    residual_increase,
    solve,
)
from planewise.jit import subkernel

(
    LOG_CELLS,
    LOG_LARGER_CELLS,
    LOG_SHIFT,  # squared distance of its centre from the joint plane
    LOG_TILT,  # the rest of its residual's increase under that plane
    LOG_LARGER_INCREASE,
    LOG_STEP,  # squared distance between the two planes, where the regions meet
    LOG_RESIDUAL,  # mean square, from its own plane
    LOG_LARGER_RESIDUAL,
    LOG_ANGLE,  # squared sine between the normals
    LOG_SPAN,  # the variance of both regions' rays along them
    LOG_WIDTH,  # the variance of its cells across it
    LOG_PRECISION,  # depth over noise
    LOG_INVERSE_DEPTH,
    LOG_FOCAL,
    LOG_NON_PLANARITY,  # by the network
    LOG_LARGER_NON_PLANARITY,
    LOG_PROBES,
    LOG_GAP,  # their mean length
    LOG_FACING,  # how squarely the joint plane is seen
    HIGHEST_EDGE,  # this and the next five are means over the probes
    UNBROKEN,
    LOWEST_PLANARITY,
    BEHIND,
    IN_FRONT,
    MISSING,
    SIGNED_STEP,  # from -1 to 1
    SIGNED_SHIFT,
    LOG_JUMP,  # square of the mean jump along the boundary
    LOG_SQUARED_JUMP,  # mean of its square
    LOG_SHARPEST,
    BEND,  # from -1 to 1
    COUNT,
) = range(32)

# Each is added before a logarithm is taken, so that smaller values all look alike.
_LEAST_SQUARE = 0.1  # squared units of noise
_LEAST_SQUARED_SINE = 3e-4  # one degree
_LEAST_SPAN = 1e-3
_LEAST_NON_PLANARITY = 0.01


@subkernel
def describe_pair(
    small: np.ndarray,  # (MOMENTS,)
    large: np.ndarray,  # (MOMENTS,)
    joint: np.ndarray,  # (MOMENTS,) of both
    small_fit: Fit,
    large_fit: Fit,
    edge: np.ndarray,  # (SUMS,)
    focal: float,  # cells
    out: np.ndarray,  # (COUNT,) float32, written
) -> bool:
    """Returns False, and leaves `out` as it is, if the two are plainly not one plane."""
    joint_fit = solve(joint)
    increase = residual_increase(small, small_fit, joint_fit)
    if increase > adjacency.MOST_RESIDUAL_INCREASE:
        return False
    x, y, w = centre(small)
    per_noise = inverse_noise(small)
    per_probe = 1 / edge[probes.PROBES]
    shift = (w - predict(joint_fit, x, y)) * per_noise
    seam_x = edge[probes.RAY_X] * per_probe
    seam_y = edge[probes.RAY_Y] * per_probe
    step = (predict(small_fit, seam_x, seam_y) - predict(large_fit, seam_x, seam_y)) * per_noise

    out[LOG_CELLS] = _log(small[CELLS])
    out[LOG_LARGER_CELLS] = _log(large[CELLS])
    out[LOG_SHIFT] = _log(_LEAST_SQUARE + shift * shift)
    out[LOG_TILT] = _log(_LEAST_SQUARE + max(increase - shift * shift, 0.0))
    out[LOG_LARGER_INCREASE] = _log(LEAST_RESIDUAL + residual_increase(large, large_fit, joint_fit))
    out[LOG_STEP] = _log(_LEAST_SQUARE + step * step)
    out[LOG_RESIDUAL] = _log(LEAST_RESIDUAL + mean_squared_residual(small, small_fit))
    out[LOG_LARGER_RESIDUAL] = _log(LEAST_RESIDUAL + mean_squared_residual(large, large_fit))
    out[LOG_ANGLE] = _log(_LEAST_SQUARED_SINE + 1 - min(cosine(small_fit, large_fit) ** 2, 1.0))
    out[LOG_SPAN] = _log(_LEAST_SPAN + principal_variances(joint)[1])
    out[LOG_WIDTH] = _log(LEAST_VARIANCE + principal_variances(small)[0] * focal**2)
    out[LOG_PRECISION] = _log(w * per_noise)
    out[LOG_INVERSE_DEPTH] = _log(w)
    out[LOG_FOCAL] = _log(focal)
    out[LOG_NON_PLANARITY] = _log(_LEAST_NON_PLANARITY + 1 - mean_planarity(small))
    out[LOG_LARGER_NON_PLANARITY] = _log(_LEAST_NON_PLANARITY + 1 - mean_planarity(large))
    out[LOG_PROBES] = _log(edge[probes.PROBES])
    out[LOG_GAP] = _log(edge[probes.LENGTH] * per_probe)
    out[LOG_FACING] = _log(facing(joint_fit, w))
    out[HIGHEST_EDGE] = edge[probes.HIGHEST_EDGE] * per_probe
    out[UNBROKEN] = edge[probes.UNBROKEN] * per_probe
    out[LOWEST_PLANARITY] = edge[probes.LOWEST_PLANARITY] * per_probe
    out[BEHIND] = edge[probes.BEHIND] * per_probe
    out[IN_FRONT] = edge[probes.IN_FRONT] * per_probe
    out[MISSING] = edge[probes.MISSING] * per_probe
    out[SIGNED_STEP] = _soft_sign(step)
    out[SIGNED_SHIFT] = _soft_sign(shift)

    per_jump = 1 / max(edge[probes.JUMP_PROBES], 1.0)
    out[LOG_JUMP] = _log(_LEAST_SQUARE + (edge[probes.JUMP] * per_jump) ** 2)
    out[LOG_SQUARED_JUMP] = _log(_LEAST_SQUARE + edge[probes.SQUARED_JUMP] * per_jump)
    out[LOG_SHARPEST] = _log(_LEAST_SQUARE + (edge[probes.SHARPEST] * per_jump) ** 2)
    out[BEND] = _soft_sign(edge[probes.BEND] * per_jump)
    return True


@subkernel
def _log(value: float) -> np.float32:
    return np.log(np.float32(value))


@subkernel
def _soft_sign(distance: float) -> float:
    """From -1 to 1, and half-way there at two units of noise."""
    return distance / (2 + abs(distance))
