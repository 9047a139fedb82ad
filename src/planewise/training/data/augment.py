"""Random new views of a frame: other lenses, turns, mirrors and light."""

from dataclasses import replace

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.training.data.views import View, reproject

_TURN_SHARE = 0.85  # of the angle that a zoom leaves to spare, which a turn may use
_GREY_SHARE = 0.04  # of views, which lose their colour


def augmented(
    view: View,
    size: tuple[int, int],
    most_zoom: float,
    rng: np.random.Generator,
    stretch: bool = False,
) -> View:
    # Nearly a quarter of the views are not zoomed, and most of the rest only a little.
    return zoomed(view, size, most_zoom ** (max(rng.uniform(-0.3, 1), 0) ** 1.5), rng, stretch)


def zoomed(
    view: View, size: tuple[int, int], zoom: float, rng: np.random.Generator, stretch: bool = False
) -> View:
    """A zoom into the view, made by turning the camera so that its centre stays a real photo's.

    Below a `zoom` of 1, the view fills some part of a wider lens's picture. With `stretch` it keeps
    its own shape, and otherwise it is cropped to have square pixels.
    """
    source = view.camera
    width, height = size
    half = np.array([source.width / source.fx, source.height / source.fy]) / 2  # tangents
    focal = zoom * (np.array(size) / 2 / half)
    if not stretch:
        focal[:] = focal.max()
    spare = np.arctan(half) - np.arctan(np.array(size) / 2 / focal)
    middle = (np.array([source.width, source.height]) - 1) / 2 - (source.cx, source.cy)
    yaw, pitch = middle / (source.fx, source.fy) + _TURN_SHARE * spare * rng.uniform(-1, 1, 2)
    roll = rng.normal(0, 0.015 + 0.15 * np.clip(zoom - 1, 0, 0.5))  # radians; a zoom leaves room
    mirror = [rng.choice([-1, 1]), 1, 1]
    turn = cv2.Rodrigues(np.array([-pitch, yaw, roll]))[0] * mirror
    cx = (width - 1) / 2
    cy = (height - 1) / 2
    fx, fy = focal
    view = reproject(view, Camera(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy), turn)
    return view if view.color is None else replace(view, color=_relit(view.color, rng))


def brought_nearer(view: View, factor: float) -> View:
    """The same picture as a lens `factor` times as wide would take it, from as much nearer.

    Things keep their width and height, and the scene is flattened along the line of sight.
    """
    camera = replace(view.camera, fx=view.camera.fx / factor, fy=view.camera.fy / factor)
    planes = view.planes * [1, 1, factor, 1]
    planes /= np.linalg.norm(planes[:, :3], axis=1, keepdims=True) + 1e-12
    return replace(view, camera=camera, depth=view.depth / np.float32(factor), planes=planes)


def mirrored(view: View) -> View:
    return reproject(view, view.camera.mirror(), np.diag([-1.0, 1.0, 1.0]))


def upside_down(view: View) -> View:
    camera = replace(view.camera, cy=view.camera.height - 1 - view.camera.cy)
    return reproject(view, camera, np.diag([1.0, -1.0, 1.0]))


def brightened(color: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a listing's photographer would show a dim room: with whiter light and open shadows."""
    cast = np.percentile(color[::4, ::4], 85, axis=(0, 1)) + 8
    gains = (cast.mean() / cast) ** rng.uniform(0.5, 1) * (225 / cast.mean()) ** rng.random()
    levels = (np.linspace(0, 1, 256)[:, None, None] * gains).clip(0, 1) ** rng.uniform(0.55, 1)
    return cv2.LUT(color, (255 * levels).astype(np.uint8))


def _relit(color: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With another saturation, gamma, exposure and white balance."""
    grey = np.repeat(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)[..., None], 3, axis=2)
    saturation = 0.0 if rng.random() < _GREY_SHARE else rng.uniform(0.6, 1.3)
    color = cv2.addWeighted(color, saturation, grey, 1 - saturation, 0)
    levels = np.linspace(0, 1, 256)[:, None, None] ** np.exp(rng.normal(0, 0.15))
    gains = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3))
    return cv2.LUT(color, np.clip(255 * levels * gains, 0, 255).astype(np.uint8))
