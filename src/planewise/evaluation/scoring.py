"""Every measure of one frame, under one protocol."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from planewise.core.frame import ASSUMED_CAMERA, Frame
from planewise.datasets.dataset import LabelledFrame, Truth
from planewise.evaluation.predictions import Prediction
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import fit_labels, planar_depth, to_equations
from planewise.metrics.boundary import TRIMAP_WIDTHS, trimap_accuracy
from planewise.metrics.depth import LEAST_DEPTH, depth_scores
from planewise.metrics.detection import SIZE_BUCKETS, SIZE_IMAGE, Matches, size_scores
from planewise.metrics.partition import mask_table, overlap_table, partition_scores

PROTOCOLS = {
    "planar": "pixels that are planar in the ground truth",
    "all": "all pixels that have depth; no plane is a segment",
    "planesam": "planar pixels; the ground truth picks the boxes, and gives ScanNet's depth",
}
AP_DEPTHS = (0.2, 0.3, 0.6, 0.9)  # metres
NORMAL_THRESHOLDS = np.arange(13) * 2.5  # degrees
_ROUNDING = 1e-5  # metres, so that a perfect plane passes the threshold 0
SIZE_ENDINGS = ("", *(f"_{size}" for size in SIZE_BUCKETS))  # of a measure's name
TRIMAPS = ("trimap_either", "trimap_truth", "trimap_prediction")

# The names by which a report says that a group of measures could not be computed.
LABEL_MEASURES = "VOI, RI, SC, recall, precision, trimap and sizes"
DEPTH_RECALL = "recall by depth"
NORMAL_RECALL = "recall by normal"
AP = "AP"
DEPTH = "depth"


def curve_axes(protocol: str) -> dict[str, np.ndarray]:
    """The thresholds along each measure that is a curve."""
    # In steps of 5 cm: up to 1 m as in PlaneRCNN, or else up to 0.6 m.
    depths = np.arange(21 if protocol == "all" else 13) / 20
    return {
        **{
            f"{kind}_recall_by_depth{ending}": depths
            for ending in SIZE_ENDINGS
            for kind in ("pixel", "plane")
        },
        "pixel_recall_by_normal": NORMAL_THRESHOLDS,
        "plane_recall_by_normal": NORMAL_THRESHOLDS,
        **dict.fromkeys(TRIMAPS, TRIMAP_WIDTHS),
    }


@dataclass
class FrameScores:
    """Each measure as a numerator and a denominator, which are both summed over frames."""

    parts: dict[str, np.ndarray] = field(default_factory=dict)  # (2, length)
    groups: dict[str, str] = field(default_factory=dict)  # the group of each measure
    lacking: dict[str, str] = field(default_factory=dict)  # why a group cannot be computed

    def pool(self, group: str, name: str, count: ArrayLike, total: ArrayLike) -> None:
        self.parts[name] = np.array(np.broadcast_arrays(np.ravel(count), total), float)
        self.groups[name] = group

    def average(self, group: str, **values: ArrayLike) -> None:
        """Measures that are means over the frames in which they are defined."""
        for name, value in values.items():
            self.pool(group, name, np.nan_to_num(value), np.isfinite(value))


def score_frame(labelled: LabelledFrame, prediction: Prediction, protocol: str) -> FrameScores:
    scores = FrameScores()
    frame = labelled.frame
    sensor = None if frame.depth is None else resize_nearest(frame.depth, frame.shape)
    if sensor is None:
        scores.lacking[DEPTH] = "the dataset has no depth"
    elif prediction.depth is None:
        scores.lacking[DEPTH] = "no depth was predicted"
    else:
        scores.average(DEPTH, **depth_scores(sensor, prediction.depth))
    if labelled.truth is not None:
        _score_planes(scores, frame, sensor, labelled.truth, prediction, protocol)
    return scores


def _score_planes(
    scores: FrameScores,
    frame: Frame,
    sensor: np.ndarray | None,
    truth: Truth,
    prediction: Prediction,
    protocol: str,
) -> None:
    true = truth.labels
    found = prediction.labels
    counted = np.ones(frame.shape, bool)
    if truth.ignored is not None:
        counted = ~truth.ignored
        true = true * counted
        found = found * counted
    matches = Matches.between(true, found)
    if prediction.masks is not None:
        table = mask_table(true, prediction.masks)[1:]
        areas = matches.table[1:].sum(axis=1)
        partition = partition_scores(table, areas)
    elif protocol == "all":
        counted = counted if sensor is None else counted & (sensor > LEAST_DEPTH)
        partition = partition_scores(overlap_table(true[counted], found[counted]))
    else:
        partition = partition_scores(matches.table[1:])

    def add_recall(group: str, ending: str, correct: np.ndarray, own: Matches = matches) -> None:
        """`correct` (T, M) says which matched pairs count at each threshold."""
        pixels, planes = own.recall(correct)
        scores.average(group, **{f"pixel_recall{ending}": pixels})
        total = own.true_count
        if protocol == "all":  # PlaneRCNN averages over frames, where PlaneTR pools the planes
            planes = planes / max(total, 1)
            total = min(total, 1)
        scores.pool(group, f"plane_recall{ending}", planes, total)

    scores.average(LABEL_MEASURES, **partition._asdict())
    add_recall(LABEL_MEASURES, "", np.ones((1, len(matches.true)), bool))
    scores.pool(LABEL_MEASURES, "plane_precision", len(matches.true), len(matches.predicted_labels))
    trimaps = dict(zip(TRIMAPS, trimap_accuracy(true, found, matches), strict=True))
    at_width_5 = trimaps["trimap_either"][TRIMAP_WIDTHS == 5]
    scores.average(LABEL_MEASURES, trimap_5=at_width_5, **trimaps)
    pixel_area = SIZE_IMAGE / true.size
    scores.average(LABEL_MEASURES, **size_scores(matches, pixel_area))

    camera = frame.camera
    planes = truth.planes
    if planes is None and sensor is not None and camera is not None:
        planes = to_equations(fit_labels(true, sensor, camera))
    if planes is None or camera is None or prediction.planes is None:
        reason = "the predictions have no plane equations"
        if prediction.planes is not None:
            reason = "the dataset has neither depth nor plane equations, or no camera"
        scores.lacking |= dict.fromkeys((DEPTH_RECALL, NORMAL_RECALL, AP), reason)
        return

    depth = planar_depth(found, prediction.planes, camera)
    if protocol == "all" and sensor is not None:  # PlaneRCNN counts a hole as no error
        difference = (depth - sensor) * (sensor > LEAST_DEPTH)
    else:
        difference = depth - planar_depth(true, planes, camera)
    all_errors = matches.depth_errors(true, found, difference)
    thresholds = curve_axes(protocol)["plane_recall_by_depth"]
    by_size = [matches, *(matches.of_size(size, pixel_area) for size in SIZE_BUCKETS)]
    for ending, own in zip(SIZE_ENDINGS, by_size, strict=True):
        errors = all_errors[np.isin(matches.true, own.true)]
        correct = errors <= thresholds[:, None] + _ROUNDING
        add_recall(DEPTH_RECALL, f"_by_depth{ending}", correct, own)
        if prediction.scores is not None:
            values = own.average_precision(errors < np.c_[list(AP_DEPTHS)], prediction.scores)
            names = (f"ap_{limit}{ending}" for limit in AP_DEPTHS)
            scores.average(AP, **dict(zip(names, values, strict=True)))
    if prediction.scores is None:
        scores.lacking[AP] = "the predictions have no scores"
    if frame.source.camera == ASSUMED_CAMERA:
        scores.lacking[NORMAL_RECALL] = "the dataset has no camera; pass --camera"
    else:
        angles = matches.normal_errors(planes[:, :3], prediction.planes[:, :3])
        add_recall(NORMAL_RECALL, "_by_normal", angles < NORMAL_THRESHOLDS[:, None])
