"""Mirroring and turning batches of `rgbd` inputs, so that a sample seen before looks new."""

import torch

from planewise.geometry.features import ZERO
from planewise.nn.network import Batch

_QUARTER_TURNS = (0.78, 0.095, 0.03, 0.095)  # shares of 0 to 3, as a phone stores its frames
_COLOR_DROPOUT = 0.33
_NORMAL = 1  # the depth channel of the normal's x; y follows
_X = 0
_Y = 1


def varied(batch: Batch) -> Batch:
    """Mirror half the samples, turn some, swap the colours and drop some. Alters `batch`."""
    count = len(batch["color"])
    quarters = torch.multinomial(torch.tensor(_QUARTER_TURNS), count, replacement=True)
    mirrored = torch.rand(count) < 0.5
    # An odd turn is a transposition and a flip, and half a turn is two flips.
    _transpose(batch, quarters % 2 == 1)
    _flip(batch, (quarters == 1) | (quarters == 2), _Y)
    _flip(batch, (quarters >= 2) ^ mirrored, _X)
    batch["color"] = batch["color"][:, torch.randperm(3).tolist()]
    batch["color"][_rows(batch, torch.rand(count) < _COLOR_DROPOUT)] = ZERO
    return batch


def _rows(batch: Batch, chosen: torch.Tensor) -> torch.Tensor:
    return chosen.nonzero()[:, 0].to(batch["color"].device, non_blocking=True)


def _transpose(batch: Batch, chosen: torch.Tensor) -> None:
    rows = _rows(batch, chosen)
    for name, whole in batch.items():
        part = whole[rows] if name == "up" else whole[rows].transpose(-1, -2)
        if name in ("up", "depth"):
            x = _NORMAL if name == "depth" else 0
            part[:, x : x + 2] = part[:, x : x + 2].flip(1)
        whole[rows] = part


def _flip(batch: Batch, chosen: torch.Tensor, axis: int) -> None:
    rows = _rows(batch, chosen)
    for name, whole in batch.items():
        part = whole[rows]
        if name == "up":
            part[:, axis] *= -1
        else:
            part = part.flip(-1 - axis)
        if name == "depth":
            normal = part[:, _NORMAL + axis]
            normal.copy_((2 * ZERO - normal.short()).clamp(max=255))
        whole[rows] = part
