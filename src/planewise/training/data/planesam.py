"""Batches for PlaneSAM's two stages and its detector."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from planewise.geometry.boxes import box_of, jittered
from planewise.geometry.features import depth_input
from planewise.nn.network import Batch
from planewise.nn.sam.efficient import box_prompts, point_prompts
from planewise.training.data.sampling import BatchSource, Sample, planar_color
from planewise.training.data.views import Needs, View, with_planar_depth, without_small_planes

_MOST_ZOOM = 1.4
_NEEDS = Needs(depth=True, stretch=True, coarse=True)
_CLICK_COUNTS = (1, 1, 1, 1, 2, 3)


def pretraining_batches(source: BatchSource) -> Iterator[Batch]:
    """SAM's masks of anything."""
    return _batches(source, replace(_NEEDS, masks=True))


def plane_batches(source: BatchSource) -> Iterator[Batch]:
    return _batches(source, _NEEDS)


def _batches(source: BatchSource, needs: Needs) -> Iterator[Batch]:
    frames = source.frames(needs)
    if frames is not None and source.sampling.planar_depth:
        frames = map(with_planar_depth, frames)
    views = source.views(frames, needs, source.network.size, _MOST_ZOOM)
    if not source.sampling.small_planes:
        views = map(without_small_planes, views)
    return source.batches(_sample(view, source, needs.masks) for view in views)


def _sample(view: View, source: BatchSource, anything: bool) -> Sample:
    width, height = source.network.size
    count = source.sampling.prompts
    if anything and view.masks is not None:
        candidates = view.masks
    else:
        candidates = view.labels == np.arange(1, len(view.planes))[:, None, None]
    masks = [mask for mask in candidates if mask.any()]
    # One prompt is the paper's, drawn evenly. Several favour the planes that fill the image.
    odds = np.array([np.count_nonzero(mask) for mask in masks]) ** (0.5 if count > 1 else 0)
    order = np.argsort(source.rng.exponential(size=len(masks)) / odds)  # a weighted shuffle
    points, kinds = box_prompts(-torch.ones(count, 4))  # all empty at first
    targets = np.zeros((count, height // 4, width // 4), np.float32)
    # Where there are more prompts than masks, a mask gets another prompt.
    for slot, index in enumerate(np.resize(order, count) if masks else ()):
        points[slot], kinds[slot] = _prompt(masks[index], source)
        targets[slot] = _quartered(masks[index])
    targets[:, _quartered(view.known) < 0.5] = -1  # no loss is charged there
    assert view.prepared is not None
    depth, grid, _ = view.prepared
    return {
        "color": planar_color(view),
        "depth": depth_input(depth, grid, (width, height), source.network.settings["depth"]),
        "labels": view.labels,
        "points": points.numpy(),
        "kinds": kinds.numpy(),
        "masks": targets,
        "used": np.full(count, bool(masks)),
    }


def _prompt(mask: np.ndarray, source: BatchSource) -> tuple[Tensor, Tensor]:
    """A noisy box around the (H, W) mask, or a few points on it."""
    rng = source.rng
    sampling = source.sampling
    if rng.random() < sampling.point_prompts:
        clicks = rng.choice(np.flatnonzero(mask), rng.choice(_CLICK_COUNTS))
        rows, columns = np.unravel_index(clicks, mask.shape)
        return point_prompts(torch.tensor(np.column_stack([columns, rows]), dtype=torch.float32))
    noise = sampling.box_noise * (rng.random() if sampling.varied_noise else 1)
    return box_prompts(torch.from_numpy(jittered(box_of(mask)[None], noise, mask.shape, rng)[0]))


def _quartered(mask: np.ndarray) -> np.ndarray:
    return cv2.resize(mask.astype(np.float32), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
