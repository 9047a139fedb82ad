"""Batches for PlaneSAM's two stages and its detector."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

from planewise.geometry.boxes import box_of, jittered
from planewise.geometry.features import depth_input
from planewise.nn.network import Batch
from planewise.nn.sam.efficient import box_prompts, point_prompts
from planewise.training.data.sampling import BatchSource, Sample, planar_color
from planewise.training.data.views import Needs, View, without_small_planes

_MOST_ZOOM = 1.4


def pretraining_batches(source: BatchSource) -> Iterator[Batch]:
    """SAM's masks of anything, each with its exact box."""
    return _batches(source, Needs(depth=True, masks=True))


def plane_batches(source: BatchSource) -> Iterator[Batch]:
    return _batches(source, Needs(depth=True))


def _batches(source: BatchSource, needs: Needs) -> Iterator[Batch]:
    views = source.views(source.frames(needs), needs, source.network.size, _MOST_ZOOM)
    return source.batches(_sample(view, source, needs.masks) for view in views)


def _sample(view: View, source: BatchSource, anything: bool) -> Sample:
    rng = source.rng
    sampling = source.sampling
    width, height = source.network.size
    view = without_small_planes(view)
    count = sampling.prompts
    if anything and view.masks is not None:
        candidates = view.masks
    else:
        candidates = view.labels == np.arange(1, len(view.planes))[:, None, None]
    masks = [mask for mask in candidates if mask.any()]
    # One prompt is the paper's, drawn evenly. Several favour the planes that fill the image.
    odds = np.array([mask.sum() for mask in masks]) ** (0.5 if count > 1 else 0)
    order = np.argsort(rng.exponential(size=len(masks)) / odds)  # a weighted shuffle
    points, kinds = box_prompts(-torch.ones(count, 4))  # all empty at first
    targets = np.zeros((count, height // 4, width // 4), np.float32)
    for slot, mask in enumerate(masks[index] for index in order[:count]):
        if rng.random() < sampling.point_prompts:
            clicks = rng.choice(np.argwhere(mask), rng.choice([1, 1, 2, 3]))[:, ::-1].copy()
            points[slot], kinds[slot] = point_prompts(torch.tensor(clicks, dtype=torch.float32))
        else:
            box = jittered(box_of(mask)[None], sampling.box_noise, mask.shape, rng)
            points[slot], kinds[slot] = box_prompts(torch.from_numpy(box[0]))
        targets[slot] = _quartered(mask)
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
        "used": np.arange(count) < len(masks),
    }


def _quartered(mask: np.ndarray) -> np.ndarray:
    return cv2.resize(mask.astype(np.float32), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
