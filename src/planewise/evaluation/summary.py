"""From the frames' scores to a dataset's, with bootstrap intervals."""

import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from planewise.core.detail import Detail
from planewise.evaluation.scoring import LABEL_MEASURES, FrameScores, curve_axes

RESAMPLES = 1000


@dataclass(frozen=True, eq=False)
class Estimate:
    """(length,) arrays: a measure and its 95% interval. NaN where no frame defines it."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(eq=False)
class Evaluation:
    dataset: str
    layout: str
    method: str  # the model, or the folder of predictions
    protocol: str
    names: list[str] = field(default_factory=list)
    labelled_frames: int = 0
    model_labelled: bool = False
    detail: Detail | None = field(default=None, kw_only=True)  # of the model
    raw_masks: bool = field(default=False, kw_only=True)
    box_noise: float | None = field(default=None, kw_only=True)  # of the true boxes, if they prompt
    not_computed: dict[str, str] = field(default_factory=dict)  # the reason, by group of measures
    _parts: dict[str, dict[int, np.ndarray]] = field(default_factory=dict)  # by measure and frame
    _groups: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, scores: FrameScores) -> None:
        for measure, parts in scores.parts.items():
            self._parts.setdefault(measure, {})[len(self.names)] = parts
        self.names.append(name)
        self.labelled_frames += "voi" in scores.parts
        self._groups |= scores.groups
        self.not_computed = scores.lacking | self.not_computed

    @property
    def measures(self) -> list[str]:
        """Those that could be computed. One frame without the means for it rules a measure out."""
        return [name for name in self._parts if self._groups[name] not in self.not_computed]

    def estimate(self, measure: str, baseline: "Evaluation | None" = None) -> Estimate:
        """The measure or, frame for frame, how far it lies above that of a `baseline`."""
        values = self._resampled(measure)
        if baseline is not None:
            values = values - baseline._resampled(measure)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a measure that no frame defines
            low, high = np.nanpercentile(values[1:], [2.5, 97.5], axis=0)
        return Estimate(values[0], low, high)

    def to_json(self) -> dict[str, Any]:
        axes = curve_axes(self.protocol)
        values = {}
        intervals = {}
        curves = {}
        reasons = dict(self.not_computed)
        for measure in self.measures:
            estimate = self.estimate(measure)
            value, low, high = map(_numbers, (estimate.value, estimate.low, estimate.high))
            if measure in axes:
                at = axes[measure].tolist()
                curves[measure] = {"thresholds": at, "values": value, "low": low, "high": high}
                continue
            values[measure] = value[0]
            intervals[measure] = low + high
            if value[0] is None:
                reasons[measure] = "no frame has such planes"
        if not self.labelled_frames:
            reasons[LABEL_MEASURES] = "the dataset has no plane labels"
        return {
            "dataset": self.dataset,
            "layout": self.layout,
            "method": self.method,
            "detail": self.detail,
            "protocol": self.protocol,
            "raw_masks": self.raw_masks,
            "box_noise": self.box_noise,
            "frames": len(self.names),
            "labelled_frames": self.labelled_frames,
            "model_labelled": self.model_labelled,
            **dict.fromkeys(("voi", "ri", "sc")),
            **values,
            "intervals": intervals,
            "curves": curves,
            "not_computed": reasons,
        }

    def _table(self, measure: str) -> np.ndarray:
        """(2, frames, length) numerators and denominators."""
        parts = self._parts[measure]
        table = np.zeros((2, len(self.names), next(iter(parts.values())).shape[1]))
        table[:, list(parts)] = np.stack(list(parts.values()), axis=1)
        return table

    def _resampled(self, measure: str) -> np.ndarray:
        """(1 + RESAMPLES, length): the measure, then its values on frames drawn anew."""
        table = self._table(measure)
        weights = _draw_counts(len(self.names))
        sums = [table.sum(axis=1), *(drawn @ table for drawn in weights)]
        counts, totals = np.stack(sums, axis=1)
        with np.errstate(invalid="ignore"):
            return counts / totals


@lru_cache(maxsize=1)
def _draw_counts(frames: int) -> np.ndarray:
    """(RESAMPLES, frames) how often each resample draws each frame.

    Every measure, and every evaluation of as many frames, gets the same ones, so they are paired.
    """
    rng = np.random.default_rng(0)
    counts = np.empty((RESAMPLES, frames), np.uint8)  # each count is about 1
    for row in counts:
        row[:] = np.bincount(rng.integers(frames, size=frames), minlength=frames)
    return counts


def _numbers(values: np.ndarray) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in values.tolist()]
