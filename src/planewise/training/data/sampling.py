"""How a run draws its samples, and the steps that every recipe's stream shares."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import default_collate

from planewise.nn.devices import brain_floats
from planewise.nn.network import Batch, Network
from planewise.training.data.augment import augmented, mirrored, upside_down
from planewise.training.data.views import (
    Needs,
    View,
    dataset_views,
    pooled,
    rendered_views,
    stretched,
)

Sample = dict[str, np.ndarray]
_POOL_BYTES = 3 * 2**30
_ENCODED_AT_ONCE = 4


@dataclass(frozen=True)
class Sampling:
    """The settings of a run that are not its network's."""

    batch_size: int
    pass_size: int = sys.maxsize  # the most images in one pass; a step adds up their gradients
    replay: int = 1  # a step takes this many batches: one new, and the rest seen before
    rendered: float = 0.0  # share of rendered scenes beside `--data`
    augment: bool = True
    pretrained: bool = True  # whether a new run starts from published weights
    decoupled_decay: bool = False  # AdamW, where the recipe has Adam
    box_noise: float = 0.1  # PlaneSAM: the largest move of a box's side, over its length
    prompts: int = 1  # PlaneSAM: prompts for each image
    point_prompts: float = 0.0  # PlaneSAM: share of prompts that are points
    varied_noise: bool = False  # PlaneSAM: each box's noise is a random share of `box_noise`
    small_planes: bool = False  # PlaneSAM: learn planes of any size
    planar_depth: bool = False  # PlaneSAM: the true planes replace the depth that lies on them
    horizontal_flips: bool = False  # `augment` brings its own
    vertical_flips: bool = False

    @property
    def passes(self) -> int:
        """The fewest equal parts of a batch that fit `pass_size`."""
        fewest = math.ceil(self.batch_size / self.pass_size)
        return next(n for n in range(fewest, self.batch_size + 1) if self.batch_size % n == 0)


@dataclass(frozen=True)
class BatchSource:
    """Everything that a stream of batches draws on."""

    data: Path | None
    sampling: Sampling
    network: Network  # on the CPU
    rng: np.random.Generator
    pre_encode: bool  # run a frozen backbone once for several uses of a sample
    split: str = "train"  # of `data`
    frame_list: str | None = None  # a file that names the frames to take from it

    @property
    def images_per_pass(self) -> int:
        return self.sampling.batch_size // self.sampling.passes

    def frames(self, needs: Needs) -> Iterator[View] | None:
        if self.data is None:
            return None
        return dataset_views(self.data, needs, self.rng, self.split, self.frame_list)

    def views(
        self, frames: Iterator[View] | None, needs: Needs, size: tuple[int, int], most_zoom: float
    ) -> Iterator[View]:
        """Views of `size`, out of `frames` and rendered scenes."""
        augment = partial(
            augmented, size=size, most_zoom=most_zoom, rng=self.rng, stretch=needs.stretch
        )
        for view in self.varied_views(frames, needs, size, augment):
            if self.sampling.horizontal_flips and self.rng.random() < 0.5:
                view = mirrored(view)
            if self.sampling.vertical_flips and self.rng.random() < 0.5:
                view = upside_down(view)
            yield view

    def varied_views(
        self,
        frames: Iterator[View] | None,
        needs: Needs,
        size: tuple[int, int],
        augment: Callable[[View], View],
    ) -> Iterator[View]:
        """The same, where `augment` makes a view of `size` out of a frame."""
        rendered = rendered_views(size, needs, self.rng)
        while True:
            if frames is None or self.rng.random() < self.sampling.rendered:
                yield next(rendered)
            elif self.sampling.augment:
                yield augment(next(frames))
            else:
                yield stretched(next(frames), size)

    def batches(
        self, samples: Iterator[Sample], uses: int = 1, share: float = 1
    ) -> Iterator[Batch]:
        """With a frozen backbone, each sample is encoded once and drawn about `uses` times."""
        if self.pre_encode and self.network.frozen_backbone:
            samples = self._encoded(samples)
            size = share * _POOL_BYTES / sum(part.nbytes for part in next(samples).values())
            samples = pooled(samples, self.rng, uses, int(size) + 1)
        while True:
            yield default_collate(list(islice(samples, self.images_per_pass)))

    def _encoded(self, samples: Iterator[Sample]) -> Iterator[Sample]:
        """Each feature map is (h, w, C), which is how a CPU reads it the fastest."""
        while group := list(islice(samples, _ENCODED_AT_ONCE)):
            colors = torch.from_numpy(np.stack([sample["color"] for sample in group]))
            with torch.no_grad(), brain_floats("cpu"):
                features = self.network.backbone(colors / 255)
            levels = [level.permute(0, 2, 3, 1).half().numpy() for level in features]
            for index, sample in enumerate(group):
                yield sample | {f"feature{i}": part[index].copy() for i, part in enumerate(levels)}


def planar_color(view: View) -> np.ndarray:
    """(3, H, W) uint8."""
    assert view.color is not None
    return np.ascontiguousarray(view.color.transpose(2, 0, 1))
