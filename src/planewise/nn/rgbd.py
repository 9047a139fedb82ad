"""The `rgbd` network: where planes are, where one ends and the next begins, and which way is up."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.geometry.blocks import BLOCK
from planewise.geometry.directions import DIRECTIONS
from planewise.geometry.features import DEPTH_CHANNELS, standardised
from planewise.nn.contexts import MultiscaleModule
from planewise.nn.depth_branch import DepthBranchStage
from planewise.nn.layers import conv_norm_relu, masked_mean
from planewise.nn.network import Batch, Network
from planewise.nn.planeseg import PlaneSeg, edge_labels, edge_loss

_UP_WIDTH = 256
_UP_SPREAD = 0.12  # radians: the deviation of the target around the true direction
_UP_WEIGHT = 0.06  # one answer for each image is a noisy guide for the layers that are shared


class Logits(NamedTuple):
    maps: Tensor  # planarity and edges
    coarse_edges: Tensor  # the plug-in's own
    up: Tensor | None  # (B, D) over `DIRECTIONS`

    def probabilities(self) -> tuple[Tensor, ...]:
        """Of the maps and, if it is there, of up."""
        maps = self.maps.sigmoid()
        return (maps,) if self.up is None else (maps, self.up.float().softmax(1))


class UpHead(nn.Module):
    """Pools the two coarsest levels over the whole image, and scores each of `DIRECTIONS` as up."""

    directions: Tensor

    def __init__(self, finer: int, coarsest: int) -> None:
        super().__init__()
        self.local = conv_norm_relu(finer, _UP_WIDTH // 2, 1, bias=False)
        self.layout = nn.Sequential(
            conv_norm_relu(coarsest, coarsest, 3, 2, bias=False),
            conv_norm_relu(coarsest, _UP_WIDTH, 1, bias=False),
        )
        self.scores = nn.Sequential(
            nn.Conv2d(_UP_WIDTH // 2 + _UP_WIDTH, _UP_WIDTH, 1),
            nn.ReLU(),
            nn.Conv2d(_UP_WIDTH, len(DIRECTIONS), 1),
        )
        self.register_buffer("directions", torch.tensor(DIRECTIONS), persistent=False)

    def forward(self, finer: Tensor, coarsest: Tensor) -> Tensor:
        levels = (self.local(finer), self.layout(coarsest))
        pooled = [functional.adaptive_avg_pool2d(level, 1) for level in levels]
        return self.scores(torch.cat(pooled, 1)).flatten(1)

    def loss(self, logits: Tensor, up: Tensor) -> Tensor:
        """Cross-entropy against a spread around each (B, 3) unit vector; zero is unknown."""
        cosines = (up[:, None] * self.directions).sum(2)  # a matrix product would be in bfloat16
        target = (cosines / _UP_SPREAD**2).softmax(1)
        entropies = functional.cross_entropy(logits.float(), target, reduction="none")
        return masked_mean(entropies, up.square().sum(1))


class RgbdNetwork(Network):
    """A small encoder fed by PlaneSAM's depth branch, the PlaneSeg plug-in, and one head.

    The first layer reads, and the head writes, blocks of `BLOCK` cells a side. `stem` is the width
    of that first layer, `channels` that of each level of the encoder, and `width` the plug-in's.
    `up_head` adds an `UpHead`; a checkpoint that does not name it has none.
    """

    graph_inputs: ClassVar = {"color": 3, "depth": DEPTH_CHANNELS}
    patch = BLOCK  # cells along a block's side; checkpoints record it among the settings

    def __init__(
        self,
        stem: int = 32,
        channels: Sequence[int] = (32, 48, 96, 128),
        width: int = 32,
        patch: int = BLOCK,
        up_head: bool = False,
    ) -> None:
        super().__init__()
        assert patch == BLOCK, f"patch is {BLOCK}"
        assert stem == channels[0], "stem is as wide as the first of channels"
        self.settings = {"stem": stem, "channels": list(channels), "width": width, "patch": patch}
        self.settings["up_head"] = up_head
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
        self.up_head = UpHead(*channels[-2:]) if up_head else None

    def block_logits(self, features: Tensor, branch: Tensor) -> Logits:
        """From the stems' outputs. The maps are (B, 2·patch², H / patch, W / patch)."""
        stems = features
        pyramid = []
        for reducer, stage, block in zip(
            self.reducers, self.depth_branch, self.blocks, strict=True
        ):
            features = reducer(features)
            branch = stage(features, branch)
            features = features + block(features + branch)
            pyramid.append(features)
        (finest, *_), coarse_edges = self.planeseg(pyramid)
        up = self.up_head(*pyramid[-2:]) if self.up_head else None
        return Logits(self.head(self.head_input(finest, stems)), coarse_edges, up)

    def head_input(self, finest: Tensor, stems: Tensor) -> Tensor:
        return finest

    def logits(self, color: Tensor, depth: Tensor) -> Logits:
        """The maps are (B, 2, H, W). The inputs are bytes, or the floats that those stand for."""
        color, depth = (
            image.contiguous(memory_format=torch.channels_last) for image in (color, depth)
        )
        if not color.is_floating_point():
            color = standardised(color.float())
            depth = standardised(depth.float())
        branch = self.depth_stem(depth)
        features = functional.relu(self.stem_norm(self.color_stem(color) + branch))
        logits = self.block_logits(features, branch)
        maps = functional.pixel_shuffle(logits.maps.contiguous(), self.patch)
        # PyTorch 2.11 cannot compile a named tuple's `_replace`.
        return Logits(maps.float(), logits.coarse_edges, logits.up)

    def forward(self, color: Tensor, depth: Tensor) -> Tensor:
        """Probabilities (B, 2, H, W) of lying on a plane and on a plane's edge."""
        return self.outputs(color, depth)[0]

    def outputs(self, *images: Tensor) -> tuple[Tensor, ...]:
        return self.logits(*images).probabilities()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """`batch` has `color`, `depth`, `labels` (B, H, W), each pixel's `weight`, and `up`."""
        logits, coarse_edges, up_logits = self.logits(batch["color"], batch["depth"])
        planar_logits, edge_logits = logits.unbind(1)
        labels = batch["labels"]
        weight = batch["weight"].float()
        planar = (labels > 0).float()
        edges = thin_edges(labels).float()
        entropy = functional.binary_cross_entropy_with_logits
        # Curved pixels and edges are rare, and missing them costs more than a false alarm.
        losses = {
            "planarity": 2.5 * entropy(planar_logits, planar, weight * (2 - planar)),
            "edge": 2 * entropy(edge_logits, edges, weight * (1 + edges)),
            "coarse_edge": 0.2 * edge_loss(coarse_edges.float(), edge_labels(labels), weight > 0),
        }
        if self.up_head and up_logits is not None:
            losses["up"] = _UP_WEIGHT * self.up_head.loss(up_logits, batch["up"])
        return losses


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
