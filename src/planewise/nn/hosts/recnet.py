"""PlaneRecNet (Xie et al., 2021): SOLOv2's masks, and a depth decoder that attends to them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import sigmoid_focal_loss

from planewise.nn.backbones import DeformableConv
from planewise.nn.hosts import solo
from planewise.nn.hosts.host import Found, Host
from planewise.nn.hosts.recnet_losses import depth_gradients, plane_normal_loss
from planewise.nn.layers import resize_like
from planewise.nn.network import Batch
from planewise.nn.planeseg import PlaneSeg
from planewise.nn.targets import plane_targets


class _BottomUp(nn.Module):
    """The host's own pyramid, which accumulates from fine to coarse."""

    def __init__(self, channels: Sequence[int], width: int, deformable: bool) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv2d(level, width, 1) for level in channels)
        self.smoothers = nn.ModuleList(
            DeformableConv(width, width, bias=True)
            if deformable and level >= 2
            else nn.Conv2d(width, width, 3, padding=1)
            for level in range(len(channels))
        )

    def forward(self, pyramid: Sequence[Tensor]) -> list[Tensor]:
        sums: list[Tensor] = []
        for lateral, level in zip(self.laterals, pyramid, strict=True):
            merged = lateral(level)
            if sums:
                merged = merged + resize_like(sums[-1], level)
            sums.append(merged)
        return [smooth(level).relu() for smooth, level in zip(self.smoothers, sums, strict=True)]


def _conv(inputs: int, outputs: int, enlarge: bool = False) -> nn.Sequential:
    return nn.Sequential(
        nn.Upsample(scale_factor=2) if enlarge else nn.Identity(),
        nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect"),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


class _DepthDecoder(nn.Module):
    def __init__(self, channels: Sequence[int], width: int, cells: int, fine: bool) -> None:
        super().__init__()
        half = width // 2
        self.prior = nn.Conv2d(cells, width, 1)
        self.top = nn.Sequential(
            nn.Conv2d(channels[3], width, 1), _conv(width, width), _conv(width, width, True)
        )
        self.attended = _conv(2 * width, half)
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(level, width, 1), _conv(width, half)) for level in channels[:3]
        )
        self.steps = nn.ModuleList(
            _conv(width, half if level else half // 2, fine or level > 0) for level in range(3)
        )
        self.head = nn.Conv2d(half // 2, 1, 3, padding=1, padding_mode="reflect")

    def forward(self, stages: Sequence[Tensor], masks: Tensor) -> Tensor:
        """C2 to C5 and every cell's soft mask at the size of C4, to (B, 1, h, w) metres."""
        features = self.top(stages[3])
        features = self.attended(torch.cat([features, features * self.prior(masks)], dim=1))
        for level in (2, 1, 0):
            joined = torch.cat([self.laterals[level](stages[level]), features], dim=1)
            features = self.steps[level](joined)
        return functional.softplus(self.head(features).contiguous() + 2.5)  # a room's depth


class PlaneRecNet(Host):
    """`width` 256 gives the paper's model. A frozen backbone cannot take deformable convolutions,
    so there they go into the pyramid's two coarsest levels."""

    def __init__(
        self,
        backbone: str = "resnet18",
        size: Sequence[int] = (256, 192),
        width: int = 48,
        **planeseg: Any,
    ) -> None:
        super().__init__(backbone, size)
        self.settings = {"backbone": backbone, "size": list(size), "width": width, **planeseg}
        self.full = width >= 256
        channels = self.backbone.channels
        self.grids = (40, 36, 24, 16) if self.full else (16, 14, 10, 7)
        if not self.frozen_backbone:
            for stage in (2, 3, 4):
                blocks = list(self.backbone.body.get_submodule(f"layer{stage}").children())
                for block in blocks[::3]:
                    conv = block.get_submodule("conv2")
                    block.conv2 = DeformableConv(conv.in_channels, conv.out_channels, conv.stride)  # type: ignore[arg-type]
        own: dict[str, Any] = {
            "multiscale": _BottomUp(channels, width, self.frozen_backbone),
            "bottleneck": True,
        }
        self.planeseg = PlaneSeg(channels, width, **own | planeseg)
        self.instance_head = solo.InstanceHead(width, width // 2, self.grids)
        self.mask_head = solo.MaskHead(width, width // 2)
        cells = sum(grid**2 for grid in self.grids)
        self.depth_decoder = _DepthDecoder(channels, width if self.full else 32, cells, self.full)

    def _outputs(self, batch: Batch) -> tuple[list[Tensor], Tensor, Tensor, Tensor, Tensor | None]:
        """Category logits, kernels, mask features, depth and edge logits."""
        stages = self.encode(batch)
        pyramid, edges = self.planeseg(stages)
        categories, kernels = self.instance_head(pyramid)
        features = self.mask_head(pyramid)
        with torch.no_grad():
            # A bilinear quarter reads only the middle 2×2 of each 4×4, so the rest is left out.
            blocks = features.unflatten(3, (-1, 4)).unflatten(2, (-1, 4))[:, :, :, 1:3, :, 1:3]
            masks = torch.einsum("bne,behywx->bnyxhw", kernels, blocks).sigmoid().mean((2, 3))
        return categories, kernels, features, self.depth_decoder(stages, masks), edges

    def predict(self, color: Tensor, rays: Tensor) -> Found:
        categories, kernels, features, depth, _ = self._outputs({"color": color})
        threshold = 0.1 if self.full else 0.3
        masks, scores = solo.select(categories, kernels[0], features[0], threshold)
        # Where masks overlap, the surer one wins.
        shares = (masks - threshold) * scores[:, None, None]
        return Found(torch.cat([torch.zeros_like(features[0, :1]), shares]), scores, depth[0, 0])

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        categories, kernels, features, depth, edges = self._outputs(batch)
        labels = batch["labels"].long()
        true_depth = batch["depth"]
        depth = resize_like(depth, true_depth)[:, 0]
        logits = torch.cat([level.flatten(1) for level in categories], dim=1)
        centres = torch.zeros_like(logits)
        corner = logits.new_tensor(labels.shape[:0:-1] * 2)
        gradients, known = (
            functional.avg_pool2d(image, 4).flatten(1)
            for image in (depth_gradients(true_depth), batch["known"].float())
        )
        dice = []
        crossing = []
        normal = []
        for index, target in enumerate(plane_targets(labels)):
            masks = (labels[index] == target["ids"][:, None, None]).float()
            masks = functional.avg_pool2d(masks[:, None], 4)[:, 0]
            cells, planes = solo.assign(masks, target["boxes"] / corner, self.grids)
            centres[index, cells] = 1
            soft = (kernels[index, cells] @ features[index].flatten(1)).sigmoid()
            found = soft * known[index]
            true = masks.flatten(1)[planes] * known[index]
            overlap = (found * true).sum(dim=1) / ((found**2 + true**2).sum(dim=1) + 0.002)
            dice.append(1 - 2 * overlap)
            crossing.append(soft @ gradients[index] / gradients[index].sum().clamp(min=1e-6))
            normal.append(self._normal_loss(depth[index], batch, index))
        positives = max(sum(map(len, dice)), 1)
        measured = true_depth > 1e-3
        squares = (depth.clamp(min=1e-3).log() - true_depth.clamp(min=1e-3).log()) ** 2 * measured
        spread = (squares.sum((1, 2)) / measured.sum((1, 2)).clamp(min=1) + 1e-9).sqrt()
        return {
            "dice": 3 * torch.cat(dice).sum() / positives,
            "focal": sigmoid_focal_loss(logits, centres, reduction="sum") / (centres.sum() + 1),
            "depth": 5 * spread.mean(),
            "depth_gradient": torch.cat(crossing).sum() / positives,
            "plane_normal": torch.stack(normal).mean(),
        } | self.planeseg.losses(edges, labels, measured)

    def _normal_loss(self, depth: Tensor, batch: Batch, index: int) -> Tensor:
        step = 1 if self.full else 3
        rays, true, labels, known = (
            batch[key][index, ..., ::step, ::step] for key in ("rays", "depth", "labels", "known")
        )
        used = known & (true > 0)
        points, true_points = (
            rays[:, used].T * z[used, None] for z in (depth[::step, ::step], true)
        )
        normals = batch["planes"][index, :, :3]
        return plane_normal_loss(points, true_points, labels[used].long(), normals)
