"""Rendered frames with their true planes."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError
from planewise.core.frame import Frame, Source
from planewise.results.plane import Plane
from planewise.results.segmentation import Segmentation
from planewise.synth.render import Rendering, Scene, render
from planewise.synth.scenes import make_scene, nearby_scene
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor

_MIN_SIDE = 16
_DEMO = (0, 40)  # its series and index
_UPRIGHT = 0.7  # cosine of the largest angle between up and the top of a walk's first view


def render_frame(
    seed: int,
    index: int = 0,
    size: tuple[int, int] = (640, 480),
    sensor: str | None = None,
    moved: bool = False,
    device: str = "cpu",
) -> tuple[Frame, Segmentation]:
    """Frame `index` of the series `seed`, and its truth. `size` is width and height.

    Without a `sensor`, each frame draws its own. No seed gives a scene used in training.
    `moved` gives a second view of the same scene, from close by.
    """
    if sensor is not None and sensor not in SENSORS:
        raise PlanewiseError(f"{sensor}: no such sensor; use one of {', '.join(SENSORS)}")
    if min(size) < _MIN_SIDE:
        raise PlanewiseError(
            f"{size[0]}x{size[1]} is too small; render at least {_MIN_SIDE} pixels a side"
        )
    check_size(*size, "--size")
    scene = make_scene(f"synth/{seed}/{index}", *size)
    view = render(scene, device)
    rng = np.random.default_rng([seed, index])
    drawn = choose_sensor(rng)
    if moved:
        scene = nearby_scene(scene, view.depth, rng)
        view = render(scene, device)
    frame = _sensed(scene, view, sensor or drawn, rng)
    areas = np.bincount(view.labels.ravel())
    planes = [
        Plane(label, plane[:3], float(plane[3]), int(areas[label]), rms=0.0, score=1.0)
        for label, plane in enumerate(view.planes, start=1)
    ]
    labels = view.labels.astype(np.int32)
    truth = Segmentation(
        labels=labels,
        planes=planes,
        camera=view.camera,
        model="ground truth",
        frame=frame,
        counted=True,
    )
    return frame, truth


def render_walk(
    seed: int, index: int, count: int, size: tuple[int, int] = (640, 480), sensor: str | None = None
) -> Iterator[Frame]:
    """Posed frames of a hand-held camera in a room, up to 20 degrees and 20 cm apart."""
    rng = np.random.default_rng([seed, index])
    sensor = sensor or choose_sensor(rng)
    for attempt in itertools.count():
        scene = make_scene(f"synth/{seed}/walk/{index}/{attempt}", *size)
        wide = 0.9 < scene.camera.width / scene.camera.fx < 2.5
        upright = -scene.up[1] > _UPRIGHT
        if wide and upright and np.percentile(render(scene).depth, 1) > 0.8:  # room to move in
            break
    place = np.zeros((2, 3))  # a rotation vector and a position, from the first view
    for _ in range(count):
        motion = np.eye(4)
        motion[:3, :3] = cv2.Rodrigues(place[0])[0]
        motion[:3, 3] = place[1]
        here = replace(scene, pose=scene.pose @ motion)
        yield _sensed(here, render(here), sensor, rng)
        step = rng.normal(size=(2, 3)) * [[0.7, 1, 0.4], [1, 0.5, 1]] - 4 * place  # drawn homewards
        lengths = np.array([[np.radians(20)], [0.2]]) * rng.uniform(0.3, 1, (2, 1))
        place += step / np.linalg.norm(step, axis=1, keepdims=True) * lengths


def _sensed(scene: Scene, view: Rendering, sensor: str, rng: np.random.Generator) -> Frame:
    zoom = max(view.camera.shape) / 320
    color = view.color if sensor == "perfect" else sense_color(view.color, rng, zoom)
    return Frame(
        depth=sense_depth(view, SENSORS[sensor], rng, zoom),
        color=color,
        camera=view.camera,
        pose=scene.pose,
        gravity=-scene.up,
        source=Source(camera="rendered"),
        keep_plateaus=True,
    )


def demo_frame() -> tuple[Frame, Segmentation]:
    """A room with a desk, with depth as a Kinect would read it and colour without faults."""
    sensed, truth = render_frame(*_DEMO, sensor="structured-light")
    frame = replace(sensed, color=render_frame(*_DEMO, sensor="perfect")[0].color)
    return frame, replace(truth, frame=frame)
