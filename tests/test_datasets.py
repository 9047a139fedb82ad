"""Every layout gives the same scene, in planewise's conventions."""

import json
import shutil

import layouts
import numpy as np
import pytest
from scenes import rays

import planewise as pw
from planewise.datasets import open_dataset
from planewise.io.frame_folder import write_frame
from planewise.training.data.views import Needs, dataset_views

CAMERA = layouts.CAMERA
NYU = layouts.NYU
# The camera of the scene, and what the layout holds.
LAYOUTS = {
    "planenet_npz": (CAMERA.resize(256, 192), "camera labels planes"),
    "planenet_tfrecords": (CAMERA.resize(256, 192), "camera labels planes"),
    "planercnn": (CAMERA, "camera labels planes"),
    "planerecnet": (CAMERA, "camera labels planes"),
    "nyu_planes": (NYU.crop(40, 44, 561, 427).resize(256, 192), "camera labels planes"),
    "nyu_planes_renumbered": (NYU.crop(40, 44, 561, 427).resize(256, 192), "camera labels planes"),
    "nyu_source": (NYU, "camera"),
    "planesam_npy": (CAMERA, "labels"),
    "planesam_2d3ds": (CAMERA, "labels"),
    "raw_scannet": (CAMERA, "camera"),
    "raw_sun_rgbd": (CAMERA, "camera"),
    "raw_2d3ds": (CAMERA, "camera"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_scene(layout, tmp_path):
    getattr(layouts, layout)(tmp_path)
    camera, holds = LAYOUTS[layout]
    color, depth, labels = layouts.scene(camera)
    (labelled,) = open_dataset(tmp_path)
    frame = labelled.frame
    truth = labelled.truth
    planar = labels > 0
    assert np.mean(abs(frame.color.astype(int) - color)) < 2
    assert np.percentile(abs(frame.depth - depth)[planar], 99) < 0.005
    assert frame.depth.max() < 10
    if "camera" in holds:
        np.testing.assert_allclose(frame.camera.matrix, camera.matrix, atol=1e-3)
    if "labels" not in holds:
        assert truth is None
        return
    assert np.mean(truth.labels == labels) > 0.997 and truth.labels.max() == 3
    view = next(dataset_views(tmp_path, Needs(depth=True), np.random.default_rng(0), "val"))
    assert np.array_equal(view.labels, truth.labels)
    if "planes" in holds:
        own = truth.planes[truth.labels]
        distance = np.sum(own[..., :3] * rays(frame.camera), axis=2) * frame.depth + own[..., 3]
        assert abs(distance).max() < 0.005
        np.testing.assert_allclose(truth.planes[1:, 3], layouts.OFFSETS, atol=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_damaged_file_is_named(layout, tmp_path):
    getattr(layouts, layout)(tmp_path)
    unread = ("plane_info.npy", "val.txt")
    for path in [path for path in tmp_path.rglob("*.*") if path.name not in unread]:
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 3])
        with pytest.raises(pw.PlanewiseError, match=path.name):
            list(open_dataset(tmp_path))
        path.write_bytes(whole)


@pytest.mark.parametrize("layout", ["planenet_npz", "planenet_tfrecords", "planerecnet"])
def test_mutated_files_give_frames_or_our_error(layout, tmp_path):
    getattr(layouts, layout)(tmp_path)
    (path,) = (p for p in tmp_path.rglob("*") if p.suffix in (".npz", ".tfrecords", ".json"))
    whole = np.fromfile(path, np.uint8)
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(40):
        mutated = whole.copy()
        mutated[rng.integers(-300, 300, 3)] = rng.integers(32, 127, 3)
        mutated.tofile(path)
        try:
            list(open_dataset(tmp_path))
        except pw.PlanewiseError:
            refused += 1
    assert refused > 10


def test_splits(tmp_path):
    layouts.planenet_npz(tmp_path)
    assert open_dataset(tmp_path, "train").names == open_dataset(tmp_path / "val").names == ["0"]
    (tmp_path / "train").mkdir()
    for index in (10, 2):
        shutil.copy(tmp_path / "val/0.npz", tmp_path / f"train/{index}.npz")
    assert open_dataset(tmp_path, "train").names == ["2", "10"]
    assert open_dataset(tmp_path).names == ["0"]


def test_nothing_is_unpickled(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    np.savez(tmp_path / "0.npz", **layouts.planenet_arrays() | {"plane": np.array([Payload()])})
    with pytest.raises(pw.PlanewiseError, match=r"0\.npz"):
        open_dataset(tmp_path)[0]
    assert not (tmp_path / "touched").exists()


def test_planercnn_trims_pixels_off_their_plane_and_passes_over_lost_poses(tmp_path):
    layouts.planercnn(tmp_path)
    frames = tmp_path / "scans/scene0001_00/frames"
    depth = layouts.scene(CAMERA)[1]
    depth[:50, :50] -= 0.5
    layouts.save(frames / "depth/7.png", layouts.steps(depth, 1000))
    labels = open_dataset(tmp_path)[0].truth.labels
    assert not labels[:50, :50].any() and labels[:50, 50:100].all()
    layouts.save(frames / "pose/7.txt", "-inf " * 16)
    assert open_dataset(tmp_path)[0].truth is None


def test_a_mask_of_another_size_is_refused(tmp_path):
    layouts.planesam_2d3ds(tmp_path)
    stored = layouts.coco_file("camera_a_rgb.jpg", np.ones((48, 64)))
    (tmp_path / "s2d3ds_val.json").write_text(json.dumps(stored))
    with pytest.raises(pw.PlanewiseError, match=r"s2d3ds_val\.json: a mask is 64x48.*640x480"):
        open_dataset(tmp_path)[0]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "# intrinsics\n\n" + text.replace(" ", ", ") + "\n\n",
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", ";"),
    ],
)
def test_matrices_as_people_save_them(rewrite, tmp_path):
    layouts.raw_scannet(tmp_path)
    path = tmp_path / "scene0001_00/intrinsic/intrinsic_depth.txt"
    path.write_bytes(rewrite(path.read_text()).encode())
    assert open_dataset(tmp_path)[0].frame.camera == CAMERA


def test_a_label_that_the_list_of_planes_lacks_is_no_plane(tmp_path):
    layouts.planercnn(tmp_path)
    (path,) = tmp_path.rglob("planes.npy")
    whole = open_dataset(tmp_path)[0].truth.labels
    np.save(path, np.load(path)[:-1])
    assert np.array_equal(open_dataset(tmp_path)[0].truth.labels, whole * (whole < 3))


def test_each_epoch_has_another_order(tmp_path):
    for index in range(6):
        frame = pw.Frame(depth=np.full((6, 8), 1.0 + index), camera=CAMERA)
        write_frame(tmp_path, str(index), frame)
        layouts.save(tmp_path / f"{index}.planes.png", np.ones((6, 8), np.uint16))
    views = dataset_views(tmp_path, Needs(color=False), np.random.default_rng(0))
    epochs = [tuple(round(next(views).depth[0, 0]) for _ in range(6)) for _ in range(3)]
    assert len(set(epochs)) == 3 and all(sorted(epoch) == [1, 2, 3, 4, 5, 6] for epoch in epochs)
