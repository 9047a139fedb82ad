"""ROS image messages: raw, compressed and compressedDepth."""

import struct
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from planewise.core.errors import PlanewiseError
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
    "yuv422": ("u1", 2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": ("u1", 2, cv2.COLOR_YUV2RGB_YUY2),
    "bayer_rggb8": ("u1", 1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr8": ("u1", 1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg8": ("u1", 1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg8": ("u1", 1, cv2.COLOR_BayerGRBG2RGB),
    "16UC1": ("u2", 1, None),
    "mono16": ("u2", 1, None),
    "32FC1": ("f4", 1, None),
}
_UNITS = {"16UC1": Unit(0.001, "ROS's 16UC1"), "32FC1": Unit(1.0, "ROS's 32FC1")}  # REP 118


def encoding_of(message: Any) -> str:
    return (
        message.encoding if hasattr(message, "encoding") else message.format.split(";")[0].strip()
    )


def is_depth(message: Any) -> bool:
    deep = encoding_of(message) in ("16UC1", "mono16", "32FC1")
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


def color_of(message: Any, path: Path) -> np.ndarray:
    return (
        _raw_pixels(message, path)
        if hasattr(message, "step")
        else decode_color(bytes(message.data), path)
    )


def depth_of(message: Any, path: Path) -> StoredDepth:
    encoding = encoding_of(message)
    if hasattr(message, "step"):
        return StoredDepth(one_channel(_raw_pixels(message, path), path), _UNITS.get(encoding))
    data = bytes(message.data)
    a = 0.0
    b = 0.0
    if "compressedDepth" in message.format and not data.startswith((b"\x89PNG", b"\xff\xd8")):
        _, a, b = struct.unpack_from("<iff", data)
        data = data[12:]
    if "jpeg" in message.format or "jpg" in message.format or data.startswith(b"\xff\xd8"):
        raise PlanewiseError(
            f"{path}: its depth was compressed as JPEG, which destroys it; record the raw or the "
            "compressedDepth topic"
        )
    if "rvl" in message.format:
        width, height = struct.unpack_from("<II", data)
        check_shape((height, width), path)
        values = np.zeros((height, width), np.uint16)
        if not _decode_rvl(np.frombuffer(data, "<u4", len(data) // 4 - 2, 8), values.reshape(-1)):
            raise ValueError("an RVL image is cut short")
    else:
        with open_image(path, "bag with PNG depth", data) as image:
            values = one_channel(np.asarray(image), path)
    if encoding != "32FC1":
        return StoredDepth(values, _UNITS.get(encoding))
    with np.errstate(all="ignore"):  # floats are stored as quantised inverse depth
        return StoredDepth(np.where(values, a / (values - np.float32(b)), 0), _UNITS[encoding])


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
