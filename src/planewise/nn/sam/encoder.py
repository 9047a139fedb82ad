"""EfficientSAM's ViT-T image encoder, with PlaneSAM's depth branch. Names follow the authors'."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.nn.depth_branch import DepthBranchStage, Pointwise
from planewise.nn.layers import attend

PATCH = 16
WIDTH = 192
EMBEDDING = 256
_BLOCKS = 12
_HEADS = 3
_TRAINED_SIDE = 14


class _ChannelNorm(nn.LayerNorm):
    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH, 1e-6)
        self.norm2 = nn.LayerNorm(WIDTH, 1e-6)
        self.attn = nn.ModuleDict(
            {"qkv": nn.Linear(WIDTH, 3 * WIDTH), "proj": nn.Linear(WIDTH, WIDTH)}
        )
        self.mlp = nn.ModuleDict(
            {"fc1": nn.Linear(WIDTH, 4 * WIDTH), "fc2": nn.Linear(4 * WIDTH, WIDTH)}
        )

    def forward(self, maps: Tensor) -> Tensor:
        tokens = maps.permute(0, 2, 3, 1).flatten(1, 2)
        query, key, value = self.attn["qkv"](self.norm1(tokens)).chunk(3, dim=2)
        tokens = tokens + self.attn["proj"](attend(query, key, value, _HEADS))
        tokens = tokens + self.mlp["fc2"](functional.gelu(self.mlp["fc1"](self.norm2(tokens))))
        return tokens.unflatten(1, maps.shape[-2:]).permute(0, 3, 1, 2)


def _patches(channels: int) -> nn.ModuleDict:
    return nn.ModuleDict({"proj": nn.Conv2d(channels, WIDTH, PATCH, PATCH)})


def _placed(patches: Tensor, table: Tensor) -> Tensor:
    grid = table[:, 1:].unflatten(1, (_TRAINED_SIDE, _TRAINED_SIDE)).permute(0, 3, 1, 2)
    return patches + functional.interpolate(grid, patches.shape[-2:], mode="bicubic")


class ImageEncoder(nn.Module):
    """`fusion` is "branch" for PlaneSAM, "channels" for depth as more channels of the one patch
    embedding, and "none" for EfficientSAM."""

    def __init__(self, fusion: str, depth_channels: int, outputs: int = EMBEDDING) -> None:
        super().__init__()
        self.fusion = fusion
        self.patch_embed = _patches(3)
        self.pos_embed = nn.Parameter(torch.zeros(1, 1 + _TRAINED_SIDE**2, WIDTH))
        self.blocks = nn.ModuleList(_Block() for _ in range(_BLOCKS))
        self.neck = nn.Sequential(
            nn.Conv2d(WIDTH, outputs, 1, bias=False),
            _ChannelNorm(outputs, 1e-6),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            _ChannelNorm(outputs, 1e-6),
        )
        if fusion != "none":
            self.patch_embed_D = _patches(depth_channels)
        if fusion == "branch":
            self.pos_embed_D = nn.Parameter(torch.zeros_like(self.pos_embed))
            self.MPGs = nn.ModuleList(
                DepthBranchStage(WIDTH, WIDTH if index else None, layer=Pointwise)
                for index in range(_BLOCKS)
            )

    def forward(self, color: Tensor, depth: Tensor | None) -> Tensor:
        """Normalised (B, C, H, W) images to the (B, outputs, H/16, W/16) embedding."""
        maps = _placed(self.patch_embed["proj"](color), self.pos_embed)
        if self.fusion == "channels":
            maps = maps + self.patch_embed_D["proj"](depth)
        elif self.fusion == "branch":
            branch = _placed(self.patch_embed_D["proj"](depth), self.pos_embed_D)
        for index, block in enumerate(self.blocks):
            if self.fusion == "branch":
                branch = self.MPGs[index](maps, branch)
                maps = maps + branch
            maps = block(maps)
        return self.neck(maps)
