"""The hosts' ResNets, from timm."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torchvision.ops import DeformConv2d

from planewise.core.errors import PlanewiseError, check_choice
from planewise.nn.layers import load_backbone, normalised

# With the names of their ImageNet weights. "resnet101s" has the deep stem.
RESNETS = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "resnet101": "resnet101.a1_in1k",
    "resnet101s": "resnet101s.gluon_in1k",
}
FROZEN = "resnet18"  # the small recipes' backbone, which no checkpoint holds


class ResNet(nn.Module):
    """RGB from 0 to 1, to the stages C2 to C5, or from C1 `with_stem`."""

    def __init__(self, name: str, with_stem: bool = False) -> None:
        import timm  # here, because it takes seconds

        super().__init__()
        check_choice("backbone", name, RESNETS)
        stages = tuple(range(0 if with_stem else 1, 5))
        self.name = name
        self.body = timm.create_model(name, features_only=True, out_indices=stages)
        self.channels: Sequence[int] = self.body.feature_info.channels()  # type: ignore[union-attr, operator]
        if name == FROZEN:
            load_backbone(self.body, name)

    def forward(self, color: Tensor) -> list[Tensor]:
        return self.body(normalised(color).contiguous(memory_format=torch.channels_last))

    def load_pretrained(self) -> None:
        if self.name != FROZEN:
            self.body.load_state_dict(published_weights(self.name), strict=False)


def published_weights(name: str) -> dict[str, Tensor]:
    import timm

    try:
        return timm.create_model(RESNETS[name], pretrained=True).state_dict()
    except Exception as error:  # the hub's HTTP and storage back ends each have errors of their own
        raise PlanewiseError(
            f"timm/{RESNETS[name]}: not cached, and not downloadable ({type(error).__name__}); "
            "connect to Hugging Face, or pass --set pretrained=false"
        ) from error


class DeformableConv(DeformConv2d):
    """A modulated deformable conv 3 that starts out as a plain one, and loads its weights."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, bias: bool = False) -> None:
        super().__init__(inputs, outputs, 3, stride, padding=1, bias=bias)
        self.sampling = nn.Conv2d(inputs, 27, 3, stride, 1)
        for weight in self.sampling.parameters():
            nn.init.zeros_(weight)

    def forward(self, features: Tensor) -> Tensor:
        offsets, modulation = self.sampling(features).split([18, 9], dim=1)
        return super().forward(features, offsets, 2 * modulation.sigmoid())
