"""Shapes drawn onto the planes of a sensed view: prints, shadows, and sheets that stand proud.

Prints and sheets look alike in colour, so only depth tells which of them have an edge. A sheet's
height follows the noise around it, so that many are only just visible.
"""

from dataclasses import replace

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.synth.fields import blur, log_uniform, wobbled
from planewise.synth.render import Rendering
from planewise.synth.sensing import Reading

_MOST_DECALS = 7
_SHEETS = 0.4  # share of decals; a scene's own thin things make up the other half
_LEAST_HOST = 800  # pixels
_HALF_SIDE = (5, 60)  # pixels
_HEIGHT_IN_NOISE = (3, 20)
_LEAST_NOISE = 0.0006  # metres
_HEIGHT = (0.002, 0.05)  # metres
_MARGIN = 6  # pixels around a decal that its blur and its shadow may reach
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_ROUND = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_DISC = np.column_stack([np.cos(_ROUND), np.sin(_ROUND)])


def with_decals(
    view: Rendering, reading: Reading, rng: np.random.Generator
) -> tuple[Rendering, np.ndarray]:
    """The view with each sheet as a new plane, and the (H, W) depth that is read of it."""
    color = view.color.copy()
    labels = view.labels.copy()
    true_depth = view.depth.copy()
    depth = reading.depth.copy()
    planes = list(view.planes)
    for _ in range(rng.integers(_MOST_DECALS + 1)):
        v, u = rng.integers(labels.shape)
        host = labels == labels[v, u]
        if labels[v, u] == 0 or np.count_nonzero(host) < _LEAST_HOST:
            continue
        plane = planes[labels[v, u] - 1]
        shape = np.zeros(labels.shape, np.uint8)
        cv2.fillPoly(shape, [_outline(view.camera, (u, v), plane[:3], rng)], 1)
        shape &= host
        left, top, width, height = cv2.boundingRect(shape)
        box = np.s_[
            max(top - _MARGIN, 0) : top + height + _MARGIN,
            max(left - _MARGIN, 0) : left + width + _MARGIN,
        ]
        inside = shape[box] > 0
        if not inside.any():
            continue
        is_sheet = rng.random() < _SHEETS
        if not is_sheet or rng.random() < 0.6:
            _tint(color[box], inside, rng)
        if rng.random() < 0.2:  # a drop shadow, or a printed border
            color[box][_rim(inside, rng)] //= 2
        if is_sheet:
            noise = max(reading.noise[box][inside].mean() * plane[3], _LEAST_NOISE)
            proud = np.clip(noise * log_uniform(_HEIGHT_IN_NOISE, rng), *_HEIGHT)
            sunken = rng.random() < 0.15
            nearer = min(proud / plane[3], 0.1) * (-1 if sunken else 1)
            _lift(depth[box], inside, nearer, reading.blur, rng)
            true_depth[box][inside] *= 1 - nearer
            planes.append(plane * [1, 1, 1, 1 - nearer])
            labels[box][inside] = len(planes)
    table = np.reshape(planes, (-1, 4))
    return replace(view, color=color, depth=true_depth, labels=labels, planes=table), depth


def _outline(
    camera: Camera, centre: tuple[int, int], normal: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(N, 2) int32 pixels: a rectangle, a stripe or a disc about `centre`."""
    half_sides = log_uniform(_HALF_SIDE, rng) * np.array([1, log_uniform((0.5, 2), rng)])
    if rng.random() < 0.15:  # a stripe
        half_sides *= rng.permutation([6, 0.3])
    corners = (_DISC if rng.random() < 0.1 else _SQUARE) * half_sides
    if rng.random() < 0.3:  # square to the image
        return np.rint(centre + corners).astype(np.int32)
    focal = np.array([camera.fx, camera.fy])
    principal = np.array([camera.cx, camera.cy])
    along = np.cross(normal, rng.normal((0, 1, 0), rng.choice([0.02, 2])))
    along /= np.linalg.norm(along)
    in_plane = np.array([along, np.cross(normal, along)])
    points = np.append((centre - principal) / focal, 1) + corners / camera.fx @ in_plane
    in_front = np.maximum(points[:, 2:], 0.2)
    return np.rint(points[:, :2] / in_front * focal + principal).astype(np.int32)


def _tint(color: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> None:
    """Paint (h, w, 3) colour in place, thinly or opaquely. Black paint makes a shadow."""
    opacity = rng.uniform(0.2, 1)
    paint = rng.uniform(0, 255, 3)
    if rng.random() < 0.3:
        opacity *= 0.7
        paint *= 0
    tinted = cv2.transform(color, np.column_stack([np.eye(3) * (1 - opacity), paint * opacity]))
    np.copyto(color, tinted, where=inside[..., None])


def _rim(inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A band of up to two pixels along one or two sides of a mask."""
    return np.roll(inside, rng.integers(-2, 3, 2), (0, 1)) & ~inside


def _lift(
    depth: np.ndarray, inside: np.ndarray, nearer: float, softness: float, rng: np.random.Generator
) -> None:
    """Bring the depth `inside` nearer by that share, in place, with a sharp or a sensed outline."""
    cover = inside.astype(np.float32)
    if rng.random() < 0.55:
        cover = wobbled([cover], rng.uniform(0, 0.9), rng.uniform(1, 3), rng)[0]
        cover = blur(cover, max(softness, rng.uniform(0.3, 1)))
    depth *= 1 - np.float32(nearer) * cover
    if rng.random() < 0.12:
        depth[_rim(inside, rng)] = 0
