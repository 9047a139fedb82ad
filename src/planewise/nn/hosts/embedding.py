"""PlaneEmbedding (Yu et al., 2019): pixels are embedded, and mean shift groups them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from planewise.nn.contexts import Adapt
from planewise.nn.hosts.host import Found, Host
from planewise.nn.hosts.meanshift import assignment, find_centres, squared_distances
from planewise.nn.layers import masked_mean, resize_like
from planewise.nn.network import Batch
from planewise.nn.planeseg import PlaneSeg

_SAMPLES = 3000  # pixels that mean shift sees
_TRAINING_SHIFTS = 5
_TEST_SHIFTS = 10
_LEAST_PLANARITY = 0.1
_PULL_MARGIN = 0.5  # a pixel's embedding should lie this close to its plane's mean
_PUSH_MARGIN = 1.5  # and the means of two planes this far apart
_LOSSES = ("planarity", "pull", "push", "parameter", "normal", "pixel_depth", "instance")


class _TopDown(nn.Module):
    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv2d(level, width, 1) for level in channels)
        self.passes = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in channels[1:])

    def forward(self, pyramid: Sequence[Tensor], adapt: Adapt | None = None) -> list[Tensor]:
        maps: list[Tensor] = []
        for level in reversed(range(len(pyramid))):
            merged = self.laterals[level](pyramid[level]).relu()
            if maps:  # a conv 1 gives the same before enlarging as after, for a quarter of the work
                merged = merged + resize_like(self.passes[level](maps[0]), merged)
            maps.insert(0, adapt(level, merged) if adapt else merged)
        return maps


class PlaneEmbedding(Host):
    """`stride` is that of the heads: 1 in the paper, which alone uses the stem's features.
    `coordinates` shows the decoder each pixel's ray, which a frozen backbone does not keep."""

    def __init__(
        self,
        backbone: str = "resnet18",
        size: Sequence[int] = (256, 192),
        width: int = 48,
        stride: int = 4,
        coordinates: bool = True,
        **planeseg: Any,
    ) -> None:
        assert stride in (1, 4), "stride is 1 or 4"
        super().__init__(backbone, size, with_stem=stride == 1)
        self.settings = {"backbone": backbone, "size": list(size), "width": width}
        self.settings |= {"stride": stride, "coordinates": coordinates, **planeseg}
        channels = self.backbone.channels[-4:]
        own: dict[str, Any] = {"multiscale": _TopDown(channels, width)}
        self.planeseg = PlaneSeg(channels, width, in_pass=True, **own | planeseg)
        self.stem = _TopDown(self.backbone.channels[:1], width) if stride == 1 else None
        self.to_stem = nn.Conv2d(width, width, 1) if stride == 1 else nn.Identity()
        self.from_rays = nn.Conv2d(3, width, 1) if coordinates else None
        self.last = nn.Conv2d(width, width, 3, padding=1)
        self.heads = nn.Conv2d(width, 1 + 2 + 3, 1)
        self.heads.get_parameter("bias").data[-1] += 0.3  # a wall at 3 m

    def _maps(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """(B, 6, h, w) planarity logit, embedding and n/d; and the edge logits."""
        pyramid = self.encode(batch)
        (features, *_), edges = self.planeseg(pyramid[-4:])
        if self.stem:
            features = resize_like(self.to_stem(features), pyramid[0]) + self.stem(pyramid[:1])[0]
            features = resize_like(features, batch["color"])
        if self.from_rays:
            features = features + self.from_rays(4 * resize_like(batch["rays"], features))
        return self.heads(self.last(features).relu()).contiguous(), edges

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        maps, edges = self._maps(batch)
        step = self.settings["stride"]
        labels, known, depth, rays = (
            batch[key][..., step // 2 :: step, step // 2 :: step].flatten(-2)
            for key in ("labels", "known", "depth", "rays")
        )
        terms = defaultdict(list)
        for image in zip(
            maps.flatten(2), labels.long(), known, depth, rays, batch["planes"], strict=True
        ):
            for name, loss in zip(_LOSSES, _image_losses(*image), strict=True):
                terms[name].append(loss)
        own = {name: torch.stack(losses).mean() for name, losses in terms.items()}
        return own | self.planeseg.losses(edges, batch["labels"], batch["depth"] > 0)

    def predict(self, color: Tensor, rays: Tensor) -> Found:
        maps = self._maps({"color": color, "rays": rays})[0]
        logits, points, fits = maps[0].flatten(1).split([1, 2, 3])
        chances = logits[0].sigmoid()
        points = points.T
        shape = maps.shape[-2:]
        depth = 1 / (fits.unflatten(1, shape) * resize_like(rays, maps)[0]).sum(0).clamp(0.1, 1e4)
        planar = (chances > _LEAST_PLANARITY).nonzero()[:, 0]
        radius = 0.4 if self.frozen_backbone else 0.25  # a small model's clusters are looser
        if len(planar):
            # Evenly spread, not drawn at random, so that one input always gives one output.
            sampled = planar[torch.arange(_SAMPLES) * len(planar) // _SAMPLES]
            centres = find_centres(points[sampled], chances[sampled], _TEST_SHIFTS, radius)
        else:
            sampled = planar
            centres = points[:0]
        shares = assignment(centres, points)
        weights = shares[:, sampled] * (shares[:, sampled] >= 0.5) + 1e-9
        weights = weights / weights.sum(dim=1, keepdim=True)
        shares = shares.unflatten(1, shape)
        if self.stem and len(centres):  # at stride 4, enlarging the maps smooths them as much
            for window, padding in (((7, 1), (3, 0)), ((1, 7), (0, 3))):
                shares = functional.avg_pool2d(shares, window, 1, padding)
        # "No plane" is at a half where planarity is at its threshold, and rises steeply below it.
        none = (1 - chances.reshape(1, *shape) / _LEAST_PLANARITY) * 4 + 0.5
        return Found(
            torch.cat([none, shares]), weights @ chances[sampled], depth, weights @ fits.T[sampled]
        )


def _image_losses(
    maps: Tensor, labels: Tensor, known: Tensor, depth: Tensor, rays: Tensor, planes: Tensor
) -> tuple[Tensor, ...]:
    """The terms of `_LOSSES` for one image. Its pixels lie along the last axis."""
    logits, points, fits = (part.T for part in maps.split([1, 2, 3]))
    planar = (labels > 0) & known
    seen = (rays * depth).T
    share = masked_mean(planar.float(), known)
    weights = (planar.float() - share).abs() * known
    planarity = functional.binary_cross_entropy_with_logits(logits[:, 0], planar.float(), weights)
    pixel_depth = masked_mean(((fits * seen).sum(dim=1) - 1).abs(), depth > 0)
    nothing = 0 * planarity
    if not planar.any():
        return planarity, nothing, nothing, nothing, nothing, pixel_depth, nothing

    ids, own, areas = labels[planar].unique(return_inverse=True, return_counts=True)
    chances = logits[planar, 0].sigmoid()
    points = points[planar]
    fits = fits[planar]
    seen = seen[planar]
    means = points.new_zeros(len(ids), 2).index_add(0, own, points) / areas[:, None]
    pull = ((points - means[own]).norm(dim=1) - _PULL_MARGIN).relu() @ (1 / areas[own]) / len(ids)
    apart = (squared_distances(means, means) + 1e-12).sqrt()
    push = masked_mean((_PUSH_MARGIN - apart).relu(), 1 - torch.eye(len(ids), device=apart.device))

    true = planes[ids][own]
    placed = true[:, 3] > 0
    target = -true[:, :3] / true[:, 3:].clamp(min=0.1)
    parameter = masked_mean((fits - target).abs().sum(dim=1), placed)
    normal = masked_mean(1 - functional.cosine_similarity(fits, target), placed)

    sampled = torch.randint(len(points), (_SAMPLES,), device=points.device)
    centres = find_centres(points[sampled], chances[sampled], _TRAINING_SHIFTS)
    shares = assignment(centres, points)
    pooled = shares[:, sampled] @ fits[sampled] / (shares[:, sampled].sum(1, keepdim=True) + 1e-9)
    instance = masked_mean((shares * (pooled @ seen.T - 1).abs()).sum(dim=0), seen[:, 2] > 0)
    return planarity, pull, push, parameter, normal, pixel_depth, instance
