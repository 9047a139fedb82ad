"""Endless streams of training crops for the `rgbd` network."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from planewise.core.camera import Camera
from planewise.geometry.features import ZERO, network_inputs
from planewise.geometry.grid import color_on_grid, make_grid
from planewise.geometry.resample import resize_nearest
from planewise.nn.network import Batch
from planewise.synth.render import render
from planewise.synth.scenes import make_scene
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor
from planewise.training.data import views
from planewise.training.data.sampling import BatchSource, Sample

# Smaller crops are all border to the coarsest level, which then misreads whole frames.
CROP_WIDTH = 256
CROP_HEIGHT = 192
_POOL = 800  # frames kept in memory, about 1 MB each
_CROPS_PER_FRAME = 5
_COLOR_DROPOUT = 0.2
_HOLE_WEIGHT = 0.15


@dataclass(frozen=True, eq=False)
class _Labelled:
    """A frame at the resolution of the working grid."""

    color: np.ndarray | None  # (h, w, 3) uint8
    depth: np.ndarray  # (h, w) float32 metres
    labels: np.ndarray  # (h, w)
    camera: Camera
    known: np.ndarray | bool = True  # (h, w)


def rgbd_batches(source: BatchSource) -> Iterator[Batch]:
    return source.batches(_samples(source))


def varied(batch: Batch) -> Batch:
    """Mirror every other sample, and swap the colours, so that one seen before looks new."""
    batch["color"] = batch["color"][:, torch.randperm(3).tolist()]
    for images in batch.values():
        images[::2] = images[::2].flip(-1)
    across = batch["depth"][::2, 1]  # the normal's x
    across.copy_((2 * ZERO - across.short()).clamp(max=255))
    return batch


def _samples(source: BatchSource) -> Iterator[Sample]:
    rng = source.rng
    frames = source.frames(views.Needs(color=False, depth=True))
    rendered = _rendered_crops(rng)
    real = _dataset_crops(frames, rng) if frames else None
    while True:
        crop = next(rendered if real is None or rng.random() < source.sampling.rendered else real)
        color = None
        if crop.color is not None and rng.random() > _COLOR_DROPOUT:
            color = sense_color(crop.color, rng)
        inputs = _padded(network_inputs(make_grid(crop.depth, crop.camera, step=1), color), ZERO)
        weight = (np.where(crop.depth > 0, 1, _HOLE_WEIGHT) * crop.known).astype(np.float16)
        yield {
            "color": inputs[:3],
            "depth": inputs[3:],
            "labels": _padded(crop.labels.astype(np.int16)),
            "weight": _padded(weight),
        }


def _rendered_crops(rng: np.random.Generator) -> Iterator[_Labelled]:
    """Nearly every crop is of a new scene: the network soon learns scenes by heart."""
    while True:
        # The prefix keeps these scenes apart from all that `planewise synth` can write.
        scene = make_scene(f"train/{rng.integers(2**62)}", 320, 240)
        left, top = rng.integers([321 - CROP_WIDTH, 241 - CROP_HEIGHT]).tolist()
        view = render(replace(scene, camera=scene.camera.crop(left, top, CROP_WIDTH, CROP_HEIGHT)))
        # Curtains are rare, and their folds resemble a sensor's ripples, so they are shown more.
        curtains = (scene.solids["bump"] > 0) & (scene.solids["wave"][:, 1] == 0)
        for _ in range(
            1 + (curtains[view.solids].mean() > 0.03) + (np.mean(view.labels == 0) > 0.1)
        ):
            depth = sense_depth(view, SENSORS[choose_sensor(rng)], rng)
            yield _Labelled(view.color, depth, view.labels, view.camera)


def _dataset_crops(frames: Iterator[views.View], rng: np.random.Generator) -> Iterator[_Labelled]:
    for frame in views.pooled(map(_on_grid, frames), rng, _CROPS_PER_FRAME, _POOL):
        left, top = _busy_corner(frame.labels, rng)
        box = np.s_[top : top + CROP_HEIGHT, left : left + CROP_WIDTH]
        side = rng.choice([1, -1])
        depth, labels, known = (
            np.asarray(image)[box][:, ::side].copy()
            for image in (frame.depth, frame.labels, frame.known)
        )
        color = None if frame.color is None else frame.color[box][:, ::side].copy()
        camera = frame.camera.crop(left, top, *depth.shape[::-1])
        yield _Labelled(color, depth, labels, camera.mirror() if side < 0 else camera, known)


def _on_grid(view: views.View) -> _Labelled:
    grid = make_grid(view.depth, view.camera)
    color = None if view.color is None else color_on_grid(view.color, view.depth.shape, grid)
    labels, known = (
        resize_nearest(image, grid.inverse.shape)
        for image in (view.labels, view.known.view(np.uint8))
    )
    depth = np.divide(1, grid.inverse, out=np.zeros_like(grid.inverse), where=grid.inverse > 0)
    return _Labelled(color, depth, labels, grid.camera, known)


def _busy_corner(labels: np.ndarray, rng: np.random.Generator) -> tuple[int, int]:
    """Left and top of the busier of two random crops: bare walls teach little."""

    def busyness(corner: tuple[int, int]) -> float:
        crop = labels[corner[1] :, corner[0] :][:CROP_HEIGHT:4, :CROP_WIDTH:4]
        return float(np.sum(crop[1:, 1:] != crop[:-1, :-1]) + 0.5 * np.sum(crop == 0))

    spare = np.maximum(np.subtract(labels.shape[::-1], (CROP_WIDTH, CROP_HEIGHT)), 0)
    corners = [(int(left), int(top)) for left, top in rng.integers(spare + 1, size=(2, 2))]
    return max(corners, key=busyness)


def _padded(image: np.ndarray, blank: int = 0) -> np.ndarray:
    """A frame smaller than a crop is filled up with cells that weigh nothing."""
    lacking = ((0, CROP_HEIGHT - image.shape[-2]), (0, CROP_WIDTH - image.shape[-1]))
    return np.pad(image, ((0, 0),) * (image.ndim - 2) + lacking, constant_values=blank)
