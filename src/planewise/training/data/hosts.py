"""Batches for the three PlaneSeg hosts."""

from collections.abc import Iterator

import numpy as np

from planewise.geometry.rays import rays_of
from planewise.nn.network import Batch
from planewise.training.data.neighbours import POINTS, Neighbour
from planewise.training.data.sampling import BatchSource, Sample, planar_color
from planewise.training.data.views import MOST_PLANES, Needs, View, without_small_planes

_MOST_ZOOM = 1.3
_USES = 4  # of each encoded sample
_ALONE = Neighbour(np.zeros((POINTS, 3)), np.zeros(3))


def host_batches(source: BatchSource, pairs: bool = False) -> Iterator[Batch]:
    needs = Needs(neighbour=pairs)
    views = source.views(source.frames(needs), needs, source.network.size, _MOST_ZOOM)
    return source.batches(map(_sample, views), _USES, share=0.5)


def _sample(view: View) -> Sample:
    view = without_small_planes(view)
    neighbour = view.neighbour or _ALONE
    planes = np.zeros((1 + MOST_PLANES, 4), np.float32)
    planes[: len(view.planes)] = view.planes
    return {
        "color": planar_color(view),
        "rays": np.array([*rays_of(view.camera), np.ones_like(view.depth)]),
        "depth": view.depth,
        "labels": view.labels.astype(np.uint8),
        "known": view.known,
        "planes": planes,
        "neighbour_points": neighbour.points.astype(np.float32),
        "neighbour_axis": neighbour.axis.astype(np.float32),
    }
