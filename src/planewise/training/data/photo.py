"""Batches for the `photo` network."""

from collections.abc import Iterator

import numpy as np

from planewise.geometry.photo_grid import CELLS, PATCH, token_grid
from planewise.geometry.rays import rays_of
from planewise.geometry.surfaces import planar_depth
from planewise.nn.network import Batch
from planewise.training.data.augment import stretched
from planewise.training.data.sampling import BatchSource, Sample, planar_color
from planewise.training.data.views import Needs, View

_SHAPES = {(4, 3): 0.8, (3, 4): 0.12, (16, 9): 0.08}  # and their shares of the batches
_MOST_ZOOM = 1.7
_USES = 12  # of each encoded sample
_MOST_DISAGREEMENT = 0.1  # of the depth; a plane that is further from the measurement is wrong


def photo_batches(source: BatchSource) -> Iterator[Batch]:
    frames = source.frames(Needs())
    streams = []
    for shape, share in _SHAPES.items():
        columns, rows = token_grid(*shape)
        views = source.views(frames, Needs(), (columns * PATCH, rows * PATCH), _MOST_ZOOM)
        streams.append(source.batches(map(_sample, views), _USES, share))
    while True:
        yield next(streams[source.rng.choice(len(streams), p=list(_SHAPES.values()))])


def _sample(view: View) -> Sample:
    columns = view.camera.width // PATCH
    rows = view.camera.height // PATCH
    cells = stretched(view, (columns * CELLS, rows * CELLS))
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
        "to_scale": np.array(not view.rendered),
    }
