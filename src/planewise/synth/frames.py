"""Rendered frames with their true planes, in memory or as a labelled frame folder."""

from pathlib import Path

import numpy as np

from planewise.core.camera import check_size
from planewise.core.errors import PlanewiseError
from planewise.core.frame import SATURATED
from planewise.core.segmentation import Plane
from planewise.io.cameras import FORMAT_VERSION, camera_to_json
from planewise.io.files import write_atomically, write_json
from planewise.io.frames import Frame
from planewise.io.images import encode_image
from planewise.io.results import Segmentation
from planewise.synth.render import render
from planewise.synth.scenes import make_scene
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor

_MIN_SIDE = 16
_DEPTH_UNITS = (1e-4, 2e-4, 5e-4, 1e-3)


def render_frame(
    seed: int, index: int = 0, size: tuple[int, int] = (640, 480), sensor: str | None = None
) -> tuple[Frame, Segmentation]:
    """Frame `index` of the series `seed`, and its truth. `size` is width and height.

    Without a `sensor`, each frame draws its own. No seed gives a scene used in training.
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
        Plane(label, plane[:3], float(plane[3]), int(areas[label]), rms=0.0, score=1.0)
        for label, plane in enumerate(view.planes, start=1)
    ]
    labels = view.labels.astype(np.int32)
    truth = Segmentation(
        labels=labels, planes=planes, camera=view.camera, model="ground truth", frame=frame
    )
    return frame, truth


def write_labelled(folder: Path, name: str, truth: Segmentation) -> None:
    """Add a rendered frame and its truth to a frame folder, replacing nothing."""
    frame = truth.frame
    assert frame is not None and frame.color is not None and frame.depth is not None
    unit = next(
        (unit for unit in _DEPTH_UNITS if frame.depth.max() < unit * (SATURATED - 1)),
        _DEPTH_UNITS[-1],
    )
    steps = np.round(frame.depth / unit)
    images = {
        "color.png": frame.color,
        "planes.png": truth.labels.astype(np.uint16),
        "depth.png": np.where(steps < SATURATED, steps, 0).astype(np.uint16),
    }
    texts = {
        "camera.json": {
            "format_version": FORMAT_VERSION,
            **camera_to_json(truth.camera),
            "depth_unit": unit,
        },
        "planes.json": truth.to_json(),
    }
    for end in (*images, *texts, "color.jpg", "depth.npy"):
        if (folder / f"{name}.{end}").exists():
            raise PlanewiseError(
                f"{folder / name}.{end}: already exists; choose another folder or seed"
            )
    for end, content in texts.items():
        write_json(folder / f"{name}.{end}", content)
    for end, pixels in images.items():
        write_atomically(folder / f"{name}.{end}", encode_image(pixels, "PNG"))
