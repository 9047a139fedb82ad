"""PlaneRCNN (Liu et al., 2019): planes are detected, and their masks refined together."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import paste_masks_in_image
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead

from planewise.nn.hosts.host import Found, Host
from planewise.nn.hosts.rcnn_heads import DepthDecoder, PlaneHeads
from planewise.nn.hosts.refinement import RefinementNetwork, refinement_loss
from planewise.nn.layers import masked_mean, resize_like
from planewise.nn.network import Batch
from planewise.nn.planeseg import PlaneSeg
from planewise.nn.targets import Targets, plane_targets

_FARTHEST = 10.0  # metres


class PlaneRcnn(Host):
    """`width` 256 gives the paper's heads and numbers of regions. A narrower model has fewer."""

    def __init__(
        self,
        backbone: str = "resnet18",
        size: Sequence[int] = (256, 192),
        width: int = 32,
        **planeseg: Any,
    ) -> None:
        super().__init__(backbone, size)
        self.settings = {"backbone": backbone, "size": list(size), "width": width, **planeseg}
        self.full = width >= 256
        scale = max(size) / 640
        self.planeseg = PlaneSeg(self.backbone.channels, width, **planeseg)
        self.first_level = 0 if self.full else 1  # that proposes regions
        sides = [(round(32 * 2**level * scale),) for level in range(self.first_level, 5)]
        ratios = (0.5, 1, 2) if self.full else (0.2, 0.5, 1, 2, 5)
        proposals = {"training": 100, "testing": 200}
        if self.full:
            proposals = {"training": 2000, "testing": 1000}
        self.rpn = RegionProposalNetwork(
            AnchorGenerator(sides, [ratios] * len(sides)),
            RPNHead(width, len(ratios)),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n=dict.fromkeys(("training", "testing"), 6000 if self.full else 100),
            post_nms_top_n=proposals,
            nms_thresh=0.7,
        )
        self.heads = PlaneHeads(width, 4 * width, 200 if self.full else 48, scale)
        self.depth_decoder = DepthDecoder(width, fine=self.full)
        self.refinement = RefinementNetwork(32 if self.full else 8)
        self.refined_stride = 2.5 if self.full else 4

    def _features(
        self, batch: Batch, targets: Targets | None
    ) -> tuple[dict[str, Tensor], list[Tensor], Tensor, Tensor | None, dict[str, Tensor]]:
        """The pyramid, the proposals, the decoder's depth, the edge logits and the RPN's losses."""
        color = batch["color"]
        levels, edges = self.planeseg(self.encode(batch))
        levels.append(levels[-1][..., ::2, ::2])
        maps = {str(index): level.contiguous() for index, level in enumerate(levels)}
        images = ImageList(color, [color.shape[-2:]] * len(color))
        proposals, losses = self.rpn(images, dict(list(maps.items())[self.first_level :]), targets)
        return maps, proposals, self.depth_decoder(levels, color), edges, losses

    def _planes(
        self, maps: dict[str, Tensor], proposals: Tensor, depth: Tensor, batch: Batch, most: int
    ) -> tuple[Found, Tensor, Tensor]:
        """For a batch of one: the planes, with refined logits for shares; their masks before
        refinement; and the composite depth."""
        boxes, scores, normals, masks = self.heads.detect(
            maps, batch["rays"], proposals, most, lenient=self.training
        )
        shape = [max(4, 4 * round(side / self.refined_stride / 4)) for side in depth.shape]
        scale = boxes.new_tensor([shape[1] / depth.shape[1], shape[0] / depth.shape[0]] * 2)
        masks = paste_masks_in_image(masks.detach(), boxes.detach() * scale, shape)[:, 0]
        if not self.training:  # the boxes of two pieces of one plane may overlap too little for NMS
            kept = _not_repeated(masks > 0.5)
            scores = scores[kept]
            normals = normals[kept]
            masks = masks[kept]
        images = torch.cat([batch["color"].float(), batch["rays"], depth[None, None]], dim=1)
        color, rays, (small,) = functional.interpolate(images, shape, mode="bilinear")[0].split(3)

        facing = (normals @ rays.flatten(1)).unflatten(1, shape)
        offsets = -(masks * facing * small).sum((1, 2)) / masks.sum((1, 2)).clamp(min=1e-4)
        offsets = offsets.clamp(min=0.05)
        planar = (offsets[:, None, None] / (-facing).clamp(min=1e-3)).clamp(max=_FARTHEST)
        composite = small  # the nearest plane's depth, and the decoder's where there is none
        logits = torch.zeros_like(small)[None]
        if len(masks):
            nearest = planar.where(masks > 0.5, torch.inf).amin(dim=0)
            composite = nearest.where((masks > 0.5).any(dim=0), small)
            logits = self.refinement(color, small.detach(), masks, planar.detach()[:, None] * rays)
        return Found(logits, scores, depth, -normals / offsets[:, None]), masks, composite

    def predict(self, color: Tensor, rays: Tensor) -> Found:
        batch = {"color": color, "rays": rays}
        maps, proposals, depth, _, _ = self._features(batch, None)
        return self._planes(maps, proposals[0], depth[0], batch, self.heads.detections_per_img)[0]

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """`neighbour_points` (B, P, 3) and `neighbour_axis` (B, 3) describe a second view."""
        labels = batch["labels"].long()
        targets = plane_targets(batch["labels"])
        for target, image, planes in zip(targets, labels, batch["planes"], strict=True):
            target["masks"] = (image == target["ids"][:, None, None]).byte()
            target["normals"] = planes[target["ids"], :3]
        maps, proposals, depth, edges, rpn = self._features(batch, targets)
        losses = {"objectness": rpn["loss_objectness"], "proposal": rpn["loss_rpn_box_reg"]}
        losses |= self.heads.losses(maps, batch["rays"], proposals, targets)
        losses["depth"] = masked_mean((depth - batch["depth"]).abs(), batch["depth"] > 1e-4)

        # Refinement and warping look at whole images, so one image of each batch gets them.
        index = int(batch["neighbour_points"].flatten(1).any(dim=1).byte().argmax())
        one = {key: batch[key][index : index + 1] for key in ("color", "rays")}
        own = {key: level[index : index + 1] for key, level in maps.items()}
        self.heads.eval()  # one image's regions must not set the norms' statistics
        most_planes = 29 if self.full else 10
        found, masks, composite = self._planes(
            own, proposals[index], depth[index], one, most_planes
        )
        self.heads.train(self.training)
        losses["refinement"] = 0 * losses["depth"]
        if len(masks):
            both = torch.stack([labels[index], batch["known"][index]])[None].float()
            true, known = functional.interpolate(both, masks.shape[1:], mode="nearest-exact")[0]
            losses["refinement"] = refinement_loss(found.shares, masks, true.long(), known > 0)
        points = batch["neighbour_points"][index]
        axis = batch["neighbour_axis"][index]
        losses["warping"] = warping_loss(composite, one["rays"], points, axis)
        return losses | self.planeseg.losses(edges, labels, batch["depth"] > 0)


def _not_repeated(masks: Tensor) -> Tensor:
    """(K,) whether over half of a mask lies outside the better ones that are kept."""
    taken = masks.new_zeros(masks.shape[1:])
    kept = masks.new_zeros(len(masks))
    for index, mask in enumerate(masks):
        kept[index] = 2 * (mask & taken).sum() < mask.sum()
        taken |= mask & kept[index]
    return kept


def warping_loss(depth: Tensor, rays: Tensor, points: Tensor, axis: Tensor) -> Tensor:
    """How far the predicted (h, w) depth is from what a second view measured, along that view's
    `axis`. Its (P, 3) `points` are in this view's frame; `rays` (1, 3, H, W) are evenly spaced."""
    first = rays[0, :2, 0, 0]
    last = rays[0, :2, -1, -1]
    sides = rays.new_tensor(rays.shape[:1:-1])
    places = (points[:, :2] / points[:, 2:].clamp(min=1e-4) - first) / (last - first)
    places = (2 * places - 1) * (sides - 1) / sides
    seen = (points[:, 2] > 1e-4) & (places.abs() < 1).all(dim=1)
    surface = resize_like(rays, depth) * depth
    sampled = functional.grid_sample(
        surface, places[None, None], padding_mode="border", align_corners=False
    )
    return masked_mean(((sampled[0, :, 0].T - points) @ axis).abs(), seen)
