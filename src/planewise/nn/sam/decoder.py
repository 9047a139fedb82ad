"""EfficientSAM's prompt encoder and mask decoder. Names follow the authors'."""

import math

import torch
from torch import Tensor, nn

from planewise.nn.layers import attend

PROMPT_POINTS = 6
# The kinds of point.
PADDING = -1
FOREGROUND = 1
TOP_LEFT = 2
BOTTOM_RIGHT = 3
_HEAD_WIDTH = 32  # of the tokens' own attention
_MLP_RATIO = 8


class PromptEncoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.pe_layer = nn.Module()
        self.pe_layer.register_buffer(
            "positional_encoding_gaussian_matrix", torch.randn(2, width // 2)
        )
        self.invalid_points = nn.Embedding(1, width)
        self.point_embeddings = nn.Embedding(1, width)
        self.bbox_top_left_embeddings = nn.Embedding(1, width)
        self.bbox_bottom_right_embeddings = nn.Embedding(1, width)

    def forward(self, points: Tensor, kinds: Tensor, size: tuple[int, int]) -> Tensor:
        """(..., 6, 2) pixels of an image of `size` and their (..., 6) kinds, to (..., 6, width)."""
        encoded = self._encoded((points + 0.5) / points.new_tensor(size))
        for kind, embedding in (
            (PADDING, self.invalid_points),
            (FOREGROUND, self.point_embeddings),
            (TOP_LEFT, self.bbox_top_left_embeddings),
            (BOTTOM_RIGHT, self.bbox_bottom_right_embeddings),
        ):
            encoded = encoded + (kinds == kind)[..., None] * embedding.weight
        return encoded

    def positions(self, like: Tensor) -> Tensor:
        """(h·w, width) for the cells of a (..., h, w) map."""
        y, x = ((torch.arange(side, device=like.device) + 0.5) / side for side in like.shape[-2:])
        return self._encoded(torch.cartesian_prod(y, x).flip(1))

    def _encoded(self, shares: Tensor) -> Tensor:
        matrix = self.pe_layer.get_buffer("positional_encoding_gaussian_matrix")
        with torch.autocast(shares.device.type, enabled=False):  # 16 bits would blur the places
            angles = 2 * math.pi * (2 * shares - 1) @ matrix
        return torch.cat([angles.sin(), angles.cos()], dim=-1)


class Mlp(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(
                nn.Sequential(nn.Linear(hidden if index else inputs, hidden), nn.GELU())
                for index in range(depth)
            )
        )
        self.fc = nn.Linear(hidden, outputs)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fc(self.layers(tokens))


class _Attention(nn.Module):
    def __init__(self, width: int, narrowing: int = 2) -> None:
        super().__init__()
        inner = width // narrowing
        self.heads = width // _HEAD_WIDTH
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(width, inner) for _ in range(3))
        self.out_proj = nn.Linear(inner, width)

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """(B, P, tokens, width). An image that P prompts share has P = 1, and is projected once."""
        lead = (len(query), max(query.shape[1], key.shape[1]))
        parts = (self.q_proj(query), self.k_proj(key), self.v_proj(value))
        query, key, value = (part.expand(*lead, -1, -1).flatten(0, 1) for part in parts)
        return self.out_proj(attend(query, key, value, self.heads)).unflatten(0, lead)


class _TwoWayLayer(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.self_attn = _Attention(width, narrowing=1)
        self.mlp = Mlp(width, hidden, width, 1)
        self.cross_attn_token_to_image = _Attention(width)
        self.cross_attn_image_to_token = _Attention(width)
        self.norm1, self.norm2, self.norm3, self.norm4 = (nn.LayerNorm(width) for _ in range(4))

    def forward(
        self, tokens: Tensor, image: Tensor, prompts: Tensor, positions: Tensor
    ) -> tuple[Tensor, Tensor]:
        placed = image + positions
        tokens = self.norm1(tokens + self.self_attn(tokens, tokens, tokens))
        tokens = self.norm2(
            tokens + self.cross_attn_token_to_image(tokens + prompts, placed, image)
        )
        tokens = self.norm3(tokens + self.mlp(tokens))
        image = self.norm4(image + self.cross_attn_image_to_token(placed, tokens + prompts, tokens))
        return tokens, image


class TwoWayTransformer(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList([_TwoWayLayer(width, hidden), _TwoWayLayer(width, hidden)])
        self.final_attn_token_to_image = _Attention(width)
        self.norm_final_attn = nn.LayerNorm(width)

    def forward(self, prompts: Tensor, image: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        tokens, image = self.layers[0](prompts, image, prompts, positions)
        tokens, image = self.layers[1](tokens + prompts, image, prompts, positions)
        seen = self.final_attn_token_to_image(tokens + prompts, image + positions, image)
        return self.norm_final_attn(tokens + seen), image


class MaskDecoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.iou_token = nn.Embedding(1, width)
        self.mask_tokens = nn.Embedding(4, width)
        self.transformer = TwoWayTransformer(width, _MLP_RATIO * width)
        self.final_output_upscaling_layers = nn.Sequential(
            nn.Sequential(nn.ConvTranspose2d(width, 64, 2, 2), nn.GroupNorm(1, 64), nn.GELU()),
            nn.Sequential(nn.ConvTranspose2d(64, 32, 2, 2), nn.GELU()),
        )
        self.output_hypernetworks_mlps = nn.ModuleList(Mlp(width, width, 32, 2) for _ in range(4))
        self.iou_prediction_head = Mlp(width, width, 4, 2)

    def forward(
        self, embedding: Tensor, positions: Tensor, prompts: Tensor
    ) -> tuple[Tensor, Tensor]:
        """(B, C, h, w) and (B, P, 6, C), to logits (B, P, 3, 4h, 4w) and IoUs (B, P, 3)."""
        lead = prompts.shape[:2]
        width, rows, columns = embedding.shape[1:]
        outputs = torch.cat([self.iou_token.weight, self.mask_tokens.weight])
        prompts = torch.cat([outputs.expand(*lead, -1, -1), prompts], dim=2)
        image = embedding.permute(0, 2, 3, 1).flatten(1, 2)[:, None]
        tokens, image = self.transformer(prompts, image, positions)
        maps = image.reshape(-1, rows, columns, width).permute(0, 3, 1, 2)
        cells = self.final_output_upscaling_layers(maps).permute(0, 2, 3, 1).flatten(1, 2)
        # Mask token 0 is SAM's single-mask output, which PlaneSAM never uses.
        kernels = [self.output_hypernetworks_mlps[k](tokens[:, :, 1 + k]) for k in (1, 2, 3)]
        logits = (cells @ torch.stack(kernels, dim=3).flatten(0, 1)).transpose(1, 2)
        scores = self.iou_prediction_head(tokens[:, :, 0])[..., 1:]
        return logits.reshape(*lead, 3, 4 * rows, 4 * columns), scores
