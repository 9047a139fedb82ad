"""Camera files of other tools."""

import json
import math
import struct
import textwrap

import cv2
import numpy as np
import pytest
from layouts import POSE, four_by_four, numbers, save
from scenes import corner
from test_formats import mutations

import planewise as pw
from planewise.geometry.rays import rays_of
from planewise.io.frame_folder import write_frame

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
EUROC = """camera_model: pinhole
intrinsics: [131.5, 129.25, 81, 58.5]
distortion_model: radtan
distortion_coeffs: [0, 0, 0, 0]
resolution: [160, 120]
"""
ORB_SLAM = """%YAML:1.0
Camera.type: "PinHole"
Camera1.fx: 131.5
Camera1.fy: 129.25
Camera1.cx: 81
Camera1.cy: 58.5
Camera1.k1: 0.0
Camera.width: 160
Camera.height: 120
"""
INI = f"""# oST version 5.0 parameters

[image]

width
160

height
120

[narrow_stereo]

camera matrix
{numbers(K)}

distortion
0.0 0.0 0.0 0.0 0.0

rectification
{numbers(np.eye(3))}

projection
100 0 80 0
0 100 60 0
0 0 1 0
"""
LENS = (0.1, -0.02, 0.001, 0.002, 0.003)
NAMED_LENS = dict(zip(("k1", "k2", "p1", "p2", "k3"), LENS, strict=True))
PINHOLE = {"fx": 131.5, "fy": 129.25, "cx": 81.0, "cy": 58.5}
SETTINGS = "".join(f"{name} = {value}\n" for name, value in PINHOLE.items())
TRANSFORMS = {"fl_x": 131.5, "fl_y": 129.25, "cx": 81.5, "cy": 59, "w": 160, "h": 120}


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
        {"fl_x": 131.5, "fl_y": 129.25, "cx": 81.5, "cy": 59, "w": 160, "h": 120}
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
    "scan d.npy d.jpg 1 0 0 0  0 1 0 0  0 0 1 0  0 0 0 1",
    "kalibr.yaml": f"cam0:\n{textwrap.indent(EUROC, '  ')}  rostopic: /cam0/image_raw\n",
    "euroc.yaml": EUROC.replace("radtan", "radial-tangential").replace("coeffs", "coefficients"),
    "orbslam2.yaml": ORB_SLAM.replace("Camera1", "Camera"),
    "orbslam3.yaml": ORB_SLAM,
    "vins.yaml": "model_type: PINHOLE\nimage_width: 160\nimage_height: 120\n"
    "projection_parameters: {fx: 131.5, fy: 129.25, cx: 81, cy: 58.5}\n",
    "ros.ini": INI,
    "ost.txt": INI,
    "lens.K": numbers(K),
    "named.csv": "cy,cx,,height,width,fy,fx,note\npx,px\n58.5,81,,120,160,129.25,131.5,ok\n,,,\n",
    "titled.csv": "Our camera\n\nc0,c1,c2\n" + numbers(K).replace(" ", ",") + "\n,,\n",
    "pandas.csv": ",0,1,2\n0,131.5,0,81\n1,0,129.25,58.5\n2,0,0,1\n",
    "commas.txt": "131,5 129,25 81 58,5",
    "german.csv": "131,5;0;81\n0;129,25;58,5\n0;0;1",
    "quoted.csv": '"131,5",0,81\n0,"129,25","58,5"\n0,0,1',
    "settings.cfg": "# 25 °C\nfx = 131.5\nfy = 129.25\ncx: 81\ncy: 58.5\nname = left camera",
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
    assert read(name, windows.encode("utf-16-le")) == CAMERA
    assert read(name, GOOD[name].encode("cp1252")) == CAMERA


def test_colmaps_binary_file_and_distortion(read):
    values = (131.5, 129.25, 81.5, 59, 0.1, -0.02, 0.001, 0.002)
    camera = read("cameras.bin", struct.pack("<QiiQQ8d", 1, 7, 4, 160, 120, *values))
    assert np.array_equal(camera.matrix, K) and camera.distortion == values[4:]


def test_a_field_of_view_alone(read):
    assert read("transforms.json", json.dumps({"camera_angle_x": math.pi / 2})).fx == pytest.approx(
        80
    )


def test_realsenses_inverse_model_maps_rays_to_pixels(read):
    """The answers are those of librealsense's rs2_deproject_pixel_to_point."""
    fields = {**REALSENSE, "model": "Inverse Brown Conrady", "coeffs": [-0.055, 0.065, 0, 0, -0.02]}
    found = np.dstack(rays_of(read("c.json", json.dumps(fields))))
    expected = [[-0.624664, -0.459], [0.531479, 0.325222]]
    np.testing.assert_allclose(found[[0, 100], [0, 150]], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.json", PINHOLE | NAMED_LENS),
        ("c.json", PINHOLE | {"dist_coeffs": LENS}),
        ("c.json", PINHOLE | {f"d{index}": value for index, value in enumerate(LENS)}),
        (
            "c.json#depth_intrinsic",
            dict.fromkeys(("depth_intrinsic", "rgb_intrinsic"), PINHOLE)
            | {"rgb_distortion": {"k1": 0.5}, "depth_distortion": NAMED_LENS},
        ),
        ("c.json", {"intrinsics": PINHOLE, "distortion": NAMED_LENS}),
        ("c.json", {"K": FLAT, "distortion": {"model": "plumb_bob", "coefficients": LENS}}),
        ("c.json", TRANSFORMS | {"distortion_params": [0.1, -0.02, 0.003, 0, 0.001, 0.002]}),
        ("c.yaml", ORB_SLAM + "".join(f"Camera1.{k}: {v}\n" for k, v in NAMED_LENS.items())),
        ("c.yaml", EUROC.replace("[0, 0, 0, 0]", str(list(LENS)))),
        ("c.ini", INI.replace("0.0 0.0 0.0 0.0 0.0", numbers([LENS]))),
        ("c.csv", f"fx,fy,cx,cy,k1,k2,p1,p2,k3\n{numbers([[*PINHOLE.values(), *LENS]])}"),
        ("c.yml#M2", opencv(".yml", M1=K, D1=np.zeros(5), M2=K, D2=np.array(LENS))),
    ],
)
def test_a_stated_lens_is_used(name, content, read):
    camera = read(name, content if isinstance(content, str) else json.dumps(content))
    assert np.array_equal(camera.matrix, K) and camera.distortion == LENS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.yaml", ORB_SLAM + "RGBD.DepthMapFactor: 4000.0"),
        ("c.json", json.dumps(PINHOLE | {"depth_scale": 4000})),
        ("c.json", json.dumps({"depth_scale": 0.00025, "intrinsics": REALSENSE})),
        ("c.yaml", json.dumps({"cam": PINHOLE | {"H": 120, "W": 160, "png_depth_scale": 4000}})),
        ("c.json", json.dumps(TRANSFORMS | {"integer_depth_scale": 0.00025})),
    ],
)
def test_a_stated_unit_is_used(name, content, tmp_path):
    depth = corner(CAMERA)[0]
    save(tmp_path / "d.png", np.round(depth * 4000).astype(np.uint16))
    save(tmp_path / name, content)
    found = pw.Frame.read(depth=tmp_path / "d.png", camera=tmp_path / name).depth
    np.testing.assert_allclose(found, depth, atol=0.0002)


def test_a_scale_for_integers_leaves_floats_in_metres(tmp_path):
    save(tmp_path / "d.npy", corner(CAMERA)[0])
    save(tmp_path / "c.json", json.dumps(PINHOLE | {"depth_scale": 1000}))
    found = pw.Frame.read(depth=tmp_path / "d.npy", camera=tmp_path / "c.json").depth
    assert np.array_equal(found, corner(CAMERA)[0])


def test_stretched_and_trusted_cameras_are_used(read, caplog, tmp_path):
    assert read("c.txt", "100 133.3 81 58.5").fx == 100  # 16:9, resized to 4:3
    crop = PINHOLE | SIZE | {"cx": 10}
    assert read("c.json", json.dumps(crop | {"trusted": True})).cx == 10
    write_frame(tmp_path, "stored", pw.Frame(depth=corner(CAMERA)[0], camera=pw.Camera(**crop)))
    assert pw.read_frames(tmp_path)[0].camera.cx == 10
    assert not caplog.text
    segmenter = pw.Segmenter()
    for _ in range(2):
        segmenter(pw.Frame(depth=corner(CAMERA)[0], camera=pw.Camera(**crop)))
    assert caplog.text.count("Check the camera") == 1


def test_a_matrix_that_numpy_saved(read, tmp_path):
    np.save(tmp_path / "k.npy", K)
    assert read("k.npy", (tmp_path / "k.npy").read_bytes()) == CAMERA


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
        ("c.txt", "131.5 129.25 81 44.5 160 90", "aspect ratio"),
        ("c.txt", "65.75 129.25 81 58.5", "focal lengths 65.75 and 129.25 differ"),
        ("c.txt", "131.5 64.6 81 58.5 160 120", "differ"),
        ("c.txt", "151.5 129.25 81 58.5 160 120", "differ"),
        ("c.txt", "131.5 129.25 58.5 81 160 120", "centre"),
        ("c.txt", "65.7 64.6 40 29 160 120", "centre"),
        ("c.txt", "13.15 12.92 81 58.5", "161 degrees"),
        ("c.txt", "1315 1292 81 58.5", "6.96 degrees"),
        ("c.json", json.dumps(PINHOLE | SIZE | {"fx": 10**400}), "finite number"),
        ("c.json", json.dumps(PINHOLE | {"pose": [[10**400] * 4] * 4}), "pose"),
        ("c.json", json.dumps(PINHOLE | {"pose": (2 * np.eye(4)).tolist()}), "no rotation"),
        ("c.json", json.dumps(PINHOLE | {"k1": 0.1, "k4": 0.1}), "k1 to k4"),
        ("c.json", json.dumps(PINHOLE | {"camera_model": "fisheye"}), "fisheye is not"),
        ("c.json", json.dumps(PINHOLE | {"distortion": {"w": 0.9}}), "not understood"),
        ("c.json", json.dumps(TRANSFORMS | {"is_fisheye": True}), "fisheye is not"),
        ("c.yaml", EUROC.replace("radtan", "equidistant"), "equidistant is not"),
        ("c.yaml", EUROC.replace("pinhole", "omni").replace("[131", "[1.7, 131"), "omni is not"),
        ("c.yaml", ORB_SLAM.replace("PinHole", "KannalaBrandt8"), "KannalaBrandt8 is not"),
        ("c.csv", "fx,fy,cx,cy,k1,k2\n131.5,129.25,81,58.5,,0.1", "k1 is ''"),
        ("c.csv", "fx,fy,cx,cy,k1\n131.5,129.25,81,58.5,(0.1)", "k1 is"),
        ("c.csv", "cx,cy,fx,fy,k1\n81,58.5,131.5,129.25", "header's 5 values"),
        ("c.ini", INI + INI, "several cameras"),
        ("c.ini", f"[depth]\n{SETTINGS}[color]\n{SETTINGS.replace('131', '133')}", "depth, color"),
        ("c.txt", SETTINGS + SETTINGS, "several cameras"),
        ("c.json", json.dumps({"format_version": 1} | PINHOLE | {"fy": 65}), "differ"),
        ("c.json", json.dumps(PINHOLE | {"lens_model": "fisheye"}), "fisheye is not"),
        ("c.json", json.dumps(PINHOLE | {"distortion": "-0.28 0.07 0 0"}), "is text"),
        ("c.txt", f"P0: {numbers([P])}\nP1: {numbers([P])}", "no camera in a format.*JSON"),
        ("c.csv", "a,b,c,d\n81,58.5,131.5,129.25", "no camera in a format"),
        ("c.toml", "[lens]\nf = 2.1\n", "no camera in a format"),
        ("c.pkl", b"\x80\x04\x95\x00\x00\x00", "no camera in a format"),
        ("c.txt", numbers(K + np.diag([20, 0], 1)), "skewed"),
        ("c.yaml", "a: &a [1]\nb: [*a, *a]", "aliases"),
        ("c.yaml", "[" * 30_000, "nests too deeply"),
        ("c.yaml", "- " * 30_000, "nests too deeply"),
        ("c.yaml", "#" * 70_000, "over 64 KB"),
        ("c.json", "[" * 1_000_000, "damaged"),
        ("c.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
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


def test_a_pose_beside_a_matrix(tmp_path):
    save(tmp_path / "d.npy", corner(CAMERA)[0])
    open3d = {"class_name": "PinholeCameraParameters", "intrinsic": {"intrinsic_matrix": FLAT}}
    open3d["extrinsic"] = np.linalg.inv(POSE).T.ravel().tolist()
    for fields in (open3d, {"K": FLAT, "pose": POSE.tolist()}):
        save(tmp_path / "c.json", json.dumps(fields))
        frame = pw.Frame.read(depth=tmp_path / "d.npy", camera=tmp_path / "c.json")
        assert np.allclose(frame.pose, POSE)
