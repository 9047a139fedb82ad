"""The `matte` network: from a rough guess at one surface to its outline in a photo.

It answers with a small linear model of colour for each 2×2 pixels, as a guided filter does, so
its answer holds at any resolution.
"""

from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.geometry.photo_grid import MATTE_MULTIPLE, SUREST
from planewise.nn.devices import brain_floats
from planewise.nn.layers import conv_norm_relu, masked_mean, resize_like
from planewise.nn.network import Batch, Network

_LEAST_CONTRAST = 0.012  # of white; fainter edges are taken for noise


class MatteNetwork(Network):
    graph_inputs: ClassVar = {"color": 3, "guess": 1}
    size = (8 * MATTE_MULTIPLE, 8 * MATTE_MULTIPLE)

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.settings = {"width": width}
        self.from_detail = nn.Conv2d(3, width, 4, 2, 1)
        self.from_context = nn.Conv2d(8, width, 1)
        self.first = conv_norm_relu(width, width, 3)
        widths = [width, 2 * width, 3 * width, 4 * width]
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(
            nn.Sequential(conv_norm_relu(fine, coarse, 3, 2), conv_norm_relu(coarse, coarse, 3))
            for fine, coarse in steps
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps)
        self.up = nn.ModuleList(conv_norm_relu(fine, fine, 3) for fine, _ in steps)
        self.head = nn.Conv2d(width, 4, 3, padding=1)
        self.head.weight.data *= 0.1

    def forward(self, color: Tensor, guess: Tensor) -> Tensor:
        """RGB from 0 to 255 and (B, 1, H, W) logits, to (B, 4, H/2, W/2) coefficients: a pixel's
        logit is the first three times its RGB, plus the fourth."""
        color = color / 255
        half = functional.avg_pool2d(color, 2)
        guess = functional.avg_pool2d(guess, 2).clamp(-SUREST, SUREST)
        mean = _smoothed(half, 2, 3)
        spread = _smoothed((half - mean).square().mean(1, keepdim=True), 2, 3)
        gain = (spread + _LEAST_CONTRAST**2).rsqrt()
        detail = (color - resize_like(mean, color)) * resize_like(gain, color)
        sure = guess.sigmoid() ** 4 + 1e-4
        own = _smoothed(torch.cat([half * sure, sure], dim=1), 4, 7)
        unlike = ((half - own[:, :3] / own[:, 3:]) * 8).tanh()  # from the surface's colour nearby
        context = torch.cat([unlike, 2 * half - 1, guess / 3, gain.log() - 3], dim=1)
        with brain_floats(color.device.type, self.training):
            answer = self._unet(detail, context)
        answer = answer.float()
        slopes = answer[:, :3] * gain
        offset = guess + 4 * answer[:, 3:] - (slopes * mean).sum(1, keepdim=True)
        return torch.cat([slopes / 255, offset], dim=1)

    def _unet(self, detail: Tensor, context: Tensor) -> Tensor:
        detail, context = (
            part.contiguous(memory_format=torch.channels_last) for part in (detail, context)
        )
        levels = [self.first((self.from_detail(detail) + self.from_context(context)).relu())]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            wider = functional.interpolate(narrow(features), scale_factor=2.0, mode="bilinear")
            features = up(levels.pop() + wider)
        return self.head(features)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """`cover` is the surface's share of each pixel, and `weights` how far that is trusted."""
        color = batch["color"].float()
        model = resize_like(self(color, batch["guess"]), color)
        logits = (model[:, :3] * color).sum(1) + model[:, 3]
        cover = batch["cover"]
        entropy = functional.binary_cross_entropy_with_logits(logits, cover, reduction="none")
        error = logits.sigmoid() - cover
        weights = batch["weights"]
        slopes = [
            masked_mean(error.diff(dim=axis).abs(), weights.narrow(axis, 1, cover.shape[axis] - 1))
            for axis in (1, 2)
        ]
        return {
            "cover": 10 * masked_mean(entropy, weights),
            "outline": 10 * sum(slopes[1:], slopes[0]),
        }


def _smoothed(image: Tensor, block: int, window: int) -> Tensor:
    """The mean over `window` × `window` blocks of `block` pixels a side."""
    blocks = functional.avg_pool2d(image, block)
    means = functional.avg_pool2d(blocks, window, 1, window // 2, count_include_pad=False)
    return functional.interpolate(means, scale_factor=float(block), mode="bilinear")
