"""What every layout turns into."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.frame import Frame
from planewise.geometry.labelmaps import MAX_LABELS, compact
from planewise.io.options import ReadOptions
from planewise.io.recordings import Recording

NYU_CLASSES = 40


@dataclass(frozen=True, eq=False)
class Truth:
    labels: np.ndarray  # (H, W) int32 from 1 without gaps; 0 is no plane
    planes: np.ndarray | None = None  # (N + 1, 4) normal and offset, indexed by label
    ignored: np.ndarray | None = None  # (H, W) bool: pixels whose label is unreliable
    model_labelled: bool = False


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    frame: Frame
    truth: Truth | None = None  # None in a raw recording
    masks: np.ndarray | None = None  # (M, H, W) bool masks of anything, which may overlap
    classes: np.ndarray | None = None  # (H, W) uint8 NYU40 classes, from 0


@dataclass(frozen=True)
class Options:
    """What the user says about a dataset, beyond its folder."""

    split: str
    reading: ReadOptions

    @property
    def camera(self) -> str | None:
        return None if self.reading.camera is None else str(self.reading.camera)


Readers = dict[str, Callable[[], LabelledFrame]]  # by frame name, in order


class Dataset:
    """Named frames, each read from disk when it is asked for."""

    def __init__(self, path: Path, layout: str, readers: Readers) -> None:
        self.path = path
        self.layout = layout
        self.names = list(readers)
        self._readers = readers

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, key: int | str) -> LabelledFrame:
        return self._readers[key if isinstance(key, str) else self.names[key]]()

    def __iter__(self) -> Iterator[LabelledFrame]:
        return (read() for read in self._readers.values())


def unlabelled(recording: Recording, indices: Iterable[int]) -> Readers:
    def read(index: int) -> LabelledFrame:
        return LabelledFrame(recording[index])

    return {recording.entries[index].name: partial(read, index) for index in indices}


def make_truth(
    path: Path, frame: Frame, labels: np.ndarray, planes: np.ndarray | None = None
) -> Truth:
    """Check the `labels` read from `path`, and renumber them with their `planes`."""
    if labels.shape != frame.shape:
        raise PlanewiseError(
            f"{path}: its labels are {'x'.join(map(str, labels.shape[::-1]))}; "
            f"give labels at the frame's size, {frame.shape[1]}x{frame.shape[0]}"
        )
    if not (labels.min() >= 0 and labels.max() < 2**24 and np.array_equal(labels, labels // 1)):
        raise PlanewiseError(f"{path}: its labels are not whole numbers from 0; check the file")
    labels, former = compact(labels.astype(np.int32))
    if len(former) > MAX_LABELS:
        raise PlanewiseError(f"{path}: over {MAX_LABELS} planes; check that it is a label map")
    if planes is not None and not (former[-1] < len(planes) and np.isfinite(planes[former]).all()):
        raise PlanewiseError(f"{path}: expected a finite plane for each label; check the file")
    return Truth(labels, None if planes is None else planes[former])


def choose_split(found: dict[str, Path], split: str) -> Path:
    """The wanted split or, where a folder holds only one, that one."""
    held_out = ("val", "test", "eval")
    for name in (split, *held_out) if split in held_out else (split,):
        if name in found:
            return found[name]
    first = next(iter(found.values()))
    if len(found) > 1:
        raise PlanewiseError(f"{first.parent}: has no {split} split; choose {' or '.join(found)}")
    return first
