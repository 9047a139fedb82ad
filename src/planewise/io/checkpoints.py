"""A model as one safetensors file: its weights, its settings and its ONNX graph.

Holding the graph lets any checkpoint run without PyTorch, and keeps graph and weights in step.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from planewise.core.errors import PlanewiseError
from planewise.io.files import check_version, reading, write_atomically

FORMAT_VERSION = 1
_GRAPH = "onnx"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    recipe: str
    settings: dict[str, Any]  # the network's constructor arguments
    history: list[dict[str, Any]]  # the training runs behind it, oldest first
    weights: dict[str, np.ndarray]
    graph: bytes

    def save(self, path: Path) -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe,
            "settings": self.settings,
            "history": self.history,
        }
        tensors = {**self.weights, _GRAPH: np.frombuffer(self.graph, np.uint8)}
        write_atomically(path, safetensors.numpy.save(tensors, {"planewise": json.dumps(header)}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        with (
            reading(path, "planewise checkpoint", safetensors.SafetensorError, KeyError),
            safetensors.safe_open(path, "numpy") as file,
        ):
            text = (file.metadata() or {}).get("planewise")
            if text is None:
                raise PlanewiseError(
                    f"{path}: not a planewise checkpoint; give a training run's model.safetensors"
                )
            header = json.loads(text)
            check_version(path, header["format_version"], FORMAT_VERSION)
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            graph = weights.pop(_GRAPH).tobytes()
            return cls(header["recipe"], header["settings"], header["history"], weights, graph)
