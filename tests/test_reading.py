"""Frames from arrays and files."""

import json
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import CAMERA, corner

import planewise as pw
from planewise.io.units import parse_unit

DEPTH = corner(CAMERA)[0]
MILLIMETRES = np.round(DEPTH * 1000).astype(np.uint16)


def png_header(width, height):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    size = struct.pack(">IIBBBBB", width, height, 16, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", size) + chunk(b"IDAT", b"")


@pytest.mark.parametrize(
    ("name", "stored", "unit"),
    [
        ("d.png", MILLIMETRES, "mm"),
        ("d.PNG", MILLIMETRES * 5, "1/5000"),
        ("d.png", np.dstack([MILLIMETRES] * 3), 0.001),
        ("d.npy", DEPTH, None),
        ("d.npy", np.asfortranarray(DEPTH.astype(">f8")), None),
        ("d.npy", DEPTH[..., None], "m"),
        ("d.npy", DEPTH[None] * 1000, "mm"),
        ("d.npy", MILLIMETRES.astype(np.int32), "MM"),
    ],
)
def test_depth_files_agree(tmp_path, name, stored, unit):
    (np.save if name.endswith("npy") else cv2.imwrite)(str(tmp_path / name), stored)
    frame = pw.Frame.read(depth=tmp_path / name, camera=CAMERA, depth_unit=unit)
    assert frame.depth.dtype == np.float32
    np.testing.assert_allclose(frame.depth, DEPTH, atol=0.00051)


def test_65535_is_missing_before_it_is_scaled(tmp_path):
    stored = MILLIMETRES.copy()
    stored[0, :2] = 0, 65535
    cv2.imwrite(str(tmp_path / "d.png"), stored)
    assert not pw.Frame.read(depth=tmp_path / "d.png", camera="tum-fr1").depth[0, :2].any()


@pytest.mark.parametrize(
    ("name", "stored", "unit", "cause"),
    [
        ("d.png", MILLIMETRES, None, "no unit"),
        ("d.npy", MILLIMETRES, None, "no unit"),
        ("d.png", MILLIMETRES, "m", "median distance"),
        ("d.npy", DEPTH * 1000, None, "median distance"),
        ("d.npy", (DEPTH - DEPTH.min()) / np.ptp(DEPTH), None, "normalised"),
        ("d.png", (DEPTH * 50).astype(np.uint8), "mm", "8-bit"),
        ("d.png", cv2.applyColorMap((DEPTH * 50).astype(np.uint8), 2), "mm", "colour-mapped"),
        ("d.jpg", (DEPTH * 50).astype(np.uint8), "mm", "8-bit"),
        ("d.png", np.dstack([MILLIMETRES, MILLIMETRES, MILLIMETRES // 2]), "mm", "channels differ"),
        ("d.png", MILLIMETRES[:400], "mm", "aspect ratio"),
        ("d.npy", np.zeros((2, 3, 4, 5)), "m", "shape"),
        ("d.npy", np.array([[{}]]), "m", "not a NumPy array of numbers"),
    ],
)
def test_bad_depth_names_file_and_cause(tmp_path, name, stored, unit, cause):
    (np.save if name.endswith("npy") else cv2.imwrite)(str(tmp_path / name), stored)
    with pytest.raises(pw.PlanewiseError, match=f"{name}: .*{cause}"):
        pw.Frame.read(depth=tmp_path / name, camera=CAMERA, depth_unit=unit)


def test_metres_with_a_millimetre_camera_file_are_refused(folder):
    np.save(folder / "d.npy", DEPTH)
    with pytest.raises(pw.PlanewiseError, match="median distance"):
        pw.Frame.read(depth=folder / "d.npy", camera=folder / "camera.json")


@pytest.mark.parametrize("size", [(10_001, 10_000), (60_000, 60_000)])
def test_huge_images_are_refused_from_their_header(tmp_path, size):
    (tmp_path / "d.png").write_bytes(png_header(*size))
    for arguments in ({"color": tmp_path / "d.png"}, {"depth": tmp_path / "d.png"}):
        with pytest.raises(pw.PlanewiseError, match="100 megapixels"):
            pw.Frame.read(**arguments, camera=CAMERA, depth_unit="mm")


@pytest.mark.parametrize(
    "name", ["room.depth.png", "room.color.png", "c.jpg", "d.npy", "camera.json"]
)
def test_truncation_anywhere_is_reported(folder, name):
    np.save(folder / "d.npy", MILLIMETRES)
    Image.open(folder / "room.color.png").save(folder / "c.jpg")
    color = folder / ("c.jpg" if name == "c.jpg" else "room.color.png")
    depth = folder / ("d.npy" if name == "d.npy" else "room.depth.png")
    whole = (folder / name).read_bytes()
    for length in (0, 9, 30, *np.random.default_rng(0).integers(len(whole) * 0.9, size=12)):
        (folder / name).write_bytes(whole[:length])
        with pytest.raises(pw.PlanewiseError, match=f"{name}: truncated"):
            pw.Frame.read(color, depth=depth, camera=folder / "camera.json")


def test_units():
    for steps in np.random.default_rng(0).integers(1, 100_000, 50):
        assert parse_unit(f"1/{steps}").metres == parse_unit(f" {1 / steps} ").metres == 1 / steps
    for bad in ("", "feet", "0", "-1", "1/0", "nan", "inf", "1000", "1/2/3", "0,001", None):
        with pytest.raises(pw.PlanewiseError, match="not a depth unit"):
            parse_unit(bad)


def test_an_argument_overrides_the_camera_file_and_says_so(folder, caplog):
    frame = pw.read_frames(folder, depth_unit="1/2000")[0]
    np.testing.assert_allclose(frame.depth, DEPTH / 2, atol=0.001)
    assert frame.source.depth_unit_origin == "argument"
    assert "camera.json says 0.001" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_camera_files_as_windows_saves_them(folder, encoding):
    path = folder / "camera.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), encoding, newline="\r\n")
    assert pw.read_frames(folder)[0].camera == CAMERA


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fx": None}, "fx is None"),
        ({"fx": -480}, "positive"),
        ({"fx": 0.82}, "in pixels"),
        ({"width": 640.5}, "whole number"),
        ({"cx": 959.5}, "does not fit"),
        ({"width": 848}, "aspect ratio"),
        ({"depth_unit": 1000}, "not a depth unit"),
        ({"distortion": [0.1]}, "distortion"),
        ({"format_version": 2}, "upgrade planewise"),
    ],
)
def test_bad_cameras(folder, change, cause):
    path = folder / "camera.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(pw.PlanewiseError, match=f"camera.json: .*{cause}"):
        pw.read_frames(folder)[0]


def test_a_camera_for_another_resolution_is_rescaled():
    camera = pw.Frame(depth=DEPTH[::2, ::2], camera=CAMERA).camera
    assert camera == pw.Camera(width=320, height=240, fx=262.5, fy=262.5, cx=159.5, cy=119.5)


@pytest.mark.parametrize("mode", ["L", "RGBA", "P", "CMYK"])
def test_colour_modes(folder, mode):
    original = Image.open(folder / "room.color.png")
    path = folder / ("c.jpg" if mode == "CMYK" else "c.png")
    (original.quantize() if mode == "P" else original.convert(mode)).save(path)
    assert np.abs(pw.Frame.read(path).color.astype(int) - np.asarray(original)).mean() < 1


def test_exif_orientation(folder):
    upright = Image.open(folder / "room.color.png")
    exif = Image.Exif()
    files = {"depth": folder / "room.depth.png", "camera": folder / "camera.json"}
    exif[274] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(folder / "c.png", exif=exif)
    assert np.array_equal(pw.Frame.read(folder / "c.png", **files).color, np.asarray(upright))
    exif[274] = 3
    upright.save(folder / "c.png", exif=exif)
    with pytest.raises(pw.PlanewiseError, match="EXIF"):
        pw.Frame.read(folder / "c.png", **files)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "neither"),
        ({"depth": DEPTH}, "needs its camera"),
        ({"depth": MILLIMETRES, "camera": CAMERA}, "no unit"),
        ({"depth": DEPTH * 1000, "camera": CAMERA}, "depth unit"),
        ({"color": np.zeros((480, 640, 3))}, "uint8"),
        ({"color": np.zeros((3, 480, 640), np.uint8)}, "shape"),
        ({"color": np.zeros((640, 480, 3), np.uint8), "depth": DEPTH, "camera": CAMERA}, "aspect"),
        ({"depth": DEPTH, "camera": CAMERA, "pose": np.eye(3)}, "pose"),
    ],
)
def test_bad_arrays(arguments, cause):
    with pytest.raises(pw.PlanewiseError, match=cause):
        pw.Frame(**arguments)


def test_the_callers_depth_is_left_alone():
    depth = DEPTH.copy()
    depth[0, 0] = np.nan
    assert pw.Frame(depth=depth, camera=CAMERA).depth[0, 0] == 0
    assert np.isnan(depth[0, 0])


def test_folders_pair_by_name_in_natural_order(tmp_path):
    for name in (
        "10.depth.png",
        "2.DEPTH.PNG",
        "2.color.JPG",
        "._2.depth.png",
        "2.camera.json",
        "camera.json",
        "a.txt",
    ):
        (tmp_path / name).touch()
    two, ten = pw.read_frames(tmp_path).entries
    assert (two.color.name, two.camera.name) == ("2.color.JPG", "2.camera.json")
    assert (ten.name, ten.color, ten.camera.name) == ("10", None, "camera.json")
    (tmp_path / "10.depth.npy").touch()
    with pytest.raises(pw.PlanewiseError, match="keep one"):
        pw.read_frames(tmp_path)
