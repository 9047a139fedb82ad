"""Segmenting a recording into a folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from planewise.batch.jobs import Failure, Outcome, Row, attempt
from planewise.core.detail import Detail
from planewise.core.errors import PlanewiseError
from planewise.core.files import naming
from planewise.core.frame import Frame
from planewise.core.parallel import in_order
from planewise.io.recordings import Recording
from planewise.results.scaling import ScaleReference
from planewise.results.segmentation import Segmentation
from planewise.runtime.segmenter import Segmenter

Prompts = list[list[str]] | None


@dataclass(frozen=True)
class SegmentJob:
    open_recording: Callable[[], Recording]
    output: Path
    model: str
    device: str = "cpu"
    threads: int | None = None  # for each frame
    detail: Detail | None = None
    boxes: Prompts = None
    points: Prompts = None
    exports: Sequence[str] = ()
    world: bool = False  # whether the exports are in the world's coordinates
    track: bool = False
    reference: ScaleReference | None = None
    finished: frozenset[int] = frozenset()  # frames whose results are there already

    @cached_property
    def recording(self) -> Recording:
        return self.open_recording()

    @cached_property
    def segmenter(self) -> Segmenter:
        return Segmenter(self.model, self.device, self.threads, self.detail)

    def path(self, index: int) -> Path:
        return self.output / self.recording.entries[index].name

    def segment(self, frame: Frame) -> Segmentation:
        result = self.segmenter(frame, boxes=self.boxes, points=self.points)
        if self.reference is None:
            return result
        with naming(frame.source.files[0]):
            return result.with_scale(**vars(self.reference))

    def write(self, index: int, result: Segmentation) -> Row:
        if index not in self.finished:
            result.save(self.path(index))
        if self.exports:
            result.export(self.path(index), self.exports, world=self.world)
        share = sum(plane.pixels for plane in result.planes) / result.labels.size
        height = "unknown" if result.camera_height is None else f"{result.camera_height:.2f}"
        return self.path(index).name, str(len(result.planes)), f"{share:.0%}", height

    def run(self, items: Sequence[int], workers: int) -> Iterator[Outcome]:
        """Each thread decodes, segments and writes a frame. Only tracking goes one by one."""
        self.segmenter.loaded()  # a bad model is no fault of one frame
        frames = ((index, self._read_if_streamed(index)) for index in items)
        if not self.track:
            return in_order(lambda item: self._written(self._found(item)), frames, workers)
        found = in_order(self._found, frames, workers)
        return in_order(self._written, self._tracked(found), workers)

    def _read_if_streamed(self, index: int) -> Frame | Failure | None:
        """A stream is read in order, by the one thread that deals out the frames."""
        entry = self.recording.entries[index]
        if callable(entry.color) or callable(entry.depth):
            return attempt(self.recording.__getitem__, index)
        return None

    def _found(
        self, item: tuple[int, Frame | Failure | None]
    ) -> tuple[int, Segmentation | Failure]:
        index, frame = item
        if frame is None:
            frame = attempt(self.recording.__getitem__, index)
        return index, attempt(partial(self._result, index), frame)

    def _result(self, index: int, frame: Frame) -> Segmentation:
        if index not in self.finished:
            return self.segment(frame)
        # It is read back, for the tracker's memory or an export.
        stored = Segmentation.load(self.path(index))
        up = None
        if self.track and self.segmenter.loaded().kind == "rgbd":  # the files lack its word on up
            up = self.segment(frame).up_probabilities
        return replace(stored, frame=frame, source=frame.source, up_probabilities=up)

    def _tracked(
        self, found: Iterator[tuple[int, Segmentation | Failure]]
    ) -> Iterator[tuple[int, Segmentation | Failure]]:
        from planewise.mapping.tracker import Tracker

        tracker = Tracker()

        def follow(index: int, result: Segmentation) -> Segmentation:
            tracked = tracker(result)
            if index in self.finished and (tracked.labels != result.labels).any():
                raise PlanewiseError(
                    f"{self.path(index)}.planes.png: was not tracked so; leave out --resume"
                )
            return tracked

        for index, result in found:
            yield index, attempt(partial(follow, index), result)

    def _written(self, item: tuple[int, Segmentation | Failure]) -> Outcome:
        return Outcome(item[0], attempt(partial(self.write, item[0]), item[1]))
