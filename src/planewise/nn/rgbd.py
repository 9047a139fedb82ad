"""The `rgbd` network: where planes are, and where one ends and the next begins."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.geometry.features import DEPTH_CHANNELS
from planewise.nn.depth_branch import DepthBranchStage
from planewise.nn.layers import conv_norm_relu, resize_like
from planewise.nn.network import Batch, Network
from planewise.nn.planeseg import PlaneSeg, edge_labels, edge_loss


class RgbdNetwork(Network):
    """A small encoder fed by PlaneSAM's depth branch, the PlaneSeg plug-in, and one head."""

    graph_inputs: ClassVar = {"color": 3, "depth": DEPTH_CHANNELS}

    def __init__(
        self, stem: int = 16, channels: Sequence[int] = (32, 48, 64, 96), width: int = 32
    ) -> None:
        super().__init__()
        self.settings = {"stem": stem, "channels": list(channels), "width": width}
        self.color_stem = nn.Conv2d(3, stem, 4, 2, 1, bias=False)
        self.depth_stem = nn.Conv2d(DEPTH_CHANNELS, stem, 4, 2, 1, bias=False)
        self.stem_norm = nn.BatchNorm2d(stem)
        steps = list(pairwise([stem, *channels]))
        self.reducers = nn.ModuleList(conv_norm_relu(a, b, 3, 2, bias=False) for a, b in steps)
        self.depth_branch = nn.ModuleList(DepthBranchStage(b, a, stride=2) for a, b in steps)
        self.blocks = nn.ModuleList(
            nn.Sequential(*(conv_norm_relu(b, b, 3, bias=False) for _ in range(2 if level else 1)))
            for level, b in enumerate(channels)
        )
        self.planeseg = PlaneSeg(channels, width, in_pass=True)
        self.narrow = nn.Conv2d(width, stem, 1)
        self.detail = conv_norm_relu(stem, stem, 3, bias=False)
        self.head = nn.Conv2d(stem, 2 * 4, 3, padding=1)

    def logits(self, color: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
        """Planarity and edge logits (B, 2, H, W), and the plug-in's own edge logits."""
        branch = self.depth_stem(depth)
        fine = features = functional.relu(self.stem_norm(self.color_stem(color) + branch))
        pyramid = []
        for reducer, stage, block in zip(
            self.reducers, self.depth_branch, self.blocks, strict=True
        ):
            features = reducer(features)
            branch = stage(features, branch)
            features = features + block(features + branch)
            pyramid.append(features)
        maps, coarse_edges = self.planeseg(pyramid)
        fine = self.detail(fine + resize_like(self.narrow(maps[0]), fine))
        return functional.pixel_shuffle(self.head(fine), 2), coarse_edges

    def forward(self, color: Tensor, depth: Tensor) -> Tensor:
        """Probabilities (B, 2, H, W) of lying on a plane and on a plane's edge."""
        return self.logits(color, depth)[0].sigmoid()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """`batch` has `color`, `depth`, `labels` (B, H, W) and the loss `weight` of each pixel."""
        color, depth = (
            batch[key].contiguous(memory_format=torch.channels_last) for key in ("color", "depth")
        )
        logits, coarse_edges = self.logits(color, depth)
        planar_logits, edge_logits = logits.contiguous().unbind(1)
        labels, weight = batch["labels"], batch["weight"]
        planar, edges = (labels > 0).float(), thin_edges(labels).float()
        entropy = functional.binary_cross_entropy_with_logits
        # Curved pixels and edges are rare, and missing them costs more than a false alarm.
        return {
            "planarity": 2.5 * entropy(planar_logits, planar, weight * (2 - planar)),
            "edge": 2 * entropy(edge_logits, edges, weight * (1 + edges)),
            "coarse_edge": 0.2 * edge_loss(coarse_edges, edge_labels(labels), weight > 0),
        }


def thin_edges(labels: Tensor) -> Tensor:
    """One pixel on each side of a boundary, so that narrow faces keep an inside."""
    edges = torch.zeros_like(labels, dtype=torch.bool)
    down, across = labels[:, 1:] != labels[:, :-1], labels[:, :, 1:] != labels[:, :, :-1]
    edges[:, 1:] |= down
    edges[:, :-1] |= down
    edges[:, :, 1:] |= across
    edges[:, :, :-1] |= across
    return edges
