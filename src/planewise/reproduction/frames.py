"""The frames that a reproduction trains and scores on, chosen once and kept as lists."""

import logging
from pathlib import Path
from typing import NamedTuple

from planewise.batch.label import LabelJob
from planewise.core.errors import PlanewiseError
from planewise.datasets import Dataset, open_dataset
from planewise.datasets.selection import (
    evenly_spread,
    listed_frames,
    listed_indices,
    scenes_of,
    sharpest_frames,
    write_list,
)
from planewise.labelling.defaults import GRID_POINTS, TEACHER
from planewise.reproduction.folder import Settings

log = logging.getLogger(__name__)

_VIDEO_GROUP = 50  # PlaneSeg keeps the sharpest of so many frames in a row
_TEST_FRAMES = 800  # and scores so many of those
_QUICK_CANDIDATES = 100
QUICK_FRAMES = 2
_QUICK_TEACHER = "facebook/sam2.1-hiera-tiny"
_QUICK_POINTS = 3
_REPORTED_EVERY = 100  # frames


class Split(NamedTuple):
    name: str
    frames: Dataset
    is_listed: bool  # whether the user has already chosen them

    def list_in(self, folder: Path) -> Path:
        return folder / f"frames/{self.name}.txt"


def open_splits(settings: Settings) -> dict[str, Split]:
    """The training frames and the test frames, as "train" and "test"."""
    lists = {"train": settings.train_list, "test": settings.test_list}
    whole = {name: open_dataset(settings.data, name, only_that_split=True) for name in lists}
    if whole["train"].is_same_as(whole["test"]):
        raise PlanewiseError(
            f"{settings.data}: has no splits, so its training frames would be scored; add "
            "scannetv1_train.txt and scannetv1_val.txt, or folders named train and val"
        )
    return {
        name: Split(name, listed_frames(whole[name], path), path is not None)
        for name, path in lists.items()
    }


def chosen_frames(split: Split, folder: Path, quick: bool) -> Dataset:
    """Those that the reproduction's `folder` lists. The first call chooses them."""
    path = split.list_in(folder)
    if not path.is_file():
        chosen = split.frames
        if quick:
            chosen = chosen.subset(range(len(chosen))[:_QUICK_CANDIDATES])
        if chosen.video_frame(0) and not split.is_listed:
            chosen = _sharpest(chosen, path.with_suffix(""))
            chosen = evenly_spread(chosen, _TEST_FRAMES if split.name == "test" else None)
        write_list(path, evenly_spread(chosen, QUICK_FRAMES if quick else None).names)
    return listed_frames(split.frames, path)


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
    teacher = teacher or (_QUICK_TEACHER if quick else TEACHER)
    points = _QUICK_POINTS if quick else GRID_POINTS
    job = LabelJob(lambda: frames, folder, frozenset(), teacher, device, 1, points)
    names = enumerate(frames.names)
    lacking = [index for index, name in names if not (folder / f"{name}.masks.json").is_file()]
    for count, (_, result) in enumerate(job.run(lacking, workers=1) if lacking else ()):
        if isinstance(result, Exception):
            raise result
        if count % _REPORTED_EVERY == 0:
            log.info(f"Labelling with {teacher}: {len(lacking) - count - 1} frames to go")
