"""Pieces that several layouts share."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.core.files import naming, reading
from planewise.core.frame import ASSUMED_CAMERA, SATURATED, Frame, Source
from planewise.geometry.surfaces import to_equations
from planewise.io.cameras import choose_calibration, read_calibrations
from planewise.io.depth import read_stored_depth

MAX_ARRAY_BYTES = 256 * 2**20


def read_arrays(path: Path, *keys: str) -> list[np.ndarray]:
    """Numeric arrays of an .npz file. Its other entries are never opened."""
    kind = f"NumPy archive with {', '.join(keys)}"
    faults = (KeyError, zipfile.BadZipFile, zlib.error, SyntaxError, TokenError, MemoryError)
    with reading(path, kind, *faults, RuntimeError), zipfile.ZipFile(path) as archive:
        arrays = []
        for key in keys:
            if archive.getinfo(f"{key}.npy").file_size > MAX_ARRAY_BYTES:
                raise PlanewiseError(f"{path}: {key} is over 256 MB; check that it is one frame")
            with archive.open(f"{key}.npy") as member:
                arrays.append(np.lib.format.read_array(member, allow_pickle=False))
            if arrays[-1].dtype.kind not in "fiub":
                raise ValueError(f"{key} is not numeric")
        return arrays


def read_depth(path: Path, unit: float) -> np.ndarray:
    """(H, W) metres from a layout whose unit is known."""
    stored = read_stored_depth(path).values
    return np.where(stored == SATURATED, 0, stored).astype(np.float32) * np.float32(unit)


def make_frame(
    files: tuple[Path, ...],
    color: np.ndarray,
    depth: np.ndarray | None,
    camera: np.ndarray | Camera | str | None,
    unit: float = 1.0,
    pose: np.ndarray | None = None,
) -> Frame:
    """A frame at the size of its depth. `camera` may be a matrix for that size, or the user's."""
    height, width = color.shape[:2] if depth is None else depth.shape[:2]
    camera, origin = _camera_and_origin(camera, files, width, height)
    source = Source(origin, unit, "dataset", files)
    with naming(*files):
        frame = Frame(color=color, depth=depth, camera=camera, pose=pose, source=source)
    if frame.shape == (height, width):
        return frame
    color = cv2.resize(color, (width, height), interpolation=cv2.INTER_AREA)
    return replace(frame, color=color, camera=camera)


def _camera_and_origin(
    camera: np.ndarray | Camera | str | None, files: tuple[Path, ...], width: int, height: int
) -> tuple[Camera, str]:
    if camera is None:
        return Camera.from_field_of_view(width, height), ASSUMED_CAMERA
    if isinstance(camera, Camera):
        return camera, "dataset"
    if isinstance(camera, np.ndarray):
        with naming(*files):
            return Camera.from_matrix(camera, width, height), "dataset"
    calibration = choose_calibration(read_calibrations(camera), files, (height, width))
    with naming(*files):
        return calibration.camera((height, width)), calibration.origin


def from_fits(fits: np.ndarray) -> np.ndarray:
    """(N, 3) n/d of labels 1 to N, to (N + 1, 4) equations."""
    return to_equations(np.vstack([np.zeros(3), fits]))


def from_nearest_points(points: np.ndarray) -> np.ndarray:
    """The same from n·d, the point of each plane that is nearest to the camera."""
    return from_fits(points / np.maximum(np.sum(points**2, axis=1, keepdims=True), 1e-12))
