"""The automatic masks of SAM or SAM 2, on which PlaneSAM is pretrained."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import masks_to_boxes, nms
from transformers import AutoConfig, Sam2Model, SamModel
from transformers.utils import logging

from planewise.core.errors import PlanewiseError
from planewise.nn.devices import brain_floats
from planewise.nn.layers import normalised

LEAST_AREA = 0.003  # of the image; the paper drops small masks but gives no threshold
_SIDE = 1024
_POINTS_PER_BATCH = 16
_DUPLICATE = 0.7


class _Teacher(NamedTuple):
    network: Any  # the class
    stretches: bool  # whether it learnt from stretched images, and not from padded ones
    least_iou: float
    least_stability: float


_SAM = _Teacher(SamModel, False, 0.88, 0.95)  # the defaults of its own mask generator
_SAM_2 = _Teacher(Sam2Model, True, 0.7, 0.85)  # its defaults keep few masks of a soft indoor frame
_TEACHERS = {"sam": _SAM, "sam2": _SAM_2, "sam2_video": _SAM_2}


class AutomaticMasks:
    """Prompts SAM with a square grid of points, `points` along a side."""

    def __init__(self, model: str, points: int, device: str) -> None:
        logging.disable_progress_bar()
        logging.set_verbosity_error()  # SAM 2's files also hold its parts for video
        try:
            self._teacher = _TEACHERS[AutoConfig.from_pretrained(model).model_type]
            network = self._teacher.network.from_pretrained(model, use_safetensors=True)
        except (OSError, KeyError, ValueError) as error:
            raise PlanewiseError(
                f"{model}: not a SAM model that can be read or downloaded; give a Hugging Face "
                "name such as facebook/sam2.1-hiera-tiny, or a folder with its files"
            ) from error
        self.network = network.to(device).eval()
        self.device = device
        steps = (torch.arange(points) + 0.5) / points
        self.grid = torch.cartesian_prod(steps, steps).to(device)

    @torch.inference_mode()
    def __call__(self, color: np.ndarray) -> np.ndarray:
        """(H, W, 3) RGB uint8 to (M, H, W) bool masks, the most confident first."""
        shape = color.shape[:2]
        height, width = (max(4, round(side * _SIDE / max(shape))) for side in shape)
        if self._teacher.stretches:
            height = _SIDE
            width = _SIDE
        image = normalised(torch.tensor(color, device=self.device).permute(2, 0, 1)[None] / 255)
        image = functional.interpolate(image, (height, width), mode="bilinear", antialias=True)
        padded = functional.pad(image, (0, _SIDE - width, 0, _SIDE - height))
        points = self.grid * self.grid.new_tensor([width, height])
        with brain_floats(self.device):
            embedding = self.network.get_image_embeddings(padded)
            found = [
                self._confident(embedding, batch, height // 4, width // 4)
                for batch in points.split(_POINTS_PER_BATCH)
            ]
        logits, scores = (torch.cat(parts) for parts in zip(*found, strict=True))
        kept = logits[nms(masks_to_boxes(logits > 0), scores, _DUPLICATE)]
        masks = [
            functional.interpolate(mask[None, None], shape, mode="bilinear") > 0 for mask in kept
        ]
        return np.array([mask[0, 0].cpu().numpy() for mask in masks], bool).reshape(-1, *shape)

    def _confident(
        self, embedding: Tensor | list[Tensor], points: Tensor, rows: int, columns: int
    ) -> tuple[Tensor, Tensor]:
        output = self.network(image_embeddings=embedding, input_points=points[None, :, None])
        logits = output.pred_masks.flatten(0, 2)[:, :rows, :columns].float()
        scores = output.iou_scores.flatten().float()
        tight, loose = ((logits > level).sum((1, 2)) for level in (1, -1))
        kept = scores > self._teacher.least_iou
        kept &= tight > self._teacher.least_stability * loose
        kept &= tight >= LEAST_AREA * rows * columns
        return logits[kept], scores[kept]
