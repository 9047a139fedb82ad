"""Writing outputs without replacing an input, or a file that planewise did not make.

A file shows that it is ours by one of three marks. All are stored, so none may change.
"""

import struct
import zlib
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from planewise.core.errors import PlanewiseError
from planewise.core.files import write_atomically
from planewise.io.images import encode_image, open_image

TEXT_MARK = "Made by planewise"  # near the start of an export
_TEXT_MARK_WITHIN = 4096  # bytes
_EXIF_MARK = "Retextured by planewise"  # a picture's Software tag
_CHECKSUM_KEY = "planewise result"  # a PNG text chunk that holds the checksum of the pixels
_PNG_HEADER = 33  # bytes, after which a chunk may stand


class Output(NamedTuple):
    path: Path
    content: bytes | None  # None removes the file that an earlier run left
    is_ours: Callable[[Path], bool]  # asked only if the file is there already


def write_outputs(files: Sequence[Output], inputs: Collection[Path]) -> None:
    """Write the files in order, or none of them if one may not be replaced."""
    existing = [file for file in files if file.path.exists()]
    for file in existing:
        if any(path.exists() and file.path.samefile(path) for path in inputs):
            raise PlanewiseError(f"{file.path}: is an input; choose another output")
    for file in existing:
        if not file.is_ours(file.path):
            raise PlanewiseError(
                f"{file.path}: is not planewise's, and may be ground truth or your own work; "
                "choose another output"
            )
    for file in files:
        if file.content is None:
            file.path.unlink(missing_ok=True)
        else:
            write_atomically(file.path, file.content)


def has_text_mark(path: Path) -> bool:
    with path.open("rb") as file:
        return TEXT_MARK.encode() in file.read(_TEXT_MARK_WITHIN)


def with_exif_mark(picture: np.ndarray, kind: str) -> bytes:
    """The (H, W, 3) RGB picture as a "PNG" or "JPEG" file."""
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _EXIF_MARK
    return encode_image(picture, kind, exif=exif, quality=95)


def has_exif_mark(path: Path) -> bool:
    try:
        with open_image(path, "picture") as image:
            return image.getexif().get(ExifTags.Base.Software) == _EXIF_MARK
    except PlanewiseError:
        return False


def with_checksum(values: np.ndarray) -> bytes:
    """(H, W) values as a 16-bit PNG that stops being ours once a pixel is edited."""
    pixels = values.astype(np.uint16)
    png = cv2.imencode(".png", pixels)[1].tobytes()  # twice as fast as Pillow, and without the GIL
    text = f"{_CHECKSUM_KEY}\0{_checksum(pixels)}".encode()
    body = b"tEXt" + text
    chunk = struct.pack(">I", len(text)) + body + struct.pack(">I", zlib.crc32(body))
    return png[:_PNG_HEADER] + chunk + png[_PNG_HEADER:]


def has_checksum(path: Path) -> bool:
    try:
        with open_image(path, "label map") as image:
            return image.info.get(_CHECKSUM_KEY) == _checksum(np.asarray(image))
    except PlanewiseError:
        return False


def _checksum(pixels: np.ndarray) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(pixels, '<u2').data):08x}"
