"""NYUv2: its labelled .mat file, and the plane labels of its test split."""

import re
from functools import partial
from pathlib import Path

from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import reading
from planewise.datasets.dataset import LabelledFrame, Options, Readers, make_truth, unlabelled
from planewise.datasets.parts import from_fits, make_frame, read_arrays
from planewise.geometry.resample import resize_nearest
from planewise.io.cameras import preset
from planewise.io.folders import visible
from planewise.io.images import read_color
from planewise.io.layouts.listing import keyed
from planewise.io.recordings import Recording, read_frames

_SOURCE = "nyu_depth_v2_labeled.mat"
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
    labels = _by_number(visible(folder, "plane_instance_*.npz"))
    if not labels:
        return {}
    pictures = _by_number(visible(folder, "*.png"))
    shift = 1 if 0 in pictures else 0  # the labels count from 1, and some copies' pictures from 0
    source = read_frames(folder / _SOURCE) if (folder / _SOURCE).is_file() else None
    test = _test_indices(folder / "splits.mat", len(source)) if source else []
    readers: Readers = {}
    for number, path in labels.items():
        if source and not 0 < number <= len(test):
            raise PlanewiseError(f"{path}: splits.mat lists {len(test)} test frames; check both")
        picture = pictures.get(number - shift, folder / f"{number - shift}.png")
        original = source[test[number - 1] : test[number - 1] + 1] if source else None
        readers[str(number)] = partial(_read_planes, path, picture, original)
    return readers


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
