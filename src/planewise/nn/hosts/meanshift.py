"""PlaneEmbedding's anchor mean shift, which groups 2-D embeddings into planes."""

import torch
from torch import Tensor

_ANCHORS = 10  # along a side
# An anchor is dropped unless the planar points within its radius weigh more than this.
_LEAST_FIRST_SUPPORT = 3
_LEAST_LAST_SUPPORT = 10


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """(A, 2) and (B, 2), to (A, B)."""
    x, y = first.T[:, :, None]
    u, v = second.T
    return (x - u).square() + (y - v).square()


@torch.no_grad()
def find_centres(points: Tensor, chances: Tensor, shifts: int, radius: float = 0.25) -> Tensor:
    """(K, 2) modes of (N, 2) sampled embeddings, each weighted by its chance of being planar."""
    low, high = points.aminmax(dim=0)
    steps = torch.linspace(1 / 22, 21 / 22, _ANCHORS, device=points.device)
    anchors = low + torch.cartesian_prod(steps, steps) * (high - low)

    def supported(anchors: Tensor, least: float) -> Tensor:
        return anchors[(squared_distances(anchors, points) < radius**2).float() @ chances > least]

    anchors = supported(anchors, _LEAST_FIRST_SUPPORT)
    for _ in range(shifts):
        # The limit keeps the exponential clear of denormal numbers, which are slow.
        exponents = (squared_distances(anchors, points) / (2 * radius**2)).clamp(max=40)
        weights = torch.exp(-exponents) * chances
        anchors = weights @ points / weights.sum(dim=1, keepdim=True)
    anchors = supported(anchors, _LEAST_LAST_SUPPORT)
    # Anchors that ended close together become one centre, the largest crowd first.
    near = squared_distances(anchors, anchors) < radius**2
    free = torch.ones_like(anchors[:, 0], dtype=torch.bool)
    centres = []
    for index in near.sum(dim=1).argsort(descending=True, stable=True).tolist():
        if free[index]:
            centres.append(anchors[near[index] & free].mean(dim=0))
            free &= ~near[index]
    return torch.stack(centres) if centres else anchors


def assignment(centres: Tensor, points: Tensor) -> Tensor:
    """(K, N) share of each point that belongs to each centre."""
    closeness = 1 / ((squared_distances(centres, points) + 1e-12).sqrt() + 0.01)
    return closeness.clamp(max=60).softmax(dim=0)
