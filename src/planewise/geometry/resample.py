"""Images at another size."""

import cv2
import numpy as np


def resize_color(color: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Resize without aliasing. Whole-number steps first, for OpenCV is far faster at those."""
    color = _shrunk(color, min(color.shape[1] // size[0], color.shape[0] // size[1]))
    enlarging = size[0] > color.shape[1] or size[1] > color.shape[0]
    return cv2.resize(color, size, interpolation=cv2.INTER_LINEAR if enlarging else cv2.INTER_AREA)


def reduced(color: np.ndarray, least_pixels: int) -> np.ndarray:
    """Shrunk by the largest whole factor that leaves so many pixels, as a start for other sizes."""
    step = int((color.shape[0] * color.shape[1] / least_pixels) ** 0.5)
    return _shrunk(color, step)


def _shrunk(color: np.ndarray, step: int) -> np.ndarray:
    if not 1 < step <= min(color.shape[:2]):
        return color
    return cv2.resize(color, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


def resize_nearest(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Labels or depth at another height and width. Neither may be blended across an edge."""
    if image.shape == shape:
        return image
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
