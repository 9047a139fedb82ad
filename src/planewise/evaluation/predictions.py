"""What is scored: a model's result, or the files that any other tool wrote."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.frame import Frame
from planewise.datasets.dataset import make_truth
from planewise.datasets.parts import read_depth
from planewise.io.images import read_labels
from planewise.results.plane_list import read_plane_list
from planewise.results.segmentation import Segmentation


@dataclass(frozen=True, eq=False)
class Prediction:
    labels: np.ndarray  # (H, W); 0 is no plane
    planes: np.ndarray | None = None  # (N, 4) normal and offset, indexed by label
    scores: np.ndarray | None = None  # (N,)
    depth: np.ndarray | None = None  # (H, W) predicted metres
    masks: np.ndarray | None = None  # (M, H, W) bool that may overlap, for VOI, RI and SC

    @classmethod
    def of(cls, result: Segmentation) -> "Prediction":
        planes = result.equations
        scores = np.zeros(len(planes))
        scores[[plane.id for plane in result.planes]] = [plane.score for plane in result.planes]
        return cls(result.labels, planes, scores, result.depth)


def check_complete(folder: Path, names: list[str]) -> None:
    if not folder.is_dir():
        raise PlanewiseError(f"{folder}: no such folder; check the path of the predictions")
    if lacking := [name for name in names if not (folder / f"{name}.planes.png").is_file()]:
        raise PlanewiseError(
            f"{folder / lacking[0]}.planes.png: missing, for {len(lacking)} of {len(names)} frames "
            "in all; write a label map for every frame, all zeros where there is no plane"
        )


def read_prediction(folder: Path, name: str, frame: Frame) -> Prediction:
    path, listed, predicted = (
        folder / f"{name}.{end}" for end in ("planes.png", "planes.json", "predicted-depth.png")
    )
    stored = read_labels(path)
    labels = make_truth(path, frame, stored).labels
    planes = None
    scores = None
    if listed.is_file():
        entries = read_plane_list(listed, stored)
        ids = np.zeros(labels.max() + 1, int)
        ids[labels] = stored
        planes = None if entries.equations is None else entries.equations[ids]
        scores = None if entries.scores is None else entries.scores[ids]
    depth = read_depth(predicted, 0.001) if predicted.is_file() else None
    if depth is not None and depth.shape != labels.shape:
        raise PlanewiseError(
            f"{predicted}: is {depth.shape[1]}x{depth.shape[0]}; "
            f"give it at the frame's size, {labels.shape[1]}x{labels.shape[0]}"
        )
    return Prediction(labels, planes, scores, depth)
