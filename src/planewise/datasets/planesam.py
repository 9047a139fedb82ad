"""PlaneSAM's Matterport3D and ICL-NUIM: one five-channel array for each frame."""

from functools import partial
from pathlib import Path

import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError
from planewise.datasets.dataset import LabelledFrame, Options, Readers, choose_split, make_truth
from planewise.datasets.parts import make_frame
from planewise.io.folders import visible
from planewise.io.texts import map_array


def find_arrays(folder: Path, options: Options) -> Readers:
    parts = (folder / name for name in ("train", "val", "test"))
    splits = {part.name: part for part in parts if visible(part, "*.npy")}
    paths = visible(choose_split(folder, splits, options) if splits else folder, "*.npy")
    return {path.stem: partial(_read, path, options.camera) for path in paths}


def _read(path: Path, camera: str | None) -> LabelledFrame:
    stored = map_array(path)
    if stored.ndim != 3 or stored.shape[2] != 5 or stored.dtype.kind != "f":
        raise PlanewiseError(
            f"{path}: holds {stored.dtype} of shape {stored.shape}; expected (height, width, 5) "
            "floats: RGB from 0 to 255, metres and the label"
        )
    check_size(stored.shape[1], stored.shape[0], path)
    color = np.nan_to_num(stored[..., :3]).clip(0, 255).round().astype(np.uint8)
    frame = make_frame((path,), color, np.array(stored[..., 3]), camera)
    return LabelledFrame(frame, make_truth(path, frame, np.array(stored[..., 4])))
