"""PlaneSeg: edge, multiscale and resolution-adaptation modules over a four-level pyramid."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.nn.layers import Bottleneck, conv_norm_relu, resize_like


class EdgeModule(nn.Module):
    """Steps the three finest levels down to `width` by halves, and predicts edges from them."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(self._step_down(level, width) for level in channels[:3])
        self.heads = nn.ModuleList(nn.Conv2d(width, 2, 3, padding=1) for _ in range(3))
        self.fuse = nn.Conv2d(6, 2, 1)

    @staticmethod
    def _step_down(channels: int, width: int) -> nn.Sequential:
        layers: list[nn.Module] = [Bottleneck(channels)]
        while channels != width:
            fewer = max(channels // 2, width)
            layers += [nn.Conv2d(channels, fewer, 1, bias=False), Bottleneck(fewer)]
            channels = fewer
        return nn.Sequential(*layers)

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """Three feature maps, and (B, 2, h, w) logits at the finest level; channel 1 is edge."""
        features = [branch(level) for branch, level in zip(self.branches, pyramid, strict=False)]
        logits = [
            resize_like(head(level), features[0], align_corners=True)
            for head, level in zip(self.heads, features, strict=True)
        ]
        return features, self.fuse(torch.cat(logits, dim=1))


class MultiscaleModule(nn.Module):
    """A feature pyramid network."""

    def __init__(self, channels: Sequence[int], width: int, smooth: bool = True) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv2d(level, width, 1) for level in channels)
        self.smoothers = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=1) if smooth else nn.Identity() for _ in channels
        )

    def forward(
        self, pyramid: Sequence[Tensor], adapt: Callable[[int, Tensor], Tensor] | None = None
    ) -> list[Tensor]:
        """Finest level first. `adapt(level, map)` alters each map before it is passed down."""
        maps: list[Tensor] = []
        for level in reversed(range(len(pyramid))):
            merged = self.laterals[level](pyramid[level])
            if maps:
                merged = merged + resize_like(maps[0], merged)
            maps.insert(0, adapt(level, merged) if adapt else merged)
        return [smoother(merged) for smoother, merged in zip(self.smoothers, maps, strict=True)]


class AdaptationModule(nn.Module):
    """Fuses edge and context features level by level, with more work on the finer ones."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.transforms = nn.ModuleList(
            nn.Sequential(*(conv_norm_relu(width, width, size) for size in sizes))
            for sizes in ((3, 3, 1), (1, 1), (1,))
        )

    def forward(self, level: int, context: Tensor, edges: Sequence[Tensor]) -> Tensor:
        if level >= len(self.transforms):
            return context
        return self.transforms[level](context + edges[level])


class PlaneSeg(nn.Module):
    """The plug-in. `channels` lists the pyramid's widths, finest first.

    With `in_pass`, adaptation happens inside the top-down pass, for hosts that read only the
    finest map.
    """

    def __init__(self, channels: Sequence[int], width: int = 256, in_pass: bool = False) -> None:
        super().__init__()
        self.in_pass = in_pass
        self.edge = EdgeModule(channels, width)
        self.multiscale = MultiscaleModule(channels, width, smooth=not in_pass)
        self.adaptation = AdaptationModule(width)

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """The adapted pyramid, `width` channels at each level, and the edge logits."""
        edges, logits = self.edge(pyramid)

        def adapt(level: int, context: Tensor) -> Tensor:
            return self.adaptation(level, context, edges)

        if self.in_pass:
            return self.multiscale(pyramid, adapt), logits
        return [adapt(*level) for level in enumerate(self.multiscale(pyramid))], logits


def edge_labels(labels: Tensor) -> Tensor:
    """The paper's edge target for (B, H, W) label maps, as booleans."""
    edges = torch.zeros_like(labels, dtype=torch.bool)
    edges[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    edges[:, :, :-1] |= labels[:, :, :-1] != labels[:, :, 1:]
    edges[:, :-1, :-1] |= labels[:, :-1, :-1] != labels[:, 1:, 1:]
    edges[:, :-1, 1:] |= labels[:, :-1, 1:] != labels[:, 1:, :-1]
    wide = edges.clone()
    wide[:, 1:] |= edges[:, :-1]
    wide[:, :-1] |= edges[:, 1:]
    edges = wide.clone()
    edges[:, :, 1:] |= wide[:, :, :-1]
    edges[:, :, :-1] |= wide[:, :, 1:]
    return edges


def edge_loss(logits: Tensor, edges: Tensor) -> Tensor:
    """Cross-entropy of (B, 2, h, w) logits in which edges and the rest weigh half each."""
    margin = resize_like((logits[:, 1:] - logits[:, :1]).contiguous(), edges, align_corners=True)[
        :, 0
    ]
    target = edges.to(margin.dtype)
    weights = (target - target.mean()).abs()
    total = functional.binary_cross_entropy_with_logits(margin, target, weights, reduction="sum")
    return total / weights.sum().clamp(min=1e-6)
