"""A mask decoder that learns from scratch on a CPU, and draws sharp masks from a small image.

It is SAM's at half the width, with two additions. Skip connections bring back the outlines that
patches of 16 pixels lose. And each prompt is also drawn on the image, as maps of cues, so that the
decoder need not first learn what its corners mean.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.nn.sam.decoder import FOREGROUND, TOP_LEFT, Mlp, TwoWayTransformer

SLIM_WIDTH = 128
_MASKS = 3
_EIGHTH_WIDTH = 48  # channels at an eighth of the image's resolution
_QUARTER_WIDTH = 24
_CUES = 8
_LEAST_HALF_SIDE = 3.0  # pixels, of a box
_CLICK_RADII = (0.025, 0.12)  # of the image's width


class SkipEncoder(nn.Module):
    """A few convolutions over the whole input, which every prompt shares."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.to_quarter = nn.Sequential(*_layer(inputs, 16, 2), *_layer(16, 32, 2))
        self.to_eighth = nn.Sequential(*_layer(32, _EIGHTH_WIDTH, 2))
        self.from_embedding = nn.Conv2d(SLIM_WIDTH, _EIGHTH_WIDTH, 1)
        self.eighth = nn.Sequential(*_layer(_EIGHTH_WIDTH, _EIGHTH_WIDTH))
        self.from_eighth = nn.Conv2d(_EIGHTH_WIDTH, 32, 1)
        self.quarter = nn.Sequential(*_layer(32, 32), nn.Conv2d(32, 2 * _QUARTER_WIDTH, 1))

    def forward(self, image: Tensor, embedding: Tensor) -> list[Tensor]:
        """Maps at an eighth and a quarter of the resolution of the (B, C, H, W) `image`."""
        quarter = self.to_quarter(image)
        eighth = self.eighth(self.to_eighth(quarter) + _doubled(self.from_embedding(embedding)))
        return [eighth, self.quarter(quarter + _doubled(self.from_eighth(eighth)))]


def _layer(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    size = 2 + stride  # so that each output lies in the middle of the cells that it stands for
    conv = nn.Conv2d(inputs, outputs, size, stride, 1, bias=False)
    return [conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2, mode="bilinear")


class SlimDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.output_tokens = nn.Embedding(1 + _MASKS, SLIM_WIDTH)  # the first predicts the IoUs
        self.from_cues = nn.Linear(_CUES, SLIM_WIDTH)
        self.from_focus = nn.Linear(SLIM_WIDTH, SLIM_WIDTH)
        self.transformer = TwoWayTransformer(SLIM_WIDTH, 3 * SLIM_WIDTH)
        self.to_eighth = nn.Linear(SLIM_WIDTH, 4 * _EIGHTH_WIDTH)
        self.to_quarter = nn.Linear(_EIGHTH_WIDTH, 4 * _QUARTER_WIDTH)
        self.kernels = Mlp(SLIM_WIDTH, SLIM_WIDTH, 2 * _QUARTER_WIDTH + _CUES, 2)
        self.iou_prediction_head = Mlp(SLIM_WIDTH, SLIM_WIDTH, _MASKS, 2)

    def forward(
        self, features: list[Tensor], positions: Tensor, prompts: Tensor, cues: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The embedding with its skips, prompts (B, P, 6, C) and their `prompt_cues`, to logits
        (B, P, 3, H/4, W/4) and IoUs (B, P, 3)."""
        embedding, eighth, quarter = (maps.permute(0, 2, 3, 1)[:, None] for maps in features)
        image = embedding.flatten(2, 3)  # (B, 1, cells, C)
        coarse_cues = functional.avg_pool2d(cues.flatten(0, 1), 4).unflatten(0, cues.shape[:2])
        coarse_cues = coarse_cues.flatten(3).transpose(2, 3)  # (B, P, cells, cues)
        focus = functional.normalize(coarse_cues[..., 0], p=1, dim=2) @ image[:, 0]
        outputs = self.output_tokens.weight + self.from_focus(focus)[:, :, None]
        tokens, image = self.transformer(
            torch.cat([outputs, prompts], dim=2), image + self.from_cues(coarse_cues), positions
        )

        skip, shared = quarter.chunk(2, dim=4)
        cells = image.unflatten(2, embedding.shape[2:4])
        cells = _upscaled(self.to_eighth(cells), eighth)
        cells = _upscaled(self.to_quarter(cells), skip)
        kernels = self.kernels(tokens[:, :, 1 : 1 + _MASKS])
        for_cells, for_shared, for_cues = kernels.split([_QUARTER_WIDTH] * 2 + [_CUES], dim=3)
        logits = (
            (cells.flatten(2, 3) @ for_cells.mT).mT.unflatten(3, cues.shape[3:])
            + torch.einsum("bpmc,bhwc->bpmhw", for_shared, shared[:, 0])
            + torch.einsum("bpmc,bpchw->bpmhw", for_cues, cues)
        )
        return logits, self.iou_prediction_head(tokens[:, :, 0])


def _upscaled(blocks: Tensor, skip: Tensor) -> Tensor:
    """(B, P, h, w, 4C) blocks of 2×2 cells and a (B, 1, 2h, 2w, C) map, to (B, P, 2h, 2w, C)."""
    cells = blocks.unflatten(4, (2, 2, -1)).transpose(3, 4).flatten(4, 5).flatten(2, 3)
    return functional.relu(cells + skip)


def prompt_cues(points: Tensor, kinds: Tensor, size: tuple[int, int]) -> Tensor:
    """Prompts (B, P, 6, 2) in pixels of `size` as (B, P, cues, H/4, W/4) maps.

    The first peaks in the middle of a box, or at the points. Every map is a product of a row and
    a column, which is cheap.
    """
    is_box = kinds[..., :1] == TOP_LEFT
    is_click = kinds == FOREGROUND
    profiles = []
    for axis, side in enumerate(size):
        places = torch.arange(1.5, side, 4, device=points.device)  # of the cells' middles
        first = points[..., :1, axis]
        last = points[..., 1:2, axis]
        across = (places - (first + last) / 2) / ((last - first + 1) / 2).clamp(_LEAST_HALF_SIDE)
        inside = 1 - across.abs()  # 0 at the box's sides
        even = torch.ones_like(across)
        slope = (across / 2).tanh()
        slopes = (even, slope) if axis else (slope, even)
        boxes = [(-2 * across**2).exp(), (4 * inside).sigmoid(), (24 * inside).sigmoid(), *slopes]
        distances = (places - points[..., axis, None]) / size[0]  # (B, P, 6, cells)
        clicks = [(-0.5 * (distances / radius) ** 2).exp() for radius in _CLICK_RADII]
        profiles.append((torch.stack(boxes, dim=2), torch.stack(clicks, dim=2)))
    (box_columns, click_columns), (box_rows, click_rows) = profiles
    box_maps = (box_rows * is_box[..., None])[..., None] * box_columns[..., None, :]
    click_rows = click_rows * is_click[:, :, None, :, None]
    click_maps = (click_rows.transpose(3, 4) @ click_columns).clamp(max=1)
    focus = box_maps[:, :, :1] + click_maps[:, :, :1]
    return torch.cat([focus, box_maps, click_maps], dim=2)
