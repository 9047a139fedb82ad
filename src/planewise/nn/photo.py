"""The `photo` network: a frozen DINOv2, the PlaneSeg plug-in, and a head for each map."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.core.errors import check_choice
from planewise.geometry import photo_grid as layout
from planewise.nn.devices import brain_floats
from planewise.nn.dinov2 import TAPPED, WIDTHS, Dinov2
from planewise.nn.layers import attend, conv_norm_relu, load_backbone, masked_mean, resize_like
from planewise.nn.network import Batch, Network
from planewise.nn.photo_losses import class_losses, depth_losses, pair_loss
from planewise.nn.planeseg import PlaneSeg
from planewise.nn.rgbd import thin_edges

_SKY = layout.CLASSES.index("sky")
_ROOM_RANK = 128  # dimensions of the backbone's last tokens that rooms are taken to fill


class _Maps(NamedTuple):
    sharp: Tensor  # (B, 2, h, w) logits of planarity and edge
    log_depth: Tensor
    normals: Tensor
    embedding: Tensor
    classes: Tensor | None  # logits
    coarse_edges: Tensor | None  # the plug-in's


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


class _Strangeness(nn.Module):
    """A linear autoencoder of the tokens of rooms. What it cannot restore is unlike any room."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.zeros(width))
        self.restore = nn.Sequential(
            nn.Conv2d(width, _ROOM_RANK, 1, bias=False), nn.Conv2d(_ROOM_RANK, width, 1, bias=False)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, 1, h, w) share of each token's variance."""
        centred = tokens - self.mean.detach()[:, None, None]
        lost = (centred - self.restore(centred)).square().sum(1, keepdim=True)
        return lost / centred.square().sum(1, keepdim=True)

    def loss(self, tokens: Tensor, is_room: Tensor) -> Tensor:
        tokens = tokens[:, :, ::2, ::2]
        off_centre = (tokens.mean((2, 3)) - self.mean).square().mean(1)
        return masked_mean(self(tokens).mean((1, 2, 3)) + off_centre, is_room.float())


class PhotoNetwork(Network):
    graph_inputs: ClassVar = {"color": 3, "rays": 2}
    graph_side = 4 * layout.PATCH
    size = (24 * layout.PATCH, 18 * layout.PATCH)

    def __init__(
        self,
        backbone: str = "dinov2-base",
        trunk: int = 192,
        width: int = 48,
        classes: bool = True,
        **planeseg: Any,
    ) -> None:
        super().__init__()
        check_choice("backbone", backbone, WIDTHS)
        self.settings = {"backbone": backbone, "trunk": trunk, "width": width, "classes": classes}
        self.settings |= planeseg
        self.token_width = WIDTHS[backbone]
        self.backbone = load_backbone(Dinov2(self.token_width), backbone)
        self.freeze_backbone()
        tapped = self.token_width * len(TAPPED)
        self.dropout = nn.Dropout2d(0.15)  # a few hundred rooms are soon learnt by heart
        self.from_tokens, self.from_summary = (nn.Conv2d(tapped, trunk, 1) for _ in range(2))
        self.from_rays = nn.Conv2d(3, trunk, 1)
        self.mixers = nn.Sequential(_Mixer(trunk), _Mixer(trunk))
        self.coarse = conv_norm_relu(trunk, trunk, 3, 2)
        # Shuffles let a token draw what lies within its patch.
        self.to_middle = nn.Sequential(nn.Conv2d(trunk, 4 * 48, 1), nn.PixelShuffle(2))
        self.middle = conv_norm_relu(48, 48, 3)
        self.to_fine = nn.Sequential(nn.Conv2d(self.token_width, 16 * 8, 1), nn.PixelShuffle(4))
        self.stem = nn.Sequential(conv_norm_relu(3, 16, 4, 2), conv_norm_relu(16, width - 8, 3))
        self.planeseg = PlaneSeg((width, 48, trunk, trunk), width, in_pass=True, **planeseg)
        self.sharp_head = nn.Sequential(nn.Conv2d(width, 2 * 4, 3, padding=1), nn.PixelShuffle(2))
        smooth = 1 + 3 + layout.EMBEDDING
        self.smooth_head, self.direct_head = (nn.Conv2d(n, smooth, 1) for n in (width, trunk))
        for head in (self.smooth_head, self.direct_head):
            head.weight.data *= 0.2
        if classes:
            count = len(layout.CLASSES)
            self.class_head = nn.Sequential(nn.Conv2d(width, count * 4, 1), nn.PixelShuffle(2))
            self.direct_class_head = nn.Conv2d(trunk, count, 1)
            self.strangeness = _Strangeness(self.token_width)

    def forward(self, color: Tensor, rays: Tensor) -> Tensor:
        """RGB from 0 to 255 and (B, 2, H, W) rays, to the maps that `photo_grid` lists."""
        tokens, summary = self.backbone(color / 255)
        maps = self._maps(tokens, summary, color, rays)
        channels = [maps.sharp.sigmoid(), maps.log_depth.exp(), maps.normals, maps.embedding]
        if maps.classes is not None:
            strangeness = self.strangeness(tokens[:, -self.token_width :])
            channels += [maps.classes.softmax(dim=1), resize_like(strangeness, maps.sharp)]
        return torch.cat(channels, dim=1)

    def _maps(self, tokens: Tensor, summary: Tensor, color: Tensor, rays: Tensor) -> _Maps:
        rows, columns = tokens.shape[-2:]
        rays = functional.interpolate(rays, (rows, columns), mode="bilinear")
        across = (rays[:, :1, :, 1:] - rays[:, :1, :, :-1]).mean((2, 3), keepdim=True)
        down = (rays[:, 1:, 1:] - rays[:, 1:, :-1]).mean((2, 3), keepdim=True)
        zoom = -0.5 * torch.log(across * down * 400)  # 0 where a token spans 1/20 radian
        lens = torch.cat([3 * rays, 3 * zoom.expand_as(rays[:, :1])], dim=1)
        cells = (rows * layout.CELLS, columns * layout.CELLS)
        small = functional.interpolate(color, cells, mode="bilinear") / 64 - 2  # from -2 to 2
        with brain_floats(color.device.type, self.training):
            trunk, finest, coarse_edges = self._decode(tokens, summary, lens, small)
        trunk = trunk.float()
        finest = finest.float()
        sharp = self.sharp_head(finest).contiguous()
        smooth = self.smooth_head(finest) + resize_like(self.direct_head(trunk), finest)
        smooth = resize_like(smooth.float(), sharp).contiguous()
        log_depth, normals, embedding = smooth.split([1, 3, layout.EMBEDDING], dim=1)
        # How large a thing looks gives its distance only in focal lengths.
        log_depth = 0.5 * log_depth + zoom + 1
        normals = torch.cat([normals[:, :2], normals[:, 2:] - 0.5], dim=1)
        normals = normals * (normals.square().sum(1, keepdim=True) + 1e-8).rsqrt()
        classes = None
        if self.settings["classes"]:
            classes = self.class_head(finest) + resize_like(self.direct_class_head(trunk), sharp)
        return _Maps(sharp, log_depth, normals, embedding, classes, coarse_edges)

    def _decode(
        self, tokens: Tensor, summary: Tensor, lens: Tensor, color: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Features for each token and for each 2×2 cells, and the plug-in's edge logits."""
        trunk = self.from_tokens(self.dropout(tokens)) + self.from_summary(self.dropout(summary))
        trunk = self.mixers(trunk + self.from_rays(lens))
        stem = self.stem(color.contiguous(memory_format=torch.channels_last))
        fine = torch.cat([stem, self.to_fine(tokens[:, : self.token_width])], dim=1)
        middle = self.middle(self.to_middle(trunk))
        maps, edges = self.planeseg([fine, middle, trunk, self.coarse(trunk)])
        return trunk, maps[0], None if edges is None else edges.float()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """All but `color` and `rays` have the size of the output maps."""
        tokens, summary = self.encode(batch)
        maps = self._maps(tokens, summary, batch["color"].float(), batch["rays"])
        labels = batch["labels"].long()
        known = batch["known"]
        planar = (labels > 0).float()
        edges = thin_edges(labels).float()
        trusted = (known & (labels > 0)).float()
        entropy = functional.binary_cross_entropy_with_logits
        # Most ignored pixels are at boundaries, so leaving them out would teach "no edge".
        edge_weight = (0.3 + 0.7 * known) * (batch["depth"] > 0) * (1 + 2 * edges)
        cosines = (maps.normals * batch["normals"]).sum(dim=1)
        chords = (2.002 - 2 * cosines).sqrt()  # between unit normals, kept clear of the root's cusp
        plug_in = self.planeseg.losses(maps.coarse_edges, labels, batch["depth"] > 0)
        losses = {
            "planarity": entropy(maps.sharp[:, 0], planar, known.float()),
            "edge": entropy(maps.sharp[:, 1], edges, edge_weight),
            **{f"coarse_{name}": 0.2 * loss for name, loss in plug_in.items()},
            **depth_losses(maps.log_depth[:, 0], batch["depth"], batch["to_scale"]),
            "normal": 2 * masked_mean(chords, trusted),
            "embedding": 2 * pair_loss(maps.embedding, labels, trusted),
        }
        if maps.classes is not None:
            weights = batch["class_weights"].float()
            classes = batch["classes"].long()
            losses |= class_losses(maps.classes, classes, weights)
            is_room = weights.flatten(1).any(dim=1) & (classes != _SKY).flatten(1).all(dim=1)
            last_tokens = tokens[:, -self.token_width :]
            losses["strangeness"] = self.strangeness.loss(last_tokens, is_room)
        return losses
