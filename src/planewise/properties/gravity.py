"""Which way is down, from planes alone: in a built room, most are level or upright."""

import numpy as np

_SPREAD = np.sin(np.radians(5))  # within which a plane counts as level or upright
_MAIN_PLANES = 12  # the largest, which suggest the candidates
_LEAST_SINE = 0.5  # between two planes whose line of intersection is a candidate
_USUAL_UP = np.array([0.0, -np.cos(0.35), -np.sin(0.35)])  # cameras look a little down
_PRIOR_WEIGHT = 0.6  # of nearness to that and of a small roll, against the planes' support
_REFINEMENTS = 3
_LEVEL_WEIGHT = 4  # floors are built and measured truer than walls
_AGREEING = 0.3  # least agreement of a plane that supports the answer
_SAME_DIRECTION = 0.87  # cosine
_LEAST_SHARE = 0.004  # of the image, that must lie on planes of a second direction
_LEVEL_SHARE = 0.02  # or on level planes, with the camera pitched by under _MOST_LONE_PITCH
_MOST_LONE_PITCH = np.radians(50)
_MOST_FROM_USUAL = np.radians(62)


def estimate_gravity(
    normals: np.ndarray, shares: np.ndarray, slack: float = 1
) -> np.ndarray | None:
    """From unit `normals` (N, 3), largest first, and each plane's share of the image.

    A room looks the same along its three axes, so the one nearest to a camera's usual up is
    taken. None if the planes do not settle it. `slack` is for normals that were not measured.
    """
    if not len(normals):
        return None
    spread = _SPREAD * slack
    ups = _candidates(normals[:_MAIN_PLANES])
    weights = np.sqrt(shares)
    support = sum(_agreement(ups, normals, spread)) @ weights / weights.sum()
    prior = ups @ _USUAL_UP - ups[:, 0] ** 2
    up = _refined(ups[np.argmax(support + _PRIOR_WEIGHT * prior)], normals, shares, spread)
    return -up if _is_settled(up, normals, shares, spread) else None


def _candidates(normals: np.ndarray) -> np.ndarray:
    """(C, 3) each normal and each two planes' line of intersection, pointing the usual way up."""
    first, second = np.nonzero(np.tri(len(normals), k=-1).T)
    a, b, c = normals[first].T
    d, e, f = normals[second].T
    lines = np.array([b * f - c * e, c * d - a * f, a * e - b * d]).T  # np.cross is slow to start
    sines = np.linalg.norm(lines, axis=1)
    ups = np.vstack([normals, lines[sines > _LEAST_SINE] / sines[sines > _LEAST_SINE, None]])
    return ups * np.where(ups @ _USUAL_UP < 0, -1, 1)[:, None]


def _agreement(
    ups: np.ndarray, normals: np.ndarray, spread: float
) -> tuple[np.ndarray, np.ndarray]:
    """(..., N) from 0 to 1: how level each plane is under (..., 3) `ups`, and how upright."""
    squares = (ups @ normals.T) ** 2
    return np.exp(-(1 - squares) / (2 * spread**2)), np.exp(-squares / (2 * spread**2))


def _refined(up: np.ndarray, normals: np.ndarray, shares: np.ndarray, spread: float) -> np.ndarray:
    """The direction most nearly along the level planes' normals and across the upright ones'."""
    for _ in range(_REFINEMENTS):
        level, upright = _agreement(up, normals, spread)
        scatter = (normals.T * (shares * (upright - _LEVEL_WEIGHT * level))) @ normals
        scatter -= 1e-5 * np.outer(up, up)  # what no plane fixes stays as it is
        refined = np.linalg.eigh(scatter)[1][:, 0]
        up = refined * np.sign(refined @ up)
    return up


def _is_settled(up: np.ndarray, normals: np.ndarray, shares: np.ndarray, spread: float) -> bool:
    """One direction alone may be a wall ahead or a floor below, unless it is close to upright."""
    level, upright = _agreement(up, normals, spread)
    agreeing = level + upright > _AGREEING
    turned = abs(normals @ normals[agreeing.argmax()]) < _SAME_DIRECTION
    two_directions = shares @ (agreeing & turned) >= _LEAST_SHARE
    plainly_level = level @ shares > _LEVEL_SHARE and -up[1] > np.cos(_MOST_LONE_PITCH)
    return up @ _USUAL_UP > np.cos(_MOST_FROM_USUAL) and (plainly_level or two_directions)
