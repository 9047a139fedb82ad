"""Trials that follow what users need of planes. Those on real frames need no labels.

A trial holds the frames to segment, and scores their label maps.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import Frame
from planewise.metrics.partition import iou_table, overlap_table, partition_scores

Tally = dict[str, tuple[float, float]]  # for each measure, a total and what it is divided by

SLAB_HEIGHTS = {"flat_whole": 0, "found_5": 5, "found_10": 10}  # times the surface's RMS
_WINDOWS_ACROSS = 5
_MEASURED = 0.9  # share of a window that must have depth
_FLAT = 0.004  # the most RMS of a window, over its depth
_LEAST_FACING = 0.35  # cosine
_LEAST_RMS = 0.001  # metres
_TINT = (0.6, (80, 20, 20))  # the share of a slab's colour that stays, and what is added
_WHOLE = 0.8  # share of a surface in one plane
_APART = 0.3  # share of a slab that may stay in its support's plane

CROPS = (1, 2, 4, 7)  # pixels off the top and the left
_LARGE_PLANE = 0.01  # of the image
_SAME_PLANE = 0.7  # IoU


class Trial(NamedTuple):
    frames: list[Frame]
    score: Callable[[Sequence[np.ndarray]], Tally]


class FlatWindow(NamedTuple):
    pixels: tuple[slice, slice]
    distance: float  # metres from the camera to its plane
    rms: float  # metres from that plane


def means(tallies: Iterable[Tally]) -> dict[str, float]:
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for tally in tallies:
        for name, pair in tally.items():
            sums[name] += pair
    return {name: total / count for name, (total, count) in sums.items() if count}


def spread(frames: Sequence[Frame], count: int) -> list[Frame]:
    """Up to `count` of them, evenly from the first to the last."""
    return [frames[int(i)] for i in np.unique(np.linspace(0, len(frames) - 1, count).astype(int))]


def at_depth_size(frame: Frame) -> Frame:
    """Colour, depth and camera at the depth's size, without pose or gravity."""
    assert frame.depth is not None
    color = frame.color if frame.source.registered else None
    if color is not None:
        color = cv2.resize(color, frame.depth.shape[::-1], interpolation=cv2.INTER_AREA)
    return Frame(color=color, depth=frame.depth, camera=frame.camera)


def mirrored(frame: Frame) -> Frame:
    assert frame.camera is not None
    return _part(frame, np.s_[:, ::-1], frame.camera.mirror())


def cropped(frame: Frame, margin: int) -> Frame:
    """Without so many pixels at the top and on the left."""
    assert frame.camera is not None
    height, width = frame.shape
    camera = frame.camera.crop(margin, margin, width - margin, height - margin)
    return _part(frame, np.s_[margin:, margin:], camera)


def flat_windows(frame: Frame) -> list[FlatWindow]:
    """The flat squares, a fifth of the image wide, that are not seen edge-on; flattest first."""
    height, width = frame.shape
    assert frame.points is not None
    points = frame.points.astype(float)
    side = width // _WINDOWS_ACROSS
    stride = max(side // 3, 1)
    found = []
    for top in range(0, height - side, stride):
        for left in range(0, width - side, stride):
            pixels = np.s_[top : top + side, left : left + side]
            own = points[pixels][::2, ::2].reshape(-1, 3)
            if len(own) < 4 or np.mean(own[:, 2] > 0) <= _MEASURED:
                continue
            own = own[own[:, 2] > 0]
            centre = own.mean(axis=0)
            variances, axes = np.linalg.eigh(np.cov(own.T))
            rms = max(variances[0], 0) ** 0.5
            distance = abs(axes[:, 0] @ centre)
            if rms < _FLAT * centre[2] and distance > _LEAST_FACING * np.linalg.norm(centre):
                found.append((rms / centre[2], FlatWindow(pixels, distance, max(rms, _LEAST_RMS))))
    return [window for _, window in sorted(found, key=lambda ranked: ranked[0])]


def slab_trial(frame: Frame, window: FlatWindow) -> Trial:
    """The middle of a flat window is tinted, and raised by each of `SLAB_HEIGHTS`. The flat slab
    must stay in its plane. A raised one must leave it, while the plane around stays whole."""
    assert frame.depth is not None
    side = len(frame.depth[window.pixels])
    slab = np.zeros(frame.shape, bool)
    slab[window.pixels][side // 4 : -side // 4, side // 5 : -side // 5] = True
    color = frame.color
    if color is not None:
        color = np.where(slab[..., None], color * _TINT[0] + _TINT[1], color).astype(np.uint8)
    frames = []
    for height in SLAB_HEIGHTS.values():
        raised = frame.depth * np.float32(1 - height * window.rms / window.distance)
        frames.append(replace(frame, color=color, depth=np.where(slab, raised, frame.depth)))
    measured = frame.depth[window.pixels] > 0
    inside = slab[window.pixels] & measured
    around = ~slab[window.pixels] & measured

    def score(results: Sequence[np.ndarray]) -> Tally:
        tally = {}
        for (name, height), whole_labels in zip(SLAB_HEIGHTS.items(), results, strict=True):
            labels = whole_labels[window.pixels]
            support, share = main_label(labels[around])
            swallowed = np.mean(labels[inside] == support)
            right = swallowed < _APART if height else swallowed > _WHOLE
            tally[name] = (float(share > _WHOLE and right), 1.0)
        return tally

    return Trial(frames, score)


def steadiness_trial(frame: Frame, crops: Sequence[int] = CROPS, stride: int = 1) -> Trial:
    """The frame is cropped, and mirrored. A large plane is `kept` if it is found again, and has
    `vanished` if over half of it is unlabelled. Every `stride`th pixel is scored."""
    assert frame.depth is not None
    parts = [np.s_[crop:, crop:] for crop in crops] + [np.s_[:, ::-1]]
    measured = frame.depth > 0
    lattice = np.s_[::stride, ::stride]

    def score(results: Sequence[np.ndarray]) -> Tally:
        kept, vanished, planes = (0.0,) * 3
        for part, labels in zip(parts, results[1:], strict=True):
            counted = measured[part][lattice]
            table = overlap_table(results[0][part][lattice][counted], labels[lattice][counted])
            sizes = table.sum(axis=1)
            large = np.flatnonzero(sizes[1:] > _LARGE_PLANE * measured.size / stride**2) + 1
            kept += np.sum(iou_table(table)[large, 1:].max(axis=1, initial=0) > _SAME_PLANE)
            vanished += np.sum(table[large, 0] > sizes[large] / 2)
            planes += len(large)
        return {"kept": (kept, planes), "vanished": (vanished, planes)}

    return Trial([frame, *(cropped(frame, crop) for crop in crops), mirrored(frame)], score)


def labelled_trial(frame: Frame, truth: np.ndarray, complete: bool, stride: int = 1) -> Trial:
    """Against (H, W) labels. `voi` counts the pixels that are labelled. If the labels are
    `complete`, so that 0 means curved, `voi_all` counts every pixel with depth in its place, and
    `curved_labelled` is the share of the curved ones that got a plane."""
    lattice = np.s_[::stride, ::stride]
    assert frame.depth is not None
    counted = (frame.depth if complete else truth)[lattice] > 0
    true_labels = truth[lattice][counted]

    def score(results: Sequence[np.ndarray]) -> Tally:
        table = overlap_table(true_labels, results[0][lattice][counted])
        voi = partition_scores(table).voi
        if np.isnan(voi):
            return {}
        if not complete:
            return {"voi": (voi, 1.0)}
        return {"voi_all": (voi, 1.0), "curved_labelled": (table[0, 1:].sum(), table[0].sum())}

    return Trial([frame], score)


def main_label(labels: np.ndarray) -> tuple[int, float]:
    """The commonest label other than 0, and its share."""
    counts = np.bincount(labels.ravel(), minlength=2)
    return int(counts[1:].argmax()) + 1, counts[1:].max() / max(labels.size, 1)


def _part(frame: Frame, pixels: tuple[slice, slice], camera: Camera) -> Frame:
    color, depth = (
        None if image is None else image[pixels] for image in (frame.color, frame.depth)
    )
    return Frame(color=color, depth=depth, camera=camera)
