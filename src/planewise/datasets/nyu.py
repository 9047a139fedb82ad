"""NYUv2: its labelled .mat file, and the plane labels of its test split."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.datasets.dataset import LabelledFrame, Options, Readers, make_truth
from planewise.datasets.parts import from_fits, make_frame, read_arrays
from planewise.io.cameras import read_calibration
from planewise.io.files import reading
from planewise.io.folders import visible
from planewise.io.images import read_color

_SOURCE = "nyu_depth_v2_labeled.mat"
_CAMERA = read_calibration("nyu").camera
_LEFT, _TOP, _WIDTH, _HEIGHT = _CROP = (40, 44, 561, 427)  # the part that has plane labels


def find_nyu_source(folder: Path, options: Options) -> Readers:
    if not (folder / _SOURCE).is_file():
        return {}
    with _opened(folder / _SOURCE) as file:
        indices = list(range(len(file["images"])))
    if (folder / "splits.mat").is_file():
        test = _test_indices(folder / "splits.mat")
        indices = sorted(set(indices) - set(test)) if options.split == "train" else test
    return {f"{index + 1:04d}": partial(_read_source, folder / _SOURCE, index) for index in indices}


def find_nyu_planes(folder: Path, options: Options) -> Readers:
    labels = _by_number(visible(folder, "plane_instance_*.npz"))
    if not labels:
        return {}
    pictures = _by_number(visible(folder, "*.png"))
    shift = 1 if 0 in pictures else 0  # the labels count from 1, and some copies' pictures from 0
    with_depth = (folder / _SOURCE).is_file()
    test = _test_indices(folder / "splits.mat") if with_depth else []
    readers: Readers = {}
    for number, path in labels.items():
        if with_depth and not 0 < number <= len(test):
            raise PlanewiseError(f"{path}: splits.mat lists {len(test)} test frames; check both")
        picture = pictures.get(number - shift, folder / f"{number - shift}.png")
        index = test[number - 1] if with_depth else None
        readers[str(number)] = partial(_read_planes, path, picture, index)
    return readers


def _by_number(paths: list[Path]) -> dict[int, Path]:
    numbered: dict[int, Path] = {}
    for path in paths:
        if number := re.search(r"\d+$", path.stem):
            if int(number[0]) in numbered:
                other = numbered[int(number[0])].name
                raise PlanewiseError(f"{path}: has the number of {other}; keep one of them")
            numbered[int(number[0])] = path
    return numbered


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with needs_extra("datasets", f"{path}: reading it"):
        import h5py

    kind = "NYUv2 file with images (N, 3, 640, 480) and depths (N, 640, 480)"
    with reading(path, kind, KeyError, IndexError, TypeError), h5py.File(path) as file:
        yield file


def _test_indices(path: Path) -> list[int]:
    with needs_extra("datasets", f"{path}: reading it"):
        from scipy.io.matlab import MatReadError, loadmat

    with reading(path, "MATLAB file with testNdxs", KeyError, TypeError, IndexError, MatReadError):
        return [int(number) - 1 for number in loadmat(path)["testNdxs"].ravel()]


def _read_source(path: Path, index: int) -> LabelledFrame:
    with _opened(path) as file:
        for key in ("images", "depths"):
            check_size(*file[key].shape[-2:], path)
        color, depth = file["images"][index].T, file["depths"][index].T
    return LabelledFrame(make_frame((path,), color, depth, _CAMERA))


def _read_planes(path: Path, picture: Path, index: int | None) -> LabelledFrame:
    labels, fits = read_arrays(path, "plane_instance", "plane_param")
    with reading(path, "NYUv2 plane file with a label map and (n, 3) planes"):
        (height, width), planes = labels.shape, from_fits(fits.reshape(-1, 3))
    color, depth = read_color(picture, with_depth=True)[:height, :width], None
    if index is not None:
        whole = _read_source(path.with_name(_SOURCE), index).frame.depth
        assert whole is not None
        crop = whole[_TOP : _TOP + _HEIGHT, _LEFT : _LEFT + _WIDTH]
        depth = cv2.resize(crop, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    frame = make_frame((picture,), color, depth, _CAMERA.crop(*_CROP).resize(width, height))
    return LabelledFrame(frame, make_truth(path, frame, labels, planes))
