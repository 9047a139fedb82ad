"""Camera files of other tools."""

import json
import math
import struct

import cv2
import numpy as np
import pytest
from layouts import four_by_four, numbers, save
from scenes import corner, rays
from test_formats import mutations

import planewise as pw
from planewise.geometry.rays import rays_of

CAMERA = pw.Camera(width=160, height=120, fx=131.5, fy=129.25, cx=81.0, cy=58.5)
K = CAMERA.matrix
FLAT = CAMERA.matrix.ravel().tolist()
SIZE = {"width": 160, "height": 120}
REALSENSE = {**SIZE, "fx": 131.5, "fy": 129.25, "ppx": 81.0, "ppy": 58.5}
P = four_by_four(CAMERA)[:3].ravel().tolist()
ROS = f"""image_width: 160
image_height: 120
camera_name: narrow
camera_matrix: {{rows: 3, cols: 3, data: {FLAT}}}
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0, 0, 0e-05, 0, 0]
projection_matrix: {{rows: 3, cols: 4, data: [100, 0, 80, 0, 0, 100, 60, 0, 0, 0, 1, 0]}}
"""


def opencv(ending, **matrices):
    storage = cv2.FileStorage(ending, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, matrix in matrices.items():
        storage.write(name, matrix)
    return storage.releaseAndGetString()


def binned_info():
    whole = pw.Camera(width=400, height=300, fx=263, fy=258.5, cx=202.5, cy=147.5)
    roi = {"x_offset": 40, "y_offset": 30, "width": 320, "height": 240}
    fields = {"width": 400, "height": 300, "K": whole.matrix.ravel().tolist(), "P": P, "D": []}
    return json.dumps(fields | {"binning_x": 2, "binning_y": 2, "roi": roi})


EXPORT = {f"rectified.0.{key}": "150" if "pp" in key else "300" for key in REALSENSE}
EXPORT |= {f"rectified.1.{key}": str(value) for key, value in REALSENSE.items()}
GOOD = {
    "open3d.json": json.dumps({**SIZE, "intrinsic_matrix": K.T.ravel().tolist()}),
    "view.json": json.dumps(
        {"extrinsic": [0] * 16, "intrinsic": {**SIZE, "intrinsic_matrix": FLAT}}
    ),
    "record3d.json": json.dumps(
        {"w": 320, "h": 240, "K": CAMERA.resize(320, 240).matrix.T.ravel().tolist()}
    ),
    "realsense.json": json.dumps(
        {**REALSENSE, "model": "distortion.inverse_brown_conrady", "coeffs": [0] * 5}
    ),
    "export.json": json.dumps(EXPORT),
    "transforms.json": json.dumps(
        {"fl_x": 131.5, "fl_y": 129.25, "cx": 81, "cy": 58.5, "w": 160, "h": 120}
    ),
    "info.json": binned_info(),
    "ros.yaml": ROS,
    "message.yaml": f"width: 160\nheight: 120\nd: []\nk: {FLAT}\np: {P}\n---\n",
    "opencv.yml": opencv(".yml", camera_matrix=K, dist_coeffs=np.zeros(5)),
    "old.yml": opencv(".yml", K=K).replace("%YAML 1.2", "%YAML:1.0"),
    "opencv.xml": opencv(".xml", cameraMatrix=K),
    "opencv.json": opencv(".json", camera_matrix=K),
    "stereo.yml#M2": opencv(".yml", M1=K * [[1.1], [1.1], [1]], M2=K),
    "scannet.txt": numbers(four_by_four(CAMERA)),
    "matrix.csv": numbers(K).replace(" ", ","),
    "icl.txt": numbers(K * [[1, 1, 1], [1, -1, 1], [1, 1, 1]]),
    "camera.txt": "131.5 129.25 81 58.5 160 120",
    "a.pincam": "160 120 131.5 129.25 81 58.5",
    "cameras.txt#2": "# Camera list\n1 SIMPLE_PINHOLE 160 120 99 80 60\n"
    "2 PINHOLE 160 120 131.5 129.25 81.5 59\n",
    "house.conf": "dataset matterport\nintrinsics_matrix 131.5 0 81  0 129.25 60.5  0 0 1\n"
    "scan d.npy d.jpg 1 0",
}


@pytest.fixture
def read(tmp_path):
    save(tmp_path / "d.npy", corner(CAMERA)[0])

    def read(name, content):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / name.partition("#")[0]).write_bytes(content)
        return pw.Frame.read(
            depth=tmp_path / "d.npy", camera=tmp_path / name, depth_unit="m"
        ).camera

    return read


@pytest.mark.parametrize("name", GOOD)
def test_camera_files_also_as_windows_saves_them(name, read):
    assert read(name, GOOD[name]) == CAMERA
    stem, ending = name.split(".")
    windows = "\ufeff" + GOOD[name].replace("\n", "\r\n") + "\r\n\r\n"
    assert read(f"{stem}.{ending.upper()}", windows) == CAMERA


def test_colmaps_binary_file_and_distortion(read):
    values = (131.5, 129.25, 81.5, 59, 0.1, -0.02, 0.001, 0.002)
    camera = read("cameras.bin", struct.pack("<QiiQQ8d", 1, 7, 4, 160, 120, *values))
    assert np.array_equal(camera.matrix, K) and camera.distortion == values[4:]


def test_a_field_of_view_alone(read):
    assert read("transforms.json", json.dumps({"camera_angle_x": math.pi / 2})).fx == pytest.approx(
        80
    )


def test_realsenses_inverse_model_maps_pixels_to_rays(read):
    fields = {**REALSENSE, "model": "Inverse Brown Conrady", "coeffs": [-0.055, 0.065, 0, 0, -0.02]}
    seen = rays(CAMERA)[..., :2]
    squares = np.sum(seen**2, axis=2, keepdims=True)
    expected = seen * (1 - 0.055 * squares + 0.065 * squares**2 - 0.02 * squares**3)
    np.testing.assert_allclose(
        np.dstack(rays_of(read("c.json", json.dumps(fields)))), expected, atol=2e-4
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.yaml", ROS.replace(str(FLAT), str([0] * 9)), "uncalibrated"),
        ("c.yaml", ROS.replace("plumb_bob", "equidistant"), "equidistant is not supported"),
        ("c.json", json.dumps({**REALSENSE, "model": 5, "coeffs": [0.1] * 4}), "not supported"),
        ("c.txt", "1 OPENCV_FISHEYE 160 120 1 1 1 1 0 0 0 0", "OPENCV_FISHEYE is not supported"),
        ("c.yml", GOOD["stereo.yml#M2"], "several cameras.*M1, M2"),
        ("c.txt", GOOD["cameras.txt#2"], "several cameras.*1, 2"),
        ("c.txt", numbers(np.eye(4)), "pose"),
        ("c.json", '{"controls-laserpower": "150"}', "settings but no intrinsics"),
        ("c.json", json.dumps({k: v for k, v in EXPORT.items() if ".0." in k}), "aspect ratio"),
        ("c.txt", numbers(CAMERA.resize(1920, 1440).matrix), "no size.*about 1955x1415"),
        ("c.txt", "131.5 129.25 81 58.5 160 90", "aspect ratio"),
        ("c.txt", "131,5 129,25 81,0 58,5", "points for decimals"),
        ("c.txt", numbers(K + np.diag([20, 0], 1)), "skewed"),
        ("c.yaml", "a: &a [1]\nb: [*a, *a]", "aliases"),
        ("c.yaml", "[" * 30_000, "nests too deeply"),
        ("c.yaml", "- " * 30_000, "damaged"),
        ("c.yaml", "#" * 70_000, "over 64 KB"),
        ("c.json", "[" * 1_000_000, "damaged"),
        ("c.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
    ],
    ids=range(19),
)
def test_cameras_that_must_stop(name, content, cause, read):
    with pytest.raises(pw.PlanewiseError, match=f"{name}.*{cause}"):
        read(name, content)


@pytest.mark.parametrize("name", GOOD)
def test_damage_gives_a_camera_or_our_error(name, read):
    refused = 0
    for data in mutations(GOOD[name].encode(), np.random.default_rng(0), 60):
        try:
            read(name, data)
        except pw.PlanewiseError:
            refused += 1
    assert refused
