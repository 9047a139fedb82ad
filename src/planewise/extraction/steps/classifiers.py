"""Three tiny learned networks that decide on regions. `training.judges` makes their weights.

Each is one float32 table: a row for each feature and a bias, the same for the second layer, and
then the output's weights, and last its bias with a direct weight for each feature.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from planewise.extraction.thresholds import LEANINGS
from planewise.jit import kernel

UNITS = 32
UNKNOWN_EDGE = np.float32(0.45)  # the judges also learn from maps that have this edge everywhere
SHIPPED_JUDGES = Path(__file__).parents[2] / "weights" / "judges.safetensors"

# The features, in the order in which `merging` and `curvature` work them out. Those of a pair are
# the smaller region's unless named. Precision is depth over noise; doubt is 1 - planarity.
PAIR_FEATURES = (
    *("cells", "larger's cells", "shift", "tilt", "larger's strain", "step", "scatter"),
    *("larger's scatter", "turn", "span", "width", "precision", "nearness", "focal", "doubt"),
    *("larger's doubt", "crossings", "gap", "facing"),  # so far, all as logarithms
    *("edge", "smooth", "flat", "behind", "in front", "unseen", "signed step", "signed shift"),
)
REGION_FEATURES = (
    *("cells", "run length", "width", "length", "doubt", "scatter", "scatter if bent", "turn"),
    *("precision", "nearness", "focal", "facing"),  # so far, all as logarithms
    *("planarity", "explained"),
)


class Judges(NamedTuple):
    near: np.ndarray  # whether two neighbouring regions are one surface
    apart: np.ndarray  # the same, for regions that lie further apart
    flat: np.ndarray  # whether a region is a plane


@cache
def shipped_judges() -> Judges:
    tables = load_file(SHIPPED_JUDGES)
    for judge, leanings in LEANINGS.items():
        names = REGION_FEATURES if judge == "flat" else PAIR_FEATURES
        direct = tables[judge][-1]
        for name, (slope, typical) in leanings.items():
            direct[1 + names.index(name)] += slope
            direct[0] -= slope * np.log(typical)
    return Judges(**tables)


@kernel
def log_odds(judge: np.ndarray, features: np.ndarray, units: np.ndarray) -> np.float32:
    """`units` (2, UNITS) float32 is room to work in."""
    second = len(features) + 1
    for j in range(UNITS):
        units[0, j] = judge[second - 1, j]
        units[1, j] = judge[second + UNITS, j]
    for i in range(len(features)):
        value = features[i]
        for j in range(UNITS):
            units[0, j] += value * judge[i, j]
    for i in range(UNITS):
        value = max(units[0, i], np.float32(0))
        for j in range(UNITS):
            units[1, j] += value * judge[second + i, j]
    odds = judge[-1, 0]
    for i in range(len(features)):
        odds += features[i] * judge[-1, 1 + i]
    for j in range(UNITS):
        odds += max(units[1, j], np.float32(0)) * judge[second + UNITS + 1, j]
    return odds
