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
_CENTRE_SHARE = 0.1  # of a box's sides: cells this close to a plane's centre are its positives
# Before matrix NMS, and after it: the least score, and the most masks.
_LEAST_PEAK = 0.1
_MOST_CANDIDATES = 500
_LEAST_SCORE = 0.15
_MOST_MASKS = 100


def _conv(inputs: int, outputs: int, size: int = 3) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.Sequential(conv, nn.GroupNorm(min(32, outputs // 4), outputs), nn.ReLU())


def _with_coordinates(features: Tensor) -> Tensor:
    axes = (torch.linspace(-1, 1, side, device=features.device) for side in features.shape[-2:])
    places = torch.stack(torch.meshgrid(*axes, indexing="ij")[::-1])
    joined = torch.cat([features, places.expand(len(features), -1, -1, -1)], dim=1)
    return joined.contiguous(memory_format=torch.channels_last)


def _tower(inputs: int, width: int, outputs: int) -> nn.Sequential:
    convs = (_conv(inputs, width), _conv(width, width), _conv(width, width))
    return nn.Sequential(*convs, nn.Conv2d(width, outputs, 3, padding=1))


class InstanceHead(nn.Module):
    def __init__(self, width: int, kernels: int, grids: Sequence[int]) -> None:
        super().__init__()
        self.grids = grids
        self.kernels = _tower(width + 2, width, kernels)  # it also reads each cell's coordinates
        self.categories = _tower(width, width, 1)
        nn.init.constant_(self.categories.get_parameter("3.bias"), -math.log(99))  # a chance of 1%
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
        # Each level has a convolution for every doubling that takes it to the finest, or else one.
        self.levels = nn.ModuleList()
        for level in range(4):
            inputs = width + 2 if level == 3 else width  # the coarsest also reads coordinates
            first = _conv(inputs, kernels)
            later = (_conv(kernels, kernels) for _ in range(level - 1))
            self.levels.append(nn.Sequential(first, *later))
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
        first = ((centres - _CENTRE_SHARE * sides) * grid).floor().maximum(own - 1)
        last = ((centres + _CENTRE_SHARE * sides) * grid).floor().minimum(own + 1)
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
    cells = (scores > _LEAST_PEAK).nonzero()[:, 0]
    soft = (kernels[cells] @ features.flatten(1)).sigmoid()
    masks = (soft > threshold).float()
    areas = masks.sum(dim=1)
    scores = scores[cells] * (soft * masks).sum(dim=1) / areas.clamp(min=1) * (areas > least[cells])
    best = scores.argsort(descending=True)[: min(_MOST_CANDIDATES, int(scores.count_nonzero()))]
    scores = matrix_nms(masks[best], scores[best]) if len(best) else scores[best]
    count = min(_MOST_MASKS, int((scores >= _LEAST_SCORE).sum()))
    kept = scores.argsort(descending=True)[:count]
    return soft[best[kept]].unflatten(1, features.shape[1:]), scores[kept]
