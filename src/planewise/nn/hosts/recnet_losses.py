"""PlaneRecNet's two losses that tie planes to depth."""

import torch
from torch import Tensor
from torch.nn import functional

_KEPT = 0.75  # share of a region's triplets, the worst, that count
_TRIPLETS_PER_POINT = 0.3
_COLLINEAR_COSINE = 0.985  # two sides within 10° of one line span no plane
# Metres. A triplet is dropped if, along every axis, two of its points are closer than this.
_LEAST_PLANAR_SIDE = 0.005
_LEAST_OTHER_SIDE = 0.1


def depth_gradients(depth: Tensor) -> Tensor:
    """(B, H, W): where true depth jumps, which no plane's mask should cover."""
    sobel = depth.new_tensor([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]) / 8
    padded = functional.pad(depth[:, None], (1, 1, 1, 1), mode="reflect")
    slopes = functional.conv2d(padded, torch.stack([sobel, sobel.T])[:, None])
    gradients = (slopes.square().sum(dim=1) / depth.clamp(min=1e-3) ** 2).clamp(max=0.01)
    beside_hole = functional.max_pool2d((depth <= 0).float(), 3, 1, 1) > 0
    return gradients * ((gradients >= 1e-4) & ~beside_hole)


def plane_normal_loss(
    points: Tensor, true_points: Tensor, labels: Tensor, normals: Tensor
) -> Tensor:
    """How far triplets of predicted points turn from their plane or, off the planes, from the same
    triplets of true points. Points are (N, 3), `labels` (N,), and `normals` indexed by label."""
    labels, order = labels.sort()
    areas = labels.bincount()
    regions = labels[torch.rand(len(labels), device=labels.device) < _TRIPLETS_PER_POINT]
    drawn = (torch.rand(3, len(regions), device=labels.device) * areas[regions]).long()
    picked = order[(areas.cumsum(0) - areas)[regions] + drawn.minimum(areas[regions] - 1)]
    sides, true_sides = (
        corners.roll(1, 0) - corners for corners in (points[picked], true_points[picked])
    )
    with torch.no_grad():
        planar = regions > 0
        tested = sides.where(planar[:, None], true_sides)
        directions = functional.normalize(tested, dim=2)
        cosines = (directions * directions.roll(1, 0)).sum(dim=2)
        collinear = (cosines.abs() > _COLLINEAR_COSINE).any(dim=0)
        least_side = torch.where(planar, _LEAST_PLANAR_SIDE, _LEAST_OTHER_SIDE)
        cramped = (tested.abs().amin(dim=0) < least_side[:, None]).all(dim=1)
        target = normals[regions].where(planar[:, None], true_sides[0].cross(true_sides[1], dim=1))
        usable = ~collinear & ~cramped & target.any(dim=1)
    found = sides[0].cross(sides[1], dim=1)[usable]
    regions = regions[usable]
    errors = 1 - functional.cosine_similarity(found, target[usable]).abs()
    # The regions are in order and errors are at most 1, so this ranks the errors within each.
    errors = errors[(2 * regions - errors.detach()).argsort()]
    counts = regions.bincount()
    ranks = torch.arange(len(errors), device=errors.device) - (counts.cumsum(0) - counts)[regions]
    kept = (counts * _KEPT).ceil()[regions]
    return (errors * (ranks < kept) / kept).sum() / counts.count_nonzero().clamp(min=1)
