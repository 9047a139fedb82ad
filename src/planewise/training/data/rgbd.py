"""Endless streams of training crops for the `rgbd` network."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from planewise.geometry.features import ZERO, network_inputs
from planewise.geometry.grid import PreparedDepth
from planewise.geometry.rays import rays_of
from planewise.geometry.resample import resize_nearest
from planewise.nn.network import Batch
from planewise.synth.render import render
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor
from planewise.training.data.sampling import BatchSource, Sample
from planewise.training.data.views import Needs, View, pooled, rendered_scene, rendered_view

# Smaller crops are all border to the coarsest level, which then misreads whole frames.
CROP_WIDTH = 256
CROP_HEIGHT = 192
_RENDERED_SIZE = (320, 240)  # of the view that a rendered crop is cut from
_POOL = 800  # frames kept in memory, about 1.3 MB each
_CROPS_PER_FRAME = 5
_COLOR_DROPOUT = 0.2  # share of samples without colour
_HOLE_WEIGHT = 0.15  # in the loss, of a cell without depth
# A rendered crop is shown once more if curtains, or curved things, cover over this share of it.
_CURTAIN_SHARE = 0.03
_CURVED_SHARE = 0.1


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
    frames = source.frames(Needs(color=False, depth=True))
    rendered = _rendered_crops(rng)
    real = _dataset_crops(frames, rng) if frames else None
    while True:
        crop = next(rendered if real is None or rng.random() < source.sampling.rendered else real)
        color = None
        if crop.color is not None and rng.random() > _COLOR_DROPOUT:
            color = sense_color(crop.color, rng)
        yield _sample(crop, color)


def _sample(crop: View, color: np.ndarray | None) -> Sample:
    assert crop.prepared is not None
    grid = crop.prepared.grid
    inputs = _padded(network_inputs(grid, color), ZERO)
    weight = np.where(grid.inverse_depth > 0, 1, _HOLE_WEIGHT) * crop.known
    return {
        "color": inputs[:3],
        "depth": inputs[3:],
        "labels": _padded(crop.labels.astype(np.int16)),
        "weight": _padded(weight.astype(np.float16)),
    }


def _rendered_crops(rng: np.random.Generator) -> Iterator[View]:
    """Nearly every crop is of a new scene: the network soon learns scenes by heart."""
    spare = np.subtract(_RENDERED_SIZE, (CROP_WIDTH, CROP_HEIGHT))
    while True:
        scene = rendered_scene(_RENDERED_SIZE, rng)
        left, top = rng.integers(spare + 1).tolist()
        camera = scene.camera.crop(left, top, CROP_WIDTH, CROP_HEIGHT)
        rendering = render(replace(scene, camera=camera))
        # Curtains are rare, and their folds resemble a sensor's ripples, so they are shown more.
        curtains = (scene.solids["bump"] > 0) & (scene.solids["wave"][:, 1] == 0)
        has_curtains = curtains[rendering.solids].mean() > _CURTAIN_SHARE
        has_curves = np.mean(rendering.labels == 0) > _CURVED_SHARE
        for _ in range(1 + has_curtains + has_curves):
            depth = sense_depth(rendering, SENSORS[choose_sensor(rng)], rng)
            yield rendered_view(rendering, rendering.color, depth)


def _dataset_crops(frames: Iterator[View], rng: np.random.Generator) -> Iterator[View]:
    for view in pooled(map(_on_grid, frames), rng, _CROPS_PER_FRAME, _POOL):
        left, top = _busy_corner(view.labels, rng)
        yield _cropped(view, left, top, mirror=rng.random() < 0.5)


def _on_grid(view: View) -> View:
    """The view with one pixel for each cell of the working grid, and no unregistered colour."""
    assert view.prepared is not None
    _, grid, color = view.prepared
    depth, labels, known = (
        resize_nearest(image, grid.camera.shape)
        for image in (view.depth, view.labels, view.known.view(np.uint8))
    )
    prepared = PreparedDepth(depth, grid, color)
    return View(grid.camera, color, depth, labels, view.planes, known > 0, prepared=prepared)


def _cropped(view: View, left: int, top: int, mirror: bool) -> View:
    """A part of a view that is on the grid."""
    assert view.prepared is not None
    side = -1 if mirror else 1

    def cut(image: np.ndarray) -> np.ndarray:
        return image[top : top + CROP_HEIGHT, left : left + CROP_WIDTH][:, ::side].copy()

    depth = cut(view.depth)
    color = None if view.color is None else cut(view.color)
    camera = view.camera.crop(left, top, *depth.shape[::-1])
    if mirror:
        camera = camera.mirror()
    whole = view.prepared.grid
    rays = np.array(rays_of(camera), order="C")
    grid = replace(whole, camera=camera, inverse_depth=cut(whole.inverse_depth), rays=rays)
    planes = view.planes * [side, 1, 1, 1]
    prepared = PreparedDepth(depth, grid, color)
    return View(camera, color, depth, cut(view.labels), planes, cut(view.known), prepared=prepared)


def _busy_corner(labels: np.ndarray, rng: np.random.Generator) -> tuple[int, int]:
    """Left and top of the busier of two random crops: bare walls teach little."""

    def busyness(corner: tuple[int, int]) -> float:
        crop = labels[corner[1] :, corner[0] :][:CROP_HEIGHT:4, :CROP_WIDTH:4]
        boundary = np.sum(crop[1:, 1:] != crop[:-1, :-1])
        curved = np.sum(crop == 0)
        return float(boundary + curved / 2)

    spare = np.maximum(np.subtract(labels.shape[::-1], (CROP_WIDTH, CROP_HEIGHT)), 0)
    corners = [(int(left), int(top)) for left, top in rng.integers(spare + 1, size=(2, 2))]
    return max(corners, key=busyness)


def _padded(image: np.ndarray, blank: int = 0) -> np.ndarray:
    """A frame smaller than a crop is filled up with cells that weigh nothing."""
    lacking = ((0, CROP_HEIGHT - image.shape[-2]), (0, CROP_WIDTH - image.shape[-1]))
    return np.pad(image, ((0, 0),) * (image.ndim - 2) + lacking, constant_values=blank)
