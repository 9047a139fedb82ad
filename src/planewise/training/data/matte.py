"""Batches for the `matte` network: a surface with things pasted before it, and a rough guess."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from planewise.geometry.photo_grid import SUREST
from planewise.nn.network import Batch
from planewise.synth.fields import blur, log_uniform, noise_field, wobbled
from planewise.synth.render import render
from planewise.synth.silhouettes import draw_silhouette
from planewise.synth.sunlight import sunlit
from planewise.training.data.augment import brightened
from planewise.training.data.classes import ROOM, WEIGHT_OF, with_outlines
from planewise.training.data.sampling import BatchSource, Sample
from planewise.training.data.views import Needs, View, pooled, rendered_scene

_RENDERED_SIZE = (768, 576)  # shown at half this size or less, so that its edges are smooth
_CROPS = 8  # of each frame or rendering
_POOL = 2048  # crops
_USES = 12  # of each crop, half of them as fabric
_LEAST_COVER = 0.25  # of a crop
_DRAWN_WEIGHT = 0.1  # of the pixels beside an outline that a person drew, some pixels off


class _Crop(NamedTuple):
    color: np.ndarray  # (S, S, 3) uint8
    cover: np.ndarray  # (S, S) float32 share of each pixel that the surface fills
    weights: np.ndarray  # (S, S) float32 trust in that


def matte_batches(source: BatchSource) -> Iterator[Batch]:
    useful = (crop for crop in _crops(source) if crop.cover.mean() > _LEAST_COVER)
    crops = pooled(useful, source.rng, _USES, _POOL)
    return source.batches(_sample(crop, next(crops).color, source.rng) for crop in crops)


def _crops(source: BatchSource) -> Iterator[_Crop]:
    rng = source.rng
    side = source.network.size[0]
    frames = source.frames(Needs())
    while True:
        view = None if frames is None or rng.random() < source.sampling.rendered else next(frames)
        if view is None or view.classes is None:
            rendering = render(rendered_scene(_RENDERED_SIZE, rng))
            for _ in range(_CROPS):
                yield _rendered_crop(rendering.color, rendering.labels, side, rng)
        else:
            view = with_outlines(view)
            for _ in range(_CROPS):
                yield _real_crop(view, side, rng)


def _window(shape: tuple[int, ...], pixels: float, rng: np.random.Generator) -> tuple[slice, ...]:
    side = min(round(pixels), *shape)
    return tuple(slice(start, start + side) for start in rng.integers(np.add(shape, 1 - side)))


def _rendered_crop(
    color: np.ndarray, labels: np.ndarray, side: int, rng: np.random.Generator
) -> _Crop:
    """The surface is one or two planes, as the walls of a corner are."""
    window = _window(labels.shape, side * rng.uniform(2, 3.5), rng)
    chosen = rng.choice(labels[window].ravel(), rng.integers(1, 3))
    cover = np.isin(labels[window], chosen).astype(np.float32)
    parts = (color[window], cover, np.ones_like(cover))
    return _Crop(*(cv2.resize(part, (side, side), interpolation=cv2.INTER_AREA) for part in parts))


def _real_crop(view: View, side: int, rng: np.random.Generator) -> _Crop:
    assert view.color is not None and view.classes is not None
    window = _window(view.classes.shape, side * log_uniform((0.5, 1.6), rng), rng)
    classes = view.classes[window]
    room = classes[np.isin(classes, ROOM)]
    inside = classes == rng.choice(room if len(room) else classes.ravel())
    outline = cv2.morphologyEx(inside.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    weights = np.where(outline, _DRAWN_WEIGHT, WEIGHT_OF[classes]).astype(np.float32)
    color = brightened(view.color, rng) if rng.random() < 0.6 else view.color
    parts = (color[window], inside.astype(np.float32), weights)
    return _Crop(*(cv2.resize(part, (side, side)) for part in parts))


def _sample(crop: _Crop, fabric: np.ndarray, rng: np.random.Generator) -> Sample:
    """`fabric` is another picture, of which the pasted things are made."""
    color = _weathered(crop, rng).astype(np.float32)
    cover = crop.cover
    noticed = crop.cover  # what a network of large patches would see of the surface
    weights = crop.weights
    for _ in range(rng.integers(5)):
        thing, is_thin = draw_silhouette(len(cover), rng)
        look = _look(color, fabric, is_thin, rng)
        if rng.random() < 0.6:
            color = color * (1 - rng.uniform(0.05, 0.5) * _shadow(thing, rng))[..., None]
        color = color + thing[..., None] * (look - color)
        cover = cover * (1 - thing)
        noticed = noticed * (1 - thing * (np.clip(rng.uniform(-0.3, 1.6), 0, 1) if is_thin else 1))
        weights = np.maximum(weights, thing)
    softness = log_uniform((0.2, 1.1), rng)  # pixels
    return {
        "color": _photographed(blur(color, softness), rng).transpose(2, 0, 1).copy(),
        "guess": _guess(noticed, rng)[None],
        "cover": blur(cover, softness).clip(0, 1).astype(np.float32),
        "weights": weights,
    }


def _weathered(crop: _Crop, rng: np.random.Generator) -> np.ndarray:
    """The crop with edges that are not the surface's: a faded neighbour, joints and sunlight."""
    color = crop.color
    if rng.random() < 0.25:  # white things before a white wall
        grey = np.full_like(color, rng.integers(120, 245))
        kept = log_uniform((0.1, 0.5), rng)
        color = cv2.addWeighted(color, kept, grey, 1 - kept, 0)
    if rng.random() < 0.15:
        places = np.indices(crop.cover.shape).T
        for _ in range(rng.integers(1, 3)):
            period = log_uniform((8, 60), rng)  # pixels
            angle = rng.uniform(0, np.pi)
            across = places @ [np.cos(angle), np.sin(angle)] % period - period / 2
            joints = np.exp(-((across / rng.uniform(0.5, 1.5)) ** 2)) * crop.cover
            color = (color * (1 - rng.uniform(-0.3, 0.5) * joints[..., None])).clip(0, 255)
    color = color.astype(np.uint8)
    return sunlit(color, crop.cover > 0.5, rng) if rng.random() < 0.15 else color


def _look(
    color: np.ndarray, fabric: np.ndarray, is_thin: bool, rng: np.random.Generator
) -> np.ndarray:
    """(S, S, 3) colours of a pasted thing: like its surroundings, plain, or patterned."""
    grain = (fabric - fabric.mean(axis=(0, 1))) * rng.uniform(0.05, 0.6)
    draw = rng.random()
    if draw < (0.1 if is_thin else 0.35):
        step = rng.choice([-1, 1]) * log_uniform((0.04, 0.25), rng) + rng.normal(0, 0.03, 3)
        return blur(color, 12) * (1 + step) + grain / 4
    if draw < 0.75:
        return 255 * rng.random() ** 1.5 * np.exp(rng.normal(0, 0.2, 3)) + grain
    return fabric


def _shadow(thing: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    reach = log_uniform((1, 12), rng)  # pixels
    shift = np.column_stack([np.eye(2), rng.normal(0, reach, 2)])
    moved = cv2.warpAffine(thing, shift, thing.shape, borderMode=cv2.BORDER_REPLICATE)
    return blur(moved, 0.6 + reach * rng.uniform(0.2, 1))


def _photographed(color: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a camera's uneven light, noise, sharpening and compression, as uint8."""
    shape = color.shape[:2]
    light = np.exp(rng.uniform(0, 0.12) * noise_field(shape, rng.uniform(30, 100), rng))
    noise = log_uniform((0.3, 4), rng) * noise_field(shape, rng.choice([1, 1, 2]), rng)
    color = color * light[..., None] + noise[..., None]
    if rng.random() < 0.3:
        color += rng.random() * (color - blur(color, 1.2))
    color = color.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.6:
        stored = cv2.imencode(".jpg", color, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 98))])
        return np.asarray(cv2.imdecode(stored[1], cv2.IMREAD_COLOR))
    return color


def _guess(cover: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(S, S) float32 logits: the cover, displaced, blurred, swollen or shrunk, and in doubt."""
    error = log_uniform((1.2, 9), rng)  # pixels
    moved = wobbled(
        [cover.astype(np.float32)], error * rng.uniform(0.2, 0.9), rng.uniform(12, 60), rng
    )
    logits = rng.uniform(5, 2.5 * SUREST) * (blur(moved[0], error) - 0.5)
    doubt = rng.uniform(0, 1.3) * noise_field(cover.shape, rng.uniform(10, 50), rng)
    return (logits + doubt + rng.normal(0, 0.7)).astype(np.float32)
