"""ROS bags, as drivers and recorders really write them."""

import json
import shutil
from pathlib import Path

import bags
import numpy as np
import pytest
from bags import Bag, depth_message, lens, raw
from formats import POSE, clean, points
from scipy.spatial.transform import Rotation

import planewise as pw
from planewise.io.ros.images import _decode_rvl

REALSENSE = Path(__file__).parent / "data/realsense"
DEPTH = "/camera/depth/image_raw"
DEPTH_INFO = "/camera/depth/camera_info"


def color_message():
    return raw(clean().color, "rgb8")


def narrow_camera():
    return clean().camera.crop(80, 60, 160, 120).resize(320, 240)


@pytest.mark.parametrize(
    ("storage", "depth"),
    [
        *(("bag", "16UC1"), ("bag", "rvl"), ("db3", "32FC1"), ("db3", "inverse")),
        *(("db3", "tiff"), ("mcap", "png")),
    ],
)
def test_bags(storage, depth, tmp_path, assert_same_planes):
    path = bags.write_bag(tmp_path, storage, depth)
    for source in {path, *path.glob(f"*.{storage}")}:
        recording = pw.read_frames(source)
        assert [recording[index].timestamp for index in (2, 0, 1)] == [12, 10, 11]
        assert_same_planes(recording[1])


def test_rvl_round_trips():
    rng = np.random.default_rng(0)
    for _ in range(100):
        measured = rng.random((3, 7)) < rng.random()
        depth = (rng.integers(65536, size=(3, 7)) * measured).astype("u2")
        words = np.frombuffer(bags.rvl(depth)[8:], "<u4")
        found = np.zeros(21, np.uint16)
        assert _decode_rvl(words, found) and np.array_equal(found, depth.ravel())
        assert not _decode_rvl(words[:-1], found)


@pytest.mark.parametrize("name", ["sdk.bag", "sdk.db3"])
def test_recordings_of_realsenses_sdk(name, caplog):
    frames = list(pw.read_frames(REALSENSE / name))
    assert len(frames) == 3 and frames[2].source.depth_unit == 0.0001
    np.testing.assert_allclose(frames[2].depth[:, 0], 0.6 + 0.001 * np.arange(48), rtol=1e-6)
    assert frames[2].camera == pw.Camera(width=64, height=48, fx=52, fy=52, cx=31.5, cy=23.5)
    assert frames[2].color is None and "not registered" in caplog.text
    photo = pw.read_frames(REALSENSE / name, ignore_depth=True)[0]
    assert photo.color[0, 0].tolist() == [200, 100, 0] and photo.camera.fx == pytest.approx(52.2)


def test_realsense_text_intrinsics_and_a_unit_that_changes(tmp_path):
    sensor = "/device_0/sensor_0"
    text = "width=320;height=240;fx=250;ppx=160;fy=251;ppy=120;model=Inverse Brown Conrady;"
    with Bag(tmp_path) as bag:
        info = bag.make("std_msgs/String", text + "coeffs=-0.05,0.06,0,0,-0.02")
        bag.write(f"{sensor}/Depth_0/camera_info", info, 0)
        for time, unit in ((1, "0.001000"), (2, "0.000500")):
            option = bag.make("std_msgs/String", unit)
            bag.write(f"{sensor}/option/Depth Units/value", option, time - 0.5)
            bag.put(f"{sensor}/Depth_0/image/data/compressedDepth", time, depth_message("png"))
    first, second = pw.read_frames(bag.path)
    assert (first.camera.fy, first.camera.distortion) == (251, (-0.05, 0.06, 0, 0, -0.02))
    np.testing.assert_allclose([first.depth, 2 * second.depth], [clean().depth] * 2, rtol=1e-6)


def test_realsenses_steps_are_not_taken_for_millimetres(tmp_path):
    with Bag(tmp_path) as bag:
        bag.put("/device_0/sensor_0/Depth_0/image/data", 1, depth_message("16UC1"))
    with pytest.raises(pw.PlanewiseError, match="no unit"):
        pw.read_frames(bag.path, camera=clean().camera)[0]


@pytest.mark.parametrize(
    ("color_info", "depth_info", "frames"),
    [
        ("/cam/color_camera_info", "/cam/depth_camera_info", ("color", "depth")),
        ("/cam/a_info", "/cam/b_info", ("color", "depth")),
        ("/cam/info_rgb", "/cam/info_depth", ("", "")),
        ("/cam/camera_info", "/elsewhere/camera_info", ("color", "depth")),
    ],
)
def test_each_image_gets_its_own_camera(color_info, depth_info, frames, tmp_path):
    with Bag(tmp_path) as bag:
        bag.put(color_info, 1, lens(narrow_camera()), frames[0])
        bag.put(depth_info, 1, lens(clean().camera), frames[1])
        bag.put("/cam/color_image", 1, color_message(), frames[0])
        bag.put("/cam/depth_image", 1, depth_message("16UC1"), frames[1])
    frame = pw.read_frames(bag.path)[0]
    assert frame.camera == clean().camera and frame.color is None
    assert pw.read_frames(bag.path, ignore_depth=True)[0].camera == narrow_camera()


@pytest.mark.parametrize(("info", "frame"), [("/cam/camera_info", "color"), ("/info", "webcam")])
def test_depth_never_borrows_another_cameras_lens(info, frame, tmp_path):
    with Bag(tmp_path) as bag:
        bag.put(info, 1, lens(narrow_camera()), frame)
        bag.put("/cam/color_image", 1, color_message(), "color")
        bag.put("/cam/depth_image", 1, depth_message("16UC1"), "depth")
    with pytest.raises(pw.PlanewiseError, match="needs its camera"):
        pw.read_frames(bag.path)[0]


def test_unregistered_colour_is_left_out(tmp_path, caplog):
    frame = pw.read_frames(bags.write_bag(tmp_path, color_camera=narrow_camera()))[0]
    assert frame.color is None and frame.camera == clean().camera
    assert "not registered" in caplog.text


def test_a_camera_that_changes_is_followed(tmp_path):
    cameras = [clean().camera, clean().camera, narrow_camera()]
    with Bag(tmp_path) as bag:
        kind, fields = lens(clean().camera)
        bag.put(DEPTH_INFO, 0.5, (kind, fields | {"k": np.zeros(9)}))
        for time, camera in enumerate(cameras, start=1):
            bag.put(DEPTH, time, depth_message("16UC1"))
            bag.put(DEPTH_INFO, time, lens(camera), delay=0.01)
    assert [frame.camera for frame in pw.read_frames(bag.path)] == cameras


def test_depth_that_finds_no_colour_is_used_alone(tmp_path, caplog):
    with Bag(tmp_path) as bag:
        for time in (1, 1.1, 1.2):
            bag.put("/depthai/color/image", time, color_message())
            bag.put(DEPTH, time + 0.045, depth_message("16UC1"))
    frames = list(pw.read_frames(bag.path, camera=clean().camera))
    assert [frame.timestamp for frame in frames] == pytest.approx([1.045, 1.145, 1.245])
    assert frames[0].color is None and "0 of its 3 colour and 3 depth" in caplog.text


def cloud(bag, height):
    rows = np.zeros(320 * 240, [("xyz", "3f4"), ("gap", "f4"), ("bgr", "4u1")])
    rows["xyz"] = points()
    rows["bgr"][:, :3] = clean().color.reshape(-1, 3)[:, ::-1]
    places = {"x": 0, "y": 4, "z": 8, "rgb": 16}
    fields = [bag.make("sensor_msgs/PointField", *place, 7, 1) for place in places.items()]
    sizes = {"height": height, "width": len(rows) // height, "point_step": rows.itemsize}
    rest = {"row_step": rows.nbytes // height, "is_bigendian": False, "is_dense": False}
    return "PointCloud2", sizes | rest | {"fields": fields, "data": rows.view(np.uint8)}


def test_an_organised_cloud_is_depth(tmp_path, assert_same_planes):
    with Bag(tmp_path) as bag:
        bag.put("/points", 1, cloud(bag, 240))
    assert_same_planes(pw.read_frames(bag.path)[0])


def test_depth_that_cannot_be_used_is_named(tmp_path):
    with Bag(tmp_path) as bag:
        bag.put("/color/image", 1, color_message())
        bag.put("/depth/points", 1, cloud(bag, 1))
    with pytest.raises(pw.PlanewiseError, match=r"/depth/points gives no depth.*--ignore-depth"):
        pw.read_frames(bag.path)
    assert pw.read_frames(bag.path, ignore_depth=True)[0].depth is None


@pytest.mark.parametrize(
    ("root", "frame", "is_placed"),
    [("map", "optical", True), ("base", "optical", False), ("map", "camera_link", False)],
)
def test_poses_come_from_the_transforms(root, frame, is_placed, tmp_path):
    def robot(time):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("z", time).as_matrix()
        pose[:3, 3] = (time, 0, 0)
        return pose

    with Bag(tmp_path) as bag:
        bag.transform("/tf_static", 0, "mount", frame, POSE)
        for time in (1.0, 1.1, 1.2):
            bag.transform("/tf", time, root, "mount", robot(time))
        for time in (1.13, 5):
            bag.put(DEPTH, time, depth_message("16UC1"), frame)
    within, after = (each.pose for each in pw.read_frames(bag.path, camera=clean().camera))
    assert after is None and (within is not None) == is_placed
    if is_placed:
        np.testing.assert_allclose(within, robot(1.13) @ POSE, atol=1e-9)


@pytest.mark.parametrize(
    ("storage", "compression"),
    [("bag", None), ("bag", "LZ4"), ("db3", None), ("mcap", None), ("mcap", "ZSTD")],
)
def test_a_recording_that_was_cut_short(storage, compression, tmp_path, caplog, assert_same_planes):
    path = bags.write_bag(tmp_path, storage, count=8, compression=compression)
    file = path if path.is_file() else next(path.glob(f"*.{storage}"))
    file.write_bytes(file.read_bytes()[: int(0.7 * file.stat().st_size)])
    if storage == "bag":
        path = file.rename(file.with_name("walk.bag.active"))
    else:
        (path / "metadata.yaml").unlink()
    recording = pw.read_frames(path)
    assert 3 <= len(recording) < 8 and "cut short" in caplog.text
    assert recording.names[0] == "walk_000000"
    assert [recording[index].timestamp for index in (2, 0, 1)] == [12, 10, 11]
    assert_same_planes(recording[1])


def test_a_whole_bag_without_its_metadata(tmp_path, caplog):
    path = bags.write_bag(tmp_path, "mcap")
    (path / "metadata.yaml").unlink()
    assert len(pw.read_frames(path)) == 3 and "cut short" not in caplog.text


def test_a_preset_does_not_override_the_recordings_unit(tmp_path):
    with pytest.raises(pw.PlanewiseError, match=r"0\.0002 m, but ROS's 16UC1 says 0\.001"):
        pw.read_frames(bags.write_bag(tmp_path), camera="tum")[0]


def test_the_command_ends_quietly(tmp_path, run):
    shutil.copy(REALSENSE / "sdk.db3", tmp_path)
    status, _, err = run("segment", tmp_path / "sdk.db3", "-o", tmp_path)
    assert status == 0 and err.count("\n") == 1
    assert json.loads((tmp_path / "sdk_000002.planes.json").read_text())["depth_unit"] == 0.0001
