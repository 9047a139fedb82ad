"""Which of a view's true planes a noisy sensor can tell apart."""

import numpy as np

from planewise.geometry.surfaces import to_fits
from planewise.jit import kernel
from planewise.synth.render import Rendering

_LEAST_GAP = 1.8  # times the noise, in root mean square over the smaller plane
_LEAST_NOISE = 1e-4  # of the depth


def discernible_labels(view: Rendering, noise: np.ndarray) -> np.ndarray:
    """(H, W) labels in which a plane that is lost in the noise has joined a larger neighbour.

    `noise` (H, W) is the depth's error over the depth. A network that was asked for the edges of
    such a plane could only learn to guess them from colour.
    """
    camera = view.camera
    ray_x = (np.arange(camera.width) - camera.cx) / camera.fx
    ray_y = (np.arange(camera.height) - camera.cy) / camera.fy
    fits = to_fits(np.vstack([np.zeros(4), view.planes]))
    precision = view.depth / np.maximum(noise, _LEAST_NOISE)  # of inverse depth
    areas, moments, touching = _survey(view.labels, precision, ray_x, ray_y, len(fits))
    owners = np.arange(len(fits), dtype=view.labels.dtype)
    settled = np.zeros(len(fits), bool)
    for label in np.argsort(-areas)[: np.count_nonzero(areas)]:
        hosts = owners[touching[label] & settled]
        settled[label] = True
        if len(hosts):
            apart = fits[hosts] - fits[label]
            gaps = np.sum(apart @ moments[label] * apart, axis=1) / areas[label]
            if gaps.min() < _LEAST_GAP**2:
                owners[label] = hosts[gaps.argmin()]
    return owners[view.labels]


@kernel
def _survey(
    labels: np.ndarray, precision: np.ndarray, ray_x: np.ndarray, ray_y: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each plane's pixels, the (3, 3) weighted moments of its rays, and which planes it touches."""
    areas = np.zeros(count, np.int64)
    moments = np.zeros((count, 3, 3))
    touching = np.zeros((count, count), np.bool_)
    for v in range(labels.shape[0]):
        for u in range(labels.shape[1]):
            label = labels[v, u]
            if label == 0:
                continue
            areas[label] += 1
            ray = (ray_x[u], ray_y[v], 1.0)
            weight = precision[v, u] ** 2
            for i in range(3):
                for j in range(3):
                    moments[label, i, j] += weight * ray[i] * ray[j]
            for other in (labels[max(v - 1, 0), u], labels[v, max(u - 1, 0)]):
                touching[label, other] = True
                touching[other, label] = True
    return areas, moments, touching
