"""Endless streams of training crops for the `rgbd` network."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.geometry.features import color_on_grid, network_inputs
from planewise.geometry.grid import make_grid
from planewise.io.folders import FrameFiles, list_frames
from planewise.synth.render import View, render
from planewise.synth.scenes import make_scene
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor

Sample = dict[str, np.ndarray]
Item = TypeVar("Item")

# Smaller crops are all border to the coarsest level, which then misreads whole frames.
CROP_WIDTH, CROP_HEIGHT = 224, 160
_POOL = 800  # frames kept in memory, about 1 MB each
_FIRST_FILL = 64
_CROPS_PER_FRAME = 5
_COLOR_DROPOUT = 0.2
_HOLE_WEIGHT = 0.15


@dataclass(frozen=True, eq=False)
class _Labelled:
    """A frame at the resolution of the working grid."""

    color: np.ndarray | None  # (h, w, 3) uint8
    depth: np.ndarray  # (h, w) float32 metres
    labels: np.ndarray  # (h, w)
    camera: Camera


def rgbd_samples(data: Path | None, rng: np.random.Generator) -> Iterator[Sample]:
    """Crops of a labelled frame folder or, without one, of rendered scenes."""
    for crop in _rendered_crops(rng) if data is None else _folder_crops(data, rng):
        color = None
        if crop.color is not None and rng.random() > _COLOR_DROPOUT:
            color = sense_color(crop.color, rng)
        colors, features = network_inputs(make_grid(crop.depth, crop.camera, step=1), color)
        weight = np.where(crop.depth > 0, 1, _HOLE_WEIGHT).astype(np.float32)
        sample = {
            "color": colors,
            "depth": features,
            "labels": crop.labels.astype(np.int32),
            "weight": weight,
        }
        yield {name: _padded(image) for name, image in sample.items()}


def _rendered_views(rng: np.random.Generator) -> Iterator[View]:
    while True:
        # The prefix keeps these scenes apart from all that `planewise synth` can write.
        scene = make_scene(f"train/{rng.integers(2**62)}", 320, 240)
        view = render(scene)
        # Curtains are rare, and their folds resemble a sensor's ripples, so they are shown more.
        curtains = (scene.solids["bump"] > 0) & (scene.solids["wave"][:, 1] == 0)
        yield from [view] * (5 if curtains[view.solids].mean() > 0.025 else 1)


def _rendered_crops(rng: np.random.Generator) -> Iterator[_Labelled]:
    for view in _pooled(_rendered_views(rng), rng):
        crop = view.crop(*_busy_corner(view.labels, rng), CROP_WIDTH, CROP_HEIGHT)
        depth = sense_depth(crop, SENSORS[choose_sensor(rng)], rng)
        yield _Labelled(crop.color, depth, crop.labels, crop.camera)


def _folder_crops(folder: Path, rng: np.random.Generator) -> Iterator[_Labelled]:
    frames = list_frames(folder)
    for files in frames:
        for part in ("depth", "planes"):
            if part not in files.parts:
                raise PlanewiseError(
                    f"{folder / files.name}.{part}.png: missing; training needs it for every frame"
                )
    shuffled = [frames[index] for index in rng.permutation(len(frames))]
    # `cycle` keeps what it has seen: all the frames of a small folder, only names of a large one.
    loaded = cycle(map(_load, shuffled)) if len(frames) <= _POOL else map(_load, cycle(shuffled))
    for frame in _pooled(loaded, rng):
        left, top = _busy_corner(frame.labels, rng)
        box = np.s_[top : top + CROP_HEIGHT, left : left + CROP_WIDTH]
        camera = frame.camera.crop(left, top, *frame.depth[box].shape[::-1])
        side = int(rng.choice([1, -1]))
        if side < 0:
            camera = replace(camera, cx=camera.width - 1 - camera.cx, distortion=None)
        color = None if frame.color is None else frame.color[box][:, ::side].copy()
        yield _Labelled(
            color, frame.depth[box][:, ::side].copy(), frame.labels[box][:, ::side], camera
        )


def _load(files: FrameFiles) -> _Labelled:
    frame, labels = files.read_labelled()
    assert frame.depth is not None and frame.camera is not None
    grid = make_grid(frame.depth, frame.camera)
    color = None if frame.color is None else color_on_grid(frame.color, frame.depth.shape, grid)
    labels = cv2.resize(labels, grid.inverse.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    depth = np.divide(1, grid.inverse, out=np.zeros_like(grid.inverse), where=grid.inverse > 0)
    return _Labelled(color, depth, labels, grid.camera)


def _pooled(frames: Iterator[Item], rng: np.random.Generator) -> Iterator[Item]:
    """Draw each of an endless series of costly frames several times, well mixed."""
    pool = deque(islice(frames, _FIRST_FILL), maxlen=_POOL)
    for frame in frames:
        pool.append(frame)
        for index in rng.integers(len(pool), size=_CROPS_PER_FRAME):
            yield pool[index]


def _busy_corner(labels: np.ndarray, rng: np.random.Generator) -> tuple[int, int]:
    """Left and top of the busier of two random crops: bare walls teach little."""

    def busyness(corner: tuple[int, int]) -> float:
        crop = labels[corner[1] :, corner[0] :][:CROP_HEIGHT:4, :CROP_WIDTH:4]
        return float(np.sum(crop[1:, 1:] != crop[:-1, :-1]) + 0.5 * np.sum(crop == 0))

    spare = np.maximum(np.subtract(labels.shape[::-1], (CROP_WIDTH, CROP_HEIGHT)), 0)
    corners = [(int(left), int(top)) for left, top in rng.integers(spare + 1, size=(2, 2))]
    return max(corners, key=busyness)


def _padded(image: np.ndarray) -> np.ndarray:
    """A frame smaller than a crop is filled up with zeros, which also weigh nothing."""
    lacking = ((0, CROP_HEIGHT - image.shape[-2]), (0, CROP_WIDTH - image.shape[-1]))
    return np.pad(image, ((0, 0),) * (image.ndim - 2) + lacking)
