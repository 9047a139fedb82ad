"""planewise's own frame folder."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.datasets.dataset import (
    LabelledFrame,
    Options,
    Readers,
    Truth,
    choose_split,
    make_truth,
)
from planewise.io.folders import FrameFiles, find_frames
from planewise.io.frames import Frame
from planewise.io.images import read_labels
from planewise.io.masks import read_masks
from planewise.io.planelists import read_plane_list


def find_frame_folder(folder: Path, options: Options) -> Readers:
    frames = find_frames(folder)
    if not frames:
        parts = (folder / name for name in ("train", "val", "test"))
        splits = {part.name: part for part in parts if part.is_dir() and find_frames(part)}
        frames = find_frames(choose_split(splits, options.split)) if splits else []
    labelled = any("planes" in files.parts for files in frames)
    return {files.name: partial(_read, files, options, labelled) for files in frames}


def _read(files: FrameFiles, options: Options, labelled: bool) -> LabelledFrame:
    frame, masks = files.read(options.camera, options.depth_unit), files.file("masks")
    truth = _read_truth(files, frame) if labelled else None
    return LabelledFrame(frame, truth, None if masks is None else read_masks(masks, frame.shape))


def _read_truth(files: FrameFiles, frame: Frame) -> Truth:
    path, listed, ignore = (files.file(part) for part in ("planes", "equations", "ignore"))
    if path is None:
        raise PlanewiseError(
            f"{frame.source.files[0]}: has no labels, unlike other frames; "
            f"add {files.name}.planes.png"
        )
    labels = read_labels(path)
    planes = None if listed is None else read_plane_list(listed, labels)
    truth = make_truth(path, frame, labels, planes.equations if planes else None)
    return replace(
        truth,
        ignored=make_truth(ignore, frame, read_labels(ignore)).labels > 0 if ignore else None,
        model_labelled=planes is not None and planes.model not in (None, "ground truth"),
    )
