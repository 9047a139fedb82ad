"""Labelled views to train on, from a dataset or the renderer, and new views made out of them."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.core.frame import Frame
from planewise.datasets import Dataset, LabelledFrame, open_dataset
from planewise.datasets.dataset import NYU_CLASSES, Truth
from planewise.datasets.selection import listed_indices
from planewise.geometry.grid import PreparedDepth, make_grid, prepare_depth
from planewise.geometry.labelmaps import keep_largest
from planewise.geometry.rays import rays_of
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import fit_labels, planar_depth, to_equations
from planewise.synth.render import Rendering, Scene, render
from planewise.synth.scenes import make_scene, nearby_scene
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor
from planewise.synth.visibility import discernible_labels
from planewise.training.data.neighbours import Neighbour, find_neighbour, neighbour_from

Item = TypeVar("Item")
_CACHED_PIXELS = 100_000_000  # a dataset with fewer stays in memory, at about 15 bytes each
_FIRST_FILL = 32  # a pool's items are drawn once more for each so many that it holds
_MOST_UNLABELLED = 32  # frames without labels that may come before the first one with them
_ALIASING_SHRINK = 1.3  # colour that shrinks by more is blurred first
_BLUR_PER_SHRINK = 0.4  # pixels of standard deviation
_ASPECTS = (4 / 3, 4 / 3, 4 / 3, 4 / 3, 16 / 9, 3 / 4)
_COARSE_NOISE = 0.008  # of the depth: coarse planes are those that such a sensor could tell apart
UNSEEN = NYU_CLASSES  # the class of what lies outside a frame
MOST_PLANES = 30
_LEAST_PLANE = 500 / (640 * 480)  # of the image, as in the papers' datasets


@dataclass(frozen=True, eq=False)
class View:
    """All its images have the camera's size, except those in `prepared`."""

    camera: Camera
    color: np.ndarray | None  # (H, W, 3) uint8
    depth: np.ndarray  # (H, W) float32 metres; 0 is missing
    labels: np.ndarray  # (H, W) int32
    planes: np.ndarray  # (N, 4) normal and offset, indexed by label
    known: np.ndarray  # (H, W) bool: whether the label can be trusted
    rendered: bool = False
    masks: np.ndarray | None = None  # (M, H, W) bool, for pretraining
    neighbour: Neighbour | None = None
    prepared: PreparedDepth | None = None  # what a network that reads depth is shown of it
    up: np.ndarray | None = None  # (3,) in the camera's frame, where it is known
    classes: np.ndarray | None = None  # (H, W) uint8 NYU40 classes from 0, or UNSEEN


@dataclass(frozen=True)
class Needs:
    """What a recipe asks of its frames."""

    color: bool = True
    depth: bool = False  # as an input, and not only as a target
    masks: bool = False  # in place of plane labels
    neighbour: bool = False  # used if there is one
    stretch: bool = False  # whole frames of any shape are stretched to the network's size
    coarse: bool = False  # in rendered scenes, a wall takes in its pictures


def dataset_views(
    folder: Path,
    needs: Needs,
    rng: np.random.Generator,
    split: str = "train",
    frame_list: str | None = None,
) -> Iterator[View]:
    """Every labelled frame, or every listed one, over and over, in a new order each time."""
    dataset = open_dataset(folder, split, only_that_split=True)
    # The dataset stays whole, since a listed frame's neighbour may be any frame.
    chosen = range(len(dataset)) if frame_list is None else listed_indices(dataset, frame_list)

    def one_pass() -> Iterator[View]:
        order = rng.permutation(chosen).tolist()
        any_labelled = False
        for count, index in enumerate(order, start=1):
            labelled = dataset[index]
            if (labelled.masks if needs.masks else labelled.truth) is not None:
                any_labelled = True
                yield _view_of(dataset, index, labelled, needs)
            elif not any_labelled and count >= min(len(order), _MOST_UNLABELLED):
                kind = "masks" if needs.masks else "plane labels"
                option = " --method sam" if needs.masks else ""
                raise PlanewiseError(
                    f"{folder}: has no {kind}; make some with planewise label{option}"
                )

    if len(chosen) * np.prod(dataset[0].frame.shape) <= _CACHED_PIXELS:
        cached = []
        for view in one_pass():
            cached.append(view)
            yield view
        while True:
            yield from (cached[index] for index in rng.permutation(len(cached)))
    while True:
        yield from one_pass()


def _view_of(dataset: Dataset, index: int, labelled: LabelledFrame, needs: Needs) -> View:
    frame = labelled.frame
    _check_frame(frame, needs)
    assert frame.camera is not None
    prepared = prepare_depth(frame) if needs.depth else None
    depth = frame.depth if prepared is None else prepared.depth
    if depth is None:
        depth = np.zeros(frame.shape, np.float32)
    depth = resize_nearest(depth, frame.shape)
    truth = labelled.truth or Truth(np.zeros(frame.shape, np.int32))
    planes = truth.planes
    if planes is None:
        planes = to_equations(fit_labels(truth.labels, depth, frame.camera))
    return View(
        frame.camera,
        frame.color,
        depth,
        truth.labels,
        planes,
        np.ones(frame.shape, bool) if truth.ignored is None else ~truth.ignored,
        masks=labelled.masks,
        neighbour=find_neighbour(dataset, index, frame) if needs.neighbour else None,
        prepared=prepared,
        up=None if frame.gravity is None else -frame.gravity,
        classes=labelled.classes,
    )


def _check_frame(frame: Frame, needs: Needs) -> None:
    for part, needed in (("color", needs.color), ("depth", needs.depth), ("camera", True)):
        if needed and getattr(frame, part) is None:
            raise PlanewiseError(f"{frame.source.files[0]}: has no {part}, which this recipe needs")
    if needs.color and frame.depth is not None and not frame.source.registered:
        raise PlanewiseError(
            f"{frame.source.files[0]}: its colour is not registered to its depth, so the labels "
            "cannot line up with both; use registered frames, or train rgbd, which needs no colour"
        )


def rendered_scene(size: tuple[int, int], rng: np.random.Generator) -> Scene:
    # The prefix keeps these scenes apart from all that `planewise synth` can write.
    return make_scene(f"train/{rng.integers(2**62)}", *size)


def rendered_view(
    rendering: Rendering, color: np.ndarray, sensed_depth: np.ndarray | None = None
) -> View:
    """With `sensed_depth` as a network's input, or else with the exact depth as a target."""
    return View(
        rendering.camera,
        color,
        rendering.depth if sensed_depth is None else sensed_depth,
        rendering.labels.astype(np.int32),
        np.vstack([np.zeros(4), rendering.planes]),
        np.ones(rendering.labels.shape, bool),
        rendered=True,
        prepared=None if sensed_depth is None else _binned(sensed_depth, rendering.camera),
    )


def _binned(depth: np.ndarray, camera: Camera) -> PreparedDepth:
    """For depth that has no coarse steps to smooth: it is rendered, or was prepared before."""
    return PreparedDepth(depth, make_grid(depth, camera), None)


def rendered_views(size: tuple[int, int], needs: Needs, rng: np.random.Generator) -> Iterator[View]:
    """New scenes. Their depth comes through a sensor where it is an input, and is exact if not."""
    if needs.masks:
        raise PlanewiseError("pretraining needs --data; make it with planewise label --method sam")
    while True:
        scene = rendered_scene(_camera_size(size, rng) if needs.stretch else size, rng)
        rendering = render(scene)
        neighbour = None
        if needs.neighbour:
            other = nearby_scene(scene, rendering.depth, rng)
            other = replace(other, camera=other.camera.resize(size[0] // 4, size[1] // 4))
            neighbour = neighbour_from(render(other).depth, other.camera, other.pose, scene.pose)
        color = sense_color(rendering.color, rng)
        depth = sense_depth(rendering, SENSORS[choose_sensor(rng)], rng) if needs.depth else None
        if needs.coarse:
            noise = np.full_like(rendering.depth, _COARSE_NOISE)
            rendering = replace(rendering, labels=discernible_labels(rendering, noise))
        view = replace(rendered_view(rendering, color, depth), neighbour=neighbour)
        yield view if view.camera.shape == size[::-1] else stretched(view, size)


def _camera_size(size: tuple[int, int], rng: np.random.Generator) -> tuple[int, int]:
    """As many pixels as `size`, in a shape that cameras have."""
    height = math.sqrt(math.prod(size) / rng.choice(_ASPECTS))
    return round(math.prod(size) / height), round(height)


def stretched(view: View, size: tuple[int, int]) -> View:
    return reproject(view, replace(view.camera.resize(*size), distortion=None))


def reproject(view: View, camera: Camera, turn: np.ndarray | None = None) -> View:
    """What `camera` sees from the same spot. `turn` (3, 3) takes its axes to the view's, and may
    mirror. Whatever the view does not show has neither depth nor a known label, and its colour
    is a reflection."""
    turn = np.eye(3) if turn is None else turn
    u, v, forward = _source_pixels(view.camera, camera, turn)

    def nearest(image: np.ndarray) -> np.ndarray:
        return cv2.remap(image, u, v, cv2.INTER_NEAREST)

    color = view.color
    shrink = view.camera.fx / camera.fx
    if color is not None:
        if shrink > _ALIASING_SHRINK:
            color = cv2.GaussianBlur(color, (0, 0), _BLUR_PER_SHRINK * shrink)
        color = cv2.remap(color, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    classes = view.classes
    if classes is not None:
        classes = cv2.remap(classes, u, v, cv2.INTER_NEAREST, borderValue=UNSEEN)
    masks = view.masks
    if masks is not None:
        masks = np.array([nearest(m.view(np.uint8)) for m in masks], bool).reshape(
            -1, *camera.shape
        )
    return View(
        camera,
        color,
        nearest(view.depth) / forward,
        nearest(view.labels.astype(np.float32)).astype(np.int32),
        np.column_stack([view.planes[:, :3] @ turn, view.planes[:, 3]]),
        nearest(view.known.view(np.uint8)) > 0,
        view.rendered,
        masks,
        view.neighbour and Neighbour(view.neighbour.points @ turn, view.neighbour.axis @ turn),
        view.prepared and _reproject_sensor(view.prepared.depth, view.camera, camera, turn),
        classes=classes,
    )


def _reproject_sensor(
    depth: np.ndarray, source: Camera, camera: Camera, turn: np.ndarray
) -> PreparedDepth:
    """The new view gets as many pixels as the sensor spent on it. More would make a staircase."""
    sensor = source.resize(*depth.shape[::-1])
    width = max(round(camera.width * sensor.fx / camera.fx), 1)
    height = max(round(camera.height * sensor.fy / camera.fy), 1)
    u, v, forward = _source_pixels(sensor, camera.resize(width, height), turn)
    return _binned(cv2.remap(depth, u, v, cv2.INTER_NEAREST) / forward, camera)


def _source_pixels(
    source: Camera, camera: Camera, turn: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel of `camera`, as (H, W) float32: its column and row in `source`, and the
    source's depth of a point on it that is one metre deep."""
    x, y = rays_of(camera)
    along_x, along_y, forward = (a * x + b * y + c for a, b, c in turn.astype(np.float32))
    if source.distortion is None:
        u = along_x / forward * source.fx + source.cx
        v = along_y / forward * source.fy + source.cy
    else:
        rays = np.dstack([along_x, along_y, forward]).reshape(-1, 3)
        still = np.zeros(3)
        pixels, _ = cv2.projectPoints(
            rays, still, still, source.matrix, np.array(source.distortion)
        )
        u, v = pixels.T.reshape(2, *camera.shape).copy()
    return u, v, forward


def with_planar_depth(view: View) -> View:
    """The true planes replace the depth that lies on them, as PlaneSAM's authors have it."""
    depth = planar_depth(view.labels, view.planes, view.camera, view.depth)
    return replace(view, depth=depth, prepared=_binned(depth, view.camera))


def without_small_planes(view: View) -> View:
    """The largest planes, numbered from 1. The pixels of the others become unknown."""
    areas = np.bincount(view.labels.ravel(), minlength=len(view.planes))
    areas[0] = 0
    areas *= areas >= _LEAST_PLANE * view.labels.size
    labels, planes = keep_largest(view.labels.copy(), view.planes, areas, MOST_PLANES)
    known = view.known & ((labels > 0) == (view.labels > 0))
    return replace(view, labels=labels, planes=planes, known=known)


def pooled(items: Iterator[Item], rng: np.random.Generator, uses: int, size: int) -> Iterator[Item]:
    """Draw each of an endless series of costly items about `uses` times, well mixed."""
    pool = deque(islice(items, 1), maxlen=size)
    for item in items:
        pool.append(item)
        # While the pool is small, its items are drawn less, or they would be learnt by heart.
        for index in rng.integers(len(pool), size=min(uses, 1 + len(pool) // _FIRST_FILL)):
            yield pool[index]
