"""NYUv2: its labelled .mat file, and the plane labels of its test split."""

import re
from functools import partial
from pathlib import Path

from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import reading
from planewise.datasets.dataset import (
    LabelledFrame,
    Options,
    Readers,
    choose_split,
    make_truth,
    unlabelled,
)
from planewise.datasets.parts import from_fits, make_frame, read_arrays
from planewise.geometry.resample import resize_nearest
from planewise.io.cameras import preset
from planewise.io.folders import visible
from planewise.io.images import read_color
from planewise.io.listing import keyed
from planewise.io.recordings import Recording, read_frames

_SOURCE = "nyu_depth_v2_labeled.mat"
_LABELS = "nyu_depth_v2_plane_gt"  # their folder, beside that file
_CAMERA = preset("nyu").camera()
_CROP = (40, 44, 561, 427)  # left, top, width and height of the part that has plane labels


def find_nyu_source(folder: Path, options: Options) -> Readers:
    if not (folder / _SOURCE).is_file():
        return {}
    source = read_frames(folder / _SOURCE)
    indices = list(range(len(source)))
    if (folder / "splits.mat").is_file():
        test = _test_indices(folder / "splits.mat", len(source))
        indices = sorted(set(indices) - set(test)) if options.split == "train" else test
    return unlabelled(source, indices)


def find_nyu_planes(folder: Path, options: Options) -> Readers:
    """Each file's number is its frame's place in the .mat file, from 1."""
    own = folder / _LABELS if (folder / _LABELS).is_dir() else folder
    labels = _by_number(visible(own, "plane_instance_*.npz"))
    if not labels:
        return {}
    labels = choose_split(folder, {"test": labels}, options)
    pictures = _by_number(visible(own, "plane_instance_*.png") or visible(own, "*.png"))
    shift = 1 if 0 in pictures else 0  # some copies' pictures count from 0
    places = [own, own.resolve().parent] if own.resolve().name == _LABELS else [own]
    mat = next((place / _SOURCE for place in places if (place / _SOURCE).is_file()), None)
    source = read_frames(mat) if mat else None
    indices = _frame_indices(list(labels), mat, len(source)) if mat and source else {}
    readers: Readers = {}
    for number, path in labels.items():
        picture = pictures.get(number - shift, path.with_suffix(".png"))
        original = source[indices[number] : indices[number] + 1] if source else None
        readers[str(number)] = partial(_read_planes, path, picture, original)
    return readers


def _frame_indices(numbers: list[int], mat: Path, count: int) -> dict[int, int]:
    """In copies that were renumbered, a number is the frame's place in the test split."""
    splits = mat.with_name("splits.mat")
    test = _test_indices(splits, count) if splits.is_file() else range(count)
    if {number - 1 for number in numbers} <= set(test):
        return {number: number - 1 for number in numbers}
    if not all(0 < number <= len(test) for number in numbers):
        raise PlanewiseError(f"{mat}: the labels' numbers are not its test frames; check both")
    return {number: test[number - 1] for number in numbers}


def _by_number(paths: list[Path]) -> dict[int, Path]:
    numbers = {path: re.search(r"\d+$", path.stem) for path in paths}
    found = {path: int(number[0]) for path, number in numbers.items() if number}
    return keyed(found, found.__getitem__)


def _test_indices(path: Path, count: int) -> list[int]:
    with needs_extra("datasets", f"{path}: reading it"):
        from scipy.io.matlab import MatReadError, loadmat

    with reading(path, "MATLAB file with testNdxs", KeyError, TypeError, IndexError, MatReadError):
        indices = [int(number) - 1 for number in loadmat(path)["testNdxs"].ravel()]
        if not all(0 <= index < count for index in indices):
            raise ValueError(f"it names frames beyond the {count} of {_SOURCE}")
        return indices


def _read_planes(path: Path, picture: Path, original: Recording | None) -> LabelledFrame:
    labels, fits = read_arrays(path, "plane_instance", "plane_param")
    with reading(path, "NYUv2 plane file with a label map and (n, 3) planes"):
        height, width = labels.shape
        planes = from_fits(fits.reshape(-1, 3))
    color = read_color(picture)[:height, :width]
    depth = None
    if original is not None:
        whole = original[0].depth
        assert whole is not None
        left, top, columns, rows = _CROP
        crop = whole[top : top + rows, left : left + columns]
        depth = resize_nearest(crop, (height, width))
    frame = make_frame((picture,), color, depth, _CAMERA.crop(*_CROP).resize(width, height))
    return LabelledFrame(frame, make_truth(path, frame, labels, planes))
