"""Small building blocks that the networks share."""

from torch import Tensor, nn
from torch.nn import functional


def conv_norm_relu(
    inputs: int, outputs: int, size: int, stride: int = 1, bias: bool = True
) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=bias)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def resize_like(source: Tensor, like: Tensor, align_corners: bool = False) -> Tensor:
    return functional.interpolate(
        source, like.shape[-2:], mode="bilinear", align_corners=align_corners
    )


class Bottleneck(nn.Module):
    """ResNet's residual bottleneck, at a quarter of the width inside."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        inner = channels // 4
        self.body = nn.Sequential(
            conv_norm_relu(channels, inner, 1),
            conv_norm_relu(inner, inner, 3),
            nn.Conv2d(inner, channels, 1),
            nn.BatchNorm2d(channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.body(features))
