"""Telling a room from a view in which the `photo` network would only guess."""

import cv2
import numpy as np

from planewise.core.detail import Detail
from planewise.extraction.photo import Photo, coarse_planes, enlarged
from planewise.extraction.rooms import ClassedPlanes, rule_creases
from planewise.extraction.steps.recognition import OTHER, SKY
from planewise.extraction.thresholds import PHOTO, PhotoThresholds
from planewise.geometry import photo_grid as channels
from planewise.geometry.labelmaps import region_means
from planewise.geometry.resample import resize_color

_BLANK = 6  # grey levels between the lightest and darkest part of a picture that shows nothing
_BLANK_SIZE = (32, 24)  # at which noise has averaged out
_BURNT_OUT = 248  # grey level


def strange_planes(
    photo: Photo, detail: Detail, thresholds: PhotoThresholds = PHOTO
) -> ClassedPlanes:
    """Of a view that is no room: none in the sky or the wilderness, and all of no class."""
    maps = photo.maps.copy()
    is_void = maps[channels.CLASSED][SKY] > thresholds.sky
    if maps[channels.STRANGENESS].mean() > thresholds.outdoors:
        is_void |= _burnt_out_sky(resize_color(photo.small, is_void.shape[::-1]))
    maps[channels.PLANARITY][is_void | _is_blank(photo.small)] = 0
    cells, fits, scores = planes = coarse_planes(maps, photo.lines, photo.camera, thresholds)
    kept = region_means(cells, len(fits), maps[channels.STRANGENESS]) < thresholds.wild
    if detail == "fine":
        kept &= scores > thresholds.other_planarity
    cells *= kept[cells]
    labels = enlarged(planes, maps[channels.DEPTH], photo.color, photo.camera)
    classes = np.full(len(fits), OTHER)
    rule_creases(labels, photo, fits, classes)
    return ClassedPlanes(labels, planes, classes)


def _burnt_out_sky(color: np.ndarray) -> np.ndarray:
    """(h, w) bool: pure white that reaches the top of the picture."""
    white = (cv2.cvtColor(color, cv2.COLOR_RGB2GRAY) > _BURNT_OUT).view(np.uint8)
    pieces = cv2.connectedComponents(white, connectivity=4)[1]
    return np.isin(pieces, pieces[0]) & (white > 0)


def _is_blank(color: np.ndarray) -> bool:
    return bool(np.ptp(resize_color(color, _BLANK_SIZE), axis=(0, 1)).max() <= _BLANK)


def is_room(photo: Photo, thresholds: PhotoThresholds = PHOTO) -> bool:
    maps = photo.maps
    most = np.interp(np.median(maps[channels.DEPTH]), thresholds.close_up, thresholds.strangeness)
    return bool(maps[channels.STRANGENESS].mean() < most) and not _is_blank(photo.small)
