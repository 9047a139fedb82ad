"""Small building blocks that the networks share."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from planewise.weights.hub import fetch_backbone

_FEW_PAIRS = 400**2  # of tokens


def conv_norm_relu(
    inputs: int, outputs: int, size: int, stride: int = 1, bias: bool = True
) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=bias)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def normalised(color: Tensor) -> Tensor:
    """(B, 3, H, W) RGB from 0 to 1, as networks that were trained on ImageNet expect it."""
    means = (0.485, 0.456, 0.406)
    spreads = (0.229, 0.224, 0.225)
    channels = zip(color.split(1, dim=1), means, spreads, strict=True)
    return torch.cat([(channel - mean) / spread for channel, mean, spread in channels], dim=1)


def resize_like(source: Tensor, like: Tensor, align_corners: bool = False) -> Tensor:
    return functional.interpolate(
        source, like.shape[-2:], mode="bilinear", align_corners=align_corners
    )


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """Multi-head attention over (B, tokens, width) projections."""
    query, key, value = [
        part.reshape(part.shape[0], part.shape[1], heads, -1).transpose(1, 2)
        for part in (query, key, value)
    ]
    learns_in_bfloat16 = query.requires_grad and query.is_cpu and query.dtype == torch.bfloat16
    if learns_in_bfloat16 and query.shape[2] * key.shape[2] <= _FEW_PAIRS:
        # There, the fused kernel's backward pass takes several times as long as this.
        mixed = (query * query.shape[3] ** -0.5 @ key.mT).softmax(dim=3) @ value
    else:
        mixed = functional.scaled_dot_product_attention(query, key, value)
    return mixed.transpose(1, 2).flatten(2)


def masked_mean(values: Tensor, weights: Tensor) -> Tensor:
    """0 where nothing has weight."""
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)


def load_backbone(module: nn.Module, name: str) -> nn.Module:
    """Fill every weight of `module` from the hub file `name`."""
    published = load_file(fetch_backbone(name))
    module.load_state_dict({key: published[key] for key in module.state_dict()})
    return module


class Bottleneck(nn.Module):
    """ResNet's residual bottleneck, at a quarter of the width inside."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        inner = max(channels // 4, 1)
        self.body = nn.Sequential(
            conv_norm_relu(channels, inner, 1),
            conv_norm_relu(inner, inner, 3),
            nn.Conv2d(inner, channels, 1),
            nn.BatchNorm2d(channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.body(features))
