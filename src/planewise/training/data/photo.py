"""Batches for the `photo` network."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from planewise.geometry.photo_grid import CELLS, CLASSES, PATCH, token_grid
from planewise.geometry.rays import rays_of
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import planar_depth
from planewise.nn.network import Batch
from planewise.synth.fields import blur, log_uniform
from planewise.synth.skies import paint_sky
from planewise.synth.sunlight import sunlit
from planewise.training.data.augment import augmented, brightened, brought_nearer, zoomed
from planewise.training.data.classes import CLASS_OF, ROOM, WEIGHT_OF, ClassTeacher, with_outlines
from planewise.training.data.sampling import BatchSource, Sample, planar_color
from planewise.training.data.views import UNSEEN, Needs, View, stretched

_SHAPES = {(4, 3): 0.74, (3, 4): 0.1, (16, 9): 0.16}  # and their shares of the batches
_MOST_ZOOM = 1.7
# Shares of the views of real frames, and their zooms.
_WIDE_SHARE = 0.2
_WIDE_ZOOMS = (0.58, 0.9)
_CLOSE_SHARE = 0.12
_CLOSE_ZOOMS = (1.5, 3.2)
_BLURRED_SHARE = 0.15  # of the other views, or blur alone would give a close-up away
_SUNLIT_SHARE = 0.15
_BRIGHTENED_SHARE = 0.55
_SKY_SHARE = 0.03
_USES = 10  # of each encoded sample
_MOST_DISAGREEMENT = 0.1  # of the depth; a plane that is further from the measurement is wrong


def photo_batches(source: BatchSource) -> Iterator[Batch]:
    frames = source.frames(Needs())
    outlined = frames and map(with_outlines, frames)
    sample = partial(_sample, source, ClassTeacher())
    streams = []
    for shape, share in _SHAPES.items():
        columns, rows = token_grid(*shape)
        size = (columns * PATCH, rows * PATCH)
        augment = partial(_photographed, size=size, rng=source.rng)
        views = source.varied_views(outlined, Needs(), size, augment)
        streams.append(source.batches(map(sample, views), _USES, share))
    while True:
        yield next(streams[source.rng.choice(len(streams), p=list(_SHAPES.values()))])


def _photographed(view: View, size: tuple[int, int], rng: np.random.Generator) -> View:
    view = _through_any_lens(view, size, rng)
    color = view.color
    assert color is not None
    if rng.random() < _BRIGHTENED_SHARE:
        color = brightened(color, rng)
    if view.classes is not None and rng.random() < _SUNLIT_SHARE:
        color = sunlit(color, np.isin(view.classes, ROOM), rng)
    return replace(view, color=color)


def _through_any_lens(view: View, size: tuple[int, int], rng: np.random.Generator) -> View:
    draw = rng.random()
    if draw < _CLOSE_SHARE:
        zoom = log_uniform(_CLOSE_ZOOMS, rng)
        return brought_nearer(zoomed(view, size, zoom, rng), zoom)
    if draw < _CLOSE_SHARE + _WIDE_SHARE:
        return zoomed(view, size, log_uniform(_WIDE_ZOOMS, rng), rng)
    view = augmented(view, size, _MOST_ZOOM, rng)
    if view.color is not None and rng.random() < _BLURRED_SHARE:
        return replace(view, color=blur(view.color, rng.uniform(0.6, 1.4)))
    return view


def _sample(source: BatchSource, teacher: ClassTeacher, view: View) -> Sample:
    learns_classes = source.network.settings["classes"] and source.split == "train"
    # Beside real frames, rendered ones teach only geometry.
    if learns_classes and view.classes is None and (source.data is None or not view.rendered):
        view = teacher(view)
    sample = _room_sample(view)
    has_sky = source.rng.random() < _SKY_SHARE * source.sampling.augment
    return _under_a_sky(sample, source.rng) if has_sky else sample


def _under_a_sky(sample: Sample, rng: np.random.Generator) -> Sample:
    """Sky is no plane, and has no depth."""
    sky, above = paint_sky(sample["color"].shape[1:], rng)
    open_air = resize_nearest(above.view(np.uint8), sample["labels"].shape) > 0
    overhead = {
        "labels": 0,
        "known": True,
        "depth": 0,
        "classes": CLASSES.index("sky"),
        "class_weights": 1,
    }
    return sample | {
        "color": np.where(above, sky.transpose(2, 0, 1), sample["color"]),
        **{name: np.where(open_air, value, sample[name]) for name, value in overhead.items()},
        "to_scale": np.array(False),
    }


def _room_sample(view: View) -> Sample:
    columns = view.camera.width // PATCH
    rows = view.camera.height // PATCH
    cells = stretched(view, (columns * CELLS, rows * CELLS))
    classes = np.full(cells.labels.shape, UNSEEN) if cells.classes is None else cells.classes
    # A trusted plane is a better target than the depth that was measured on it.
    depth = planar_depth(cells.labels * cells.known, cells.planes, cells.camera, cells.depth)
    agrees = abs(depth - cells.depth) < _MOST_DISAGREEMENT * depth
    depth = np.where(agrees | (cells.depth == 0), depth, cells.depth)
    return {
        "color": planar_color(view),
        "rays": np.array(rays_of(view.camera.resize(columns, rows))),
        "labels": cells.labels.astype(np.int16),
        "known": cells.known,
        "depth": depth,
        "normals": cells.planes[:, :3].T.astype(np.float16).take(cells.labels, axis=1),
        "classes": CLASS_OF[classes],
        "class_weights": WEIGHT_OF[classes],
        "to_scale": np.array(not view.rendered),
    }
