"""PlaneRCNN's heads: Mask R-CNN's, whose classes are anchor normals, and the depth decoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.roi_heads import RoIHeads, fastrcnn_loss, maskrcnn_loss
from torchvision.ops import MultiScaleRoIAlign, clip_boxes_to_image, nms, roi_align

from planewise.nn.layers import conv_norm_relu, resize_like
from planewise.nn.targets import Targets

# The authors' means of ScanNet's normals: x right, y forward, z up, pointing away from the camera.
_ANCHORS = (
    (-0.9192, 0.1282, -0.0120),
    (0.0186, 0.8950, 0.3132),
    (-0.0028, 0.4440, -0.8347),
    (0.9193, 0.1334, -0.0179),
    (-0.6042, 0.6867, 0.2610),
    (0.0097, 0.1625, 0.8836),
    (0.6270, 0.6712, 0.2511),
)
_CLASSES = 1 + len(_ANCHORS)
_LEVELS = ["0", "1", "2", "3"]
_BOX_SIDE = 7
_LENIENT_SCORE = 0.25
_LENIENT_OVERLAP = 0.45


class PlaneHeads(RoIHeads):
    """torchvision's matching and sampling of regions, around a plane's box, normal and mask."""

    anchors: Tensor

    def __init__(self, width: int, hidden: int, regions: int, scale: float) -> None:
        """`scale` is the image's size over the paper's."""
        canonical = round(224 * scale)
        box_pool, mask_pool = (
            MultiScaleRoIAlign(_LEVELS, side, 2 if scale >= 1 else 1, canonical_scale=canonical)
            for side in (_BOX_SIDE, 14)
        )
        body = nn.Sequential(
            nn.Flatten(),
            *(nn.Linear((width + width // 4) * _BOX_SIDE**2, hidden), nn.BatchNorm1d(hidden)),
            *(nn.ReLU(), nn.Linear(hidden, hidden), nn.BatchNorm1d(hidden), nn.ReLU()),
        )
        super().__init__(
            box_pool,
            body,
            nn.Linear(hidden, _CLASSES * (1 + 4 + 3)),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=regions,
            positive_fraction=0.33,
            bbox_reg_weights=(10, 10, 5, 5),
            score_thresh=0.5,
            nms_thresh=0.3,
            detections_per_img=100,
            mask_roi_pool=mask_pool,
            mask_head=MaskRCNNHeads(width, [width] * 4, 1, nn.BatchNorm2d),
            mask_predictor=MaskRCNNPredictor(width, width, _CLASSES),
        )
        self.box_predictor.weight.data *= 0.1
        self.coordinates = nn.Conv2d(3, width // 4, 1)
        x, forward, up = torch.tensor(_ANCHORS).T
        self.register_buffer("anchors", -torch.stack([x, -up, forward], dim=1), persistent=False)

    def losses(
        self, maps: dict[str, Tensor], rays: Tensor, proposals: list[Tensor], targets: Targets
    ) -> dict[str, Tensor]:
        """Each target has `boxes`, `masks` and unit `normals`."""
        for target in targets:
            target["labels"] = 1 + (target["normals"][:, None] - self.anchors).norm(dim=2).argmin(1)
        regions, matched, classes, moves = self.select_training_samples(proposals, targets)
        logits, deltas, residuals = self._describe(maps, rays, regions)
        class_loss, box_loss = fastrcnn_loss(logits, deltas.flatten(1), classes, moves)

        positive = [own > 0 for own in classes]
        all_classes = torch.cat(classes)
        regions = [boxes[kept] for boxes, kept in zip(regions, positive, strict=True)]
        matched = [planes[kept] for planes, kept in zip(matched, positive, strict=True)]
        own = all_classes[all_classes > 0]
        normals = torch.cat([t["normals"][m] for t, m in zip(targets, matched, strict=True)])
        found = residuals[all_classes > 0, own] + self.anchors[own - 1]
        masks, labels = ([target[key] for target in targets] for key in ("masks", "labels"))
        return {
            "class": class_loss,
            "box": box_loss,
            "normal": functional.smooth_l1_loss(found, normals, reduction="sum") / max(len(own), 1),
            "mask": maskrcnn_loss(
                self._masks(maps, rays, regions), regions, masks, labels, matched
            ),
        }

    def detect(
        self, maps: dict[str, Tensor], rays: Tensor, proposals: Tensor, most: int, lenient: bool
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """One image's boxes (K, 4), scores (K,), unit normals (K, 3) and masks (K, 1, 28, 28).

        `lenient` keeps more, so that the refinement has something to learn from early on.
        """
        least = _LENIENT_SCORE if lenient else self.score_thresh
        overlap = _LENIENT_OVERLAP if lenient else self.nms_thresh
        logits, deltas, residuals = self._describe(maps, rays, [proposals])
        chances = logits.softmax(dim=1)
        rows = torch.arange(len(logits), device=logits.device)
        classes = 1 + chances[:, 1:].argmax(dim=1)
        scores = 1 - chances[:, 0]
        boxes = self.box_coder.decode_single(deltas[rows, classes], proposals)
        boxes = clip_boxes_to_image(boxes, rays.shape[-2:])
        rows = rows[(scores > least) & (boxes[:, 2:] - boxes[:, :2] > 1).all(dim=1)]
        rows = rows[nms(boxes[rows], scores[rows], overlap)[:most]]
        classes = classes[rows]
        normals = functional.normalize(self.anchors[classes - 1] + residuals[rows, classes])
        masks = self._masks(maps, rays, [boxes[rows]])[torch.arange(len(rows)), classes, None]
        return boxes[rows], scores[rows], normals, masks.sigmoid()

    def _describe(
        self, maps: dict[str, Tensor], rays: Tensor, regions: list[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        pooled = self.box_roi_pool(maps, regions, [rays.shape[-2:]] * len(rays))
        places = self.coordinates(10 * roi_align(rays, regions, _BOX_SIDE, sampling_ratio=1))
        outputs = self.box_predictor(self.box_head(torch.cat([pooled, places], dim=1)))
        logits, deltas, residuals = outputs.unflatten(1, (_CLASSES, -1)).split([1, 4, 3], dim=2)
        return logits[..., 0], deltas, residuals

    def _masks(self, maps: dict[str, Tensor], rays: Tensor, regions: list[Tensor]) -> Tensor:
        pooled = self.mask_roi_pool(maps, regions, [rays.shape[-2:]] * len(rays))
        pooled = pooled.contiguous(memory_format=torch.channels_last)
        return self.mask_predictor(self.mask_head(pooled))


class DepthDecoder(nn.Module):
    """From P6 down to P2. The paper's goes on to stride 2; `fine` off stops at P2's."""

    def __init__(self, width: int, fine: bool) -> None:
        super().__init__()
        inner = width // 2
        self.fine = fine
        self.laterals = nn.ModuleList(conv_norm_relu(width, inner, 3) for _ in range(5))
        # Each step reads its lateral and the step before, which the coarsest level lacks.
        widths = [(2 * inner, inner // 2), *[(2 * inner, inner)] * 3, (inner, inner)]
        self.steps = nn.ModuleList(conv_norm_relu(inputs, outputs, 3) for inputs, outputs in widths)
        self.head = nn.Conv2d(inner // 2, 1, 3, padding=1)

    def forward(self, maps: Sequence[Tensor], image: Tensor) -> Tensor:
        """(B, H, W) metres at the size of `image`."""
        running: list[Tensor] = []
        for level in reversed(range(len(maps))):
            joined = torch.cat([self.laterals[level](maps[level]), *running], dim=1)
            if level:
                joined = functional.interpolate(joined, maps[level - 1].shape[-2:])
            elif self.fine:
                joined = functional.interpolate(joined, scale_factor=2)
            running = [self.steps[level](joined)]
        return resize_like(self.head(running[0]).contiguous() + 2.5, image)[:, 0]  # a room's depth
