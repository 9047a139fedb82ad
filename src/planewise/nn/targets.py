"""From label maps to what detectors are trained on."""

import torch
from torch import Tensor

Targets = list[dict[str, Tensor]]


def plane_targets(labels: Tensor) -> Targets:
    """For each (H, W) label map: its planes' `ids` and `boxes`, all of class 1."""
    targets = []
    for image in labels.long():
        count = int(image.max()) + 1
        rows = image.new_zeros(len(image), count).scatter_(1, image, 1).T
        columns = image.new_zeros(image.shape[1], count).scatter_(1, image.T, 1).T
        ids = rows[1:].any(dim=1).nonzero()[:, 0] + 1
        starts = [seen.argmax(dim=1) for seen in (columns, rows)]
        ends = [seen.shape[1] - seen.flip(1).argmax(dim=1) for seen in (columns, rows)]
        boxes = torch.stack([*starts, *ends], dim=1)[ids].float()
        targets.append({"ids": ids, "boxes": boxes, "labels": torch.ones_like(ids)})
    return targets
