"""DINOv2, under the weight names of its Hugging Face checkpoints."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.geometry.photo_grid import PATCH
from planewise.nn.layers import attend, normalised

WIDTHS = {"dinov2-small": 384, "dinov2-base": 768}
TAPPED = (4, 7, 9, 11)  # the blocks whose output is used
_HEAD_WIDTH = 64
_TRAINED_SIDE = 37


def _named(**members: nn.Module | nn.Parameter) -> nn.Module:
    module = nn.Module()
    for name, member in members.items():
        setattr(module, name, member)
    return module


def _bicubic(length: int, like: Tensor) -> Tensor:
    """The matrix that resizes one side of the position table. ONNX Runtime multiplies by two of
    these many times as fast as it resizes the table."""
    identity = torch.eye(_TRAINED_SIDE, device=like.device)[None, None]
    return functional.interpolate(identity, (length, _TRAINED_SIDE), mode="bicubic")[0, 0]


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // _HEAD_WIDTH
        self.norm1 = nn.LayerNorm(width, 1e-6)
        self.norm2 = nn.LayerNorm(width, 1e-6)
        projections = {name: nn.Linear(width, width) for name in ("query", "key", "value")}
        self.attention = _named(
            attention=nn.ModuleDict(projections), output=_named(dense=nn.Linear(width, width))
        )
        self.mlp = nn.ModuleDict(
            {"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)}
        )
        self.layer_scale1 = nn.ParameterDict({"lambda1": torch.ones(width)})
        self.layer_scale2 = nn.ParameterDict({"lambda1": torch.ones(width)})

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        part = self.attention.get_submodule
        query, key, value = (
            part(f"attention.{name}")(normed) for name in ("query", "key", "value")
        )
        mixed = part("output.dense")(attend(query, key, value, self.heads))
        tokens = tokens + self.layer_scale1["lambda1"] * mixed
        hidden = functional.gelu(self.mlp["fc1"](self.norm2(tokens)))
        return tokens + self.layer_scale2["lambda1"] * self.mlp["fc2"](hidden)


class Dinov2(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.embeddings = _named(
            cls_token=nn.Parameter(torch.zeros(1, 1, width)),
            position_embeddings=nn.Parameter(torch.zeros(1, 1 + _TRAINED_SIDE**2, width)),
            patch_embeddings=_named(projection=nn.Conv2d(3, width, PATCH, PATCH)),
        )
        self.encoder = nn.ModuleDict({"layer": nn.Sequential(*(_Block(width) for _ in range(12)))})

    def forward(self, color: Tensor) -> list[Tensor]:
        """(B, 3, H, W) RGB from 0 to 1, to the tapped blocks' normalised tokens side by side:
        the patches' (B, 4·width, H/14, W/14) and the class token's (B, 4·width, 1, 1)."""
        width = self.width
        own = self.embeddings.get_parameter
        patches = self.embeddings.get_submodule("patch_embeddings.projection")(normalised(color))
        rows, columns = patches.shape[-2:]
        table = own("position_embeddings")
        grid = table[:, 1:].reshape(1, _TRAINED_SIDE, _TRAINED_SIDE, width).permute(0, 3, 1, 2)
        with torch.autocast(grid.device.type, enabled=False):
            positions = _bicubic(rows, grid) @ grid @ _bicubic(columns, grid).T
        patches = patches + positions
        first = (own("cls_token") + table[:, :1]).expand(patches.shape[0], -1, -1)
        tokens = torch.cat([first, patches.flatten(2).transpose(1, 2)], dim=1)
        tapped = []
        for index, block in enumerate(self.encoder["layer"].children()):
            tokens = block(tokens)
            if index in TAPPED:
                tapped.append(functional.layer_norm(tokens, [width], eps=1e-6))
        joined = torch.cat(tapped, dim=2)
        maps = joined[:, 1:].reshape(-1, rows, columns, width * len(TAPPED)).permute(0, 3, 1, 2)
        return [maps, joined[:, 0, :, None, None]]
