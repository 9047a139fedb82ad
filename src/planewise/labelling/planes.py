"""Plane labels made by a model, with a mask of the pixels that training should ignore."""

from dataclasses import replace

import numpy as np

from planewise.core.frame import Frame
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import planar_depth
from planewise.metrics.partition import overlap_table
from planewise.results.segmentation import Segmentation
from planewise.runtime.segmenter import Segmenter

# A pixel may lie this far from its plane, plus that share of its depth.
_TOLERANCE = 0.02  # metres
_TOLERANCE_PER_METRE = 0.02


def label_planes(segmenter: Segmenter, frame: Frame) -> tuple[Segmentation, np.ndarray]:
    """The planes of the frame, and (H, W) pixels to ignore.

    A pixel is ignored if the mirrored frame gives another answer there, if it lies far from its
    plane, or if it has neither depth nor a plane.
    """
    result = segmenter(frame)
    labels = result.labels
    second = segmenter(_mirrored(frame)).labels[:, ::-1]
    table = overlap_table(labels, second)
    # Pieces that either run keeps apart from their main partner are unreliable.
    agreed = (table.argmax(axis=1)[labels] == second) & (table.argmax(axis=0)[second] == labels)
    ignored = ((labels > 0) != (second > 0)) | ((labels > 0) & ~agreed)
    if frame.depth is not None:
        depth = resize_nearest(frame.depth, labels.shape)
        planes = result.equations
        along_ray = abs(planar_depth(labels, planes, result.camera, depth) - depth)
        # By similar triangles, the distance from the plane is this share of its offset.
        distance = along_ray / np.maximum(depth, 1e-3) * planes[:, 3].take(labels)
        off_plane = distance > _TOLERANCE + _TOLERANCE_PER_METRE * depth
        ignored |= np.where(depth > 0, off_plane, labels == 0)
    return result, ignored


def _mirrored(frame: Frame) -> Frame:
    color, depth = (None if part is None else part[:, ::-1] for part in (frame.color, frame.depth))
    camera = None if frame.camera is None else frame.camera.mirror()
    return replace(frame, color=color, depth=depth, camera=camera, pose=None, gravity=None)
