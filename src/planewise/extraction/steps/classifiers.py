"""Three tiny learned classifiers that decide on regions. `training.judges` makes their weights.

Each is a perceptron with two hidden layers, stored as one (F + UNITS + 4, UNITS) float32 table:

| Rows | Content |
|---|---|
| F, then 1 | The first layer's weights, and its biases |
| UNITS, then 1 | The same for the second layer |
| 1 | The output's weights |
| 1 | The output's bias, and then a direct weight for each feature |
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from planewise.extraction.steps import pair_features, region_features
from planewise.jit import kernel, subkernel

UNITS = 32  # in each hidden layer
UNKNOWN_EDGE = np.float32(0.45)  # the classifiers also learn from maps with this edge everywhere
_SHIPPED = Path(__file__).parents[2] / "weights" / "judges.safetensors"

# The classifiers learn from rendered scenes, and real rooms are rougher. So a logit gains the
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
    "flat": {
        region_features.LOG_CELLS: (0.67, 300),
        region_features.LOG_NON_PLANARITY: (-1.9, 0.082),
        region_features.LOG_TURN: (-0.33, 0.37),
        region_features.LOG_PRECISION: (3.0, 330),
    },
}


class Classifiers(NamedTuple):
    near: np.ndarray  # whether two adjacent regions are one surface
    apart: np.ndarray  # the same, for regions that lie further apart
    flat: np.ndarray  # whether a region is a plane


@cache
def shipped_classifiers() -> Classifiers:
    tables = load_file(_SHIPPED)
    for name, corrections in _LOGIT_CORRECTIONS.items():
        last_row = tables[name][-1]
        for feature, (slope, typical) in corrections.items():
            last_row[1 + feature] += slope
            last_row[0] -= slope * np.log(typical)
    return Classifiers(**tables)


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
    first_biases = len(features)
    second_weights = first_biases + 1
    second_biases = second_weights + UNITS
    output_weights = second_biases + 1
    for unit in range(UNITS):
        hidden[0, unit] = classifier[first_biases, unit]
        hidden[1, unit] = classifier[second_biases, unit]
    for i in range(len(features)):
        value = features[i]
        for unit in range(UNITS):
            hidden[0, unit] += value * classifier[i, unit]
    for i in range(UNITS):
        value = max(hidden[0, i], np.float32(0))
        for unit in range(UNITS):
            hidden[1, unit] += value * classifier[second_weights + i, unit]
    total = classifier[-1, 0]
    for i in range(len(features)):
        total += features[i] * classifier[-1, 1 + i]
    for unit in range(UNITS):
        total += max(hidden[1, unit], np.float32(0)) * classifier[output_weights, unit]
    return total
