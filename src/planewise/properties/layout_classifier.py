"""A tiny network that says whether a direction is up, and which planes are then the floor.

It reads each plane's features, then each plane again beside a summary of all, and sums up. The same
code runs on NumPy's arrays and, in `training.gravity`, on PyTorch's tensors.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from safetensors.numpy import load_file

_SHIPPED = Path(__file__).parents[1] / "weights" / "gravity.safetensors"
_UNITS = 48


def layer_sizes(features: int) -> dict[str, tuple[int, int]]:
    """Each layer's inputs and outputs. Its tensors are NAME.weight and NAME.bias."""
    return {
        "plane": (features, _UNITS),
        "again": (_UNITS, _UNITS),
        "context": (2 * _UNITS, _UNITS),
        "view": (2 * _UNITS, _UNITS),
        "up": (_UNITS, 1),
        "floor": (_UNITS, 1),
    }


@cache
def shipped_tensors() -> dict[str, np.ndarray]:
    return load_file(_SHIPPED)


def classify_layout(
    tensors: Mapping[str, Any],
    features: Any,  # (..., M, F)
    weights: Any,  # (..., M) how much each plane counts; 0 for padding
    library: ModuleType = np,
) -> tuple[Any, Any]:
    """Logits: (...) that the direction is up, and (..., M) that each plane is the floor."""

    def layer(name: str, inputs: Any) -> Any:
        return inputs @ tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    def pooled(planes: Any) -> Any:
        strongest = library.amax(planes * (weights[..., None] > 0), -2)
        return library.concatenate([(planes * weights[..., None]).sum(-2), strongest], -1)

    alone = layer("plane", features).clip(0)
    together = (layer("again", alone) + layer("context", pooled(alone))[..., None, :]).clip(0)
    view = layer("view", pooled(together)).clip(0)
    return layer("up", view)[..., 0], layer("floor", together)[..., 0]
