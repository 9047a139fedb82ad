"""A result at the small size at which views are compared."""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.geometry.resample import resize_nearest
from planewise.geometry.rigid import Vector
from planewise.geometry.surfaces import planar_depth
from planewise.jit import subkernel
from planewise.results.segmentation import Segmentation

_LONG_SIDE = 96  # cells
_BLACK_LEVEL = 10  # grey levels; keeps the noise of dark cells from counting as contrast


class Thumbnail(NamedTuple):
    owners: np.ndarray  # (h, w) int32 index of each cell's plane, or -1
    depth: np.ndarray  # (h, w) float32 metres
    brightness: np.ndarray  # (h, w) float32 over the mean; all 1 without colour
    lens: tuple[float, float, float, float]  # fx, fy, cx, cy
    planes: np.ndarray  # (N, 4) normal and offset
    slack: float  # on every tolerance, for planes that were not measured


def thumbnail_of(result: Segmentation) -> Thumbnail:
    measurements = result.measurements
    frame = result.frame
    scale = _LONG_SIDE / max(result.camera.shape)
    height, width = (max(2, round(side * scale)) for side in result.camera.shape)
    camera = result.camera.resize(width, height)
    labels = resize_nearest(result.labels.astype(np.int32, copy=False), camera.shape)

    unlabelled_depth = frame.depth if frame is not None and result.depth is None else result.depth
    if unlabelled_depth is not None:
        unlabelled_depth = resize_nearest(unlabelled_depth, camera.shape)
    depth = planar_depth(labels, measurements.by_id, camera, unlabelled_depth)

    grey = np.ones(camera.shape, np.float32)
    if frame is not None and frame.color is not None:
        fine = cv2.cvtColor(
            resize_nearest(frame.color, (2 * height, 2 * width)), cv2.COLOR_RGB2GRAY
        )
        grey = cv2.resize(cv2.blur(fine, (3, 3)), (width, height)).astype(np.float32) + _BLACK_LEVEL
    return Thumbnail(
        owners=measurements.index_by_id[labels],
        depth=depth,
        brightness=grey / grey.mean(),
        lens=(camera.fx, camera.fy, camera.cx, camera.cy),
        planes=measurements.equations,
        slack=measurements.slack,
    )


@subkernel
def cell_of(view: Thumbnail, point: Vector) -> tuple[int, int]:
    """The row and column at which a point in the view's frame is seen; -1 if it is not."""
    fx, fy, cx, cy = view.lens
    height, width = view.depth.shape
    x, y, z = point
    row = y / z * fy + cy + 0.5
    column = x / z * fx + cx + 0.5
    if z > 0 and 0 <= row < height and 0 <= column < width:
        return int(row), int(column)
    return -1, -1
