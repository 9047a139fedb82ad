"""Trimming planes that were found in depth to what the colour shows, before they are painted.

Depth tells neither a picture from its wall nor a door from its frame, and it has holes.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planewise.geometry.labelmaps import nearest_labels, relabel
from planewise.geometry.resample import resize_nearest
from planewise.metrics.partition import overlap_table
from planewise.properties.classes import KINDS
from planewise.results.plane import Plane

_ROOM = [KINDS.index(kind) for kind in ("floor", "wall", "ceiling")]
_NO_PLANE = len(KINDS)
_LEAST_SHARE = 0.2  # of a plane, in which the colour must confirm the class that its place gave it
_MOST_CELLS = 640 * 480  # of the maps in which a hole looks for the nearest plane


def trimmed(
    labels: np.ndarray, planes: Sequence[Plane], seen_labels: np.ndarray, seen: Sequence[Plane]
) -> tuple[np.ndarray, list[Plane]]:
    """New (H, W) labels and planes, from those of depth and those `seen` in the colour alone."""
    kind_lut = np.full(max(plane.id for plane in seen) + 1, _NO_PLANE, np.int32)
    kind_lut[[plane.id for plane in seen]] = [KINDS.index(plane.kind) for plane in seen]
    seen_kinds = relabel(seen_labels.copy(), kind_lut)
    step = int((labels.size / _MOST_CELLS) ** 0.5) + 1
    shape = labels[::step, ::step].shape
    cells = resize_nearest(labels, shape)
    cell_kinds = resize_nearest(seen_kinds, shape)
    count = max(plane.id for plane in planes) + 1
    table = overlap_table(cells, cell_kinds, shape=(count, _NO_PLANE + 1))

    kinds = np.full(len(table), _NO_PLANE)
    for plane in planes:
        kinds[plane.id] = _agreed_kind(KINDS.index(plane.kind), table[plane.id])
    result = relabel(labels.copy(), np.arange(len(table), dtype=np.int32) * ~np.isin(kinds, _ROOM))
    for kind in _ROOM:
        if (given := (kinds[cells] == kind) & (cell_kinds == kind)).any():
            nearest = resize_nearest(nearest_labels(cells, given), labels.shape)
            np.copyto(result, nearest, where=seen_kinds == kind)
    return result, [replace(plane, recognised_as=KINDS[kinds[plane.id]]) for plane in planes]


def _agreed_kind(by_place: int, votes: np.ndarray) -> int:
    """From the class that the geometry gave a plane, and its cells of each class in the colour."""
    if by_place in _ROOM and votes[by_place] > _LEAST_SHARE * votes.sum():
        return by_place
    by_color = int(votes.argmax())
    is_clear = by_color != _NO_PLANE and votes[by_color] > 0
    if is_clear and KINDS[by_color] != "other":
        return by_color
    return KINDS.index("other") if by_place in _ROOM else by_place
