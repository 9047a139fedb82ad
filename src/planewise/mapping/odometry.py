"""The camera's motion between two views, from their planes.

Each pair of planes that could be one surface suggests a start. Point-to-plane ICP refines each
start, and the one that best explains the depth and the brightness wins.
"""

import numpy as np

from planewise.geometry.rigid import (
    Vector,
    cross,
    dot,
    follow_by,
    set_rotation,
    transform,
    vector_at,
)
from planewise.jit import kernel, subkernel
from planewise.mapping.thumbnail import Thumbnail, cell_of

# Starts
_MOST_TURN = np.radians(38)  # between two frames
_MOST_MOVE = 0.4  # metres
_STARTING_PLANES = 4  # the largest of the first view
_PARTNERS = 2  # tried for each of them
_SPINS = np.radians([0, -16, 16])  # about its normal, which one plane leaves open
_ROUGH = (5, 8)  # the stride over the cells and the steps of ICP, for every start
_FINE = (2, 4)  # the same, for the best few
_FINALISTS = 3

# Correspondences. Their tolerances are wide at first and narrow with each step.
_NEAREST = 0.05  # metres
_LAST_TOLERANCE = 0.02  # metres
_TOLERANCE_RATIO = 1.45  # between one step and the next
_TOLERANCE_GROWTH = 0.3  # for each metre of depth
_LAST_COSINE = 0.97  # between the normals of one surface
_COSINE_STEP = 0.012
_DEPTH_VARIANCE = 0.1  # a point's weight is 1 / (1 + this · z²)

# Damping, against the weight of a point: what no plane pins down does not move.
_TURN_DAMPING = 0.001
_MOVE_DAMPING = 0.004
_UNKNOWNS = 6  # a rotation vector and a translation

# The score
_CONTRAST_COST = 3  # for a difference in brightness, over the sum
_HIDDEN_COST = 0.5  # a surface may be hidden,
_VANISHED_COST = 1.0  # but it cannot vanish
_LEAST_OVERLAP = 0.4  # a smaller one counts as this large
_OVERLAP_BONUS = 0.1
_FREE_MOVE = 0.2  # metres
_MOVE_COST = 0.3  # for each metre beyond that
_LEAST_SCORE = 0.08  # below this, the views are taken to show different places


def estimate_motion(before: Thumbnail, after: Thumbnail, guess: np.ndarray) -> np.ndarray | None:
    """(4, 4) from the first camera's frame to the second's. None if they do not overlap."""
    starts = [guess, np.eye(4)]
    for first in before.planes[:_STARTING_PLANES]:
        parallel = after.planes[:, :3] @ first[:3] > np.cos(_MOST_TURN)
        near = abs(after.planes[:, 3] - first[3]) < _MOST_MOVE * after.slack
        for second in after.planes[parallel & near][:_PARTNERS]:
            starts += [_laying_on(first, second, spin) for spin in _SPINS]
    motions = np.array(starts)
    rough_scores = [_icp(motion, before, after, *_ROUGH) for motion in motions]
    finalists = motions[np.argsort(rough_scores)[-_FINALISTS:]]
    scores = [_icp(motion, before, after, *_FINE) for motion in finalists]
    return finalists[np.argmax(scores)] if max(scores) > _LEAST_SCORE else None


@kernel
def _laying_on(first: np.ndarray, second: np.ndarray, spin: float) -> np.ndarray:
    """The least motion that lays one (4,) plane on the other, then a `spin` about the normal."""
    normal = (second[0], second[1], second[2])
    x, y, z = cross((first[0], first[1], first[2]), normal)
    sine = np.sqrt(x * x + y * y + z * z) + 1e-12
    to_angle = np.arcsin(min(sine, 1.0)) / sine
    motion = np.zeros((4, 4))
    motion[3, 3] = 1
    set_rotation(motion, (x * to_angle, y * to_angle, z * to_angle))
    spinning = np.zeros((4, 4))
    set_rotation(spinning, (spin * normal[0], spin * normal[1], spin * normal[2]))
    follow_by(motion, spinning)
    for axis in range(3):
        motion[axis, 3] = normal[axis] * (first[3] - second[3])
    return motion


@kernel
def _icp(motion: np.ndarray, before: Thumbnail, after: Thumbnail, stride: int, steps: int) -> float:
    """Refine `motion` in place on every `stride`th cell. Returns how well it fits, at most 1."""
    system = np.zeros((_UNKNOWNS, _UNKNOWNS + 1))
    change = np.zeros((4, 4))
    exposure = 1.0
    score = 0.0
    for steps_left in range(steps, -1, -1):
        system[:] = 0
        score, exposure, points = _compare(
            motion, before, after, stride, steps_left, exposure, system
        )
        if steps_left:
            _take_step(motion, system, points, change)
    move = np.sqrt(motion[0, 3] ** 2 + motion[1, 3] ** 2 + motion[2, 3] ** 2) / after.slack
    return score - _MOVE_COST * max(move - _FREE_MOVE, 0.0)


@subkernel
def _compare(
    motion: np.ndarray,
    before: Thumbnail,
    after: Thumbnail,
    stride: int,
    steps_left: int,
    exposure: float,  # of the second view, over the first's
    system: np.ndarray,  # (6, 7) normal equations, added to
) -> tuple[float, float, float]:
    """Project the first view into the second. Returns the score, a better `exposure` from what
    both views see, and the number of points that were tried."""
    fx, fy, cx, cy = before.lens
    near_tolerance = after.slack * _LAST_TOLERANCE * _TOLERANCE_RATIO**steps_left
    least_cosine = _LAST_COSINE - _COSINE_STEP * steps_left
    score = 0.0
    points = 1e-9
    shared = 1e-9
    light_before = 1.0
    light_after = 1.0
    for v in range(stride // 2, before.depth.shape[0], stride):
        for u in range(v // stride % stride, before.depth.shape[1], stride):  # a skewed lattice
            depth = before.depth[v, u]
            if depth <= 0:
                continue
            points += 1
            point = transform(motion, ((u - cx) / fx * depth, (v - cy) / fy * depth, depth), 1.0)
            row, column = cell_of(after, point)
            if point[2] < _NEAREST or row < 0 or after.depth[row, column] <= 0:
                continue
            shared += 1
            tolerance = near_tolerance * (1 + _TOLERANCE_GROWTH * point[2])
            error = after.depth[row, column] - point[2]  # positive if the surface has vanished
            parallel = True
            own = before.owners[v, u]
            other = after.owners[row, column]
            if own >= 0 and other >= 0:
                normal = vector_at(after.planes, other)
                own_normal = transform(motion, vector_at(before.planes, own), 0.0)
                error = dot(normal, point) + after.planes[other, 3]
                parallel = dot(normal, own_normal) > least_cosine
                if steps_left and parallel and abs(error) < tolerance:
                    _add_constraint(system, point, normal, error)
            if parallel and abs(error) < 2 * tolerance:
                was = before.brightness[v, u]
                now = after.brightness[row, column]
                light_before += was
                light_after += now
                contrast = abs(exposure * was - now) / (exposure * was + now)
                score += 1 - min(_CONTRAST_COST * contrast, 1.0)
            else:
                score -= _VANISHED_COST if error > 0 else _HIDDEN_COST
    score = score / max(shared, _LEAST_OVERLAP * points) + _OVERLAP_BONUS * shared / points
    return score, light_after / light_before, points


@subkernel
def _add_constraint(system: np.ndarray, point: Vector, normal: Vector, error: float) -> None:
    """That `point`, now `error` metres in front of a plane, should lie on it."""
    terms = (*cross(point, normal), *normal, -error)
    variance = 1 + _DEPTH_VARIANCE * point[2] * point[2]
    for i in range(_UNKNOWNS):
        for k in range(_UNKNOWNS + 1):
            system[i, k] += terms[i] * terms[k] / variance


@subkernel
def _take_step(motion: np.ndarray, system: np.ndarray, points: float, change: np.ndarray) -> None:
    """Solve the damped system and apply it to `motion`. `change` (4, 4) is scratch."""
    for axis in range(3):
        system[axis, axis] += _TURN_DAMPING * points
        system[3 + axis, 3 + axis] += _MOVE_DAMPING * points
        system[3 + axis, _UNKNOWNS] -= _MOVE_DAMPING * points * motion[axis, 3]
    for i in range(_UNKNOWNS):  # Gauss-Jordan; a positive definite system needs no pivoting
        for j in range(_UNKNOWNS):
            factor = system[j, i] / system[i, i] if i != j else 0.0
            for k in range(_UNKNOWNS + 1):
                system[j, k] -= factor * system[i, k]
    for i in range(_UNKNOWNS):
        system[i, _UNKNOWNS] /= system[i, i]
    set_rotation(change, (system[0, _UNKNOWNS], system[1, _UNKNOWNS], system[2, _UNKNOWNS]))
    for axis in range(3):
        change[axis, 3] = system[3 + axis, _UNKNOWNS]
    follow_by(motion, change)
