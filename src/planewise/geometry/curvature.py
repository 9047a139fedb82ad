"""Telling a curved surface from a noisy plane."""

import numpy as np

from planewise.geometry.fitting import CELLS, WEIGHT, X, Y, predict
from planewise.geometry.jit import kernel


def bending(
    labels: np.ndarray,
    moments: np.ndarray,
    fits: np.ndarray,
    inverse: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a paraboloid to each region's distances from its plane.

    Returns (N,) radians by which its normal turns across the region, and (N,) share of the
    squared distances that it explains.
    """
    products = _paraboloid_products(labels, moments, fits, inverse, rays, noise)
    products = products + np.tril(products, -1).transpose(0, 2, 1)
    design, target = products[:, :6, :6], products[:, :6, 6]
    terms = np.linalg.solve(
        design + np.eye(6) * (1e-9 * design[:, :1, :1] + 1e-12), target[..., None]
    )[..., 0]
    explained = np.sum(terms * target, axis=1) / (products[:, 6, 6] + 1e-12)

    # The strongest curvature, and the region's width in its direction.
    hessian = terms[:, [3, 4, 4, 5]].reshape(-1, 2, 2) * [[2, 1], [1, 2]]
    moment = design[:, :3, :3] / (design[:, :1, :1] + 1e-12)
    spread = moment[:, 1:, 1:] - moment[:, 1:, :1] * moment[:, :1, 1:]
    turn = np.sqrt(12 * np.abs(np.einsum("nij,njk,nki->n", hessian, spread, hessian)))
    return turn, explained


@kernel
def _paraboloid_products(
    labels: np.ndarray,
    moments: np.ndarray,
    fits: np.ndarray,
    inverse: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    """(N, 7, 7) lower triangles: sums of products of 1, s, t, s², st, t² and the distance.

    s and t are coordinates on the plane about the region's centre; all in units of its depth.
    """
    frames = np.zeros((len(fits), 9))  # centre ray, its inverse depth, and two axes in the plane
    for label in range(1, len(fits)):
        if moments[label, WEIGHT] > 0:
            x, y = (
                moments[label, X] / moments[label, WEIGHT],
                moments[label, Y] / moments[label, WEIGHT],
            )
            a, b, c = fits[label] / np.sqrt(np.sum(fits[label] ** 2))
            side = np.sqrt(a * a + c * c) + 1e-12
            axes = (c / side, 0.0, -a / side, -a * b / side, side, -b * c / side)
            for i, value in enumerate((x, y, predict(fits, label, x, y), *axes)):
                frames[label, i] = value
    lengths = np.sqrt(np.sum(fits**2, axis=1))
    products = np.zeros((len(fits), 7, 7))
    for v in range(labels.shape[0]):
        for u in range(v % 2, labels.shape[1], 2):
            label, w, x, y = labels[v, u], inverse[v, u], rays[0, v, u], rays[1, v, u]
            # Large regions need no more than a sample.
            if label == 0 or (moments[label, CELLS] > 2000 and (v % 4 or u % 4)):
                continue
            f, on_plane = frames[label], predict(fits, label, x, y)
            scale = f[2] / on_plane
            x, y, z = x * scale - f[0], y * scale - f[1], scale - 1
            s, t = x * f[3] + y * f[4] + z * f[5], x * f[6] + y * f[7] + z * f[8]
            values = (1.0, s, t, s * s, s * t, t * t, (1 - on_plane / w) * f[2] / lengths[label])
            weight = (w / noise[v, u]) ** 2
            for i in range(7):
                for j in range(i + 1):
                    products[label, i, j] += weight * values[i] * values[j]
    return products
