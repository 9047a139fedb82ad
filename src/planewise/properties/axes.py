"""The directions to which most planes are level or upright. In a built room, one of them is up."""

import numpy as np

_SPREAD = np.sin(np.radians(5))  # within which a plane counts as level or upright
_MAIN_PLANES = 12  # the largest, which suggest the candidates
_LEAST_SINE = 0.5  # between two planes whose line of intersection is a candidate
_SAME_AXIS = np.cos(np.radians(25))
_REFINEMENTS = 3
_LEVEL_WEIGHT = 4  # floors are built and measured truer than walls
_INERTIA = 1e-5  # keeps what no plane fixes as it is
MOST_AXES = 3


def main_axes(normals: np.ndarray, shares: np.ndarray, slack: float) -> np.ndarray:
    """(A, 3) distinct axes of either sign, the best supported first. The planes have these unit
    `normals` (N, 3), largest first, and `shares` of the image."""
    candidates = _normals_and_intersections(normals[:_MAIN_PLANES])
    level, upright = agreement(candidates, normals, slack)
    support = (level + upright) @ np.sqrt(shares)
    chosen: list[np.ndarray] = []
    while len(chosen) < MOST_AXES and support.any():
        chosen.append(candidates[support.argmax()])
        support[abs(candidates @ chosen[-1]) > _SAME_AXIS] = 0
    return np.reshape(chosen, (-1, 3))


def agreement(ups: np.ndarray, normals: np.ndarray, slack: float) -> tuple[np.ndarray, np.ndarray]:
    """(..., N) from 0 to 1: how level each plane is under (..., 3) `ups`, and how upright."""
    squares = (ups @ normals.T) ** 2
    falloff = -0.5 / (_SPREAD * slack) ** 2
    return np.exp(falloff * (1 - squares)), np.exp(falloff * squares)


def refined(up: np.ndarray, normals: np.ndarray, shares: np.ndarray, slack: float) -> np.ndarray:
    """The direction near `up` that is most nearly along the level planes' normals, and across the
    upright ones'."""
    for _ in range(_REFINEMENTS):
        level, upright = agreement(up, normals, slack)
        scatter = (normals.T * (shares * (upright - _LEVEL_WEIGHT * level))) @ normals
        scatter -= _INERTIA * np.outer(up, up)
        best = np.linalg.eigh(scatter)[1][:, 0]
        up = best * np.sign(best @ up)
    return up


def _normals_and_intersections(normals: np.ndarray) -> np.ndarray:
    first, second = np.nonzero(np.tri(len(normals), k=-1).T)
    a, b, c = normals[first].T
    d, e, f = normals[second].T
    lines = np.array([b * f - c * e, c * d - a * f, a * e - b * d]).T  # np.cross is slow to start
    sines = np.linalg.norm(lines, axis=1)
    return np.vstack([normals, lines[sines > _LEAST_SINE] / sines[sines > _LEAST_SINE, None]])
