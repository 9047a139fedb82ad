"""The `photo` network: a frozen DINOv2, the PlaneSeg plug-in and five heads."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.geometry import photo_grid as layout
from planewise.nn.dinov2 import TAPPED, WIDTH, Dinov2
from planewise.nn.layers import attend, conv_norm_relu, load_backbone, masked_mean, resize_like
from planewise.nn.network import Batch, Network
from planewise.nn.planeseg import PlaneSeg
from planewise.nn.rgbd import thin_edges

_PAIRED_CELLS = 384  # of each image, for the embedding loss


class _Mixer(nn.Module):
    """Attention over the whole view, then a convolution over each token's neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width // 2)
        self.project = nn.Linear(width // 2, width)
        self.local = nn.Sequential(conv_norm_relu(width, width, 3), nn.Conv2d(width, width, 1))

    def forward(self, features: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm(features.flatten(2).transpose(1, 2))).chunk(3, dim=2)
        mixed = self.project(attend(query, key, value, heads=2))
        features = features + mixed.transpose(1, 2).reshape(features.shape)
        return features + self.local(features)


class PhotoNetwork(Network):
    graph_inputs: ClassVar = {"color": 3, "rays": 2}
    graph_side = 4 * layout.PATCH
    size = (24 * layout.PATCH, 18 * layout.PATCH)

    def __init__(self, trunk: int = 128, width: int = 32, **planeseg: Any) -> None:
        super().__init__()
        self.settings = {"trunk": trunk, "width": width, **planeseg}
        self.backbone = load_backbone(Dinov2(), "dinov2-small")
        self.freeze_backbone()
        tapped = WIDTH * len(TAPPED)
        self.dropout = nn.Dropout2d(0.15)  # a few hundred rooms are soon learnt by heart
        self.from_tokens, self.from_summary = (nn.Conv2d(tapped, trunk, 1) for _ in range(2))
        self.from_rays = nn.Conv2d(3, trunk, 1)
        self.mixers = nn.Sequential(_Mixer(trunk), _Mixer(trunk))
        self.coarse = conv_norm_relu(trunk, trunk, 3, 2)
        # Shuffles let a token draw what lies within its patch.
        self.to_middle = nn.Sequential(nn.Conv2d(trunk, 4 * 48, 1), nn.PixelShuffle(2))
        self.middle = conv_norm_relu(48, 48, 3)
        self.to_fine = nn.Sequential(nn.Conv2d(WIDTH, 16 * 8, 1), nn.PixelShuffle(4))
        self.stem = nn.Sequential(conv_norm_relu(3, 16, 4, 2), conv_norm_relu(16, width - 8, 3))
        self.planeseg = PlaneSeg((width, 48, trunk, trunk), width, in_pass=True, **planeseg)
        self.sharp_head = nn.Sequential(nn.Conv2d(width, 2 * 4, 3, padding=1), nn.PixelShuffle(2))
        smooth = 1 + 3 + layout.EMBEDDING
        self.smooth_head, self.direct_head = (nn.Conv2d(n, smooth, 1) for n in (width, trunk))
        for head in (self.smooth_head, self.direct_head):
            head.weight.data *= 0.2

    def forward(self, color: Tensor, rays: Tensor) -> Tensor:
        """RGB from 0 to 255 and (B, 2, H, W) rays, to the maps that `photo_grid` lists."""
        sharp, log_depth, normals, embedding, _ = self._maps(
            self.backbone(color / 255), color, rays
        )
        return torch.cat([sharp.sigmoid(), log_depth.exp(), normals, embedding], dim=1)

    def _maps(self, features: list[Tensor], color: Tensor, rays: Tensor) -> tuple[Tensor, ...]:
        tokens, summary = features
        rows, columns = tokens.shape[-2:]
        rays = functional.interpolate(rays, (rows, columns), mode="bilinear")
        across = (rays[:, :1, :, 1:] - rays[:, :1, :, :-1]).mean((2, 3), keepdim=True)
        down = (rays[:, 1:, 1:] - rays[:, 1:, :-1]).mean((2, 3), keepdim=True)
        zoom = -0.5 * torch.log(across * down * 400)  # 0 where a token spans 1/20 radian
        lens = torch.cat([3 * rays, 3 * zoom.expand_as(rays[:, :1])], dim=1)
        trunk = self.from_tokens(self.dropout(tokens)) + self.from_summary(self.dropout(summary))
        trunk = self.mixers(trunk + self.from_rays(lens))
        cells = (rows * layout.CELLS, columns * layout.CELLS)
        small = functional.interpolate(color, cells, mode="bilinear") / 64 - 2  # from -2 to 2
        stem = self.stem(small.contiguous(memory_format=torch.channels_last))
        fine = torch.cat([stem, self.to_fine(tokens[:, :WIDTH])], dim=1)
        middle = self.middle(self.to_middle(trunk))
        maps, coarse_edges = self.planeseg([fine, middle, trunk, self.coarse(trunk)])
        sharp = self.sharp_head(maps[0]).contiguous()
        smooth = self.smooth_head(maps[0]) + resize_like(self.direct_head(trunk), maps[0])
        smooth = resize_like(smooth.float(), sharp).contiguous()
        log_depth, normals, embedding = smooth.split([1, 3, layout.EMBEDDING], dim=1)
        # How large a thing looks gives its distance only in focal lengths.
        log_depth = 0.5 * log_depth + zoom + 1
        normals = torch.cat([normals[:, :2], normals[:, 2:] - 0.5], dim=1)
        normals = normals * (normals.square().sum(1, keepdim=True) + 1e-8).rsqrt()
        return sharp, log_depth, normals, embedding, coarse_edges

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """`labels`, `known`, `depth` and `normals` have the size of the output maps."""
        sharp, log_depth, normals, embedding, coarse_edges = self._maps(
            self.encode(batch), batch["color"].float(), batch["rays"]
        )
        labels = batch["labels"].long()
        known = batch["known"]
        planar = (labels > 0).float()
        edges = thin_edges(labels).float()
        trusted = (known & (labels > 0)).float()
        entropy = functional.binary_cross_entropy_with_logits
        # Most ignored pixels are at boundaries, so leaving them out would teach "no edge".
        edge_weight = (0.3 + 0.7 * known) * (batch["depth"] > 0) * (1 + 2 * edges)
        cosines = (normals * batch["normals"]).sum(dim=1)
        chords = (2.002 - 2 * cosines).sqrt()  # between unit normals, kept clear of the root's cusp
        plug_in = self.planeseg.losses(coarse_edges, labels, batch["depth"] > 0)
        return {
            "planarity": entropy(sharp[:, 0], planar, known.float()),
            "edge": entropy(sharp[:, 1], edges, edge_weight),
            **{f"coarse_{name}": 0.2 * loss for name, loss in plug_in.items()},
            **_depth_losses(log_depth[:, 0], batch["depth"], batch["to_scale"]),
            "normal": 2 * masked_mean(chords, trusted),
            "embedding": 2 * _pair_loss(embedding, labels, trusted),
        }


def _depth_losses(log_depth: Tensor, depth: Tensor, to_scale: Tensor) -> dict[str, Tensor]:
    """`to_scale` (B,) is false for rendered scenes, whose sizes no picture could tell."""
    log_depth = log_depth[:, ::2, ::2]
    depth = depth[:, ::2, ::2]
    valid = (depth > 0).float()
    error = log_depth - depth.clamp(min=1e-3).log()
    shift = (error * valid).sum((1, 2), keepdim=True) / valid.sum((1, 2), keepdim=True).clamp(min=1)
    slopes = []
    for step in (1, 4):  # cells between the two ends of a slope
        for axis in (1, 2):
            both_valid = valid[:, ::step, ::step].unfold(axis, 2, 1).prod(dim=-1)
            slopes.append(masked_mean(error[:, ::step, ::step].diff(dim=axis).abs(), both_valid))
    return {
        "depth": 3 * masked_mean(error.abs(), valid * to_scale[:, None, None]),
        "depth_shape": 3 * masked_mean((error - shift).abs(), valid),
        "depth_slope": 1.5 * torch.stack(slopes).sum(),
    }


def _pair_loss(embedding: Tensor, labels: Tensor, trusted: Tensor) -> Tensor:
    """Cross-entropy of "these two cells lie on one plane", over pairs of sampled cells."""
    labels = labels.flatten(1)
    trusted = trusted.flatten(1)
    areas = trusted.new_ones(len(labels), int(labels.max()) + 1).scatter_add(1, labels, trusted)
    odds = trusted * areas.gather(1, labels) ** -0.3 + 1e-9  # small planes get more than their area
    chosen = torch.multinomial(odds, _PAIRED_CELLS, replacement=True)
    points = embedding.flatten(2).gather(2, chosen[:, None].expand(-1, layout.EMBEDDING, -1))
    own = labels.gather(1, chosen)
    usable = trusted.gather(1, chosen)
    squares = (points**2).sum(1)
    distances = squares[:, None] + squares[..., None] - 2 * points.transpose(1, 2) @ points
    same = (own[:, None] == own[..., None]).float()
    # The limit keeps a wrong label from pulling without bound.
    logits = layout.SAME_PLANE - distances.clamp(max=20)
    weight = usable[:, None] * usable[..., None]
    return functional.binary_cross_entropy_with_logits(logits, same, weight)
