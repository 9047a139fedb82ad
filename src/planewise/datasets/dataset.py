"""What every layout turns into."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.frame import Frame
from planewise.geometry.labelmaps import MAX_LABELS, compact
from planewise.io.options import ReadOptions
from planewise.io.recordings import Recording

log = logging.getLogger(__name__)

Part = TypeVar("Part")
NYU_CLASSES = 40
HELD_OUT = ("val", "test", "eval")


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
    only_that_split: bool = False  # training and held-out frames may not stand in for each other

    @property
    def camera(self) -> str | None:
        return None if self.reading.camera is None else str(self.reading.camera)


Readers = dict[str, Callable[[], LabelledFrame]]  # by frame name, in order


@dataclass(frozen=True)
class VideoFrame:
    """The reader of one frame of a scene's video, whose colour can be looked at by itself."""

    read: Callable[[], LabelledFrame]
    scene: str
    color_file: Path

    def __call__(self) -> LabelledFrame:
        return self.read()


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

    def subset(self, indices: Iterable[int]) -> "Dataset":
        names = (self.names[index] for index in indices)
        return Dataset(self.path, self.layout, {name: self._readers[name] for name in names})

    def video_frame(self, index: int) -> VideoFrame | None:
        reader = self._readers[self.names[index]]
        return reader if isinstance(reader, VideoFrame) else None

    def is_same_as(self, other: "Dataset") -> bool:
        """A folder without splits gives the same frames for every split."""
        if self.names != other.names:
            return False
        return self[0].frame.source.files == other[0].frame.source.files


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


def choose_split(folder: Path, found: Mapping[str, Part], options: Options) -> Part:
    """The wanted split or, where the folder holds only one, that one."""
    split = options.split
    for name in (split, *HELD_OUT) if split in HELD_OUT else (split,):
        if name in found:
            return found[name]
    if len(found) > 1 and not options.only_that_split:
        raise PlanewiseError(f"{folder}: has no {split} split; choose {' or '.join(found)}")
    only = next(iter(found))
    is_named = only in ("train", *HELD_OUT)  # and not just what a lone file is called
    if options.only_that_split and (is_named or len(found) > 1):
        raise PlanewiseError(
            f"{folder}: has no {split} split, only {' and '.join(found)}; add one, so that no "
            "frame is both trained on and scored"
        )
    if is_named:
        log.warning(f"{folder}: has no {split} split, so its {only} split is read")
    return found[only]
