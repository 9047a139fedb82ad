"""The frames that a reproduction trains and scores on, chosen once and kept as lists."""

import logging
from pathlib import Path

from planewise.batch.label import LabelJob
from planewise.core.errors import PlanewiseError
from planewise.datasets import Dataset, open_dataset
from planewise.datasets.selection import (
    evenly_spread,
    listed_indices,
    scenes_of,
    sharpest_frames,
    write_list,
)

log = logging.getLogger(__name__)

_VIDEO_GROUP = 50  # PlaneSeg keeps the sharpest of so many frames in a row
_TEST_FRAMES = 800  # and scores so many of those
_QUICK_CANDIDATES = 100
QUICK_FRAMES = 2
_TEACHER = "facebook/sam-vit-huge"
_POINTS = 32  # SAM's prompts along a side
_QUICK_TEACHER = "facebook/sam2.1-hiera-tiny"
_QUICK_POINTS = 3
_REPORTED_EVERY = 100  # frames


def open_splits(data: Path) -> tuple[Dataset, Dataset]:
    """The training frames and the test frames."""
    training, test = (open_dataset(data, name, only_that_split=True) for name in ("train", "test"))
    if training.is_same_as(test):
        raise PlanewiseError(
            f"{data}: has no splits, so its training frames would be scored; add "
            "scannetv1_train.txt and scannetv1_val.txt, or folders named train and val"
        )
    return training, test


def chosen_frames(dataset: Dataset, path: Path, quick: bool, is_test: bool) -> Dataset:
    """Those that the file at `path` lists. If there is none, they are chosen and listed there."""
    if not path.is_file():
        chosen = dataset.subset(range(len(dataset))[:_QUICK_CANDIDATES]) if quick else dataset
        if dataset.video_frame(0):
            chosen = _sharpest(chosen, path.with_suffix(""))
            chosen = evenly_spread(chosen, _TEST_FRAMES if is_test else None)
        write_list(path, evenly_spread(chosen, QUICK_FRAMES if quick else None).names)
    return dataset.subset(listed_indices(dataset, path))


def _sharpest(videos: Dataset, folder: Path) -> Dataset:
    """All of ScanNet takes hours, so each scene's choice is kept as it is made."""
    indices = []
    for scene, span in scenes_of(videos).items():
        frames = videos.subset(span)
        path = folder / f"{scene}.txt"
        if not path.is_file():
            log.info(f"Choosing the sharpest frames of {scene}")
            write_list(path, sharpest_frames(frames, _VIDEO_GROUP).names)
        indices += [span[index] for index in listed_indices(frames, path)]
    return videos.subset(indices)


def label_masks(
    frames: Dataset, folder: Path, teacher: str | None, quick: bool, device: str
) -> None:
    """Write each frame that `folder` lacks, with SAM's masks."""
    teacher = teacher or (_QUICK_TEACHER if quick else _TEACHER)
    points = _QUICK_POINTS if quick else _POINTS
    job = LabelJob(lambda: frames, folder, frozenset(), teacher, device, 1, points)
    names = enumerate(frames.names)
    lacking = [index for index, name in names if not (folder / f"{name}.masks.json").is_file()]
    for count, (_, result) in enumerate(job.run(lacking, workers=1) if lacking else ()):
        if isinstance(result, Exception):
            raise result
        if count % _REPORTED_EVERY == 0:
            log.info(f"Labelling with {teacher}: {len(lacking) - count - 1} frames to go")
