"""Endless streams of training crops for the `rgbd` network."""

from collections import deque
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.features import color_on_grid, network_inputs
from planewise.geometry.grid import make_grid
from planewise.synth.render import View, render
from planewise.synth.scenes import make_scene
from planewise.synth.sensors import SENSORS, choose_sensor, sense_color, sense_depth

Sample = dict[str, np.ndarray]

CROP_WIDTH, CROP_HEIGHT = 160, 128
_POOL = 800  # rendered views kept in memory, about 0.9 MB each
_CROPS_PER_VIEW = 8
_COLOR_DROPOUT = 0.2
_HOLE_WEIGHT = 0.15


def rendered_samples(rng: np.random.Generator) -> Iterator[Sample]:
    """Crops of a pool of views that is renewed all the time, each through a newly drawn sensor."""
    pool: deque[View] = deque(maxlen=_POOL)
    for drawn in count():
        if drawn % _CROPS_PER_VIEW == 0 or drawn < 64:
            # The prefix keeps these scenes apart from all that `planewise synth` can write.
            pool.append(render(make_scene(f"train/{rng.integers(2**62)}", 320, 240)))
        view = pool[rng.integers(len(pool))]
        view = view.crop(*_busy_corner(view.labels, rng), CROP_WIDTH, CROP_HEIGHT)
        depth = sense_depth(view, SENSORS[choose_sensor(rng)], rng)
        color = sense_color(view.color, rng) if rng.random() > _COLOR_DROPOUT else None
        yield _sample(color, depth, view.labels, view.camera)


def _busy_corner(labels: np.ndarray, rng: np.random.Generator) -> tuple[int, int]:
    """Left and top of the busier of two random crops: bare walls teach little."""

    def busyness(corner: tuple[int, int]) -> float:
        crop = labels[corner[1] :, corner[0] :][:CROP_HEIGHT:4, :CROP_WIDTH:4]
        return float(np.mean(crop[1:, 1:] != crop[:-1, :-1]) + 0.3 * np.mean(crop == 0))

    spare = np.maximum(np.subtract(labels.shape[::-1], (CROP_WIDTH, CROP_HEIGHT)), 0)
    corners = [(int(left), int(top)) for left, top in rng.integers(spare + 1, size=(2, 2))]
    return max(corners, key=busyness)


def _sample(color: np.ndarray | None, depth: np.ndarray, labels: np.ndarray, camera: Camera) -> Sample:
    colors, features = network_inputs(make_grid(depth, camera, step=1), color)
    weight = np.where(depth > 0, 1, _HOLE_WEIGHT).astype(np.float32)
    return {"color": colors, "depth": features, "labels": labels.astype(np.int32), "weight": weight}


def rgbd_samples(data: Path | None, rng: np.random.Generator) -> Iterator[Sample]:
    return rendered_samples(rng)
