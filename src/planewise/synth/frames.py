"""Rendered frames with their true planes."""

import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError
from planewise.core.segmentation import PlaneData
from planewise.io.frames import Frame
from planewise.io.results import Segmentation
from planewise.synth.render import render
from planewise.synth.scenes import make_scene, nearby_scene
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor

_MIN_SIDE = 16


def render_frame(
    seed: int,
    index: int = 0,
    size: tuple[int, int] = (640, 480),
    sensor: str | None = None,
    moved: bool = False,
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
    view, rng, zoom = render(scene), np.random.default_rng([seed, index]), max(size) / 320
    drawn = choose_sensor(rng)
    if moved:
        scene = nearby_scene(scene, view.depth, rng)
        view = render(scene)
    perfect = (sensor or drawn) == "perfect"
    frame = Frame(
        depth=sense_depth(view, SENSORS[sensor or drawn], rng, zoom),
        color=view.color if perfect else sense_color(view.color, rng, zoom),
        camera=view.camera,
        pose=scene.pose,
        gravity=-scene.pose[2, :3],
    )
    areas = np.bincount(view.labels.ravel())
    planes = [
        PlaneData(label, plane[:3], float(plane[3]), int(areas[label]), rms=0.0, score=1.0)
        for label, plane in enumerate(view.planes, start=1)
    ]
    labels = view.labels.astype(np.int32)
    truth = Segmentation(
        labels=labels, planes=planes, camera=view.camera, model="ground truth", frame=frame
    )
    return frame, truth


def demo_frame() -> tuple[Frame, Segmentation]:
    """A room with a staircase, as a Kinect would see it."""
    return render_frame(0, 25, sensor="structured-light")
