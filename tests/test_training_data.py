"""Training shows a network the same of a frame as inference does."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scenes import CAMERA, corner

import planewise as pw
from planewise.datasets.dataset import Dataset, LabelledFrame, Truth
from planewise.geometry.features import depth_input, network_inputs
from planewise.geometry.grid import prepare_depth
from planewise.geometry.points import points_of
from planewise.geometry.resample import resize_nearest
from planewise.training.data import rgbd, views
from planewise.training.data.augment import augmented, brought_nearer
from planewise.training.data.classes import with_outlines
from planewise.training.data.planesam import plane_batches
from planewise.training.data.sampling import BatchSource, Sampling
from planewise.training.data.views import Needs, View, rendered_views

PHONE = ((256, 192), (1920, 1440))  # the sizes of the depth and of the colour
BINNED = ((512, 384), (512, 384))


@pytest.fixture
def dataset_of(tmp_path, monkeypatch):
    """Makes a frame of a room's corner, which is then the whole of any dataset that is opened."""

    def make(depth_size, color_size, registered=True):
        depth, labels = corner(CAMERA.resize(*depth_size))[:2]
        color = np.random.default_rng(0).integers(256, size=(*color_size[::-1], 3), dtype=np.uint8)
        frame = pw.Frame(color=color, depth=depth, camera=CAMERA)
        source = replace(frame.source, files=(tmp_path / "room.png",), registered=registered)
        frame = replace(frame, source=source)
        truth = Truth(resize_nearest(labels.astype(np.int32), frame.shape))
        dataset = Dataset(tmp_path, "test", {"room": lambda: LabelledFrame(frame, truth)})
        monkeypatch.setattr(views, "open_dataset", lambda *_, **__: dataset)
        return frame

    return make


def first_batch(batches, folder, sampling, network=None):
    return next(batches(BatchSource(folder, sampling, network, np.random.default_rng(0), False)))


@pytest.mark.parametrize(("sizes", "registered"), [(PHONE, True), (PHONE, False), (BINNED, True)])
def test_rgbd_trains_on_the_bytes_that_it_infers_from(
    dataset_of, tmp_path, monkeypatch, sizes, registered
):
    _, grid, color = prepare_depth(dataset_of(*sizes, registered))
    expected = network_inputs(grid, color)
    monkeypatch.setattr(rgbd, "sense_color", lambda color, rng: color)
    monkeypatch.setattr(rgbd, "CROP", expected.shape[2])  # the whole frame, and blank rows
    batch = first_batch(rgbd.rgbd_batches, tmp_path, Sampling(8))
    samples = np.concatenate([batch["color"], batch["depth"]], axis=1)[:, :, : expected.shape[1]]
    mirrored = [not np.array_equal(sample, expected) for sample in samples]
    assert 0 < sum(mirrored) < len(samples)
    for sample in samples[mirrored]:
        assert np.array_equal(sample[:4, :, ::-1], expected[:4])  # colour and validity
    assert (np.ptp(samples[:, :3]) > 0) == registered


@pytest.mark.parametrize("sizes", [PHONE, BINNED])
@pytest.mark.parametrize("kind", ["features", "metres"])
def test_planesam_trains_on_the_depth_that_it_infers_from(dataset_of, tmp_path, sizes, kind):
    depth, grid, _ = prepare_depth(dataset_of(*sizes))
    network = SimpleNamespace(size=(320, 256), settings={"depth": kind})
    batch = first_batch(plane_batches, tmp_path, Sampling(1, augment=False), network)
    expected = depth_input(depth, grid, network.size, kind)
    np.testing.assert_allclose(batch["depth"][0], expected, atol=1e-6)


def test_a_zoom_keeps_the_sensors_own_resolution(dataset_of, tmp_path):
    frame = dataset_of(*PHONE)
    rng = np.random.default_rng(0)
    view = next(views.dataset_views(tmp_path, views.Needs(depth=True), rng))
    for _ in range(5):
        grid = augmented(view, (640, 480), 1.4, rng).prepared.grid
        assert grid.focal == pytest.approx(prepare_depth(frame).grid.focal, rel=0.01)


@pytest.mark.parametrize("recipe", ["photo", "planeembedding", "planesam"])
def test_a_recipe_that_needs_colour_refuses_it_unregistered(dataset_of, run, tmp_path, recipe):
    dataset_of(*BINNED, registered=False)
    options = ("--data", tmp_path, "--set", "pretrained=false", "-o", tmp_path / "run")
    status, _, err = run("train", recipe, *options)
    assert status == 1 and "room.png: its colour is not registered" in err
    assert len(err.splitlines()) == 1 and not (tmp_path / "run").exists()


def test_a_view_brought_nearer_keeps_its_pixels_on_their_planes():
    view = next(rendered_views((96, 72), Needs(), np.random.default_rng(3)))
    near = brought_nearer(view, 2.5)
    flat = view.labels > 0
    before, after = (points_of(each.depth, each.camera)[flat] for each in (view, near))
    np.testing.assert_allclose(after, before / [1, 1, 2.5], rtol=1e-4, atol=1e-5)
    planes = near.planes[near.labels[flat]]
    assert abs(np.sum(after * planes[:, :3], axis=1) + planes[:, 3]).max() < 0.005


def test_a_walls_plane_extends_to_its_drawn_outline():
    camera = pw.Camera.from_field_of_view(360, 270)
    columns = np.indices(camera.shape)[1]
    classes = np.uint8(np.select([columns < 200, columns < 202], [0, 39], 5))  # wall, seam, sofa
    depth = np.float32(np.where(columns < 201, 3, 2))
    planes = np.array([[0, 0, 0, 0], [0, 0, -1, 3.0]])
    view = View(
        camera, None, depth, np.int32(columns < 180), planes, columns < 180, classes=classes
    )
    outlined = with_outlines(view)
    assert np.array_equal(outlined.labels, columns < 201)
    assert np.array_equal(outlined.classes, np.where(columns < 201, 0, 5))
