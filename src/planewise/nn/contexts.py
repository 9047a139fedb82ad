"""PlaneSeg's multiscale module, and what the paper tries in its place.

Each maps a pyramid, finest level first, to one of equal sizes and `width` channels.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.nn.layers import resize_like

Adapt = Callable[[int, Tensor], Tensor]  # alters the map of a level


class MultiscaleModule(nn.Module):
    """A feature pyramid network."""

    def __init__(
        self, channels: Sequence[int], width: int, smooth: bool = True, nearest: bool = False
    ) -> None:
        super().__init__()
        self.nearest = nearest
        self.laterals = nn.ModuleList(nn.Conv2d(level, width, 1) for level in channels)
        self.smoothers = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=1) if smooth else nn.Identity() for _ in channels
        )

    def forward(self, pyramid: Sequence[Tensor], adapt: Adapt | None = None) -> list[Tensor]:
        """`adapt` alters each map before it is passed down."""
        maps: list[Tensor] = []
        for level in reversed(range(len(pyramid))):
            merged = self.laterals[level](pyramid[level])
            if maps and self.nearest:
                merged = merged + _doubled(maps[0], merged)
            elif maps:
                merged = merged + resize_like(maps[0], merged)
            maps.insert(0, adapt(level, merged) if adapt else merged)
        return [smoother(merged) for smoother, merged in zip(self.smoothers, maps, strict=True)]


def _doubled(source: Tensor, like: Tensor) -> Tensor:
    """Each cell four times, by copying memory: ONNX Runtime's resizing is slow in 8 bits."""
    count, channels, rows, columns = source.shape
    cells = source.permute(0, 2, 3, 1)
    lines = torch.cat([cells, cells], dim=3).reshape(count, rows, -1)
    cells = torch.cat([lines, lines], dim=2).reshape(count, 2 * rows, 2 * columns, channels)
    return cells[:, : like.shape[2], : like.shape[3]].permute(0, 3, 1, 2)


class PlainModule(nn.Module):
    """Each level by itself, with no path between them."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(
            nn.Identity() if level == width else nn.Conv2d(level, width, 1) for level in channels
        )

    def forward(self, pyramid: Sequence[Tensor]) -> list[Tensor]:
        return [lateral(level) for lateral, level in zip(self.laterals, pyramid, strict=True)]


class PoolingModule(PlainModule):
    """Adds to every level the context that PSP's pools or ASPP's dilations find in the coarsest."""

    def __init__(self, channels: Sequence[int], width: int, kind: str) -> None:
        super().__init__(channels, width)
        pools, dilations = ((1, 2, 3, 6), ()) if kind == "psp" else ((1,), (6, 12, 18))
        deepest = channels[-1]
        self.branches = nn.ModuleList(
            [
                nn.Conv2d(deepest, width, 1),
                *(
                    nn.Sequential(nn.AdaptiveAvgPool2d(n), nn.Conv2d(deepest, width, 1))
                    for n in pools
                ),
                *(nn.Conv2d(deepest, width, 3, padding=n, dilation=n) for n in dilations),
            ]
        )
        self.fuse = nn.Conv2d(len(self.branches) * width, width, 1)

    def forward(self, pyramid: Sequence[Tensor]) -> list[Tensor]:
        parts = [resize_like(branch(pyramid[-1]), pyramid[-1]) for branch in self.branches]
        context = self.fuse(functional.relu(torch.cat(parts, dim=1)))
        return [level + resize_like(context, level) for level in super().forward(pyramid)]
