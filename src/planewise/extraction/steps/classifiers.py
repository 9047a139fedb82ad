"""Five tiny learned classifiers that decide on regions. `training.judges` makes their weights.

Each is a perceptron with two hidden layers, stored as one (F + UNITS + 4, UNITS) float32 table:

| Rows | Content |
|---|---|
| F, then 1 | The first layer's weights, and its biases |
| UNITS, then 1 | The same for the second layer |
| 1 | The output's weights |
| 1 | The output's bias, and then a direct weight for each feature |

A classifier reads the first F of the features, so it stays valid when more are added.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from planewise.extraction.steps import pair_features, plane_features, region_features
from planewise.jit import kernel, subkernel

UNITS = 32  # in each hidden layer
_OTHER_ROWS = UNITS + 4  # of a table, besides one for each feature
UNKNOWN_EDGE = np.float32(0.45)  # the classifiers also learn from maps with this edge everywhere
_SHIPPED = Path(__file__).parents[2] / "weights" / "judges.safetensors"

# Those for masks learnt from rendered scenes, and real rooms are rougher. So a logit gains the
# first number for each e-fold by which a feature exceeds the second, its typical value.
_LOGIT_CORRECTIONS: dict[str, dict[int, tuple[float, float]]] = {
    "near": {
        pair_features.LOG_CELLS: (-0.74, 150),
        pair_features.LOG_SHIFT: (-0.46, 4.5),
        pair_features.LOG_TILT: (-0.4, 2.7),
        pair_features.LOG_ANGLE: (0.095, 0.082),
        pair_features.LOG_PRECISION: (-1.8, 330),
    },
    "apart": {pair_features.LOG_GAP: (-1.9, 20)},
}


FEATURE_COUNTS = {
    "near": pair_features.COUNT,
    "apart": pair_features.COUNT,
    "flat": region_features.COUNT,
    "touching": pair_features.COUNT,
    "grown": plane_features.COUNT,
}


class Classifiers(NamedTuple):
    near: np.ndarray  # whether two adjacent regions are one surface
    apart: np.ndarray  # the same, for regions that lie further apart
    flat: np.ndarray  # whether a region is a plane
    touching: np.ndarray  # whether two planes that have grown together are one surface
    grown: np.ndarray  # whether what has grown is a plane


@cache
def mask_classifiers() -> dict[str, np.ndarray]:
    """Those that merge PlaneSAM's planes. An `rgbd` checkpoint brings its own."""
    tables = load_file(_SHIPPED)
    for name, corrections in _LOGIT_CORRECTIONS.items():
        in_logs = {key: (slope, np.log(typical)) for key, (slope, typical) in corrections.items()}
        tables[name] = corrected(tables[name], in_logs)
    return tables


def constant_classifier(features: int, logit: float) -> np.ndarray:
    table = np.zeros((features + _OTHER_ROWS, UNITS), np.float32)
    table[-1, 0] = logit
    return table


def is_classifier(table: object, most_features: int) -> bool:
    return (
        isinstance(table, np.ndarray)
        and table.dtype == np.float32
        and table.shape[1:] == (UNITS,)
        and 0 < len(table) - _OTHER_ROWS <= most_features
        and bool(np.isfinite(table).all())
    )


def corrected(table: np.ndarray, corrections: Mapping[int, tuple[float, float]]) -> np.ndarray:
    """A copy whose logit gains, for each feature, a slope times its excess over a typical value."""
    table = table.copy()
    for feature, (slope, typical) in corrections.items():
        table[-1, 1 + feature] += slope
        table[-1, 0] -= slope * typical
    return table


@kernel
def classify(classifier: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(N,) float64 logits of (N, F) float32 features."""
    logits = np.empty(len(features))
    hidden = np.empty((2, UNITS), np.float32)
    for row in range(len(features)):
        logits[row] = logit(classifier, features[row], hidden)
    return logits


@subkernel
def logit(classifier: np.ndarray, features: np.ndarray, hidden: np.ndarray) -> np.float32:
    """Of (F,) float32 features. `hidden` (2, UNITS) float32 is overwritten."""
    count = len(classifier) - _OTHER_ROWS
    first_biases = count
    second_weights = first_biases + 1
    second_biases = second_weights + UNITS
    output_weights = second_biases + 1
    for unit in range(UNITS):
        hidden[0, unit] = classifier[first_biases, unit]
        hidden[1, unit] = classifier[second_biases, unit]
    for i in range(count):
        value = features[i]
        for unit in range(UNITS):
            hidden[0, unit] += value * classifier[i, unit]
    for i in range(UNITS):
        value = max(hidden[0, i], np.float32(0))
        for unit in range(UNITS):
            hidden[1, unit] += value * classifier[second_weights + i, unit]
    total = classifier[-1, 0]
    for i in range(count):
        total += features[i] * classifier[-1, 1 + i]
    for unit in range(UNITS):
        total += max(hidden[1, unit], np.float32(0)) * classifier[output_weights, unit]
    return total
