"""The losses of the `photo` network's depth, embeddings and classes."""

import torch
from torch import Tensor
from torch.nn import functional

from planewise.geometry import photo_grid as layout
from planewise.nn.layers import masked_mean

_PAIRED_CELLS = 384  # of each image, for the embedding loss
_LEAST_UNION = 200  # cells; it calms the overlap of a class that a batch hardly shows


def class_losses(logits: Tensor, classes: Tensor, weights: Tensor) -> dict[str, Tensor]:
    """For (B, K, h, w) logits. The overlap gives a rare class, such as ceiling, its due."""
    log_probabilities = logits.log_softmax(dim=1)
    own = log_probabilities.gather(1, classes[:, None])[:, 0]
    count = logits.shape[1]
    flat = classes.flatten()
    true = weights.new_zeros(count).index_add(0, flat, weights.flatten())
    shared = weights.new_zeros(count).index_add(0, flat, (own.exp() * weights).flatten())
    found = (log_probabilities.exp() * weights[:, None]).sum((0, 2, 3))
    unions = true + found - shared
    return {
        "class": 2 * masked_mean(-own, weights),
        "class_overlap": ((unions - shared) / (unions + _LEAST_UNION)).mean(),
    }


def depth_losses(log_depth: Tensor, depth: Tensor, to_scale: Tensor) -> dict[str, Tensor]:
    """`to_scale` (B,) is false for rendered scenes, whose sizes no picture could tell."""
    log_depth = log_depth[:, ::2, ::2]
    depth = depth[:, ::2, ::2]
    valid = (depth > 0).float()
    error = log_depth - depth.clamp(min=1e-3).log()
    shift = (error * valid).sum((1, 2), keepdim=True) / valid.sum((1, 2), keepdim=True).clamp(min=1)
    slopes = []
    for step in (1, 4):  # cells between the two ends of a slope
        for axis in (1, 2):
            both_valid = valid[:, ::step, ::step].unfold(axis, 2, 1).prod(dim=-1)
            slopes.append(masked_mean(error[:, ::step, ::step].diff(dim=axis).abs(), both_valid))
    return {
        "depth": 3 * masked_mean(error.abs(), valid * to_scale[:, None, None]),
        "depth_shape": 3 * masked_mean((error - shift).abs(), valid),
        "depth_slope": 1.5 * torch.stack(slopes).sum(),
    }


def pair_loss(embedding: Tensor, labels: Tensor, trusted: Tensor) -> Tensor:
    """Cross-entropy of "these two cells lie on one plane", over pairs of sampled cells."""
    labels = labels.flatten(1)
    trusted = trusted.flatten(1)
    areas = trusted.new_ones(len(labels), int(labels.max()) + 1).scatter_add(1, labels, trusted)
    odds = trusted * areas.gather(1, labels) ** -0.3 + 1e-9  # small planes get more than their area
    chosen = torch.multinomial(odds, _PAIRED_CELLS, replacement=True)
    points = embedding.flatten(2).gather(2, chosen[:, None].expand(-1, layout.EMBEDDING, -1))
    own = labels.gather(1, chosen)
    usable = trusted.gather(1, chosen)
    squares = (points**2).sum(1)
    distances = squares[:, None] + squares[..., None] - 2 * points.transpose(1, 2) @ points
    same = (own[:, None] == own[..., None]).float()
    # The limit keeps a wrong label from pulling without bound.
    logits = layout.SAME_PLANE - distances.clamp(max=20)
    weight = usable[:, None] * usable[..., None]
    return functional.binary_cross_entropy_with_logits(logits, same, weight)
