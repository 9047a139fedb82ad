"""What the `photo` network's classes say of its planes, and how they part them."""

import cv2
import numpy as np

from planewise.extraction.thresholds import PhotoThresholds
from planewise.geometry.labelmaps import compact, nearest_labels, without_specks
from planewise.geometry.photo_grid import CLASSES
from planewise.metrics.partition import overlap_table

OTHER, FLOOR, WALL, CEILING, SKY = map(CLASSES.index, ("other", "floor", "wall", "ceiling", "sky"))
DOOR, WINDOW, PICTURE, RUG = map(CLASSES.index, ("door", "window", "picture", "rug"))
ROOM = (FLOOR, WALL, CEILING)
# Each connected piece of these is one plane. At the coarse detail it is part of this host.
HOSTS = {DOOR: WALL, WINDOW: WALL, PICTURE: WALL, RUG: FLOOR}
FRAMED = (DOOR, WINDOW)

_RIM = 5  # cells; a narrower strip of wall belongs to the plane beside it
_HOST_SHARE = 0.2  # of a coarse plane, from which it is the wall or floor that holds the rest
_LEAST_SHARE = 0.03  # of a coarse plane, from which it is taken to hold some of a room's surface


def classes_of(probabilities: np.ndarray, thresholds: PhotoThresholds) -> np.ndarray:
    """(h, w) int32 index into `CLASSES`, from (K, h, w) probabilities."""
    classes = probabilities.argmax(axis=0).astype(np.int32)
    classes[classes == SKY] = WINDOW  # from within a room
    return without_specks(classes, thresholds.class_cells)


def main_classes(cells: np.ndarray, count: int, classes: np.ndarray) -> np.ndarray:
    """(count,) class of each of the (h, w) labels. A wall with a large window is a wall."""
    table = _class_table(cells, count, classes)
    main = table.argmax(axis=1)
    main[0] = OTHER
    for fixture, host in HOSTS.items():
        main[(main == fixture) & (table[:, host] > _HOST_SHARE * table.sum(axis=1))] = host
    return main


def part_by_class(
    cells: np.ndarray, classes: np.ndarray, scores: np.ndarray, thresholds: PhotoThresholds
) -> np.ndarray:
    """From coarse (h, w) labels, with (N,) `scores`, to fine ones, each of one class."""
    table = _class_table(cells, len(scores), classes)
    table[0] = 0
    totals = table.sum(axis=1, keepdims=True)
    kept = table >= thresholds.plane_cells
    kept &= table > _LEAST_SHARE * totals
    # What stands on a surface is no part of it, and a bed is too soft for a plane.
    kept[:, OTHER] &= (table.argmax(axis=1) == OTHER) & (scores > thresholds.other_planarity)
    # A rim of wall around a ceiling is a disagreement on their crease, and no plane.
    best_of_room = table[:, ROOM].max(axis=1, keepdims=True)
    kept[:, ROOM] &= table[:, ROOM] == best_of_room
    parts = (cells * len(CLASSES) + classes) * kept[cells, classes]

    for surface in ROOM:  # every cell of these belongs to some plane
        own = classes == surface
        unclaimed = (own & (parts == 0)).view(np.uint8)
        broad = cv2.morphologyEx(unclaimed, cv2.MORPH_OPEN, np.ones((_RIM, _RIM), np.uint8))
        _add_pieces(parts, broad > 0, thresholds.plane_cells)
        if (given := own & (parts > 0)).any():
            parts[own] = nearest_labels(parts, given)[own]
    for fixture in HOSTS:
        _add_pieces(parts, classes == fixture, thresholds.fixture_cells)
    return compact(parts)[0]


def _add_pieces(parts: np.ndarray, mask: np.ndarray, least: int) -> None:
    """Give each connected piece of the mask a new label, or none if it has under `least` cells."""
    _, pieces, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    is_large = boxes[:, cv2.CC_STAT_AREA] >= least
    parts[mask] = ((pieces + parts.max()) * is_large[pieces.astype(int)])[mask]


def _class_table(cells: np.ndarray, count: int, classes: np.ndarray) -> np.ndarray:
    """(count, K) cells of each label and class."""
    return overlap_table(cells, classes, shape=(count, len(CLASSES)))
