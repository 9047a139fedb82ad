"""Laying a texture on a plane of a photo, at true scale and in the room's own light."""

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.rays import rays_of
from planewise.geometry.surfaces import FARTHEST

_LIGHT_WIDTH = 160  # cells across the image, on which the light is estimated
_MOST_TEXELS = 4096  # along a side
_BLACK_LEVEL = 12  # added to the grey, so that a dark plane's noise is not taken for light
_LIGHT_RANGE = (0.25, 1.4)  # of the plane's usual brightness


def lay_texture(
    picture: np.ndarray,
    mask: np.ndarray,
    frame: np.ndarray,
    camera: Camera,
    texture: np.ndarray,
    width: float,
) -> np.ndarray:
    """A copy of `picture` (H, W, 3) with `texture`, `width` metres across, repeated over `mask`.

    `frame` (3, 3) has as columns the texture's right, its up, and a point of the plane.
    """
    left, top, columns, rows = cv2.boundingRect(mask.view(np.uint8))
    box = np.s_[top : top + rows, left : left + columns]
    x, y = (ray[box] for ray in rays_of(camera))
    right, up, inverse = (a * x + b * y + c for a, b, c in np.linalg.inv(frame).astype(np.float32))
    repeats = np.float32(1 / width) / np.maximum(inverse, np.float32(1 / FARTHEST))
    paint = _sampled(
        texture, right * repeats, -up * repeats * (texture.shape[1] / texture.shape[0])
    )
    light = cv2.resize(_light(picture, mask), mask.shape[::-1])[box]
    lit = cv2.multiply(paint, cv2.merge([light] * 3), dtype=cv2.CV_8U)
    cover = (
        cv2.blur(mask[box].astype(np.float32), (3, 3), borderType=cv2.BORDER_REPLICATE) * mask[box]
    )
    result = picture.copy()
    result[box] = cv2.blendLinear(lit, picture[box], cover, 1 - cover)
    return result


def _light(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The plane's brightness over its usual one, without its old pattern."""
    size = (_LIGHT_WIDTH, max(1, round(_LIGHT_WIDTH * mask.shape[0] / mask.shape[1])))
    grey = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    # The high power leaves weight only to cells that lie wholly on the plane.
    inside = cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) ** 8 + 1e-6

    def spread(image: np.ndarray, sigma: float) -> np.ndarray:
        total, weight = (cv2.GaussianBlur(part, (0, 0), sigma) for part in (image * inside, inside))
        return total / weight

    # The median takes out grout and grain, and must not see the plane's neighbours.
    filled = np.where(inside > 0.5, grey, spread(grey, 3)).astype(np.uint8)
    light = spread(cv2.medianBlur(filled, 7), 1.5) + _BLACK_LEVEL
    return (light / np.average(light, weights=inside)).clip(*_LIGHT_RANGE).astype(np.float32)


def _sampled(texture: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The repeating texture at `u` and `v`, in repeats. It is shrunk where it lies far, or it would
    shimmer."""
    height, width = texture.shape[:2]
    slopes = [
        cv2.Sobel(part * side, -1, *order, ksize=1) / 2
        for part, side in ((u, width), (v, height))
        for order in ((1, 0), (0, 1))
    ]
    across = np.hypot(slopes[0], slopes[2])
    down = np.hypot(slopes[1], slopes[3])
    # Between the footprint's long and mean side: a little shimmer for much less blur.
    footprint = np.maximum(across, down) ** 0.75 * np.minimum(across, down) ** 0.25
    levels = np.log2(footprint.clip(1, max(height, width)))
    result: np.ndarray = np.zeros((*u.shape, 3), np.uint8)
    u = u % 1
    v = v % 1
    for level in range(int(levels.min()), int(np.ceil(levels.max())) + 1):
        size = [min(max(1, round(side / 2**level)), _MOST_TEXELS) for side in (width, height)]
        small = cv2.resize(texture, size, interpolation=cv2.INTER_AREA)
        layer = cv2.remap(
            small,
            u * size[0] - 0.5,
            v * size[1] - 0.5,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_WRAP,
        )
        share = (levels - level + 1).clip(0, 1)
        result = cv2.blendLinear(layer, result, share, 1 - share)
    return result
