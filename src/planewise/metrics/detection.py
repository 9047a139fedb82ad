"""Planes as detections: recall, precision, AP and the size buckets."""

from dataclasses import dataclass

import numpy as np

from planewise.metrics.partition import iou_table, overlap_table

SIZE_BUCKETS = {"small": (0, 2267), "medium": (2267, 10_500), "large": (10_500, np.inf)}
SIZE_IMAGE = 640 * 480  # the pixels of the image in which those areas are meant
_SIZE_THRESHOLDS = np.arange(11) / 20  # of IoU, from 0 to 0.5
_LEAST_COVER = 0.1  # a prediction counts in a bucket if it covers this share of a plane in it


@dataclass(frozen=True, eq=False)
class Matches:
    """The pairs of a true and a predicted plane whose IoU over the whole image is above a half."""

    table: np.ndarray  # overlaps, with "no plane" in row and column 0
    true: np.ndarray  # (M,) labels
    predicted: np.ndarray  # (M,) labels
    true_labels: np.ndarray  # of all the true planes that count
    predicted_labels: np.ndarray  # and of all such predictions

    @classmethod
    def between(cls, truth: np.ndarray, predicted: np.ndarray) -> "Matches":
        table = overlap_table(truth, predicted)
        rows, columns = np.nonzero(iou_table(table)[1:, 1:] > 0.5)
        true_labels = np.flatnonzero(table[1:].sum(axis=1)) + 1
        predicted_labels = np.flatnonzero(table[:, 1:].sum(axis=0)) + 1
        return cls(table, rows + 1, columns + 1, true_labels, predicted_labels)

    def of_size(self, size: str, pixel_area: float) -> "Matches":
        """Only the true planes of one of the `SIZE_BUCKETS`, and the predictions that cover part
        of one. `pixel_area` is what one pixel counts for."""
        least, most = SIZE_BUCKETS[size]
        areas = self.table.sum(axis=1)
        scaled = areas[self.true_labels] * pixel_area
        own = self.true_labels[(scaled > least) & (scaled <= most)]
        covers = self.table[np.ix_(own, self.predicted_labels)] > _LEAST_COVER * areas[own, None]
        pairs = np.isin(self.true, own)
        kept = self.predicted_labels[covers.any(axis=0)]
        return Matches(self.table, self.true[pairs], self.predicted[pairs], own, kept)

    @property
    def true_count(self) -> int:
        return len(self.true_labels)

    @property
    def shared(self) -> np.ndarray:
        """(M,) pixels in each pair's intersection."""
        return self.table[self.true, self.predicted]

    def depth_errors(
        self, truth: np.ndarray, predicted: np.ndarray, difference: np.ndarray
    ) -> np.ndarray:
        """(M,) mean size of the (H, W) depth `difference` over each pair's intersection."""
        sums = overlap_table(truth, predicted, np.abs(difference))
        return sums[self.true, self.predicted] / self.shared

    def normal_errors(self, true_normals: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(M,) degrees between unit normals, which are indexed by label."""
        cosines = np.sum(true_normals[self.true] * normals[self.predicted], axis=1)
        return np.degrees(np.arccos(np.clip(cosines, -1, 1)))

    def recall(self, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(T,) share of planar pixels, and count of planes, in the (T, M) `correct` pairs."""
        planar = self.table[self.true_labels].sum()
        with np.errstate(invalid="ignore"):
            return correct @ self.shared / planar, correct.sum(axis=1)

    def average_precision(self, correct: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """(T,) area under the precision envelope. `scores` are indexed by label."""
        labels = self.predicted_labels
        hits = np.zeros((len(correct), self.table.shape[1]))
        hits[:, self.predicted] = correct
        hits = hits[:, labels[np.argsort(-scores[labels], kind="stable")]]
        precision = hits.cumsum(axis=1) / np.arange(1, len(labels) + 1)
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        with np.errstate(invalid="ignore"):
            return np.sum(envelope * hits, axis=1) / self.true_count


def size_scores(matches: Matches, pixel_area: float) -> dict[str, float]:
    """PlaneSeg's mAP, mAR and mean IoU, of all planes and by size. NaN where undefined."""
    all_ious = iou_table(matches.table)

    def passing(best: np.ndarray) -> float:
        return float(np.mean(best[:, None] > _SIZE_THRESHOLDS)) if best.size else 0.0

    scores = {}
    for size in ("all", *SIZE_BUCKETS):
        own = matches if size == "all" else matches.of_size(size, pixel_area)
        iou = all_ious[np.ix_(own.true_labels, own.predicted_labels)]
        of_predictions = iou.max(axis=0, initial=0)
        has_precision = iou.size or (size == "all" and own.true_count)
        scores[f"map_{size}"] = passing(of_predictions) if has_precision else np.nan
        # A bucket whose planes were all missed has a recall of 0, where the authors leave it out.
        scores[f"mar_{size}"] = passing(iou.max(axis=1, initial=0)) if own.true_count else np.nan
        name = "mean_iou" if size == "all" else f"mean_iou_{size}"
        scores[name] = float(of_predictions.mean()) if iou.size else np.nan
    return scores
