"""Labelled views to train on, from a dataset or the renderer, and new views made out of them."""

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
from planewise.datasets import Dataset, LabelledFrame, open_dataset
from planewise.geometry.grid import dequantise
from planewise.geometry.labelmaps import keep_largest
from planewise.geometry.rays import rays_of
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import fit_labels, to_equations
from planewise.synth.render import render
from planewise.synth.scenes import make_scene, nearby_scene
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor
from planewise.training.data.neighbours import Neighbour, find_neighbour, neighbour_from

Item = TypeVar("Item")
_CACHED_PIXELS = 100_000_000  # a dataset with fewer stays in memory, at about 12 bytes each
_FIRST_FILL = 32
MOST_PLANES = 30
_LEAST_PLANE = 500 / (640 * 480)  # of the image, as in the papers' datasets


@dataclass(frozen=True, eq=False)
class View:
    """All its images have the camera's size."""

    camera: Camera
    color: np.ndarray | None  # (H, W, 3) uint8
    depth: np.ndarray  # (H, W) float32 metres; 0 is missing
    labels: np.ndarray  # (H, W) int32
    planes: np.ndarray  # (N, 4) normal and offset, indexed by label
    known: np.ndarray  # (H, W) bool: whether the label can be trusted
    rendered: bool = False
    masks: np.ndarray | None = None  # (M, H, W) bool, for pretraining
    neighbour: Neighbour | None = None


@dataclass(frozen=True)
class Needs:
    """What a recipe asks of its frames."""

    color: bool = True
    depth: bool = False
    masks: bool = False  # in place of plane labels
    neighbour: bool = False  # used if there is one


def dataset_views(folder: Path, needs: Needs, rng: np.random.Generator) -> Iterator[View]:
    """Every labelled frame, over and over, in one random order."""
    dataset = open_dataset(folder, "train")
    order = rng.permutation(len(dataset)).tolist()

    def one_pass() -> Iterator[View]:
        unlabelled = 0
        for index in order:
            labelled = dataset[index]
            if (labelled.masks if needs.masks else labelled.truth) is not None:
                unlabelled = -len(order)
                yield _view_of(dataset, index, labelled, needs)
            elif (unlabelled := unlabelled + 1) >= min(len(order), _FIRST_FILL):
                kind, option = ("masks", " --method sam") if needs.masks else ("plane labels", "")
                raise PlanewiseError(
                    f"{folder}: has no {kind}; make some with planewise label{option}"
                )

    if len(dataset) * np.prod(dataset[0].frame.shape) <= _CACHED_PIXELS:
        yield from cycle(one_pass())
    while True:
        yield from one_pass()


def _view_of(dataset: Dataset, index: int, labelled: LabelledFrame, needs: Needs) -> View:
    frame = labelled.frame
    truth = labelled.truth
    for part in ("color", "depth", "camera"):
        if getattr(needs, part, True) and getattr(frame, part) is None:
            raise PlanewiseError(f"{frame.source.files[0]}: has no {part}, which this recipe needs")
    assert frame.camera is not None
    depth = np.zeros(frame.shape, np.float32) if frame.depth is None else frame.depth
    depth = dequantise(depth) if needs.depth else depth
    depth = resize_nearest(depth, frame.shape)
    labels = np.zeros(frame.shape, np.int32) if truth is None else truth.labels
    planes = None if truth is None else truth.planes
    return View(
        frame.camera,
        frame.color,
        depth,
        labels,
        to_equations(fit_labels(labels, depth, frame.camera)) if planes is None else planes,
        np.ones(frame.shape, bool) if truth is None or truth.ignored is None else ~truth.ignored,
        masks=labelled.masks,
        neighbour=find_neighbour(dataset, index, frame) if needs.neighbour else None,
    )


def rendered_views(size: tuple[int, int], needs: Needs, rng: np.random.Generator) -> Iterator[View]:
    """New scenes. Their depth comes through a sensor where it is an input, and is exact if not."""
    if needs.masks:
        raise PlanewiseError("pretraining needs --data; make it with planewise label --method sam")
    while True:
        # The prefix keeps these scenes apart from all that `planewise synth` can write.
        scene = make_scene(f"train/{rng.integers(2**62)}", *size)
        view = render(scene)
        neighbour = None
        if needs.neighbour:
            other = nearby_scene(scene, view.depth, rng)
            other = replace(other, camera=other.camera.resize(size[0] // 4, size[1] // 4))
            neighbour = neighbour_from(render(other).depth, other.camera, other.pose, scene.pose)
        yield View(
            view.camera,
            sense_color(view.color, rng),
            sense_depth(view, SENSORS[choose_sensor(rng)], rng) if needs.depth else view.depth,
            view.labels.astype(np.int32),
            np.vstack([np.zeros(4), view.planes]),
            np.ones(view.labels.shape, bool),
            rendered=True,
            neighbour=neighbour,
        )


def reproject(view: View, camera: Camera, turn: np.ndarray | None = None) -> View:
    """What `camera` sees from the same spot. `turn` (3, 3) takes its axes to the view's, and may
    mirror. Whatever the view does not show has neither depth nor a known label."""
    turn = np.eye(3) if turn is None else turn
    x, y = rays_of(camera)
    along_x, along_y, forward = (a * x + b * y + c for a, b, c in turn.astype(np.float32))
    if view.camera.distortion is None:
        u = along_x / forward * view.camera.fx + view.camera.cx
        v = along_y / forward * view.camera.fy + view.camera.cy
    else:
        rays = np.dstack([along_x, along_y, forward]).reshape(-1, 3)
        still = np.zeros(3)
        lens = view.camera.matrix, np.array(view.camera.distortion)
        u, v = cv2.projectPoints(rays, still, still, *lens)[0].T.reshape(2, *camera.shape).copy()

    def nearest(image: np.ndarray) -> np.ndarray:
        return cv2.remap(image, u, v, cv2.INTER_NEAREST)

    color = view.color
    shrink = view.camera.fx / camera.fx
    if color is not None:
        color = cv2.GaussianBlur(color, (0, 0), 0.4 * shrink) if shrink > 1.3 else color
        color = cv2.remap(color, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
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
    )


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
