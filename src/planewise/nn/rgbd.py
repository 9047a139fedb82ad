"""The `rgbd` network: where planes are, and where one ends and the next begins."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.geometry.blocks import BLOCK
from planewise.geometry.features import DEPTH_CHANNELS, standardised
from planewise.nn.contexts import MultiscaleModule
from planewise.nn.depth_branch import DepthBranchStage
from planewise.nn.layers import conv_norm_relu
from planewise.nn.network import Batch, Network
from planewise.nn.planeseg import PlaneSeg, edge_labels, edge_loss


class RgbdNetwork(Network):
    """A small encoder fed by PlaneSAM's depth branch, the PlaneSeg plug-in, and one head.

    The first layer reads, and the head writes, blocks of `BLOCK` cells a side. `stem` is the width
    of that first layer, `channels` that of each level of the encoder, and `width` the plug-in's.
    """

    graph_inputs: ClassVar = {"color": 3, "depth": DEPTH_CHANNELS}
    patch = BLOCK  # cells along a block's side; checkpoints record it among the settings

    def __init__(
        self,
        stem: int = 32,
        channels: Sequence[int] = (32, 48, 96, 128),
        width: int = 32,
        patch: int = BLOCK,
    ) -> None:
        super().__init__()
        assert patch == BLOCK, f"patch is {BLOCK}"
        assert stem == channels[0], "stem is as wide as the first of channels"
        self.settings = {"stem": stem, "channels": list(channels), "width": width, "patch": patch}
        self.color_stem = nn.Conv2d(3, stem, BLOCK, BLOCK, bias=False)
        self.depth_stem = nn.Conv2d(DEPTH_CHANNELS, stem, BLOCK, BLOCK, bias=False)
        self.stem_norm = nn.BatchNorm2d(stem)
        # The first level keeps the stem's resolution, and each later one halves it.
        self.reducers = nn.ModuleList([conv_norm_relu(stem, stem, 3, bias=False)])
        self.depth_branch = nn.ModuleList([DepthBranchStage(stem, None, 1)])
        self.blocks = nn.ModuleList([nn.Sequential(conv_norm_relu(stem, stem, 1, bias=False))])
        for inputs, outputs in pairwise(channels):
            self.reducers.append(conv_norm_relu(inputs, outputs, 3, 2, bias=False))
            self.depth_branch.append(DepthBranchStage(outputs, inputs, 2))
            layers = (conv_norm_relu(outputs, outputs, 3, bias=False) for _ in range(2))
            self.blocks.append(nn.Sequential(*layers))
        pyramid = MultiscaleModule(channels, width, smooth=False, nearest=True)
        self.planeseg = PlaneSeg(channels, width, in_pass=True, multiscale=pyramid)
        self.head = nn.Conv2d(width, 2 * BLOCK**2, 1)

    def block_features(self, features: Tensor, branch: Tensor) -> tuple[Tensor, Tensor]:
        """From the stems' outputs: what the head reads, and the plug-in's own edge logits."""
        pyramid = []
        for reducer, stage, block in zip(
            self.reducers, self.depth_branch, self.blocks, strict=True
        ):
            features = reducer(features)
            branch = stage(features, branch)
            features = features + block(features + branch)
            pyramid.append(features)
        (finest, *_), coarse_edges = self.planeseg(pyramid)
        return finest, coarse_edges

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
        features, coarse_edges = self.block_features(features, branch)
        blocks = self.head(features)  # (B, 2·patch², H / patch, W / patch)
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
