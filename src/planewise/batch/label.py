"""Labelling a dataset into a frame folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from planewise.batch.jobs import Failure, Outcome, Row, attempt
from planewise.core.detail import Detail
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.parallel import in_order
from planewise.datasets import Dataset, LabelledFrame
from planewise.datasets.native import write_labelled
from planewise.datasets.selection import sharpness
from planewise.io.frame_folder import frame_files, write_frame
from planewise.io.masks import write_masks
from planewise.labelling.planes import label_planes
from planewise.runtime.segmenter import Segmenter


@dataclass(frozen=True)
class LabelJob:
    """An item is the first frame of a group, of which the sharpest is labelled."""

    open_dataset: Callable[[], Dataset]
    output: Path
    earlier: frozenset[str]  # lower-case names of the files that were there before the job
    model: str
    device: str
    group: int
    sam_points: int | None  # prompts along a side, for SAM's masks in place of planes
    detail: Detail | None = None

    @cached_property
    def dataset(self) -> Dataset:
        return self.open_dataset()

    def name_of(self, item: int) -> str:
        return self.dataset.names[item]

    def run(self, items: Sequence[int], workers: int) -> Iterator[Outcome]:
        label = self._labeller

        def write(named: tuple[str, LabelledFrame]) -> Row:
            self._clear_attempt(named[0])
            label(*named)
            return (named[0],)

        def finish(item: tuple[int, tuple[str, LabelledFrame] | Failure]) -> Outcome:
            return Outcome(item[0], attempt(write, item[1]))

        chosen = ((start, attempt(self._sharpest, start)) for start in items)
        return in_order(finish, chosen, 1 if self.sam_points else workers)  # SAM fills every core

    def _clear_attempt(self, name: str) -> None:
        """Ray redoes the frames of a worker that died, which may have written some of their files.

        A frame that has any file from before the job stays, and writing it then fails.
        """
        paths = frame_files(self.output, name)
        if not any(path.name.casefold() in self.earlier for path in paths):
            for path in paths:
                path.unlink(missing_ok=True)

    def _sharpest(self, start: int) -> tuple[str, LabelledFrame]:
        names = self.dataset.names[start : start + self.group]
        frames = ((name, self.dataset[name]) for name in names)
        if len(names) == 1:
            return next(frames)
        return max(frames, key=lambda named: sharpness(named[1].frame.color))

    @cached_property
    def _labeller(self) -> Callable[[str, LabelledFrame], None]:
        if self.sam_points is None:
            segmenter = Segmenter(self.model, self.device, threads=1, detail=self.detail)
            return partial(self._write_planes, segmenter)
        with needs_extra("torch", "--method sam"):
            from planewise.labelling.sam import AutomaticMasks
            from planewise.nn.devices import check_device

        find_masks = AutomaticMasks(self.model, self.sam_points, check_device(self.device))

        def write(name: str, given: LabelledFrame) -> None:
            frame = given.frame
            if frame.color is None or frame.depth is None:
                raise PlanewiseError(f"{frame.source.files[0]}: pretraining needs colour and depth")
            masks = find_masks(frame.color)
            write_frame(self.output, name, frame)
            write_masks(self.output / f"{name}.masks.json", masks, Path(self.model).name)

        return write

    def _write_planes(self, segmenter: Segmenter, name: str, given: LabelledFrame) -> None:
        write_labelled(self.output, name, *label_planes(segmenter, given.frame), given.classes)
