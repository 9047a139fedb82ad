"""What the three hosts share: a ResNet, a size, and the form of their answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from planewise.nn.backbones import FROZEN, ResNet
from planewise.nn.network import Network

MULTIPLE = 32  # of an image's sides


@dataclass(frozen=True, eq=False)
class Found:
    """One image's planes. The maps may be of any size."""

    shares: Tensor  # (1 + K, h, w): a pixel takes the largest, of which the first is no plane
    scores: Tensor  # (K,)
    depth: Tensor  # (H, W) metres
    fits: Tensor | None = None  # (K, 3) n/d; without them, planes are fitted to the depth


class Host(Network):
    """Its batches have `color` (B, 3, H, W) uint8, `rays` (B, 3, H, W), `depth`, `labels` and
    `known` (B, H, W), and `planes` (B, N, 4) indexed by label."""

    backbone: ResNet

    def __init__(self, backbone: str, size: Sequence[int], with_stem: bool = False) -> None:
        super().__init__()
        self.set_size(size, MULTIPLE)
        self.backbone = ResNet(backbone, with_stem)
        if backbone == FROZEN:
            self.freeze_backbone()

    def start_parts(self, parts: set[str], pretrained: bool) -> None:
        if pretrained and "backbone" in parts:
            self.backbone.load_pretrained()

    def predict(self, color: Tensor, rays: Tensor) -> Found:
        """For one image: (1, 3, H, W) RGB from 0 to 255, and its rays (x, y, 1)."""
        raise NotImplementedError
