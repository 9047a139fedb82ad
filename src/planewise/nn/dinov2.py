"""DINOv2-small, under the weight names of its Hugging Face checkpoint."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.geometry.photo_grid import PATCH
from planewise.nn.layers import attend, normalised

WIDTH = 384
TAPPED = (4, 7, 9, 11)  # the blocks whose output is used
_HEADS = 6
_TRAINED_SIDE = 37


def _named(**members: nn.Module | nn.Parameter) -> nn.Module:
    module = nn.Module()
    for name, member in members.items():
        setattr(module, name, member)
    return module


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH, 1e-6)
        self.norm2 = nn.LayerNorm(WIDTH, 1e-6)
        projections = {name: nn.Linear(WIDTH, WIDTH) for name in ("query", "key", "value")}
        self.attention = _named(
            attention=nn.ModuleDict(projections), output=_named(dense=nn.Linear(WIDTH, WIDTH))
        )
        self.mlp = nn.ModuleDict(
            {"fc1": nn.Linear(WIDTH, 4 * WIDTH), "fc2": nn.Linear(4 * WIDTH, WIDTH)}
        )
        self.layer_scale1 = nn.ParameterDict({"lambda1": torch.ones(WIDTH)})
        self.layer_scale2 = nn.ParameterDict({"lambda1": torch.ones(WIDTH)})

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        part = self.attention.get_submodule
        query, key, value = (
            part(f"attention.{name}")(normed) for name in ("query", "key", "value")
        )
        mixed = part("output.dense")(attend(query, key, value, _HEADS))
        tokens = tokens + self.layer_scale1["lambda1"] * mixed
        hidden = functional.gelu(self.mlp["fc1"](self.norm2(tokens)))
        return tokens + self.layer_scale2["lambda1"] * self.mlp["fc2"](hidden)


class Dinov2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embeddings = _named(
            cls_token=nn.Parameter(torch.zeros(1, 1, WIDTH)),
            position_embeddings=nn.Parameter(torch.zeros(1, 1 + _TRAINED_SIDE**2, WIDTH)),
            patch_embeddings=_named(projection=nn.Conv2d(3, WIDTH, PATCH, PATCH)),
        )
        self.encoder = nn.ModuleDict({"layer": nn.Sequential(*(_Block() for _ in range(12)))})

    def forward(self, color: Tensor) -> list[Tensor]:
        """(B, 3, H, W) RGB from 0 to 1, to the tapped blocks' normalised tokens side by side:
        the patches' (B, 1536, H/14, W/14) and the class token's (B, 1536, 1, 1)."""
        own = self.embeddings.get_parameter
        patches = self.embeddings.get_submodule("patch_embeddings.projection")(normalised(color))
        rows, columns = patches.shape[-2:]
        table = own("position_embeddings")
        grid = table[:, 1:].reshape(1, _TRAINED_SIDE, _TRAINED_SIDE, WIDTH).permute(0, 3, 1, 2)
        patches = patches + functional.interpolate(grid, (rows, columns), mode="bicubic")
        first = (own("cls_token") + table[:, :1]).expand(patches.shape[0], -1, -1)
        tokens = torch.cat([first, patches.flatten(2).transpose(1, 2)], dim=1)
        tapped = []
        for index, block in enumerate(self.encoder["layer"].children()):
            tokens = block(tokens)
            if index in TAPPED:
                tapped.append(functional.layer_norm(tokens, [WIDTH], eps=1e-6))
        joined = torch.cat(tapped, dim=2)
        maps = joined[:, 1:].reshape(-1, rows, columns, WIDTH * len(TAPPED)).permute(0, 3, 1, 2)
        return [maps, joined[:, 0, :, None, None]]
