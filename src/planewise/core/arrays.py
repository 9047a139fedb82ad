"""Images and cameras from other libraries, recognised without importing those."""

from typing import Any

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError

_EXIF_ORIENTATION = 0x0112
# Its values for which the stored pixels need each of these steps, taken in this order.
_TRANSPOSED = (5, 6, 7, 8)
_UPSIDE_DOWN = (3, 4, 7, 8)
_MIRRORED = (2, 3, 6, 7)


def as_array(given: Any) -> np.ndarray:
    """From a PyTorch tensor, an Open3D image or tensor, or anything that NumPy takes."""
    if hasattr(given, "as_tensor"):
        given = given.as_tensor()
    if hasattr(given, "detach"):
        given = given.detach()
        given = given.float() if given.is_floating_point() else given  # NumPy has no bfloat16
    return np.asarray(given.cpu().numpy() if hasattr(given, "cpu") else given)


def as_color(given: Any) -> np.ndarray:
    """Channels last. Pillow's images come upright and as RGB, and tensors have channels first."""
    if hasattr(given, "getexif"):
        return pillow_color(given)
    color = as_array(given)
    if hasattr(given, "detach") and color.ndim == 3 and color.shape[0] <= 4 < color.shape[2]:
        return color.transpose(1, 2, 0)
    return color


def pillow_color(image: Any) -> np.ndarray:
    """(H, W), (H, W, 3) or (H, W, 4) uint8, as the image is displayed."""
    if image.mode.startswith("I"):  # `convert` would clip 16 bits to white
        deep = np.asarray(image)
        pixels = (deep * (255 / max(deep.max(), 255))).astype(np.uint8)
    else:
        mode = "RGBA" if image.has_transparency_data else "RGB"
        pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    orientation = image.getexif().get(_EXIF_ORIENTATION)
    if orientation in _TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _UPSIDE_DOWN:
        pixels = pixels[::-1]
    if orientation in _MIRRORED:
        pixels = pixels[:, ::-1]
    return pixels


def as_camera(given: Any) -> Camera:
    if hasattr(given, "intrinsic_matrix"):  # Open3D's
        return Camera.from_matrix(np.asarray(given.intrinsic_matrix), given.width, given.height)
    if not isinstance(given, Camera):
        raise PlanewiseError("depth needs its camera; pass camera=planewise.Camera(...)")
    return given
