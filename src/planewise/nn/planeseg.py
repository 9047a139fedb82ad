"""PlaneSeg: edge, multiscale and resolution-adaptation modules over a feature pyramid."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.core.errors import check_choice
from planewise.nn.contexts import MultiscaleModule, PlainModule, PoolingModule
from planewise.nn.layers import Bottleneck, conv_norm_relu, resize_like

VARIANTS = ("plain", "C", "E", "E+C", "E+C+R")  # "C" is a host as it was: a pyramid and no more
_FIRST_STRIDE = 4  # the paper looks for edges at this stride and the next two
_ADAPTATION_KERNELS = ((3, 3, 1), (1, 1), (1,), (1,))  # each level's convolutions, finest first


class EdgeModule(nn.Module):
    """Steps each level down to `width` by halves, and predicts edges from them all."""

    def __init__(self, channels: Sequence[int], width: int, step_down: bool = True) -> None:
        super().__init__()
        self.branches = nn.ModuleList(self._branch(level, width, step_down) for level in channels)
        self.heads = nn.ModuleList(nn.Conv2d(width, 2, 3, padding=1) for _ in channels)
        self.fuse = nn.Conv2d(2 * len(channels), 2, 1)

    @staticmethod
    def _branch(channels: int, width: int, step_down: bool) -> nn.Sequential:
        layers: list[nn.Module] = [Bottleneck(channels)] if step_down or channels == width else []
        while channels != width:
            fewer = max(channels // 2, width) if step_down else width
            layers += [nn.Conv2d(channels, fewer, 1, bias=False), Bottleneck(fewer)]
            channels = fewer
        return nn.Sequential(*layers)

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """Its feature maps, and (B, 2, h, w) logits at the finest level; channel 1 is edge."""
        features = [branch(level) for branch, level in zip(self.branches, pyramid, strict=False)]
        logits = [
            resize_like(head(level), features[0], align_corners=True)
            for head, level in zip(self.heads, features, strict=True)
        ]
        return features, self.fuse(torch.cat(logits, dim=1))


class AdaptationModule(nn.Module):
    """Fuses edge and context features level by level, with more work on the finer ones."""

    def __init__(
        self, width: int, levels: int = 3, bottleneck: bool = False, pairwise: bool = True
    ) -> None:
        super().__init__()
        self.transforms = nn.ModuleList()
        for sizes in _ADAPTATION_KERNELS[:levels]:
            if bottleneck:
                self.transforms.append(Bottleneck(width))
            else:
                layers = (conv_norm_relu(width, width, size) for size in sizes)
                self.transforms.append(nn.Sequential(*layers))
        self.joins = nn.ModuleList(
            [] if pairwise else [nn.Conv2d(2 * width, width, 1) for _ in range(levels)]
        )

    def forward(self, level: int, context: Tensor, edges: Sequence[Tensor]) -> Tensor:
        if level >= len(self.transforms):
            return context
        if self.joins:
            return self.transforms[level](self.joins[level](torch.cat([context, edges[level]], 1)))
        return self.transforms[level](context + edges[level])


class PlaneSeg(nn.Module):
    """The plug-in. `channels` lists the pyramid's widths, finest first.

    in_pass: adapt inside the top-down pass, for hosts that read only the finest map.
    bottleneck: adapt with one residual bottleneck for each level.
    multiscale: "fpn", "psp", "aspp", or the host's own pyramid module.
    channels_last: the pyramid comes as (B, H, W, C), as Swin's does.
    first_level: the level at stride 4. Finer ones pass through the multiscale module alone.
    The rest are the paper's ablations; `variant` is one of `VARIANTS`.
    """

    def __init__(
        self,
        channels: Sequence[int],
        width: int = 256,
        in_pass: bool = False,
        *,
        bottleneck: bool = False,
        multiscale: str | nn.Module = "fpn",
        channels_last: bool = False,
        first_level: int = 0,
        variant: str = "E+C+R",
        with_c5: bool = False,
        step_down: bool = True,
        pairwise: bool = True,
        positive_only: bool = False,
    ) -> None:
        super().__init__()
        check_choice("variant", variant, VARIANTS)
        self.channels_last = channels_last
        self.positive_only = positive_only
        self.first_level = first_level
        edged = channels[first_level:][: 4 if with_c5 else 3]
        self.edge = EdgeModule(edged, width, step_down) if "E" in variant else None
        if "C" not in variant:
            multiscale = PlainModule(channels, width)
        elif multiscale == "fpn":
            multiscale = MultiscaleModule(channels, width, smooth=not in_pass)
        elif isinstance(multiscale, str):
            check_choice("multiscale", multiscale, ("fpn", "psp", "aspp"))
            multiscale = PoolingModule(channels, width, multiscale)
        assert isinstance(multiscale, nn.Module)
        self.multiscale = multiscale
        self.in_pass = in_pass and not isinstance(multiscale, PlainModule)  # it has no such pass
        self.adaptation = (
            AdaptationModule(width, len(edged), bottleneck, pairwise) if "R" in variant else None
        )

    @classmethod
    def for_timm(cls, backbone: Any, width: int = 256, **options: Any) -> "PlaneSeg":
        """The plug-in for a timm model that was made with `features_only=True`."""
        last = getattr(backbone, "output_fmt", "NCHW") == "NHWC"
        strides = backbone.feature_info.reduction()
        options.setdefault("first_level", sum(stride < _FIRST_STRIDE for stride in strides[:-1]))
        return cls(backbone.feature_info.channels(), width, channels_last=last, **options)

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[list[Tensor], Tensor | None]:
        """The adapted pyramid, `width` channels at each level, and the edge logits, if any."""
        if self.channels_last:
            pyramid = [level.permute(0, 3, 1, 2) for level in pyramid]
        edges, logits = self.edge(pyramid[self.first_level :]) if self.edge else ([], None)

        def adapt(level: int, context: Tensor) -> Tensor:
            if self.adaptation is None or level < self.first_level:
                return context
            return self.adaptation(level - self.first_level, context, edges)

        if self.in_pass:
            return self.multiscale(pyramid, adapt), logits
        return [adapt(*level) for level in enumerate(self.multiscale(pyramid))], logits

    def losses(
        self, logits: Tensor | None, labels: Tensor, known: Tensor | None = None
    ) -> dict[str, Tensor]:
        """What to add to the host's losses, for (B, H, W) label maps."""
        if logits is None:
            return {}
        return {"edge": edge_loss(logits, edge_labels(labels), known, self.positive_only)}


class PlaneSegNeck(nn.Module):
    """`PlaneSeg` in the place of a torchvision detector's `backbone.fpn`."""

    def __init__(self, channels: Sequence[int], width: int = 256, **options: Any) -> None:
        super().__init__()
        self.planeseg = PlaneSeg(channels, width, **options)
        self.edge_logits: Tensor | None = None  # of the latest call

    def forward(self, pyramid: dict[str, Tensor]) -> dict[str, Tensor]:
        maps, self.edge_logits = self.planeseg(list(pyramid.values()))
        return dict(zip(pyramid, maps, strict=True)) | {"pool": maps[-1][..., ::2, ::2]}


def edge_labels(labels: Tensor) -> Tensor:
    """The paper's edge target for (B, H, W) label maps, as booleans."""
    edges = torch.zeros_like(labels, dtype=torch.bool)
    edges[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    edges[:, :, :-1] |= labels[:, :, :-1] != labels[:, :, 1:]
    edges[:, :-1, :-1] |= labels[:, :-1, :-1] != labels[:, 1:, 1:]
    edges[:, :-1, 1:] |= labels[:, :-1, 1:] != labels[:, 1:, :-1]
    # Widened by a pixel on every side.
    wide = edges.clone()
    wide[:, 1:] |= edges[:, :-1]
    wide[:, :-1] |= edges[:, 1:]
    edges = wide.clone()
    edges[:, :, 1:] |= wide[:, :, :-1]
    edges[:, :, :-1] |= wide[:, :, 1:]
    return edges


def edge_loss(
    logits: Tensor, edges: Tensor, known: Tensor | None = None, positive_only: bool = False
) -> Tensor:
    """Cross-entropy of (B, 2, h, w) logits in which edges and the rest weigh half each.

    Only the `known` pixels count, and with `positive_only` only the edges among them.
    """
    margin = resize_like((logits[:, 1:] - logits[:, :1]).contiguous(), edges, align_corners=True)
    target = edges.to(margin.dtype)
    counted = torch.ones_like(target) if known is None else known.to(margin.dtype)
    share = (target * counted).sum() / counted.sum().clamp(min=1)
    weights = counted * (target if positive_only else (target - share).abs())
    entropy = functional.binary_cross_entropy_with_logits
    return entropy(margin[:, 0], target, weights, reduction="sum") / weights.sum().clamp(min=1e-6)
