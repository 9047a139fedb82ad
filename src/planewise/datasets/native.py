"""planewise's own frame folder."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import write_atomically, write_json
from planewise.core.frame import Frame
from planewise.datasets.dataset import (
    NYU_CLASSES,
    LabelledFrame,
    Options,
    Readers,
    Truth,
    choose_split,
    make_truth,
)
from planewise.io.assemble import Assembler
from planewise.io.frame_folder import write_frame
from planewise.io.images import encode_image, read_labels
from planewise.io.layouts.named import Members, entry_of, frame_members
from planewise.io.masks import read_masks
from planewise.results.plane_list import read_plane_list
from planewise.results.segmentation import Segmentation


def find_frame_folder(folder: Path, options: Options) -> Readers:
    frames = frame_members(folder)
    if not frames:
        parts = (folder / name for name in ("train", "val", "test"))
        splits = {part.name: part for part in parts if part.is_dir() and frame_members(part)}
        frames = frame_members(choose_split(folder, splits, options)) if splits else {}
    labelled = any("planes" in files for files in frames.values())
    assemble = Assembler(options.reading)
    return {name: partial(_read, name, files, assemble, labelled) for name, files in frames.items()}


def _read(name: str, files: Members, assemble: Assembler, labelled: bool) -> LabelledFrame:
    frame = assemble(entry_of(name, files))
    masks = read_masks(files["masks"], frame.shape) if "masks" in files else None
    classes = _read_classes(files["classes"], frame) if "classes" in files else None
    truth = _read_truth(name, files, frame) if labelled else None
    return LabelledFrame(frame, truth, masks, classes)


def _read_classes(path: Path, frame: Frame) -> np.ndarray:
    classes = read_labels(path)
    if classes.shape != frame.shape or classes.max() >= NYU_CLASSES:
        raise PlanewiseError(
            f"{path}: not a map of NYU40 classes; give numbers from 0 to {NYU_CLASSES - 1} at the "
            f"frame's size, {frame.shape[1]}x{frame.shape[0]}"
        )
    return classes.astype(np.uint8)


def _read_truth(name: str, files: Members, frame: Frame) -> Truth:
    path, listed, ignore = map(files.get, ("planes", "equations", "ignore"))
    if path is None:
        raise PlanewiseError(
            f"{frame.source.files[0]}: has no labels, unlike other frames; add {name}.planes.png"
        )
    labels = read_labels(path)
    planes = None if listed is None else read_plane_list(listed, labels)
    truth = make_truth(path, frame, labels, planes.equations if planes else None)
    return replace(
        truth,
        ignored=make_truth(ignore, frame, read_labels(ignore)).labels > 0 if ignore else None,
        model_labelled=planes is not None and planes.model not in (None, "ground truth"),
    )


def write_labelled(
    folder: Path,
    name: str,
    labels: Segmentation,
    ignored: np.ndarray | None = None,
    classes: np.ndarray | None = None,
) -> None:
    """Add a frame with its labels. They carry no result's checksum, so nothing replaces them."""
    assert labels.frame is not None
    write_frame(folder, name, labels.frame)
    made = {} if labels.model == "ground truth" else {"labels": "model-labelled"}
    write_json(folder / f"{name}.planes.json", made | labels.to_json())
    for part, image in (("ignore", ignored), ("classes", classes)):
        if image is not None:
            write_atomically(folder / f"{name}.{part}.png", encode_image(image, "PNG"))
    pixels = labels.labels.astype(np.uint16)
    write_atomically(folder / f"{name}.planes.png", encode_image(pixels, "PNG"))
