"""The `rgbd` network: where planes are, and where one ends and the next begins."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.geometry.features import DEPTH_CHANNELS, standardised
from planewise.nn.contexts import MultiscaleModule
from planewise.nn.depth_branch import DepthBranchStage
from planewise.nn.layers import conv_norm_relu, resize_like
from planewise.nn.network import Batch, Network
from planewise.nn.planeseg import PlaneSeg, edge_labels, edge_loss


class RgbdNetwork(Network):
    """A small encoder fed by PlaneSAM's depth branch, the PlaneSeg plug-in, and one head.

    The first layer reads, and the head writes, blocks of `patch` cells a side. With 2, a finer
    level is added at both ends, which doubles the time.
    """

    graph_inputs: ClassVar = {"color": 3, "depth": DEPTH_CHANNELS}

    def __init__(
        self,
        stem: int = 32,
        channels: Sequence[int] = (32, 48, 96, 128),
        width: int = 32,
        patch: int = 4,
    ) -> None:
        super().__init__()
        assert patch == 2 or (patch, stem) == (4, channels[0]), (
            "patch is 4 with stem as wide as the first of channels, or 2"
        )
        self.settings = {"stem": stem, "channels": list(channels), "width": width, "patch": patch}
        self.patch = patch
        fine = patch == 2
        self.color_stem = nn.Conv2d(3, stem, 4, patch, int(fine), bias=False)
        self.depth_stem = nn.Conv2d(DEPTH_CHANNELS, stem, 4, patch, int(fine), bias=False)
        self.stem_norm = nn.BatchNorm2d(stem)
        strides = [4 // patch] + [2] * (len(channels) - 1)
        steps = list(zip([stem, *channels], channels, strides, strict=False))
        self.reducers = nn.ModuleList(conv_norm_relu(a, b, 3, s, bias=False) for a, b, s in steps)
        self.depth_branch = nn.ModuleList(
            DepthBranchStage(b, a if s > 1 else None, s) for a, b, s in steps
        )
        first = conv_norm_relu(channels[0], channels[0], 3 if fine else 1, bias=False)
        self.blocks = nn.ModuleList([nn.Sequential(first)]) + nn.ModuleList(
            nn.Sequential(*(conv_norm_relu(b, b, 3, bias=False) for _ in range(2)))
            for b in channels[1:]
        )
        pyramid = MultiscaleModule(channels, width, smooth=False, nearest=not fine)
        self.planeseg = PlaneSeg(channels, width, in_pass=True, multiscale=pyramid)
        if fine:
            self.narrow = nn.Conv2d(width, stem, 1)
            self.detail = conv_norm_relu(stem, stem, 3, bias=False)
        self.head = nn.Conv2d(stem, 8, 3, padding=1) if fine else nn.Conv2d(width, 32, 1)

    def block_logits(self, features: Tensor, branch: Tensor) -> tuple[Tensor, Tensor]:
        """From the stems' outputs: the (B, 2·patch², h, w) logits of each block's planarity and
        edges, and the plug-in's own edge logits."""
        fine = features
        pyramid = []
        for reducer, stage, block in zip(
            self.reducers, self.depth_branch, self.blocks, strict=True
        ):
            features = reducer(features)
            branch = stage(features, branch)
            features = features + block(features + branch)
            pyramid.append(features)
        (last, *_), coarse_edges = self.planeseg(pyramid)
        if self.patch == 2:
            last = self.detail(fine + resize_like(self.narrow(last), fine))
        return self.head(last), coarse_edges

    def logits(self, color: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
        """Planarity and edge logits (B, 2, H, W), and the plug-in's own edge logits.

        The inputs are bytes, or the floats that those stand for.
        """
        color, depth = (
            image.contiguous(memory_format=torch.channels_last) for image in (color, depth)
        )
        if not color.is_floating_point():
            color = standardised(color.float())
            depth = standardised(depth.float())
        branch = self.depth_stem(depth)
        features = functional.relu(self.stem_norm(self.color_stem(color) + branch))
        blocks, coarse_edges = self.block_logits(features, branch)
        return functional.pixel_shuffle(blocks.contiguous(), self.patch).float(), coarse_edges

    def forward(self, color: Tensor, depth: Tensor) -> Tensor:
        """Probabilities (B, 2, H, W) of lying on a plane and on a plane's edge."""
        return self.logits(color, depth)[0].sigmoid()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """`batch` has `color`, `depth`, `labels` (B, H, W) and the loss `weight` of each pixel."""
        logits, coarse_edges = self.logits(batch["color"], batch["depth"])
        planar_logits, edge_logits = logits.unbind(1)
        labels = batch["labels"]
        weight = batch["weight"].float()
        planar = (labels > 0).float()
        edges = thin_edges(labels).float()
        entropy = functional.binary_cross_entropy_with_logits
        # Curved pixels and edges are rare, and missing them costs more than a false alarm.
        return {
            "planarity": 2.5 * entropy(planar_logits, planar, weight * (2 - planar)),
            "edge": 2 * entropy(edge_logits, edges, weight * (1 + edges)),
            "coarse_edge": 0.2 * edge_loss(coarse_edges.float(), edge_labels(labels), weight > 0),
        }


def thin_edges(labels: Tensor) -> Tensor:
    """One pixel on each side of a boundary, so that narrow faces keep an inside."""
    edges = torch.zeros_like(labels, dtype=torch.bool)
    down = labels[:, 1:] != labels[:, :-1]
    across = labels[:, :, 1:] != labels[:, :, :-1]
    edges[:, 1:] |= down
    edges[:, :-1] |= down
    edges[:, :, 1:] |= across
    edges[:, :, :-1] |= across
    return edges
