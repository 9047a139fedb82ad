"""Choosing some of a dataset's frames: by a list, by their sharpness, or evenly."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import AnyPath, write_atomically
from planewise.core.parallel import default_workers, in_order
from planewise.datasets.dataset import Dataset
from planewise.io.images import read_color
from planewise.io.texts import read_lines

_MOST_LIST_BYTES = 2**27  # all of ScanNet's frames take a third of this
_BETWEEN_SCENE_AND_FRAME = re.compile(r"[\s,;/\\]+")


def listed_frames(dataset: Dataset, path: AnyPath | None) -> Dataset:
    """All of them, if there is no list."""
    return dataset if path is None else dataset.subset(listed_indices(dataset, path))


def listed_indices(dataset: Dataset, path: AnyPath) -> list[int]:
    """The frames that a text file names, one on each line, in the dataset's order."""
    places = {name: index for index, name in enumerate(dataset.names)}
    indices = set()
    for number, line in enumerate(read_lines(Path(path), _MOST_LIST_BYTES), start=1):
        name = line.strip()
        if name not in places:
            name = _BETWEEN_SCENE_AND_FRAME.sub("_", name.replace('"', "").strip(" \t,;"))
        if name in places:
            indices.add(places[name])
        elif name and not name.startswith("#"):
            raise PlanewiseError(
                f"{path}: line {number} has {line.strip()!r:.60}, which is no frame of this split "
                f"of {dataset.path}; give one name on each line, such as {dataset.names[0]}"
            )
    if not indices:
        raise PlanewiseError(f"{path}: names no frames; give one name on each line")
    return sorted(indices)


def write_list(path: Path, names: Iterable[str]) -> None:
    write_atomically(path, "".join(f"{name}\n" for name in names).encode(errors="replace"))


def evenly_spread(dataset: Dataset, most: int | None) -> Dataset:
    count = min(most or len(dataset), len(dataset))
    return dataset.subset(index * len(dataset) // count for index in range(count))


def sharpest_frames(
    dataset: Dataset, group: int, progress: Callable[[Sequence[range]], Iterable[range]] = iter
) -> Dataset:
    """The sharpest of every `group` frames in a row. No group spans two scenes."""
    if group == 1:
        return dataset

    def sharpest(indices: range) -> int:
        return max(indices, key=lambda index: sharpness(_color_of(dataset, index)))

    groups = [
        scene[start : start + group]
        for scene in scenes_of(dataset).values()
        for start in range(0, len(scene), group)
    ]
    return dataset.subset(in_order(sharpest, progress(groups), default_workers()))


def scenes_of(dataset: Dataset) -> dict[str | None, range]:
    """The indices of each scene's frames. A layout without scenes has one, called None."""
    frames = map(dataset.video_frame, range(len(dataset)))
    names = (frame.scene if frame else None for frame in frames)
    scenes = {}
    start = 0
    for scene, own in groupby(names):
        scenes[scene] = range(start, start + len(list(own)))
        start = scenes[scene].stop
    return scenes


def sharpness(color: np.ndarray | None) -> float:
    """The variance of the Laplacian of the grey image; 0 without colour."""
    if color is None:
        return 0.0
    return float(cv2.Laplacian(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), cv2.CV_32F).var())


def _color_of(dataset: Dataset, index: int) -> np.ndarray | None:
    frame = dataset.video_frame(index)
    return read_color(frame.color_file) if frame else dataset[index].frame.color
