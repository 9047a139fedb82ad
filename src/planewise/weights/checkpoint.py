"""A model as one safetensors file: its weights, its settings and, for some, its ONNX graph and
the parameters of its geometry.

Holding the graph lets such a checkpoint run without PyTorch, and keeps graph and weights in step.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from planewise.core.errors import PlanewiseError
from planewise.core.files import check_version, reading, write_atomically

FORMAT_VERSION = 6
PRECISIONS = ("float32", "float16", "int8")
_GRAPH = "onnx"
_GEOMETRY = "geometry:"
_SCALE = ":scale"
_LEAST_INT8 = 16384  # values in a tensor; smaller ones are not worth the error


@dataclass(frozen=True, eq=False)
class Checkpoint:
    recipe: str  # the model's name
    settings: dict[str, Any]  # the network's constructor arguments
    history: list[dict[str, Any]]  # the training runs behind it, oldest first
    weights: dict[str, np.ndarray]  # without those of a frozen backbone
    graph: bytes = b""
    # For each detail, the classifiers' tables and the thresholds that were fitted to this network.
    geometry: dict[str, dict[str, Any]] = field(default_factory=dict)

    def save(self, path: Path, precision: str = "float32") -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe,
            "settings": self.settings,
            "history": self.history,
        }
        tensors = {_GRAPH: np.frombuffer(self.graph, np.uint8)}
        thresholds: dict[str, dict[str, Any]] = {detail: {} for detail in self.geometry}
        for detail, parameters in self.geometry.items():
            for name, value in parameters.items():
                if isinstance(value, np.ndarray):
                    tensors[f"{_GEOMETRY}{detail}:{name}"] = value
                else:
                    thresholds[detail][name] = value
        header["thresholds"] = thresholds
        for name, weight in self.weights.items():
            tensors |= _packed(name, weight, precision)
        write_atomically(path, safetensors.numpy.save(tensors, {"planewise": json.dumps(header)}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """Weights come back as float32, whatever precision they were stored in."""
        with (
            reading(path, "planewise checkpoint", safetensors.SafetensorError, KeyError, TypeError),
            safetensors.safe_open(path, "numpy") as file,
        ):
            text = (file.metadata() or {}).get("planewise")
            if text is None:
                raise PlanewiseError(
                    f"{path}: not a planewise checkpoint; give a training run's model.safetensors"
                )
            header = json.loads(text)
            check_version(path, header["format_version"], FORMAT_VERSION)
            stored = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            graph = stored.pop(_GRAPH).tobytes()
            geometry = {
                detail: {**part} for detail, part in {**header.get("thresholds", {})}.items()
            }
            for key in [key for key in stored if key.startswith(_GEOMETRY)]:
                _, detail, name = key.split(":")
                geometry[detail][name] = stored.pop(key)
            weights = {name: _unpacked(name, stored) for name in stored if _SCALE not in name}
            recipe = header["recipe"]
            settings = current_settings(recipe, header["settings"], header["format_version"])
            return cls(recipe, settings, header["history"], weights, graph, geometry)


def current_settings(recipe: str, settings: dict[str, Any], version: int) -> dict[str, Any]:
    """A network's settings as stored in format `version`, in today's terms."""
    if recipe == "photo":  # up to checkpoints of format 4, these were no settings
        return {"backbone": "dinov2-small", "classes": False} | settings
    if recipe == "planesam":  # up to format 5, a network that names no decoder has the paper's
        return {"decoder": "sam"} | settings
    return settings | {"patch": 2} if recipe == "rgbd" and version < 3 else settings


def is_patch2(settings: dict[str, Any]) -> bool:
    """Whether these are settings of the `rgbd` network of 2×2 blocks, with its graph in floats."""
    return settings.get("patch") == 2


def _packed(name: str, weight: np.ndarray, precision: str) -> dict[str, np.ndarray]:
    if precision == "float32" or weight.dtype.kind != "f" or weight.ndim < 2:
        return {name: weight}
    if precision == "float16" or weight.size < _LEAST_INT8 or len(weight) == 1:
        return {name: weight.astype(np.float16)}
    scale = abs(weight).max(axis=tuple(range(1, weight.ndim)), keepdims=True) / 127 + 1e-20
    return {name: np.round(weight / scale).astype(np.int8), name + _SCALE: scale}


def _unpacked(name: str, stored: dict[str, np.ndarray]) -> np.ndarray:
    if name + _SCALE in stored:
        return stored[name] * stored[name + _SCALE]
    return stored[name].astype(np.float32) if stored[name].dtype == np.float16 else stored[name]
