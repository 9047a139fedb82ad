"""Depth in image formats: PNG, PGM, TIFF, PFM and EXR."""

import io
import re
from pathlib import Path
from struct import error as StructError
from typing import Any

import cv2
import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import reading
from planewise.io.depth.stored import StoredDepth, check_shape, choose_part, one_channel
from planewise.io.images import open_image, quiet_decoders

_MAX_EXR_VALUES = 400_000_000  # over all its channels, which are decoded together
_MAX_TIFF_BYTES = 2**30
_BIG_TIFF = 43  # the version number of the variant whose header has 16 bytes, not 8
_NYU_CODES = "NYU's raw frames hold sensor codes, which no scale fits; pass --depth-unit nyu-raw"
_PFM_AMBIGUITY = (
    "a PFM file may hold depth or disparity; pass --depth-unit m, or "
    "--depth-kind disparity with --baseline"
)


def read_image(path: Path, part: str) -> StoredDepth:
    with open_image(path, "16-bit PNG or another known depth file") as image:
        values = np.asarray(image)
        # Pillow cuts 16-bit colour to 8 bits, and stretches a PGM's values to the full range.
        if image.format == "PPM" or (image.format == "PNG" and values.ndim == 3):
            values = _decoded(path.read_bytes())
    is_nyu_raw = path.suffix.lower() == ".pgm" and path.name.startswith("d-")
    return StoredDepth(
        one_channel(values, path), error_if_undecoded=_NYU_CODES if is_nyu_raw else ""
    )


def read_tiff(path: Path, part: str) -> StoredDepth:
    with reading(path, "TIFF image"):
        if path.stat().st_size > _MAX_TIFF_BYTES:
            raise PlanewiseError(f"{path}: over 1 GB, too large for one frame; save one page")
        return StoredDepth(decode_tiff(path.read_bytes(), path))


def decode_tiff(content: bytes, path: Path) -> np.ndarray:
    """(H, W), through OpenCV, because Pillow takes neither float64 nor deep colour."""
    from PIL.TiffImagePlugin import IMAGELENGTH, IMAGEWIDTH, SAMPLESPERPIXEL, ImageFileDirectory_v2

    faults = (SyntaxError, StructError, KeyError, TypeError)
    with reading(path, "TIFF image", *faults, folder=True), quiet_decoders():
        tags = ImageFileDirectory_v2(content[: 16 if _BIG_TIFF in content[2:4] else 8])
        stream = io.BytesIO(content)
        stream.seek(tags.next)
        tags.load(stream)
        check_shape((tags[IMAGELENGTH], tags[IMAGEWIDTH], tags.get(SAMPLESPERPIXEL, 1)), path)
        return one_channel(_decoded(content), path)


def _decoded(content: bytes) -> np.ndarray:
    try:
        values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        values = None
    if values is None:
        raise ValueError("its pixels cannot be decoded")
    return values


def read_pfm(path: Path, part: str) -> StoredDepth:
    """The scale's sign gives the byte order, and its size is not applied."""
    with reading(path, "PFM image"), path.open("rb") as file:
        header = re.match(rb"P([fF])\s+(\d+)\s+(\d+)\s+(\S+)\r?\s", file.read(128))
        if header is None:
            raise ValueError("its header is not Pf, width, height and scale")
        shape = (int(header[3]), int(header[2]), 3 if header[1] == b"F" else 1)
        check_shape(shape, path)
        kind = "<f4" if float(header[4]) < 0 else ">f4"
        values = np.memmap(path, kind, "r", header.end(), shape)
        upright = one_channel(np.array(values[::-1]), path)
        return StoredDepth(upright, error_if_unexplained=_PFM_AMBIGUITY)


def read_exr(path: Path, part: str) -> StoredDepth:
    with needs_extra("formats", f"{path}: reading it"):
        import OpenEXR

    with reading(path, "OpenEXR image", RuntimeError, KeyError, IndexError):
        total = 0
        for header in (each.header for each in OpenEXR.File(str(path), header_only=True).parts):
            check_size(*_window_size(header["displayWindow"]), path)
            width, height = _window_size(header["dataWindow"])
            check_size(width, height, path)
            total += width * height * len(header["channels"])
        if total > _MAX_EXR_VALUES:
            raise PlanewiseError(f"{path}: over 400 million values; export the depth pass alone")
        parts = OpenEXR.File(str(path), separate_channels=True).parts
        if not parts:
            raise ValueError("its pixels cannot be decoded")
        channels = {
            name: _as_displayed(own.pixels, each.header)
            for each in parts
            for name, own in each.channels.items()
        }
    likely = [
        name for name in channels if name == "Z" or re.search(r"depth(\.[ZVY])?$", name, re.I)
    ]
    colors = [channels[name] for name in "RGB" if name in channels]
    if not likely and colors and all(np.array_equal(c, colors[0], equal_nan=True) for c in colors):
        likely = [name for name in "RGB" if name in channels][:1]
    name = choose_part(path, list(channels), part, likely)
    return StoredDepth(one_channel(channels[name], path), note=f"depth is the channel {name}")


def _window_size(window: Any) -> tuple[int, int]:
    """Width and height from an EXR window's first and last pixel."""
    width, height = (int(high) - int(low) + 1 for low, high in zip(*window, strict=True))
    return width, height


def _as_displayed(pixels: np.ndarray, header: dict[str, Any]) -> np.ndarray:
    """A renderer may store only a region of the camera's image, or a margin around it."""
    left, top = np.subtract(header["dataWindow"][0], header["displayWindow"][0], dtype=int)
    width, height = _window_size(header["displayWindow"])
    if (left, top, width, height) == (0, 0, *pixels.shape[::-1]):
        return pixels
    displayed = np.zeros((height, width), pixels.dtype)
    target = displayed[max(top, 0) :, max(left, 0) :]
    source = pixels[max(-top, 0) :, max(-left, 0) :]
    rows, columns = np.minimum(target.shape, source.shape)
    target[:rows, :columns] = source[:rows, :columns]
    return displayed
