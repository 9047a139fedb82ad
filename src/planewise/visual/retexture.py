"""Laying textures on the planes of a photo, at true scale and in the room's own light.

A pixel on an outline holds some of the surface and some of what stands before it. Only the
surface's share is exchanged, so that the old colour leaves no halo.
"""

from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.parallel import default_workers, share_out
from planewise.geometry.labelmaps import run_end
from planewise.geometry.rays import SlimRays, slim_rays
from planewise.geometry.resample import resize_color, resize_nearest
from planewise.geometry.surfaces import FARTHEST
from planewise.jit import kernel, subkernel
from planewise.visual.light import exposure_of, filled, light_on, own_pixels
from planewise.visual.mipmaps import Mipmaps, Rgb, make_mipmaps, mixed, rgb_of, sample

f32 = np.float32

_LIGHT_PIXELS = 800 * 600  # of the copy of the photo on which the light is estimated
_REACH_SIDES = (600, 2400, 3600, 6000)  # from each such longer side, an outline is a pixel wider
_CLEAR_CONTRAST = 24  # grey levels across an outline, from which colour tells the shares
_LEEWAY = f32(12)
_GLARE = 70  # grey levels that light of twice the usual strength adds to any colour


class Coat(NamedTuple):
    """A texture on one plane."""

    label: int
    texture: int  # which of the textures
    to_repeats: np.ndarray  # (3, 3) from a ray to (u, v, 1) over its depth; u and v in repeats


class _Paint(NamedTuple):
    textures: np.ndarray  # (N,) int32 by label; -1 where nothing is laid
    to_repeats: np.ndarray  # (N, 3, 3) float32
    mipmaps: Mipmaps
    lights: np.ndarray  # (M, h, w, 3) float32 for each texture
    rays: SlimRays
    pixel: tuple[f32, f32]  # its width and height as a change of the ray
    to_cells: tuple[f32, f32]  # of `lights`, for each pixel across and down


def lay_textures(
    picture: np.ndarray,
    labels: np.ndarray,
    camera: Camera,
    coats: Sequence[Coat],
    textures: Sequence[np.ndarray],
) -> np.ndarray:
    """A copy of the (H, W, 3) uint8 `picture` with the coats on the planes of (H, W) `labels`."""
    count = int(labels.max()) + 1
    texture_of = np.full(count, -1, np.int32)
    to_repeats = np.zeros((count, 3, 3), f32)
    for coat in coats:
        texture_of[coat.label] = coat.texture
        to_repeats[coat.label] = coat.to_repeats
    scale = min((_LIGHT_PIXELS / labels.size) ** 0.5, 1)
    rows, columns = (max(round(side * scale), 1) for side in labels.shape)
    small = resize_color(picture, (columns, rows))
    cells = resize_nearest(labels, (rows, columns))
    laid = texture_of.take(cells)
    lights = np.ones((len(textures), rows, columns, 3), f32)
    workers = default_workers()

    def find_lights(share: int) -> None:
        for texture in range(share, len(textures), workers):
            if (laid == texture).any():
                lights[texture] = light_on(small, cells * (laid == texture))

    share_out(find_lights, workers)
    lights *= exposure_of(small)
    paint = _Paint(
        texture_of,
        to_repeats,
        make_mipmaps(textures),
        lights,
        slim_rays(camera),
        (f32(1 / camera.fx), f32(1 / camera.fy)),
        (f32(columns / camera.width), f32(rows / camera.height)),
    )
    old_paint = filled(small.astype(f32), own_pixels(cells * (laid >= 0)))
    reach = 1 + bisect(_REACH_SIDES, max(labels.shape))
    outlines = _outlines(labels, texture_of, reach)
    result = picture.copy()
    share_out(
        lambda share: _lay(
            picture, labels, outlines, paint, old_paint, reach, share, workers, result
        ),
        workers,
    )
    return result


def _outlines(labels: np.ndarray, texture_of: np.ndarray, reach: int) -> np.ndarray:
    """(H, W) uint8: other than 0 within `reach` pixels of where a coat ends."""
    ends = np.zeros(labels.shape, np.uint8)
    _mark_ends(labels, texture_of, ends)
    return cv2.dilate(ends, np.ones((2 * reach - 1,) * 2, np.uint8))


@kernel
def _mark_ends(labels: np.ndarray, texture_of: np.ndarray, ends: np.ndarray) -> None:
    height, width = labels.shape
    for v in range(height):
        for u in range(width):
            label = labels[v, u]
            for row, column in ((v, min(u + 1, width - 1)), (min(v + 1, height - 1), u)):
                other = labels[row, column]
                if other != label and max(texture_of[label], texture_of[other]) >= 0:
                    ends[v, u] = 1
                    ends[row, column] = 1


@kernel
def _lay(
    picture: np.ndarray,
    labels: np.ndarray,
    outlines: np.ndarray,
    paint: _Paint,
    old_paint: np.ndarray,  # (h, w, 3) float32 colour of the coated planes, continued beyond them
    reach: int,
    share: int,  # of the rows
    shares: int,
    result: np.ndarray,  # written
) -> None:
    for v in range(share, len(labels), shares):
        end = 0
        while end < labels.shape[1]:
            start = end
            end = run_end(labels, v, start)
            label = labels[v, start]
            is_coated = paint.textures[label] >= 0
            for u in range(start, end):
                if outlines[v, u]:
                    color = _on_outline(picture, labels, paint, old_paint, reach, v, u)
                elif is_coated:
                    color = _coat_at(paint, label, v, u)
                else:
                    continue
                result[v, u, 0] = color[0] + f32(0.5)
                result[v, u, 1] = color[1] + f32(0.5)
                result[v, u, 2] = color[2] + f32(0.5)


@subkernel
def _coat_at(paint: _Paint, label: int, v: int, u: int) -> Rgb:
    """The lit texture of a label, at a pixel on its plane or beside it."""
    texture = paint.textures[label]
    levels = paint.mipmaps.levels
    if levels[texture, 0, 1] * levels[texture, 0, 2] == 1:
        color = rgb_of(paint.mipmaps.texels[levels[texture, 0, 0]])
    else:
        color = _texture_at(paint, label, v, u)
    light = _smooth_at(paint.lights[texture], paint.to_cells, v, u)
    glare = f32(_GLARE) * max(light[1] - f32(1), f32(0))
    return _clipped(
        (color[0] * light[0] + glare, color[1] * light[1] + glare, color[2] * light[2] + glare)
    )


@subkernel
def _texture_at(paint: _Paint, label: int, v: int, u: int) -> Rgb:
    texture = paint.textures[label]
    xs, ys = paint.rays
    x = xs[min(v, len(xs) - 1), u]
    y = ys[v, min(u, ys.shape[1] - 1)]
    m = paint.to_repeats[label]
    depth = f32(1) / max(m[2, 0] * x + m[2, 1] * y + m[2, 2], f32(1 / FARTHEST))
    s = (m[0, 0] * x + m[0, 1] * y + m[0, 2]) * depth
    t = (m[1, 0] * x + m[1, 1] * y + m[1, 2]) * depth
    width = f32(paint.mipmaps.levels[texture, 0, 1])
    height = f32(paint.mipmaps.levels[texture, 0, 2])
    # The squared lengths in texels of a step across the image, and of one down it.
    across = ((m[0, 0] - s * m[2, 0]) * width) ** 2 + ((m[1, 0] - t * m[2, 0]) * height) ** 2
    down = ((m[0, 1] - s * m[2, 1]) * width) ** 2 + ((m[1, 1] - t * m[2, 1]) * height) ** 2
    across *= (paint.pixel[0] * depth) ** 2
    down *= (paint.pixel[1] * depth) ** 2
    # Between the footprint's long and mean side: a little shimmer for much less blur.
    footprint = np.sqrt(np.sqrt(max(across, down) * np.sqrt(across * down)))
    return sample(paint.mipmaps, texture, s, t, footprint)


@subkernel
def _smooth_at(cells: np.ndarray, to_cells: tuple[f32, f32], v: int, u: int) -> Rgb:
    """A (h, w, 3) map at a pixel of the photo."""
    x = max((f32(u) + f32(0.5)) * to_cells[0] - f32(0.5), f32(0))
    y = max((f32(v) + f32(0.5)) * to_cells[1] - f32(0.5), f32(0))
    left = np.uint32(x)
    top = np.uint32(y)
    right = np.uint32(min(left + 1, cells.shape[1] - 1))
    bottom = np.uint32(min(top + 1, cells.shape[0] - 1))
    across = x - f32(left)
    return mixed(
        mixed(rgb_of(cells[top, left]), rgb_of(cells[top, right]), across),
        mixed(rgb_of(cells[bottom, left]), rgb_of(cells[bottom, right]), across),
        y - f32(top),
    )


@subkernel
def _on_outline(
    picture: np.ndarray,
    labels: np.ndarray,
    paint: _Paint,
    old_paint: np.ndarray,
    reach: int,
    v: int,
    u: int,
) -> Rgb:
    own = rgb_of(picture[v, u])
    behind = _smooth_at(old_paint, paint.to_cells, v, u)
    front = behind  # of all that is not coated nearby, the colour that is most unlike the old paint
    contrast = f32(0)
    coated = f32(0)  # weights that fall with distance: of the coated pixels, and of all
    total = f32(0)
    first = 0  # a coated label nearby, and another one with its weight
    second = 0
    second_weight = f32(0)
    for row in range(max(v - reach, 0), min(v + reach + 1, labels.shape[0])):
        for column in range(max(u - reach, 0), min(u + reach + 1, labels.shape[1])):
            weight = f32((reach + 1 - abs(row - v)) * (reach + 1 - abs(column - u))) ** 2
            label = labels[row, column]
            total += weight
            if paint.textures[label] >= 0:
                coated += weight
                first = first or label
                if label != first:
                    second = label
                    second_weight += weight
            else:
                color = rgb_of(picture[row, column])
                unlike = _dot(_minus(color, behind), _minus(color, behind))
                if unlike > contrast:
                    contrast = unlike
                    front = color
    if not first:
        return own
    coat = _coat_at(paint, first, v, u)
    if second:  # two coats meet, with nothing of the old paint between them
        coat = mixed(coat, _coat_at(paint, second, v, u), second_weight / coated)
    by_place = coated / total
    by_color = f32(1) - _dot(_minus(own, behind), _minus(front, behind)) / max(contrast, f32(1))
    # Further from the outline, colour may overrule the labels by less.
    by_color = max(by_color, f32(1) - _LEEWAY * (f32(1) - by_place), f32(0))
    by_color = min(by_color, _LEEWAY * by_place, f32(1))
    trust = min(contrast / f32(3 * _CLEAR_CONTRAST**2), f32(1))
    feathered = max(f32(2) * by_place - f32(1), f32(0))  # in doubt, keep off what stands in front
    cover = feathered + trust * (by_color - feathered)
    rest = _clipped(mixed(behind, own, f32(1) / max(f32(1) - cover, f32(1e-3))))
    return mixed(mixed(own, rest, trust), coat, cover)


@subkernel
def _minus(first: Rgb, second: Rgb) -> Rgb:
    return first[0] - second[0], first[1] - second[1], first[2] - second[2]


@subkernel
def _dot(first: Rgb, second: Rgb) -> f32:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@subkernel
def _clipped(color: Rgb) -> Rgb:
    black = f32(0)
    white = f32(255)
    return (
        min(max(color[0], black), white),
        min(max(color[1], black), white),
        min(max(color[2], black), white),
    )
