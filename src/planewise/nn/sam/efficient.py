"""The mask network: EfficientSAM, or PlaneSAM when it has the depth branch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.core.errors import check_choice
from planewise.geometry.features import DEPTH_CHANNELS
from planewise.nn.layers import normalised
from planewise.nn.sam import decoder
from planewise.nn.sam.encoder import EMBEDDING, ImageEncoder
from planewise.nn.sam.slim_decoder import SLIM_WIDTH, SkipEncoder, SlimDecoder, prompt_cues

# The authors' constants, in metres.
_DEPTH_MEAN = 0.473
_DEPTH_SPREAD = 0.189


class EfficientSam(nn.Module):
    """`size` is the width and height to which images are stretched. `depth` is "metres", as in the
    paper, or "features": the normals and relief that the `rgbd` model is shown. With `slim`, the
    decoder is ours and not the paper's."""

    def __init__(
        self,
        size: tuple[int, int] = (1024, 1024),
        fusion: str = "branch",
        depth: str = "metres",
        slim: bool = False,
    ) -> None:
        super().__init__()
        check_choice("fusion", fusion, ("branch", "channels", "none"))
        check_choice("depth input", depth, ("metres", "features"))
        self.size = size
        self.in_metres = depth == "metres"
        self.width = SLIM_WIDTH if slim else EMBEDDING
        self.reads_depth = fusion != "none"
        depth_channels = 1 if self.in_metres else DEPTH_CHANNELS
        self.image_encoder = ImageEncoder(fusion, depth_channels, self.width)
        self.prompt_encoder = decoder.PromptEncoder(self.width)
        self.skip_encoder = SkipEncoder(3 + self.reads_depth * depth_channels) if slim else None
        self.mask_decoder = SlimDecoder() if slim else decoder.MaskDecoder(self.width)

    def embed(self, color: Tensor, depth: Tensor | None) -> list[Tensor]:
        """(B, 3, H, W) RGB from 0 to 1 and its depth, of any size, to the image embedding and
        then any finer maps that the decoder reads."""
        color = normalised(self._stretched(color))
        images = [color]
        if depth is not None and self.reads_depth:
            depth = self._stretched(depth)
            depth = (depth - _DEPTH_MEAN) / _DEPTH_SPREAD if self.in_metres else depth
            images.append(depth)
        embedding = self.image_encoder(color, depth)
        if self.skip_encoder is None:
            return [embedding]
        image = torch.cat(images, dim=1).contiguous(memory_format=torch.channels_last)
        return [embedding, *self.skip_encoder(image, embedding)]

    def decode(
        self, features: list[Tensor], points: Tensor, kinds: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Prompts (B, P, 6, 2) in pixels of `size`, to three masks' logits and predicted IoUs."""
        prompts = self.prompt_encoder(points, kinds, self.size)
        positions = self.prompt_encoder.positions(features[0])
        if self.skip_encoder is None:
            return self.mask_decoder(features[0], positions, prompts)
        cues = prompt_cues(points, kinds, self.size)
        return self.mask_decoder(features, positions, prompts, cues)

    def forward(self, color: Tensor, depth: Tensor | None, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """(B, P, 4) boxes in the image's pixels, to logits (B, P, 3, H, W) and IoUs (B, P, 3)."""
        height, width = color.shape[-2:]
        boxes = boxes * boxes.new_tensor([self.size[0] / width, self.size[1] / height] * 2)
        logits, scores = self.decode(self.embed(color, depth), *box_prompts(boxes))
        resized = functional.interpolate(logits.flatten(0, 1), (height, width), mode="bicubic")
        return resized.unflatten(0, logits.shape[:2]), scores

    def _stretched(self, image: Tensor) -> Tensor:
        if image.shape[-2:] != self.size[::-1]:
            image = functional.interpolate(image, self.size[::-1], mode="bilinear")
        return image.contiguous(memory_format=torch.channels_last)


def box_prompts(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """(..., 4) boxes as padded points and their kinds. A box of -1 is an empty prompt."""
    kinds = boxes.new_tensor([decoder.TOP_LEFT, decoder.BOTTOM_RIGHT])
    return _padded(boxes.unflatten(-1, (2, 2)), kinds)


def point_prompts(points: Tensor) -> tuple[Tensor, Tensor]:
    """The same for (..., N, 2) points that lie on one plane, N being at most 6."""
    return _padded(points, points.new_tensor(decoder.FOREGROUND))


def _padded(points: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
    lacking = decoder.PROMPT_POINTS - points.shape[-2]
    absent = points[..., 0] < 0
    return (
        functional.pad(points.masked_fill(absent[..., None], -1), (0, 0, 0, lacking), value=-1),
        functional.pad(kinds.where(~absent, decoder.PADDING), (0, lacking), value=decoder.PADDING),
    )


def mask_losses(
    logits: Tensor, scores: Tensor, targets: Tensor, focal_weight: float
) -> dict[str, Tensor]:
    """(N, 3, h, w) logits against (N, h, w) targets from 0 to 1, with -1 where none is known.

    Each prompt is charged for the best of its three masks. All three learn to predict their IoU,
    which is what picks one of them at test time.
    """
    known = (targets >= 0)[:, None].float()
    targets = targets.clamp(min=0)[:, None]
    entropy = functional.binary_cross_entropy_with_logits(
        logits, targets.expand_as(logits), reduction="none"
    )
    chances = logits.sigmoid() * known
    pixels = (2, 3)
    counted = known.sum(pixels).clamp(min=1)
    focal = (entropy * (chances - targets) ** 2 * known).sum(pixels) / counted
    areas = targets.sum(pixels)
    dice = 1 - (2 * (chances * targets).sum(pixels) + 1e-6) / (chances.sum(pixels) + areas + 1e-6)
    best = (focal_weight * focal + dice).argmin(dim=1, keepdim=True)
    masks = (chances > 0.5).float()
    shared = (masks * targets).sum(pixels)
    iou = shared / (masks.sum(pixels) + areas - shared).clamp(min=1e-6)
    count = max(len(logits), 1)
    return {
        "focal": focal_weight * focal.gather(1, best).sum() / count,
        "dice": dice.gather(1, best).sum() / count,
        "iou": (scores - iou).square().mean(dim=1).sum() / count,
    }
