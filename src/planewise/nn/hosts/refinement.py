"""PlaneRCNN's refinement network, which adjusts all the masks of an image together."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.nn.layers import masked_mean


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU())


def _with_others(features: Tensor) -> Tensor:
    """Each instance's features, joined to the mean of all the other instances'."""
    others = (features.sum(dim=0, keepdim=True) - features) / max(len(features) - 1, 1)
    return torch.cat([features, others], dim=1)


class _Decoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.ConvTranspose2d(4 * width, 2 * width, 4, 2, 1)
        self.second = nn.ConvTranspose2d(4 * width, width, 4, 2, 1)
        self.head = nn.Sequential(_conv(2 * width, width // 2), nn.Conv2d(width // 2, 1, 3, 1, 1))

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        middle = torch.cat([self.first(coarse).relu(), middle], dim=1)
        return self.head(torch.cat([self.second(middle).relu(), fine], dim=1))[:, 0]


class RefinementNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = _conv(10, width)
        self.reducers = nn.ModuleList(_conv(2 * n, 2 * n, 2) for n in (width, 2 * width))
        self.mixers = nn.ModuleList(_conv(4 * n, 2 * n) for n in (width, 2 * width))
        self.instances = _Decoder(width)
        self.background = _Decoder(width)

    def forward(self, color: Tensor, depth: Tensor, masks: Tensor, points: Tensor) -> Tensor:
        """Colour (3, h, w) from 0 to 255, depth (h, w), soft masks (K, h, w) and their planes'
        points (K, 3, h, w), to logits (1 + K, h, w) of which the first is no plane."""
        shared = torch.cat([color / 255 - 0.5, depth.expand(2, -1, -1) / 10])
        own = masks[:, None]
        others = (masks.sum(dim=0) - masks)[:, None]
        inputs = torch.cat([shared.expand(len(masks), -1, -1, -1), own, points / 10, others], dim=1)
        levels = [self.first(inputs.contiguous(memory_format=torch.channels_last))]
        for reducer, mixer in zip(self.reducers, self.mixers, strict=True):
            levels.append(mixer(_with_others(reducer(_with_others(levels[-1])))))
        background = self.background(*(level.mean(dim=0, keepdim=True) for level in levels))
        # It corrects the masks that it is given, so that it does no harm before it has learnt.
        return torch.cat([background, self.instances(*levels) + 6 * (masks - 0.4)])


def refinement_loss(logits: Tensor, masks: Tensor, labels: Tensor, known: Tensor) -> Tensor:
    """A true plane is the target of the detection that is its best match, and whose best it is."""
    planes = functional.one_hot(labels).flatten(0, 1).float()
    overlaps = (masks > 0.5).flatten(1).float() @ planes
    overlaps[:, 0] = 0
    claimant = overlaps.argmax(dim=0)
    own = torch.arange(len(claimant), device=labels.device)
    mutual = (overlaps.argmax(dim=1)[claimant] == own) & (overlaps.amax(dim=0) > 0)
    target = ((claimant + 1) * mutual)[labels]
    entropy = functional.cross_entropy(logits[None], target[None], reduction="none")[0]
    return masked_mean(entropy, known & ((target > 0) | (labels == 0)))
