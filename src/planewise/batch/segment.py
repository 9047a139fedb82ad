"""Segmenting a recording into a folder."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from planewise.batch.jobs import Failure, Outcome, Row, attempt
from planewise.core.detail import Detail
from planewise.core.errors import PlanewiseError
from planewise.core.files import naming
from planewise.core.frame import Frame
from planewise.core.parallel import in_order
from planewise.io.outputs import check_replaceable
from planewise.io.recordings import Recording
from planewise.results.export import export_paths
from planewise.results.files import stored_fingerprint
from planewise.results.fingerprint import TRACKED, after_steps, frame_fingerprint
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

    def name_of(self, item: int) -> str:
        return self.recording.entries[item].name

    def path(self, index: int) -> Path:
        return self.output / self.name_of(index)

    def segment(self, frame: Frame) -> Segmentation:
        result = self.segmenter(frame, boxes=self.boxes, points=self.points)
        if self.reference is None:
            return result
        with naming(frame.source.files[0]):
            return result.with_scale(**vars(self.reference))

    def check_same_run(self, workers: int) -> None:
        """Refuse if this job would give any frame another fingerprint than its stored result's."""
        found = (stored_fingerprint(self.path(index)) for index in range(len(self.recording)))
        stored = {index: each for index, each in enumerate(found) if each is not None}

        def check(item: tuple[int, Frame | Failure | None]) -> None:
            index, frame = self._read(item)
            if isinstance(frame, Failure):
                raise frame
            if stored[index] != self._fingerprint(frame):
                raise PlanewiseError(
                    f"{self.path(index)}.planes.json: was made from another input, or with other "
                    "options, weights or version; resume as the first run was, or leave out "
                    "--resume"
                )

        frames = ((index, self._read_if_streamed(index)) for index in stored)
        deque(in_order(check, frames, workers), maxlen=0)

    def _fingerprint(self, frame: Frame) -> str:
        steps = [self.segmenter.step(frame, boxes=self.boxes, points=self.points)]
        steps += [repr(self.reference)] if self.reference else []
        steps += [TRACKED] if self.track else []
        return after_steps(frame_fingerprint(frame), steps)

    def write(self, index: int, result: Segmentation) -> Row:
        # An export that may not be replaced keeps the result that it belongs to.
        for path in export_paths(self.path(index), self.exports):
            check_replaceable(path, result.source.files)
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

    def _read(self, item: tuple[int, Frame | Failure | None]) -> tuple[int, Frame | Failure]:
        index, frame = item
        return index, frame or attempt(self.recording.__getitem__, index)

    def _found(
        self, item: tuple[int, Frame | Failure | None]
    ) -> tuple[int, Segmentation | Failure]:
        index, frame = self._read(item)
        return index, attempt(partial(self._result, index), frame)

    def _result(self, index: int, frame: Frame) -> Segmentation:
        if index not in self.finished:
            return self.segment(frame)
        # It is read back, for the tracker's memory or an export.
        stored = Segmentation.load(self.path(index))
        if not self.track:
            return _with_its_classes(stored, frame=frame, source=frame.source)
        up = None
        if self.segmenter.loaded().kind == "rgbd":  # the files lack its word on up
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
            # A stored fingerprint already counts the tracking.
            return _with_its_classes(tracked, steps=()) if index in self.finished else tracked

        for index, result in found:
            yield index, attempt(partial(follow, index), result)

    def _written(self, item: tuple[int, Segmentation | Failure]) -> Outcome:
        return Outcome(item[0], attempt(partial(self.write, item[0]), item[1]))


def _with_its_classes(result: Segmentation, **changes: Any) -> Segmentation:
    changed = replace(result, **changes)
    changed.measurements.adopt(result.measurements.classes)
    return changed
