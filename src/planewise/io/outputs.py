"""The one rule for outputs: replace only what planewise wrote, and nobody has changed."""

from collections.abc import Collection, Mapping
from pathlib import Path

import cv2
import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import write_together
from planewise.io.images import encode_image
from planewise.io.seals import BLANK_SEAL, NO_FINGERPRINT, intact_seal, is_marked, sealed
from planewise.io.unsealed import is_unsealed_output, move_aside

_LONGEST_JPEG = 65_500  # pixels along a side


def write_outputs(
    contents: Mapping[Path, bytes],
    inputs: Collection[Path] = (),
    fingerprint: str = NO_FINGERPRINT,
    outdated: Collection[Path] = (),
) -> None:
    """Seal and write the files in order, and remove the `outdated` ones.

    If one of them may not be touched, nothing is. Each content is a PNG file or holds `BLANK_SEAL`.
    """
    for path in (*contents, *outdated):
        check_replaceable(path, inputs)
    move_aside([path for path in (*contents, *outdated) if is_unsealed_output(path)])
    write_together({path: sealed(content, fingerprint) for path, content in contents.items()})
    for path in outdated:
        path.unlink(missing_ok=True)


def check_replaceable(path: Path, inputs: Collection[Path] = ()) -> None:
    if not path.exists():
        return
    if any(other.exists() and path.samefile(other) for other in inputs):
        raise PlanewiseError(f"{path}: is an input; choose another output")
    is_empty = path.is_file() and path.stat().st_size == 0  # as a power cut leaves new files
    if is_empty or intact_seal(path) or is_unsealed_output(path):
        return
    cause = "is not planewise's, and may be ground truth or your own work"
    if is_marked(path):
        cause = "was changed after planewise wrote it, or is ground truth"
    raise PlanewiseError(f"{path}: {cause}; move it away, or choose another output")


def as_png16(values: np.ndarray) -> bytes:
    """(H, W) whole numbers. OpenCV is twice as fast as Pillow, and releases the GIL."""
    return cv2.imencode(".png", values.astype(np.uint16))[1].tobytes()


def as_picture(pixels: np.ndarray, kind: str, quality: int = 90) -> bytes:
    """(H, W, 3) RGB as a "PNG" or "JPEG" file that can be sealed, shrunk if JPEG needs that."""
    if kind == "JPEG" and (share := _LONGEST_JPEG / max(pixels.shape)) < 1:
        size = [max(1, int(side * share)) for side in pixels.shape[1::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return encode_image(pixels, kind, comment=BLANK_SEAL, quality=quality)
