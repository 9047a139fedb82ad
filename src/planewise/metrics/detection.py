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

    @classmethod
    def between(cls, truth: np.ndarray, predicted: np.ndarray) -> "Matches":
        table = overlap_table(truth, predicted)
        rows, columns = np.nonzero(iou_table(table)[1:, 1:] > 0.5)
        return cls(table, rows + 1, columns + 1)

    @property
    def true_count(self) -> int:
        return int(np.count_nonzero(self.table[1:].sum(axis=1)))

    @property
    def predicted_labels(self) -> np.ndarray:
        return np.flatnonzero(self.table[:, 1:].sum(axis=0)) + 1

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
        with np.errstate(invalid="ignore"):
            return correct @ self.shared / self.table[1:].sum(), correct.sum(axis=1)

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


def size_scores(table: np.ndarray, pixel_area: float) -> dict[str, float]:
    """PlaneSeg's mAP and mAR by size of the true plane, and its mean IoU. NaN where undefined.

    `pixel_area` is what one pixel counts for against `SIZE_BUCKETS`.
    """
    rows = table[1:].sum(axis=1) > 0
    columns = table[:, 1:].sum(axis=0) > 0
    iou, shared = (part[1:, 1:][rows][:, columns] for part in (iou_table(table), table))
    areas = table[1:].sum(axis=1)[rows]

    def passing(best: np.ndarray) -> float:
        return float(np.mean(best[:, None] > _SIZE_THRESHOLDS)) if best.size else 0.0

    scores = {"mean_iou": float(iou.max(axis=0).mean()) if iou.size else np.nan}
    for name, (least, most) in {"all": (0, np.inf), **SIZE_BUCKETS}.items():
        own = (areas * pixel_area > least) & (areas * pixel_area <= most)
        kept = (shared[own] > _LEAST_COVER * areas[own, None]).any(axis=0) | (name == "all")
        part = iou[own][:, kept]
        defined = own.any() and (kept.any() or name == "all")
        scores[f"map_{name}"] = passing(part.max(axis=0, initial=0)) if defined else np.nan
        # A bucket whose planes were all missed has a recall of 0, where the authors leave it out.
        scores[f"mar_{name}"] = passing(part.max(axis=1, initial=0)) if own.any() else np.nan
    return scores
