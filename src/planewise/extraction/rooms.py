"""From a photo's coarse planes and its classes to labelled planes with sharp outlines."""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.extraction.photo import (
    CellPlanes,
    Photo,
    enlarged,
    fit_planes,
    largest_labels,
    unrefuted,
)
from planewise.extraction.steps.consensus import agreed
from planewise.extraction.steps.guessing import make_guesses
from planewise.extraction.steps.matting import MatteNetwork, cut_out, find_mattes
from planewise.extraction.steps.recognition import (
    CEILING,
    DOOR,
    FRAMED,
    OTHER,
    PICTURE,
    ROOM,
    WALL,
    classes_of,
    main_classes,
    part_by_class,
)
from planewise.extraction.steps.ruling import rule_boundaries
from planewise.extraction.steps.upsampling import follow_edges
from planewise.extraction.steps.wholeness import (
    add_frames,
    fill_fixtures,
    settle_rugs,
    sink_islands,
)
from planewise.extraction.thresholds import PHOTO, PhotoThresholds
from planewise.geometry import photo_grid as channels
from planewise.geometry.labelmaps import nearest_labels, region_means, relabel
from planewise.geometry.surfaces import to_equations

_PARALLEL = np.cos(np.radians(5))
_CREASE = np.cos(np.radians(40))  # between the normals of two faces that meet in a line
_CREASE_LEEWAY = 2.0  # on how far a boundary may move onto its line
_FRAME_LEEWAY = 0.6
_LARGEST_SIDE = 0.1  # of the image; a larger wall is believed
_SAME_WALL = 0.04  # share by which two pieces' distances from the camera may differ
_SAME_LEVEL = 0.2  # the same for floors and ceilings, of which a room has fewer
_MOST_OFFERS = 4
_THING_REACH = 3  # cells by which a thing's plane may spread into the room's outline


class ClassedPlanes(NamedTuple):
    labels: np.ndarray  # (H, W) int32
    planes: CellPlanes
    classes: np.ndarray  # (N,) index into `CLASSES`, by label


def coarse_room(
    photo: Photo, planes: CellPlanes, thresholds: PhotoThresholds = PHOTO
) -> ClassedPlanes:
    cell_classes = classes_of(photo.maps[channels.CLASSED], thresholds)
    classes = main_classes(planes.cells, len(planes.fits), cell_classes)
    labels = enlarged(planes, photo.maps[channels.DEPTH], photo.color, photo.camera)
    rule_creases(labels, photo, planes.fits, classes)
    return ClassedPlanes(labels, planes, classes)


def fine_room(
    photo: Photo, coarse: CellPlanes, network: MatteNetwork, thresholds: PhotoThresholds = PHOTO
) -> ClassedPlanes:
    probabilities = _mended(photo, thresholds)
    cell_classes = classes_of(probabilities, thresholds)
    cells = largest_labels(part_by_class(coarse.cells, cell_classes, coarse.scores, thresholds))
    planes = fit_planes(cells, photo.maps, photo.lines, photo.camera)
    classes = main_classes(cells, len(planes.fits), cell_classes)
    cells = relabel(cells, _same_surfaces(planes.fits, classes))
    planes = fit_planes(largest_labels(cells), photo.maps, photo.lines, photo.camera)
    classes = main_classes(planes.cells, len(planes.fits), cell_classes)
    is_false = _false_surfaces(photo, planes, classes, thresholds)
    classes[is_false] = OTHER
    probabilities[ROOM, ...] *= ~is_false[planes.cells]

    labels = _outlined(photo, planes, classes, probabilities, network)
    rule_creases(labels, photo, planes.fits, classes)
    return ClassedPlanes(labels, planes, classes)


def _false_surfaces(
    photo: Photo, planes: CellPlanes, classes: np.ndarray, thresholds: PhotoThresholds
) -> np.ndarray:
    """(N,) bool: a small, doubtful wall is mostly furniture, and a near ceiling a shelf."""
    beliefs = region_means(planes.cells, len(classes), photo.maps[channels.CLASSED][WALL])
    is_small = np.bincount(planes.cells.ravel()) < _LARGEST_SIDE * planes.cells.size
    least = np.full(len(classes), thresholds.least_wall)
    least[planes.cells[[0, -1]]] = thresholds.least_cut_wall
    least[planes.cells[:, [0, -1]]] = thresholds.least_cut_wall
    is_side = (classes == WALL) & is_small & (beliefs < least)
    is_near = to_equations(planes.fits)[:, 3] < thresholds.lowest_ceiling
    return is_side | ((classes == CEILING) & is_near)


def _outlined(
    photo: Photo,
    planes: CellPlanes,
    classes: np.ndarray,
    probabilities: np.ndarray,
    network: MatteNetwork,
) -> np.ndarray:
    """The labels at the photo's size, with the room's surfaces drawn by the `matte` network."""
    things = _things(planes.cells, np.isin(classes[planes.cells], ROOM))
    things = unrefuted(things, planes.fits, photo.maps[channels.DEPTH], photo.camera)
    labels = follow_edges(things, photo.color)
    if in_view := [surface for surface in ROOM if surface in classes]:
        guesses = make_guesses(in_view, probabilities, photo.maps[channels.CLASSED], photo.small)
        owners = [_owners(photo, planes, classes == surface) for surface in in_view]
        cut_out(labels, np.array(owners), find_mattes(guesses, photo.small, network), photo.color)
    return labels


def _owners(photo: Photo, planes: CellPlanes, is_offered: np.ndarray) -> np.ndarray:
    """(h, w) label of the nearest offered plane that the depth allows, or else of the largest."""
    cells, fits, _ = planes
    offers = [nearest_labels(cells, is_offered[cells])]
    offers += [np.full_like(cells, label) for label in np.flatnonzero(is_offered)[:_MOST_OFFERS]]
    owners = np.zeros_like(cells)
    for offer in offers:
        owners += (owners == 0) * unrefuted(offer, fits, photo.maps[channels.DEPTH], photo.camera)
    return owners


def _mended(photo: Photo, thresholds: PhotoThresholds) -> np.ndarray:
    """(K, h, w) probabilities of the classes."""
    probabilities = photo.maps[channels.CLASSED].copy()
    probabilities[[DOOR, PICTURE]] *= thresholds.fixture_odds
    settle_rugs(probabilities, photo.small)
    probabilities = agreed(probabilities, photo.maps[channels.EDGE], photo.small, thresholds)
    sink_islands(probabilities)
    add_frames(probabilities, photo.maps[channels.PLANARITY])
    fill_fixtures(probabilities, thresholds)
    return probabilities


def _same_surfaces(fits: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(N,) int32 label of the largest piece of the same floor, wall or ceiling as each label."""
    equations = to_equations(fits)
    normals = equations[:, :3]
    offsets = equations[:, 3]
    tolerance = np.where(classes == WALL, _SAME_WALL, _SAME_LEVEL)
    same = abs(offsets[:, None] - offsets) < tolerance * offsets
    same &= normals @ normals.T > _PARALLEL
    same &= (classes[:, None] == classes) & np.isin(classes, ROOM)
    owner = (same | np.eye(len(fits), dtype=bool)).argmax(axis=1)
    return owner[owner].astype(np.int32)


def _things(cells: np.ndarray, is_room: np.ndarray) -> np.ndarray:
    """The other planes, a little swollen, so that the room's outline leaves no gap beside them."""
    distances = cv2.distanceTransform(is_room.view(np.uint8), cv2.DIST_L2, 3)
    return nearest_labels(cells * ~is_room, ~is_room) * (distances <= _THING_REACH)


def rule_creases(labels: np.ndarray, photo: Photo, fits: np.ndarray, classes: np.ndarray) -> None:
    """A room's surfaces, doors and windows meet in lines, as do the faces of furniture."""
    normals = to_equations(fits)[:, :3]
    is_room = np.isin(classes, ROOM)
    own_leeway = is_room + _FRAME_LEEWAY * np.isin(classes, FRAMED)
    leeway = np.minimum(own_leeway[:, None], own_leeway)
    # No class tells two walls apart, so their boundary is the roughest.
    leeway[(classes[:, None] == classes) & (abs(normals @ normals.T) < _CREASE)] = _CREASE_LEEWAY
    leeway[0] = 0
    rule_boundaries(labels, photo.small, leeway, is_room)
