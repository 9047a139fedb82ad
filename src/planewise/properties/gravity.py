"""Which way is down, from planes alone: in a built room, most are level or upright."""

import numpy as np

_SPREAD = np.sin(np.radians(5))  # within which a plane counts as level or upright
_MOST_PLANES = 12
_USUAL_UP = np.array([0.0, -np.cos(0.35), -np.sin(0.35)])  # cameras look a little down
_LEAST_SHARE = 0.004  # of the image, that must lie on planes of a second direction


def estimate_gravity(
    normals: np.ndarray, shares: np.ndarray, slack: float = 1
) -> np.ndarray | None:
    """From unit `normals` (N, 3), largest first, and each plane's share of the image.

    A room looks the same along its three axes, so the one nearest to a camera's usual up is
    taken. None if the planes do not settle it. `slack` is for normals that were not measured.
    """
    if not len(normals):
        return None
    main = normals[:_MOST_PLANES]
    spread = _SPREAD * slack
    weights = np.sqrt(shares)
    first, second = np.nonzero(np.tri(len(main), k=-1).T)
    a, b, c = main[first].T
    d, e, f = main[second].T
    across = np.array([b * f - c * e, c * d - a * f, a * e - b * d]).T  # np.cross is slow to start
    lengths = np.linalg.norm(across, axis=1)
    ups = np.vstack([main, across[lengths > 0.5] / lengths[lengths > 0.5, None]])
    ups *= np.where(ups @ _USUAL_UP < 0, -1, 1)[:, None]

    def agreement(ups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squares = (ups @ normals.T) ** 2
        return np.exp(-(1 - squares) / (2 * spread**2)), np.exp(-squares / (2 * spread**2))

    support = sum(agreement(ups)) @ weights / weights.sum()
    up = ups[np.argmax(support + 0.6 * ups @ _USUAL_UP - 0.6 * ups[:, 0] ** 2)]
    for _ in range(3):
        level, upright = agreement(up)
        # Floors are built and measured truer than walls.
        scatter = (normals.T * (shares * (upright - 4 * level))) @ normals - 1e-5 * np.outer(up, up)
        refined = np.linalg.eigh(scatter)[1][:, 0]
        up = refined * np.sign(refined @ up)
    level, upright = agreement(up)
    agreeing = level + upright > 0.3
    turned = abs(normals @ normals[agreeing.argmax()]) < 0.87
    # One direction alone may be a wall ahead or a floor below, unless it is close to upright.
    alone = shares @ (agreeing & turned) < _LEAST_SHARE
    plainly_level = level @ shares > 0.02 and -up[1] > np.cos(np.radians(50))
    return -up if up @ _USUAL_UP > np.cos(np.radians(62)) and (plainly_level or not alone) else None
