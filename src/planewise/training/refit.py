"""Fitting the geometry to an `rgbd` network: first its classifiers, and then its thresholds."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.detail import DETAILS, Detail
from planewise.core.errors import PlanewiseError
from planewise.core.frame import Frame
from planewise.core.parallel import in_order
from planewise.datasets import open_dataset
from planewise.extraction.parameters import Parameters
from planewise.extraction.thresholds import SEARCH_STARTS
from planewise.geometry.resample import resize_nearest
from planewise.io.recordings import read_frames
from planewise.metrics import trials
from planewise.metrics.trials import Trial
from planewise.runtime.rgbd import RgbdPipeline
from planewise.training.cases import make_example, render_example
from planewise.training.judges import train_classifiers
from planewise.training.thresholds import Pool, mapped, measure, search
from planewise.weights.checkpoint import Checkpoint

log = logging.getLogger(__name__)

_TRIAL_SIZES = ((640, 480), (320, 240))  # of the rendered scenes, in turn
_EXAMPLES_PER_TRIAL = 20
_FRAMES_PER_RECORDING = 30
_FRAMES_PER_DATASET = 200
_WINDOWS = 2  # of each frame, among the flattest quarter
_STRIDE = 2  # over the pixels that are scored
# How many trials of each kind a generation runs
_SAMPLES = {
    "fine": {"rendered": 36, "slabs": 6, "steadiness": 24, "labelled": 10},
    "coarse": {"rendered": 6, "slabs": 0, "steadiness": 6, "labelled": 60},
}
_REPORTS = 5  # during each search


@dataclass(frozen=True)
class RealFrames:
    """The real frames that the search may use. They never train a classifier."""

    recordings: Sequence[Path] = ()  # without labels
    fine: Sequence[Path] = ()  # datasets that are labelled at this detail
    coarse: Sequence[Path] = ()
    every: int = 1  # of the labelled frames, so that the others can be reported


def refit(
    checkpoint: Checkpoint, real: RealFrames, scenes: int, generations: int, workers: int
) -> Checkpoint:
    """The same network, with new parameters for each detail."""
    network = RgbdPipeline(checkpoint, "cpu", 1)
    pools = make_pools(network, real, scenes, workers)
    log.info(f"Rendering {scenes} scenes")
    examples = list(in_order(partial(make_example, network), range(scenes), workers))
    geometry: dict[str, dict[str, Any]] = {}
    for detail in DETAILS:
        log.info(f"Training the {detail} classifiers")
        *_, classifiers = train_classifiers(examples, SEARCH_STARTS[detail], detail)
        start = Parameters(classifiers, SEARCH_STARTS[detail])
        geometry[detail] = _searched(start, pools[detail], detail, generations, workers).stored()
    stage = {
        "recipe": "refit",
        "data": [folder.name for folder in (*real.recordings, *real.fine, *real.coarse)],
        "every": real.every,
        "scenes": scenes,
        "generations": generations,
    }
    return replace(checkpoint, geometry=geometry, history=[*checkpoint.history, stage])


def make_pools(
    network: RgbdPipeline, real: RealFrames, scenes: int, workers: int
) -> dict[Detail, list[Pool]]:
    """The trials of each detail. Rendered frames stand in for real ones if none are given."""
    frames = [
        _with_depth(frame)
        for folder in real.recordings
        for frame in trials.spread(read_frames(folder), _FRAMES_PER_RECORDING)
    ]
    labelled = {
        detail: [trial for folder in folders for trial in _labelled_trials(folder, real.every)]
        for detail, folders in (("fine", real.fine), ("coarse", real.coarse))
    }
    count = scenes // _EXAMPLES_PER_TRIAL + 1
    rendered = list(in_order(_rendered_trial, range(count), workers))
    frames = frames or [trial.frames[0] for trial in rendered[:_FRAMES_PER_RECORDING]]
    shared = {
        "rendered": rendered,
        "slabs": [trial for frame in frames for trial in _slab_trials(frame)],
        "steadiness": [trial for frame in frames for trial in _steadiness_trials(frame)],
    }
    ready = {kind: [mapped(network, trial) for trial in each] for kind, each in shared.items()}
    pools = {}
    for detail in DETAILS:
        own = ready | {"labelled": [mapped(network, trial) for trial in labelled[detail]]}
        pools[detail] = [Pool(own[kind], size) for kind, size in _SAMPLES[detail].items() if size]
    return pools


def _searched(
    start: Parameters, pools: list[Pool], detail: Detail, generations: int, workers: int
) -> Parameters:
    parameters = start
    every_trial = [trial for pool in pools for trial in pool.trials]
    for done, parameters in enumerate(search(start, pools, detail, generations, workers), start=1):
        if (generations - done) % max(generations // _REPORTS, 1) == 0:
            scores = measure(every_trial, parameters)
            listed = "  ".join(f"{name} {score:.3f}" for name, score in scores.items())
            log.info(f"{detail}, generation {done} of {generations}: {listed}")
    return parameters


def _with_depth(frame: Frame) -> Frame:
    if frame.depth is None:
        raise PlanewiseError(f"{frame.source.files[0]}: has no depth; refit on frames that do")
    return trials.at_depth_size(frame)


def _variants(frame: Frame) -> list[Frame]:
    """The frame, and mirrored without colour: as another sensor might have given it."""
    return [frame, replace(trials.mirrored(frame), color=None)]


def _slab_trials(frame: Frame) -> Iterator[Trial]:
    for variant in _variants(frame):
        windows = trials.flat_windows(variant)
        ranks = np.unique(np.linspace(0, len(windows) / 4, _WINDOWS).astype(int))
        yield from (trials.slab_trial(variant, windows[rank]) for rank in ranks if windows)


def _steadiness_trials(frame: Frame) -> Iterator[Trial]:
    for variant, crop in zip(_variants(frame), trials.CROPS[::3], strict=True):
        yield trials.steadiness_trial(variant, [crop], _STRIDE)


def _rendered_trial(index: int) -> Trial:
    frame, view = render_example(f"search/{index}", _TRIAL_SIZES[index % len(_TRIAL_SIZES)])
    return trials.labelled_trial(frame, view.labels, complete=True, stride=_STRIDE)


def _labelled_trials(folder: Path, every: int) -> Iterator[Trial]:
    """Each frame mirrored and cropped too, since small changes give other planes."""
    dataset = open_dataset(folder)
    for index in range(0, len(dataset), every)[:_FRAMES_PER_DATASET]:
        labelled = dataset[index]
        if labelled.truth is None:
            raise PlanewiseError(f"{folder}: has no plane labels; pass it with --frames")
        frame = _with_depth(labelled.frame)
        labels = resize_nearest(labelled.truth.labels, frame.shape)
        for variant, truth in ((frame, labels), (trials.mirrored(frame), labels[:, ::-1])):
            for crop in (0, trials.CROPS[-1]):
                cropped = trials.cropped(variant, crop)
                yield trials.labelled_trial(cropped, truth[crop:, crop:], False, _STRIDE)
