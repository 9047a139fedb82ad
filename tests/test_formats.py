"""Every format gives the clean frame and its planes, or stops and names the cause."""

import json
import struct
import sys
import zipfile
import zlib

import bags
import formats
import h5py
import numpy as np
import pytest
import torch
from formats import clean, color_error, millimetres
from layouts import save
from PIL import Image

import planewise as pw


@pytest.mark.parametrize("write", formats.DEPTH_FILES)
def test_depth_files(write, tmp_path, assert_same_planes, caplog):
    path, options = write(tmp_path)
    save(tmp_path / "c.png", clean().color)
    color = None if write in (formats.hdf5, formats.pcd) else tmp_path / "c.png"
    assert_same_planes(pw.Frame.read(color, depth=path, **{"camera": clean().camera} | options))
    assert not caplog.text


@pytest.mark.parametrize("write", formats.SEQUENCES)
def test_folders_and_recordings(write, tmp_path, assert_same_planes, caplog):
    (tmp_path / "in").mkdir()
    path, options = write(tmp_path / "in")
    recording = pw.read_frames(path, **options)
    assert len(recording) == len(set(recording.names)) == 3
    assert_same_planes(recording[-1])
    np.testing.assert_allclose(recording[0].pose, formats.POSE, atol=1e-5)
    assert (recording[1].pose is None) == (write is formats.sens)
    assert ("1 depth images have no partner" in caplog.text) == (
        write in (formats.tum, formats.stray)
    )
    assert recording[0].source.registered == (write is not formats.seven_scenes)
    if write in (formats.stray, formats.arkitscenes, formats.record3d):
        assert not recording[0].depth[:2, :2].any()
    assert [entry.name for entry in tmp_path.iterdir()] == ["in"]


def test_nyu_sensor_codes(tmp_path):
    codes = np.round(1092.5 - 351.3 / clean().depth).astype("<u2")
    (tmp_path / "d-13.2-5.pgm").write_bytes(b"P5 320 240 65535\n" + codes.tobytes())
    files = {"depth": tmp_path / "d-13.2-5.pgm", "camera": clean().camera}
    depth = pw.Frame.read(**files, depth_unit="nyu-raw").depth
    np.testing.assert_allclose(1 / depth, 1 / clean().depth, atol=0.51 / 351.3)
    with pytest.raises(pw.PlanewiseError, match=r"sensor codes.*nyu-raw"):
        pw.Frame.read(**files, depth_unit="mm")


def test_a_turned_video_comes_upright(tmp_path):
    images = [clean().color // (index + 1) for index in range(5)]
    formats.write_video(tmp_path / "v.MP4", [np.rot90(image, -1).copy() for image in images], 90)
    recording = pw.read_frames(tmp_path / "v.MP4")
    for index in (3, 0, 4):
        assert color_error(recording[index].color, images[index]) < 3
    assert recording[::2].names == ["v_000000", "v_000002", "v_000004"]


def two_channels(folder):
    return formats.write_exr(folder / "d.exr", {"R": clean().depth, "G": clean().depth + 1}), {}


def two_arrays(folder):
    with h5py.File(folder / "d.h5", "w") as file:
        file["depth_left"] = clean().depth
        file["depth_right"] = clean().depth
    return folder / "d.h5", {}


def panorama(folder):
    save(folder / "d.png", millimetres()[:160])
    return folder / "d.png", {"depth_unit": "2d-3d-s"}


def edited(write, old=b"", new=b"", **options):
    def rewrite(folder):
        path, own = write(folder)
        assert old in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old, new, 1))
        return path, own | options

    return rewrite


def without_sidecar(folder):
    path, options = formats.realsense_raw(folder)
    (folder / "a_Depth_metadata.csv").unlink()
    return path, options


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (edited(formats.tiff, depth_unit=None), r"no unit \(median .* if mm, .* if 1/5000"),
        (edited(formats.sun_png, depth_unit=None), "if sun-rgbd"),
        (edited(formats.realsense_raw, depth_unit=None), "no unit"),
        (edited(formats.pfm, depth_kind=None), "depth or disparity"),
        (edited(formats.pfm_disparity, baseline=None), "--baseline"),
        (edited(formats.tiff, camera=None), "needs its camera"),
        (edited(formats.tiff, camera="hypersim"), "own camera file"),
        (edited(formats.pcd, b"WIDTH 320\nHEIGHT 240", b"WIDTH 76800\nHEIGHT 1"), "unorganised"),
        (edited(formats.ply, b"obj_info num_rows", b"comment"), "unorganised"),
        (edited(formats.ply, b"x\nproperty float y", b"y\nproperty float x"), "camera's frame"),
        (edited(formats.pfm, b"320 240", b"90000 90000"), "100 megapixels"),
        (edited(formats.pcd, b"WIDTH 320\nHEIGHT 240", b"WIDTH 90000\nHEIGHT 90000"), "megapixels"),
        (edited(formats.npy_rays, depth_kind=None), "bow.*--depth-kind ray"),
        (edited(formats.sun_png, depth_unit="mm"), "multiple of 8.*sun-rgbd"),
        (edited(formats.tiff, baseline=0.1), "--baseline is for disparity"),
        (two_channels, r"d\.exr#NAME, with one of G, R"),
        (two_arrays, "depth_left, depth_right"),
        (panorama, "panorama"),
        (without_sidecar, r"a_Depth_metadata\.csv"),
    ],
)
def test_depth_that_must_stop(write, cause, tmp_path):
    path, options = write(tmp_path)
    with pytest.raises(pw.PlanewiseError, match=cause):
        pw.Frame.read(depth=path, **{"camera": clean().camera} | options)


def test_a_part_is_picked_by_name(tmp_path):
    frame = pw.Frame.read(depth=f"{two_channels(tmp_path)[0]}#G", camera=clean().camera)
    assert np.array_equal(frame.depth, clean().depth + 1)


def second_depth_topic(folder):
    return bags.write_bag(folder, extra={"/rear/depth/image": bags.depth_message("16UC1")}), {}


def unpacking_bomb(folder):
    path, _ = formats.record3d(folder)
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(folder / "bomb.r3d", "w") as archive:
        for name in ("metadata", "rgbd/0.jpg"):
            archive.writestr(name, source.read(name))
        archive.writestr("rgbd/0.depth", b"bvxn" + struct.pack("<II", 2**31, 0) + b"bvx$")
    return folder / "bomb.r3d", {}


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda folder: (formats.redwood(folder)[0], {}), "no unit"),
        (lambda folder: (formats.tum(folder)[0], {}), "needs its camera"),
        (lambda folder: (formats.seven_scenes(folder)[0], {}), "needs its camera"),
        (lambda folder: (bags.write_bag(folder, depth="jpeg"), {}), "JPEG"),
        (lambda folder: (bags.write_bag(folder, depth="mono16"), {}), "no unit"),
        (second_depth_topic, "--depth-topic with one of /camera/depth/image_rect_raw, /rear"),
        (unpacking_bomb, "over 64 MB"),
        (lambda folder: formats.sens(folder, zlib.compress(bytes(50 * 2**20))), "damaged"),
        (edited(formats.sens, struct.pack("<II", 320, 240), b"\xff" * 8), "megapixels"),
    ],
)
def test_recordings_that_must_stop(write, cause, tmp_path):
    path, options = write(tmp_path)
    with pytest.raises(pw.PlanewiseError, match=cause):
        pw.read_frames(path, **options)[0]


def test_a_missing_extra_names_its_command(tmp_path, monkeypatch):
    path, _ = formats.record3d(tmp_path)
    monkeypatch.setitem(sys.modules, "lzfse", None)
    with pytest.raises(pw.PlanewiseError, match=r'pip install "planewise\[recordings\]"'):
        pw.read_frames(path)


def mutations(whole, rng, count):
    for turn in range(count):
        data = np.frombuffer(whole, np.uint8).copy()
        # Headers and indices lie at the ends.
        places = rng.integers(-min(len(data), 400) * (turn % 2), min(len(data), 400), 2)
        data[places] = rng.choice([0, 255, 10, 32, 45, 57, rng.integers(256)], 2)
        yield whole[: rng.integers(len(whole))] if turn % 4 == 0 else data.tobytes()


@pytest.mark.parametrize(
    "write",
    [*formats.DEPTH_FILES, *formats.SEQUENCES, lambda f: (bags.write_bag(f, depth="rvl"), {})],
)
def test_damage_gives_a_frame_or_our_error(write, tmp_path):
    path, options = write(tmp_path)
    is_depth = write in formats.DEPTH_FILES
    rng = np.random.default_rng(0)
    refused = 0
    files = [file for file in tmp_path.rglob("*.*") if file.is_file()]
    for file in {file.suffix + file.parent.name: file for file in sorted(files)[::-1]}.values():
        whole = file.read_bytes()
        for data in mutations(whole, rng, 4 if file.suffix.lower() in (".png", ".jpg") else 16):
            file.write_bytes(data)
            try:
                if is_depth:
                    pw.Frame.read(depth=path, **{"camera": clean().camera} | options)
                else:
                    list(pw.read_frames(path, **options))
            except pw.PlanewiseError as error:
                refused += 1
                assert "\n" not in str(error)
        file.write_bytes(whole)
    assert refused


def test_arrays_of_other_libraries():
    color = clean().color
    depth = clean().depth
    camera = clean().camera

    class Open3dIntrinsic:
        width = 320
        height = 240
        intrinsic_matrix = camera.matrix

    frozen = np.asfortranarray(depth)
    frozen.flags.writeable = False
    for arguments in (
        {
            "color": torch.tensor(color).permute(2, 0, 1),
            "depth": torch.tensor(depth)[None].requires_grad_(),
        },
        {"color": Image.fromarray(color).convert("RGBA"), "depth": Image.fromarray(depth)},
        {
            "color": color[..., ::-1],
            "color_order": "bgr",
            "depth": frozen,
            "camera": Open3dIntrinsic(),
        },
    ):
        frame = pw.Frame(**{"camera": camera} | arguments)
        assert np.array_equal(frame.color, color) and np.array_equal(frame.depth, depth)
        assert frame.camera == camera


def test_open3d_itself():
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    color = clean().color
    depth = clean().depth
    camera = clean().camera
    lens = open3d.camera.PinholeCameraIntrinsic(320, 240, camera.matrix)
    for wrap in (open3d.geometry.Image, open3d.t.geometry.Image):
        frame = pw.Frame(color=wrap(color.copy()), depth=wrap(depth.copy()), camera=lens)
        assert np.array_equal(frame.color, color) and np.array_equal(frame.depth, depth)
        assert frame.camera == camera


def test_inspect(run, tmp_path):
    status, out, _ = run("inspect", formats.sens(tmp_path)[0])
    median = np.median(clean().depth)
    assert status == 0 and "3, of which" in out and "0.001 m per step, from the recording" in out
    assert float(out.split("median distance ")[1].split()[0]) == pytest.approx(median, abs=0.1)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_resuming_finishes_a_broken_run_and_redoes_nothing(run, tmp_path):
    path = formats.sens(tmp_path)[0]
    whole = tmp_path / "whole"
    broken = tmp_path / "broken"
    assert (
        run("segment", path, "-o", whole)[0]
        == run("segment", path, "--frames", ":2", "-o", broken)[0]
        == 0
    )
    (broken / "scene_000001.planes.json").unlink()  # killed while it wrote this file
    (broken / f".{'0' * 32}.partial").write_text("{")
    first = (broken / "scene_000000.planes.png").stat().st_ino
    status, _, err = run("segment", path, "--resume", "--depth-unit", "1/2000", "-o", broken)
    assert status == 1 and "scene_000000.planes.json: was made from another input" in err
    assert run("segment", path, "--resume", "-o", broken)[0] == 0
    assert contents(broken) == contents(whole)
    assert (broken / "scene_000000.planes.png").stat().st_ino == first


def test_every_nth_frame_and_a_truncated_recording(run, tmp_path):
    path = formats.sens(tmp_path)[0]
    path.write_bytes(path.read_bytes()[:-500])
    status, _, err = run("segment", path, "--every", 2, "-o", tmp_path / "out")
    assert status == 1 and "after 2 of 3 frames" in err
    (written,) = (tmp_path / "out").glob("*.json")
    assert json.loads(written.read_text())["camera_source"] == "the recording"
