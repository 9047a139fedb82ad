"""From NYU40 class maps to what the `photo` network learns of classes and of their outlines."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from planewise.geometry.labelmaps import nearest_labels
from planewise.geometry.photo_grid import CLASSED, CLASSES
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import planar_depth
from planewise.metrics.partition import overlap_table
from planewise.runtime.models import open_checkpoint
from planewise.runtime.photo import PhotoPipeline
from planewise.training.data.views import UNSEEN, View

_NYU_NUMBERS = {
    "wall": [0],
    "floor": [1],
    "ceiling": [21],
    "table": [6, 11, 13],  # also counters and desks
    "door": [7],
    "window": [8, 12],  # also blinds
    "picture": [10, 18, 29],  # also mirrors and whiteboards
    "cabinet": [2, 16, 31],  # also dressers and night stands
    "rug": [19],
}
ROOM = [_NYU_NUMBERS[name][0] for name in ("wall", "floor", "ceiling")]
_FURNITURE = 38  # of no other class
_PROPS = 39  # small things, and whatever nobody labelled
_PROP_WEIGHT = 0.4
_SEAM = 1 / 90  # of the image's width: the widest unlabelled line between two outlines
_MAIN_SHARE = 0.6  # of an outline, which its plane must cover
_TOLERANCE = 0.04  # of the depth, within which a pixel may join that plane

# Both are indexed by NYU40 class.
CLASS_OF = np.zeros(UNSEEN + 1, np.uint8)  # an index into `CLASSES`
for _name, _numbers in _NYU_NUMBERS.items():
    CLASS_OF[_numbers] = CLASSES.index(_name)
WEIGHT_OF = np.ones(UNSEEN + 1, np.float16)
WEIGHT_OF[_PROPS] = _PROP_WEIGHT
WEIGHT_OF[UNSEEN] = 0


def with_outlines(view: View) -> View:
    """The view with its seams closed, and its room's planes extended to their drawn outlines.

    NYUv2 outlines each wall by itself, so its seams are straighter creases than the depth gives.
    """
    if view.classes is None:
        return view
    side = 2 * round(_SEAM * view.camera.width / 2) + 1
    props = (view.classes == _PROPS).view(np.uint8)
    seams = cv2.morphologyEx(props, cv2.MORPH_TOPHAT, np.ones((side, side), np.uint8)) > 0
    classes = nearest_labels(view.classes, ~seams)
    outlines = nearest_labels(_room_outlines(view.classes), ~seams)

    table = overlap_table(outlines, view.labels)
    main = table.argmax(axis=1)
    main *= table.max(axis=1) > _MAIN_SHARE * table.sum(axis=1)
    main[0] = 0
    offered = main[outlines].astype(np.int32)
    on_plane = planar_depth(offered, view.planes, view.camera, view.depth)
    # A second plane that lies mostly within the outline, such as a pillar, keeps its pixels.
    at_home = (table.argmax(axis=0)[view.labels] == outlines) & (view.labels > 0)
    taken = (offered > 0) & (abs(on_plane - view.depth) < _TOLERANCE * view.depth)
    taken &= ~at_home | (view.labels == offered)
    labels = np.where(taken, offered, view.labels)
    return replace(view, labels=labels, known=view.known | taken, classes=classes)


class ClassTeacher:
    """Gives a view the classes that the shipped model sees in it. Without any, a run on the user's
    own frames would let the classes decay."""

    @cached_property
    def _pipeline(self) -> PhotoPipeline:
        return PhotoPipeline(open_checkpoint("photo"), "cpu", threads=1)

    def __call__(self, view: View) -> View:
        assert view.color is not None
        cells = self._pipeline.maps(view.color, view.camera)[CLASSED].argmax(axis=0)
        numbers = np.array([_NYU_NUMBERS.get(name, [_FURNITURE])[0] for name in CLASSES], np.uint8)
        return replace(view, classes=resize_nearest(numbers[cells], view.camera.shape))


def _room_outlines(classes: np.ndarray) -> np.ndarray:
    """(H, W) int32: each connected piece of wall, floor or ceiling, numbered from 1."""
    outlines = np.zeros(classes.shape, np.int32)
    for number in ROOM:
        pieces = cv2.connectedComponents((classes == number).view(np.uint8), connectivity=4)[1]
        outlines += (pieces + outlines.max()) * (pieces > 0)
    return outlines
