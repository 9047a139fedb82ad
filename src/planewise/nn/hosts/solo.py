"""The parts of SOLOv2 that PlaneRecNet uses: its heads, its assignment and matrix NMS."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.nn.layers import resize_like

# The square root of a box's area, at 640×480, for which each level answers.
_RANGES = ((1, 128), (64, 256), (128, 512), (256, 2048))
_STRIDES = (8, 8, 16, 32)


def _conv(inputs: int, outputs: int, size: int = 3) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.Sequential(conv, nn.GroupNorm(min(32, outputs // 4), outputs), nn.ReLU())


def _with_coordinates(features: Tensor) -> Tensor:
    axes = (torch.linspace(-1, 1, side, device=features.device) for side in features.shape[-2:])
    places = torch.stack(torch.meshgrid(*axes, indexing="ij")[::-1])
    joined = torch.cat([features, places.expand(len(features), -1, -1, -1)], dim=1)
    return joined.contiguous(memory_format=torch.channels_last)


class InstanceHead(nn.Module):
    def __init__(self, width: int, kernels: int, grids: Sequence[int]) -> None:
        super().__init__()
        self.grids = grids
        self.kernels, self.categories = (
            nn.Sequential(
                *(_conv(width if index else width + extra, width) for index in range(3)),
                nn.Conv2d(width, outputs, 3, padding=1),
            )
            for extra, outputs in ((2, kernels), (0, 1))
        )
        nn.init.constant_(self.categories.get_parameter("3.bias"), -math.log(99))
        nn.init.normal_(self.kernels.get_parameter("3.weight"), std=0.01)

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """Each level's (B, 1, S, S) logits of "a plane's centre", and (B, cells, E) kernels."""
        finest = functional.interpolate(pyramid[0], scale_factor=0.5, mode="bilinear")
        cells = [
            functional.interpolate(level, (grid, grid), mode="bilinear")
            for level, grid in zip([finest, *pyramid[1:]], self.grids, strict=True)
        ]
        kernels = torch.cat([self.kernels(_with_coordinates(c)).flatten(2) for c in cells], dim=2)
        return [self.categories(level) for level in cells], kernels.transpose(1, 2)


class MaskHead(nn.Module):
    def __init__(self, width: int, kernels: int) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            nn.Sequential(
                *(
                    _conv(kernels if turn else width + 2 * (level == 3), kernels)
                    for turn in range(max(level, 1))
                )
            )
            for level in range(4)
        )
        self.fuse = _conv(kernels, kernels, 1)

    def forward(self, pyramid: Sequence[Tensor]) -> Tensor:
        """(B, E, H/4, W/4) features, which a kernel turns into a mask's logits."""
        parts = []
        for level, convs in enumerate(self.levels):
            features = _with_coordinates(pyramid[level]) if level == 3 else pyramid[level]
            for turn, conv in enumerate(convs.children(), start=1):
                features = conv(features)
                features = resize_like(features, pyramid[level - turn]) if level else features
            parts.append(features)
        return self.fuse(sum(parts[1:], parts[0]))


def assign(masks: Tensor, boxes: Tensor, grids: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The positive cells, and for each the index of its plane. `masks` (N, h, w) may have any
    size; `boxes` (N, 4) are shares of the image's width and height."""
    rows, columns = masks.shape[1:]
    device = masks.device
    areas = masks.sum((1, 2)).clamp(min=1e-6)
    sides = (boxes[:, 2:] - boxes[:, :2]).flip(1)
    centres = torch.stack(
        [
            masks.sum(other) @ (torch.arange(side, device=device) + 0.5) / side / areas
            for other, side in ((2, rows), (1, columns))
        ],
        dim=1,
    )
    sizes = (sides.prod(dim=1) * 640 * 480).sqrt()
    positives = []
    for grid, (least, most) in zip(grids, _RANGES, strict=True):
        own = (centres * grid).floor()
        steps = torch.arange(grid, device=device)
        first = ((centres - 0.1 * sides) * grid).floor().maximum(own - 1)
        last = ((centres + 0.1 * sides) * grid).floor().minimum(own + 1)
        down, across = ((steps >= first[..., None]) & (steps <= last[..., None])).unbind(1)
        fitting = (sizes >= least) & (sizes <= most)
        positives.append((down[:, :, None] & across[:, None]).flatten(1) & fitting[:, None])
    planes, cells = torch.cat(positives, dim=1).nonzero().T
    return cells, planes


def matrix_nms(masks: Tensor, scores: Tensor) -> Tensor:
    """Lower each of the descending `scores` by how much of its (N, pixels) mask is taken."""
    areas = masks.sum(dim=1)
    shared = masks @ masks.T
    iou = (shared / (areas + areas[:, None] - shared).clamp(min=1)).triu(diagonal=1)
    own_overlap = iou.amax(dim=0)[:, None]
    return scores * torch.exp(-2 * (iou**2 - own_overlap**2)).amin(dim=0)


def select(
    categories: list[Tensor], kernels: Tensor, features: Tensor, threshold: float
) -> tuple[Tensor, Tensor]:
    """One image's soft masks (K, h, w) and their scores, best first."""
    peaks = []
    least_areas = []
    for logits, stride in zip(categories, _STRIDES, strict=True):
        chances = logits[0].sigmoid()
        highest = functional.max_pool2d(chances, 2, 1, 1)[:, :-1, :-1]
        peaks.append((chances * (chances == highest)).flatten())
        least_areas.append(torch.full_like(peaks[-1], stride * features[0].numel() / (160 * 120)))
    scores = torch.cat(peaks)
    least = torch.cat(least_areas)
    cells = (scores > 0.1).nonzero()[:, 0]
    soft = (kernels[cells] @ features.flatten(1)).sigmoid()
    masks = (soft > threshold).float()
    areas = masks.sum(dim=1)
    scores = scores[cells] * (soft * masks).sum(dim=1) / areas.clamp(min=1) * (areas > least[cells])
    best = scores.argsort(descending=True)[: min(500, int(scores.count_nonzero()))]
    scores = matrix_nms(masks[best], scores[best]) if len(best) else scores[best]
    kept = scores.argsort(descending=True)[: min(100, int((scores >= 0.15).sum()))]
    return soft[best[kept]].unflatten(1, features.shape[1:]), scores[kept]
