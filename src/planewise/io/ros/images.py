"""ROS messages that hold an image: raw, compressed, compressedDepth and organised clouds."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.io.depth.images import decode_tiff
from planewise.io.depth.points import depth_of_points
from planewise.io.depth.stored import StoredDepth, check_shape, one_channel
from planewise.io.images import decode_color, open_image
from planewise.io.units import Unit
from planewise.jit import kernel

# Encoding: type, channels, and OpenCV's conversion to RGB.
_RAW: dict[str, tuple[str, int, int | None]] = {
    "rgb8": ("u1", 3, None),
    "bgr8": ("u1", 3, cv2.COLOR_BGR2RGB),
    "8UC3": ("u1", 3, cv2.COLOR_BGR2RGB),
    "rgba8": ("u1", 4, cv2.COLOR_RGBA2RGB),
    "bgra8": ("u1", 4, cv2.COLOR_BGRA2RGB),
    "mono8": ("u1", 1, cv2.COLOR_GRAY2RGB),
    **dict.fromkeys(("yuv422", "uyvy", "UYVY"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv", "YUYV"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    "bayer_rggb8": ("u1", 1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr8": ("u1", 1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg8": ("u1", 1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg8": ("u1", 1, cv2.COLOR_BayerGRBG2RGB),
    "16UC1": ("u2", 1, None),
    "mono16": ("u2", 1, None),
    "32FC1": ("f4", 1, None),
    "64FC1": ("f8", 1, None),
}
_UNITS = {"16UC1": Unit(0.001, "ROS's 16UC1"), "32FC1": Unit(1.0, "ROS's 32FC1")}  # REP 118
_POINT_TYPES = {6: "u4", 7: "f4", 8: "f8"}  # by PointField's numbers
_TIFF = (b"II", b"MM")


def encoding_of(message: Any) -> str:
    return (
        message.encoding if hasattr(message, "encoding") else message.format.split(";")[0].strip()
    )


def is_depth(message: Any) -> bool:
    deep = encoding_of(message) in ("16UC1", "mono16", "32FC1", "64FC1")
    return deep or "compressedDepth" in getattr(message, "format", "")


def _raw_pixels(message: Any, path: Path) -> np.ndarray:
    if message.encoding not in _RAW:
        raise PlanewiseError(
            f"{path}: has images encoded as {message.encoding}; use {', '.join(_RAW)}"
        )
    kind, channels, conversion = _RAW[message.encoding]
    dtype = np.dtype("<>"[bool(message.is_bigendian)] + kind)
    height = message.height
    width = message.width
    check_shape((height, width), path)
    rows = message.data.reshape(height, message.step)[:, : width * channels * dtype.itemsize]
    pixels = np.ascontiguousarray(rows).view(dtype).reshape(height, width, channels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _packed(message: Any, path: Path) -> bytes:
    if "zstd" in message.format or "h26" in message.format:
        raise PlanewiseError(
            f"{path}: planewise does not read images compressed as '{message.format:.40}'; record "
            "them raw, or as PNG"
        )
    return bytes(message.data)


def color_of(message: Any, path: Path) -> np.ndarray:
    if hasattr(message, "step"):
        return _raw_pixels(message, path)
    return decode_color(_packed(message, path), path)


def is_cloud(message: Any) -> bool:
    return hasattr(message, "point_step")


def depth_of(message: Any, path: Path) -> StoredDepth:
    if is_cloud(message):
        return _cloud_depth(message, path)
    unit = _UNITS.get(encoding_of(message))
    if hasattr(message, "step"):
        return StoredDepth(one_channel(_raw_pixels(message, path), path), unit)
    data = _packed(message, path)
    inverse = None
    if "compressedDepth" in message.format and not data.startswith((b"\x89PNG", b"\xff\xd8")):
        inverse = struct.unpack_from("<ff", data, 4)
        data = data[12:]
    values = _decompressed(data, message.format, path)
    if encoding_of(message) != "32FC1" or values.dtype.kind == "f":
        return StoredDepth(values, unit)
    if inverse is None or not inverse[0]:
        raise PlanewiseError(
            f"{path}: its float depth was rounded to integers of no stated scale; record the raw "
            "or the compressedDepth topic"
        )
    scale, offset = inverse
    with np.errstate(all="ignore"):  # floats are stored as quantised inverse depth
        return StoredDepth(np.where(values, scale / (values - np.float32(offset)), 0), unit)


def _decompressed(data: bytes, form: str, path: Path) -> np.ndarray:
    if "rvl" in form:
        width, height = struct.unpack_from("<II", data)
        check_shape((height, width), path)
        values = np.zeros((height, width), np.uint16)
        if not _decode_rvl(np.frombuffer(data, "<u4", len(data) // 4 - 2, 8), values.reshape(-1)):
            raise ValueError("an RVL image is cut short")
        return values
    if data.startswith(b"\xff\xd8"):
        raise PlanewiseError(
            f"{path}: its depth was compressed as JPEG, which destroys it; record the raw or the "
            "compressedDepth topic"
        )
    if data.startswith(_TIFF):
        return decode_tiff(data, path)
    with open_image(path, "bag with PNG depth", data) as image:
        return one_channel(np.asarray(image), path)


def _cloud_depth(cloud: Any, path: Path) -> StoredDepth:
    shape = (cloud.height, cloud.width)
    check_shape(shape, path)
    order = "<>"[bool(cloud.is_bigendian)]
    fields = {field.name: field for field in cloud.fields}

    def column(name: str, kind: str | None = None) -> np.ndarray:
        dtype = order + (kind or _POINT_TYPES[fields[name].datatype])
        strides = (cloud.row_step, cloud.point_step)
        return np.ndarray(shape, dtype, cloud.data, fields[name].offset, strides)

    color = None
    for name in {"rgb", "rgba"} & fields.keys():
        color = np.dstack([column(name, "u4") >> shift for shift in (16, 8, 0)]).astype(np.uint8)
    stored = depth_of_points(np.dstack([column(axis) for axis in "xyz"]), color, path)
    return replace(stored, unit=Unit(1.0, "ROS's PointCloud2"))


@kernel
def _decode_rvl(words: np.ndarray, out: np.ndarray) -> bool:
    """Wilson's run-length, variable-length code. False if the data ends early or overruns."""
    nibble = 0
    at = 0
    value = 0
    zeros = -1
    left = 0
    while at < len(out):
        number = 0
        shift = 0
        more = True
        while more:  # three bits at a time, the lowest first
            if nibble >= 8 * len(words) or shift > 30:
                return False
            bits = int(words[nibble >> 3]) >> (28 - 4 * (nibble & 7))
            number = number | (bits & 7) << shift
            shift = shift + 3
            more = bits & 8 > 0
            nibble = nibble + 1
        if left:
            value += (number >> 1) ^ -(number & 1)
            out[at] = value
            at = at + 1
            left = left - 1
        elif zeros < 0:
            zeros = number
        else:
            at = at + zeros
            zeros = -1
            left = number
    return at == len(out) and left == 0
