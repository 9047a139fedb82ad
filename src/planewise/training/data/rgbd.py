"""Endless streams of training crops for the `rgbd` network."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from planewise.geometry.features import ZERO, network_inputs
from planewise.geometry.grid import PreparedDepth
from planewise.geometry.rays import rays_of
from planewise.geometry.resample import resize_nearest
from planewise.geometry.rigid import from_rotation_vector
from planewise.nn.network import Batch
from planewise.synth.decals import with_decals
from planewise.synth.render import Scene, render
from planewise.synth.sensing import sense_color, take_reading
from planewise.synth.sensors import SENSORS, choose_sensor
from planewise.synth.visibility import discernible_labels
from planewise.training.data.sampling import BatchSource, Sample
from planewise.training.data.views import Needs, View, pooled, rendered_scene, rendered_view

# Smaller crops are all border to the coarsest level, which then misreads whole frames.
# They are square so that each sample of a batch can be turned by itself.
CROP = 224
_RENDERED_SIZE = (320, 240)  # of the view that a rendered crop is cut from
_PORTRAITS = 0.2  # share of those views
# Quarter turns of the camera itself, with their shares. `turns.varied` also turns its images.
_ROLLS = {0: 0.8, 1: 0.06, -1: 0.06, 2: 0.01, None: 0.07}  # None is any angle
_HAND_ROLL = 0.1  # radians
_READINGS = 2  # of each scene, by different sensors
_CLOSE = 1.2  # metres: the range at which scanners work
_SCANNED = 0.25  # share of close views that go to a scanner, beside its usual share
_POOL = 800  # frames kept in memory, about 1.3 MB each
_CROPS_PER_FRAME = 5
_HOLE_WEIGHT = 0.15  # in the loss, of a cell without depth
# A rendered crop is shown once more if curtains, or curved things, cover over this share of it.
_CURTAIN_SHARE = 0.03
_CURVED_SHARE = 0.1
_BARE_SHARE = 0.9  # a crop with more of it on one plane is read only once


def rgbd_batches(source: BatchSource) -> Iterator[Batch]:
    return source.batches(_samples(source))


def _samples(source: BatchSource) -> Iterator[Sample]:
    rng = source.rng
    frames = source.frames(Needs(color=False, depth=True))
    rendered = _rendered_crops(rng)
    real = _dataset_crops(frames, rng) if frames else None
    while True:
        crop = next(rendered if real is None or rng.random() < source.sampling.rendered else real)
        color = None if crop.color is None else sense_color(crop.color, rng)
        yield _sample(crop, color)


def _sample(crop: View, color: np.ndarray | None) -> Sample:
    assert crop.prepared is not None
    grid = crop.prepared.grid
    inputs = _padded(network_inputs(grid, color), ZERO)
    weight = np.where(grid.inverse_depth > 0, 1, _HOLE_WEIGHT) * crop.known
    return {
        "color": inputs[:3],
        "depth": inputs[3:],
        "labels": _padded(crop.labels.astype(np.int16)),
        "weight": _padded(weight.astype(np.float16)),
        "up": np.zeros(3, np.float32) if crop.up is None else crop.up.astype(np.float32),
    }


def _rendered_crops(rng: np.random.Generator) -> Iterator[View]:
    """Few crops share a scene: the network soon learns scenes by heart."""
    while True:
        scene = _cropped_scene(rng)
        rendering = render(scene)
        # Curtains are rare, and their folds resemble a sensor's ripples, so they are shown more.
        curtains = (scene.solids["bump"] > 0) & (scene.solids["wave"][:, 1] == 0)
        has_curtains = curtains[rendering.solids].mean() > _CURTAIN_SHARE
        has_curves = np.mean(rendering.labels == 0) > _CURVED_SHARE
        is_bare = np.mean(rendering.labels == 1) > _BARE_SHARE
        is_close = np.median(rendering.depth) < _CLOSE
        for _ in range(1 if is_bare else _READINGS + has_curtains + has_curves):
            sensor = "scanner" if is_close and rng.random() < _SCANNED else choose_sensor(rng)
            reading = take_reading(rendering, SENSORS[sensor], rng)
            marked, depth = with_decals(rendering, reading, rng)
            marked = replace(marked, labels=discernible_labels(marked, reading.noise))
            yield replace(rendered_view(marked, marked.color, depth), up=scene.up)


def _cropped_scene(rng: np.random.Generator) -> Scene:
    """A new scene, through part of a camera that may be held at any roll."""
    size = _RENDERED_SIZE[::-1] if rng.random() < _PORTRAITS else _RENDERED_SIZE
    scene = rendered_scene(size, rng)
    left, top = rng.integers(np.subtract(size, CROP) + 1).tolist()
    quarters = list(_ROLLS)[rng.choice(len(_ROLLS), p=list(_ROLLS.values()))]
    roll = np.pi / 2 * (rng.uniform(0, 4) if quarters is None else quarters)
    roll += rng.normal(0, _HAND_ROLL) * rng.integers(2)
    pose = scene.pose @ from_rotation_vector(np.array([0, 0, roll]), (0, 0, 0))
    return replace(scene, camera=scene.camera.crop(left, top, CROP, CROP), pose=pose)


def _dataset_crops(frames: Iterator[View], rng: np.random.Generator) -> Iterator[View]:
    for view in pooled(map(_on_grid, frames), rng, _CROPS_PER_FRAME, _POOL):
        left, top = _busy_corner(view.labels, rng)
        yield _cropped(view, left, top, mirror=rng.random() < 0.5)


def _on_grid(view: View) -> View:
    """The view with one pixel for each cell of the working grid, and no unregistered colour."""
    assert view.prepared is not None
    _, grid, color = view.prepared
    depth, labels, known = (
        resize_nearest(image, grid.camera.shape)
        for image in (view.depth, view.labels, view.known.view(np.uint8))
    )
    prepared = PreparedDepth(depth, grid, color)
    return View(
        grid.camera, color, depth, labels, view.planes, known > 0, prepared=prepared, up=view.up
    )


def _cropped(view: View, left: int, top: int, mirror: bool) -> View:
    """A part of a view that is on the grid."""
    assert view.prepared is not None
    side = -1 if mirror else 1

    def cut(image: np.ndarray) -> np.ndarray:
        return image[top : top + CROP, left : left + CROP][:, ::side].copy()

    depth = cut(view.depth)
    color = None if view.color is None else cut(view.color)
    camera = view.camera.crop(left, top, *depth.shape[::-1])
    if mirror:
        camera = camera.mirror()
    whole = view.prepared.grid
    rays = np.array(rays_of(camera), order="C")
    grid = replace(whole, camera=camera, inverse_depth=cut(whole.inverse_depth), rays=rays)
    planes = view.planes * [side, 1, 1, 1]
    prepared = PreparedDepth(depth, grid, color)
    up = None if view.up is None else view.up * [side, 1, 1]
    return View(
        camera, color, depth, cut(view.labels), planes, cut(view.known), prepared=prepared, up=up
    )


def _busy_corner(labels: np.ndarray, rng: np.random.Generator) -> tuple[int, int]:
    """Left and top of the busier of two random crops: bare walls teach little."""

    def busyness(corner: tuple[int, int]) -> float:
        crop = labels[corner[1] :, corner[0] :][:CROP:4, :CROP:4]
        boundary = np.sum(crop[1:, 1:] != crop[:-1, :-1])
        curved = np.sum(crop == 0)
        return float(boundary + curved / 2)

    spare = np.maximum(np.subtract(labels.shape[::-1], CROP), 0)
    corners = [(int(left), int(top)) for left, top in rng.integers(spare + 1, size=(2, 2))]
    return max(corners, key=busyness)


def _padded(image: np.ndarray, blank: int = 0) -> np.ndarray:
    """A frame smaller than a crop is filled up with cells that weigh nothing."""
    lacking = ((0, CROP - image.shape[-2]), (0, CROP - image.shape[-1]))
    return np.pad(image, ((0, 0),) * (image.ndim - 2) + lacking, constant_values=blank)
