"""Rendered views for the layout classifier: true planes, spoilt as sensors and models spoil them.

No model takes part, so the classifier serves every model and both details.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.rays import rays_of
from planewise.geometry.surfaces import fit_labels, to_equations
from planewise.properties.axes import main_axes
from planewise.properties.gravity import log_roll_prior, roll_spread
from planewise.properties.measurements import Measurements, Scale
from planewise.synth.render import Rendering, render
from planewise.synth.scenes import Scene, make_scene
from planewise.synth.solids import rotation
from planewise.synth.viewpoints import LEVEL_ALONG_Y

_SIZE = (64, 48)  # that of the lattice on which a view is measured
_ROOM_VIEWS = 16
_CLOSE_UP_VIEWS = 3
_GROUND_HALF_SIDE = 20  # metres; no other solid below the eye is as wide
_LEAST_CLEARANCE = 0.3  # metres from the eye to most of what it sees
_LEAST_CELLS = 3
_RIGHT = math.cos(math.radians(12))  # between a candidate and the true up
_FLOOR_TOLERANCE = 0.03  # metres
_EVEN_TURNS = (0.25,) * 4  # the features ignore the roll, so each view stands for its four turns


class Example(NamedTuple):
    features: np.ndarray  # (C, M, F) float16, for C candidates and M planes
    weights: np.ndarray  # (M,)
    priors: np.ndarray  # (C,) logits
    answer: int  # the candidate that is up, or -1
    floors: np.ndarray  # (M,) bool


def examples_of(seed: int, index: int) -> list[Example]:
    """From several viewpoints in one scene."""
    rng = np.random.default_rng([seed, index])
    scene = make_scene(f"gravity/{seed}/{index}", *_SIZE)
    floor = _floor_height(scene)
    examples = []
    for posed in _viewpoints(scene, floor == 0, rng):
        view = render(posed)
        if floor == 0 and np.percentile(view.depth, 30) < _LEAST_CLEARANCE:
            continue
        is_photo = rng.random() < 0.15
        labels, planes = _with_rough_planes(view, rng)
        labels, planes = _with_one_split(_merged(labels, planes, rng), planes, rng)
        labels *= _sensed(view, is_photo, rng)
        if example := _example(labels, planes, posed, floor, is_photo, rng):
            examples.append(example)
    return examples


def _floor_height(scene: Scene) -> float:
    """The floor is at 0 in a room, and lower in a close-up of a bench."""
    wide = scene.solids[(scene.solids["half"][:, :2] >= _GROUND_HALF_SIDE).all(axis=1)]
    return round(float((wide["centre"][:, 2] + wide["half"][:, 2]).min()), 3)


def _viewpoints(scene: Scene, is_room: bool, rng: np.random.Generator) -> Iterator[Scene]:
    """The scene's own view, and those of people and robots who walk into it and look around."""
    ahead = scene.pose[:3, 2]
    bearing = math.atan2(-ahead[0], ahead[1])
    for number in range(_ROOM_VIEWS if is_room else _CLOSE_UP_VIEWS):
        eye = scene.pose[:3, 3].copy()
        yaw = bearing + rng.normal(0, 0.1)
        pitch = math.asin(ahead[2])
        camera = scene.camera
        if is_room and number:
            eye[:2] = eye[:2] * rng.uniform(-0.8, 1, 2) + rng.normal(0, 0.45, 2)
            eye[2], pitch = _height_and_pitch(rng)
            yaw = rng.uniform(-1.9, 1.9)
            degrees = rng.uniform(52, 75) if rng.random() < 0.75 else rng.uniform(40, 110)
            focal = _SIZE[0] / 2 / math.tan(math.radians(degrees) / 2)
            camera = replace(camera, fx=focal, fy=focal)
        roll = rng.standard_cauchy() * roll_spread(np.cos(pitch))
        roll += math.pi / 2 * (rng.random() < 0.25)  # upright, the image is then taller than wide
        pose = np.eye(4)
        pose[:3, :3] = rotation(yaw, pitch, roll) @ LEVEL_ALONG_Y
        pose[:3, 3] = eye
        yield replace(scene, camera=camera, pose=pose)


def _height_and_pitch(rng: np.random.Generator) -> tuple[float, float]:
    """Metres above the floor, and radians above the horizon."""
    draw = rng.random()
    if draw < 0.1:  # a floor robot
        return rng.uniform(0.12, 0.8), rng.normal(-0.08, 0.14)
    if draw < 0.12:  # a camera on a wall
        return rng.uniform(1.9, 2.3), rng.uniform(-1.2, -0.3)
    height = float(np.clip(rng.normal(1.45, 0.22), 0.8, 2))
    if draw < 0.17:  # a glance anywhere
        return height, rng.uniform(-1.55, 1.1)
    if draw < 0.27:  # straight ahead
        return height, rng.normal(0, 0.12)
    return height, max(rng.normal(-0.38, 0.3), -1.55)


def _with_rough_planes(view: Rendering, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) labels and their (N + 1, 4) planes, where some curved things pass for planes."""
    labels = view.labels.astype(np.int32)
    planes = np.vstack([np.zeros(4), view.planes])
    curved = (labels == 0) * (view.solids + 1)
    curved *= (rng.random(curved.max() + 1) < rng.uniform(-0.5, 0.8))[curved]
    if not curved.any():
        return labels, planes
    rough = to_equations(fit_labels(curved, view.depth, view.camera))[1:]
    return np.where(curved, curved + len(view.planes), labels), np.vstack([planes, rough])


def _merged(labels: np.ndarray, planes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each plane joins the first one that nearly coincides with it."""
    step = rng.choice([0.005, 0.02, 0.04, 0.1])
    same = (planes[:, :3] @ planes[:, :3].T > 0.995) & (abs(planes[:, 3:] - planes[:, 3]) < step)
    return same.argmax(axis=1)[labels]


def _with_one_split(
    labels: np.ndarray, planes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """In some views, the plane under a random pixel breaks up."""
    broken = rng.choice(labels.ravel()) * (rng.random() < 0.4)
    piece = (labels == broken) & (_smooth_noise(4, rng) > 0.3)
    return np.where(piece, len(planes), labels), np.vstack([planes, planes[broken]])


def _smooth_noise(most_cells: int, rng: np.random.Generator) -> np.ndarray:
    return cv2.resize(rng.normal(size=rng.integers(2, most_cells + 1, 2)), _SIZE)


def _sensed(view: Rendering, is_photo: bool, rng: np.random.Generator) -> np.ndarray:
    """(H, W) bool: not too far, too oblique, in a patch without depth or in a blind margin."""
    kept = _smooth_noise(12, rng) < rng.uniform(0, 2.5)
    if is_photo:
        return kept
    kept &= view.depth < rng.choice([rng.uniform(3, 6), 10, 50])
    kept &= view.facing > rng.uniform(-0.1, 0.25)
    if rng.random() < 0.4:  # holes along the edges of things
        steepness = abs(cv2.Laplacian(view.depth, cv2.CV_32F))
        kept &= steepness < view.depth * rng.uniform(0.03, 0.3)
    kept[:, : rng.choice([0, 0, 1, 2, 4])] = False
    kept[: rng.choice([0, 0, 1, 2])] = False
    return kept


def _example(
    labels: np.ndarray,
    planes: np.ndarray,
    scene: Scene,
    floor: float,
    is_photo: bool,
    rng: np.random.Generator,
) -> Example | None:
    pixels = np.bincount(labels.ravel(), minlength=len(planes))
    # Small planes are missed most.
    found = pixels > _LEAST_CELLS * np.exp(rng.uniform(0, 2) * rng.exponential(size=len(planes)))
    found &= rng.random(len(planes)) > rng.uniform(-0.2, 0.3)  # black, shiny or cluttered
    found &= planes[:, 3] > 0
    ids = np.flatnonzero(found)
    if not len(ids):
        return None
    ids = ids[np.argsort(-pixels[ids], kind="stable")]
    labels = (labels * found[labels]).astype(np.int32)
    spoilt = _tilted(planes, labels, scene.camera, is_photo, rng)
    scale: Scale = "estimated" if is_photo else "measured"
    layout = Measurements(labels, spoilt, ids, pixels[ids], scene.camera, None, scale).layout
    axes = main_axes(layout.equations[:, :3], layout.shares, layout.slack)
    ups = np.vstack([axes, -axes])
    up = scene.pose[2, :3]
    true = planes[ids[: len(layout.weights)]]
    at_floor = abs(true[:, 3] - scene.pose[2, 3] + floor) < _FLOOR_TOLERANCE
    return Example(
        features=layout.features(axes).astype(np.float16),
        weights=layout.weights,
        priors=log_roll_prior(ups, _EVEN_TURNS),
        answer=int(np.argmax(ups @ up)) if (ups @ up).max() > _RIGHT else -1,
        floors=at_floor & (true[:, :3] @ up > _RIGHT),
    )


def _tilted(
    planes: np.ndarray, labels: np.ndarray, camera: Camera, is_photo: bool, rng: np.random.Generator
) -> np.ndarray:
    """The planes, each turned a little about its middle, and all scaled alike."""
    pixels = np.maximum(np.bincount(labels.ravel(), minlength=len(planes)), 1)
    sums = [np.bincount(labels.ravel(), part.ravel(), len(planes)) for part in rays_of(camera)]
    rays = np.column_stack([*sums, pixels]) / pixels[:, None]
    middles = (
        rays * (planes[:, 3] / np.maximum(-np.sum(planes[:, :3] * rays, axis=1), 1e-3))[:, None]
    )
    radians = rng.uniform(0.03, 0.08) if is_photo else rng.uniform(0.003, 0.03)
    normals = (
        planes[:, :3] + rng.normal(size=rays.shape) * radians * (100 / pixels[:, None]) ** 0.25
    )
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    scale = math.exp(rng.normal(0, 0.15 if is_photo else 0.04))
    return np.column_stack([normals, -np.sum(normals * middles, axis=1) * scale])
