"""From a photo's coarse planes and its classes to labelled planes with sharp outlines."""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.extraction.photo import CellPlanes, Photo, enlarged, fit_planes, largest_labels
from planewise.extraction.steps.consensus import agreed
from planewise.extraction.steps.matting import Guesses, MatteNetwork, cut_out, find_mattes
from planewise.extraction.steps.recognition import (
    CEILING,
    DOOR,
    FRAMED,
    HOSTS,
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
from planewise.geometry.labelmaps import nearest_labels, relabel
from planewise.geometry.surfaces import to_equations

_PARALLEL = np.cos(np.radians(5))
_CREASE = np.cos(np.radians(40))  # between the normals of two faces that meet in a line
_CREASE_LEEWAY = 2.0
_SURE_FIXTURE = 0.7  # probability from which colour cannot turn a door into wall
_SAME_WALL = 0.04  # share by which two pieces' distances from the camera may differ
_SAME_LEVEL = 0.2  # the same for floors and ceilings, of which a room has fewer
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
    is_near = to_equations(planes.fits)[:, 3] < thresholds.lowest_ceiling
    classes[(classes == CEILING) & is_near] = OTHER

    labels = _outlined(photo, planes.cells, classes, probabilities, network)
    rule_creases(labels, photo, planes.fits, classes)
    return ClassedPlanes(labels, planes, classes)


def _outlined(
    photo: Photo,
    cells: np.ndarray,
    classes: np.ndarray,
    probabilities: np.ndarray,
    network: MatteNetwork,
) -> np.ndarray:
    """The labels at the photo's size, with the room's surfaces drawn by the `matte` network."""
    cell_classes = classes[cells]
    labels = follow_edges(_things(cells, np.isin(cell_classes, ROOM)), photo.color)
    if in_view := [surface for surface in ROOM if surface in classes]:
        raw = photo.maps[channels.CLASSED]
        is_sure = raw[[OTHER, *HOSTS]].sum(axis=0) > _SURE_FIXTURE
        fixtures = np.isin(cell_classes, list(HOSTS)) & is_sure
        guesses = Guesses(_logits(probabilities[in_view]), _logits(raw[in_view]), fixtures)
        owners = [nearest_labels(cells, cell_classes == surface) for surface in in_view]
        cut_out(labels, np.array(owners), find_mattes(guesses, photo.small, network), photo.color)
    return labels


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


def _logits(probabilities: np.ndarray) -> np.ndarray:
    own = probabilities.clip(1e-4, 1 - 1e-4)
    return np.log(own / (1 - own))


def rule_creases(labels: np.ndarray, photo: Photo, fits: np.ndarray, classes: np.ndarray) -> None:
    """A room's surfaces, doors and windows meet in lines, as do the faces of furniture."""
    normals = to_equations(fits)[:, :3]
    is_built = np.isin(classes, ROOM + FRAMED)
    leeway = 1.0 * (is_built[:, None] & is_built)
    # No class tells two walls apart, so their boundary is the roughest.
    leeway[(classes[:, None] == classes) & (abs(normals @ normals.T) < _CREASE)] = _CREASE_LEEWAY
    leeway[0] = 0
    rule_boundaries(labels, photo.small, leeway, np.isin(classes, ROOM))
