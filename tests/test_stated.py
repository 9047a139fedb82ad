"""What an input states or holds is used, or else named."""

import json
import shutil
import struct
import zipfile
from fractions import Fraction

import av
import cv2
import formats
import h5py
import layouts
import numpy as np
import OpenEXR
import pytest
from formats import OPENGL_POSE, POSE, QUATERNION, clean, millimetres
from layouts import four_by_four, numbers, save
from PIL import ExifTags, Image
from pypcd4 import PointCloud
from scenes import corner

import planewise as pw

# Like a real device's calibration: cx, cy, fx, fy, k1 to k6, codx, cody, p2 and p1.
KINECT = [
    0.513,
    0.517,
    0.4928,
    0.4929,
    0.548,
    -0.021,
    -0.0027,
    0.89,
    0.086,
    -0.0139,
    0,
    0,
    -7e-5,
    2e-5,
]


def azure_kinect(path, depth, with_calibration=True):
    sensor = {
        "Purpose": "CALIBRATION_CameraPurposeDepth",
        "SensorWidth": 1024,
        "SensorHeight": 1024,
    }
    sensor["Intrinsics"] = {"ModelParameters": KINECT}
    calibration = json.dumps({"CalibrationInformation": {"Cameras": [sensor]}}).encode()
    tracks = {
        "COLOR": ("mjpeg", "yuvj422p", av.VideoFrame.from_ndarray(clean().color, "rgb24")),
        "IR": ("ffv1", "gray16le", av.VideoFrame.from_ndarray(depth // 9, "gray16le")),
        "DEPTH": ("rawvideo", "gray16be", av.VideoFrame.from_ndarray(depth, "gray16le")),
    }
    with av.open(str(path), "w", options={"allow_raw_vfw": "1", "write_crc32": "0"}) as container:
        streams = []
        for title, (codec, form, frame) in tracks.items():
            stream = container.add_stream(codec, 30, width=frame.width, height=frame.height)
            stream.pix_fmt = form
            stream.metadata["title"] = title
            streams.append((stream, frame))
        if with_calibration:
            container.add_attachment("calibration.json", "application/octet-stream", calibration)
        for stream, frame in streams:
            container.mux(stream.encode(frame) + stream.encode())
    # FFmpeg leaves out the code that k4arecorder puts in the track's bitmap header.
    written = struct.pack("<iHH4s", -len(depth), 1, 16, b"")
    recorded = struct.pack("<iHH4s", len(depth), 1, 16, b"b16g")
    path.write_bytes(path.read_bytes().replace(written, recorded, 1))
    return path


def test_an_azure_kinects_depth_track_and_calibration(tmp_path, segmenter, caplog):
    cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = KINECT
    # The SDK's binned narrow mode crops 96 and 90 pixels off a 512×512 image.
    matrix = np.array([[512 * fx, 0, 512 * cx - 96.5], [0, 512 * fy, 512 * cy - 90.5], [0, 0, 1]])
    pixels = np.dstack(np.meshgrid(np.arange(320.0), np.arange(288.0))).reshape(-1, 1, 2)
    lens = np.array([k1, k2, p1, p2, k3, k4, k5, k6])
    seen = cv2.undistortPoints(pixels, matrix, lens, criteria=(1, 50, 0)).reshape(288, 320, 2)
    depth = corner(None, directions=np.dstack([seen, np.ones((288, 320))]))[0]
    path = azure_kinect(tmp_path / "k.mkv", layouts.steps(depth, 1000))
    (frame,) = pw.read_frames(path)
    assert frame.color is None and "depth alone" in caplog.text
    planes = segmenter(frame).planes
    assert sorted(plane.offset for plane in planes) == pytest.approx([1.3, 2.1, 2.4], abs=0.001)
    assert pw.read_frames(path, ignore_depth=True)[0].shape == (240, 320)


def test_a_depth_track_without_its_calibration_asks_for_it(tmp_path):
    path = azure_kinect(tmp_path / "k.mkv", millimetres(), with_calibration=False)
    with pytest.raises(pw.PlanewiseError, match="needs its camera"):
        pw.read_frames(path)[0]
    assert np.allclose(pw.read_frames(path, camera=clean().camera)[0].depth, clean().depth)


def grey_video(path, count, first_stamp=0, pixel_aspect=1):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 60, width=320, height=240)
        stream.time_base = Fraction(1, 60)
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        packets = []
        for index in range(count):
            frame = av.VideoFrame.from_ndarray(np.full((240, 320, 3), 50 * index, np.uint8))
            frame.pts = index
            packets += stream.encode(frame)
        for packet in packets + stream.encode():
            packet.pts += first_stamp
            packet.dts += first_stamp
            container.mux(packet)


def test_stray_scanners_hidden_first_frame(tmp_path):
    formats.stray(tmp_path)
    grey_video(tmp_path / "rgb.mp4", 4, first_stamp=-1)
    recording = pw.read_frames(tmp_path, camera=clean().camera)
    assert [round(frame.color.mean() / 50) for frame in recording] == [0, 1, 2, 3]


def test_a_stray_scan_that_was_cut_short(tmp_path, caplog):
    formats.stray(tmp_path)
    save(tmp_path / "camera_matrix.csv", numbers(clean().camera.resize(1920, 1440).matrix))
    for name, end in (("rgb.mp4", 2000), ("odometry.csv", -60)):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:end])
    frames = list(pw.read_frames(tmp_path))
    assert [frame.pose is None for frame in frames] == [False, False, False, True]
    assert frames[0].color is None and "rgb.mp4: was cut short" in caplog.text
    np.testing.assert_allclose(frames[0].camera.matrix, clean().camera.matrix)


def test_a_videos_wide_pixels_are_made_square(tmp_path):
    grey_video(tmp_path / "v.mp4", 1, pixel_aspect=Fraction(4, 3))
    assert pw.read_frames(tmp_path / "v.mp4")[0].shape == (240, 427)


def test_a_rig_whose_images_share_their_names(tmp_path):
    frames = []
    for side, focal in (("left", 250), ("right", 300)):
        save(tmp_path / f"images/{side}/1.png", clean().color)
        save(tmp_path / f"depth/{side}/1.png", millimetres() * 2)
        paths = {"file_path": f"images/{side}/1", "depth_path": f"depth\\{side}\\1.png"}
        frames.append(paths | {"fl_x": focal, "transform_matrix": OPENGL_POSE[:3].tolist()})
    shared = {"integer_depth_scale": 0.0005, "w": 320, "h": 240, "cx": 160, "cy": 120}
    save(tmp_path / "transforms.json", json.dumps(shared | {"frames": frames}))
    recording = pw.read_frames(tmp_path)
    assert recording.names == ["left_1", "right_1"]
    alone = pw.Frame.read(depth=tmp_path / "depth/right/1.png", camera=tmp_path / "transforms.json")
    shutil.copy(tmp_path / "depth/right/1.png", tmp_path)
    with pytest.raises(pw.PlanewiseError, match="several images named like"):
        pw.Frame.read(depth=tmp_path / "1.png", camera=tmp_path / "transforms.json")
    for frame in (recording[1], alone):
        assert (frame.camera.fx, frame.camera.cx) == (300, 159.5)
        assert np.allclose(frame.depth, clean().depth) and np.allclose(frame.pose, POSE)


def test_another_camera_keeps_the_frames_unit_and_pose(folder):
    fields = json.loads((folder / "camera.json").read_text()) | {"pose": POSE.tolist()}
    save(folder / "camera.json", json.dumps(fields))
    frame = pw.read_frames(folder, camera="kinect-v1")[0]
    assert frame.source.depth_unit == 0.001 and np.array_equal(frame.pose, POSE)


def test_the_poses_and_gravity_of_research_datasets(tmp_path):
    layouts.raw_sun_rgbd(tmp_path / "sun")
    save(tmp_path / "sun/kv1/NYUdata/NYU0001/extrinsics/2015.txt", numbers(POSE[:3]))
    layouts.raw_2d3ds(tmp_path / "stanford")
    (path,) = (tmp_path / "stanford").rglob("*.json")
    stated = {"camera_rt_matrix": np.linalg.inv(POSE)[:3].tolist()}
    save(path, json.dumps(json.loads(path.read_text()) | stated))
    save(tmp_path / "d.png", millimetres() * 4)
    lines = ["intrinsics_matrix 250 0 160 0 250 120 0 0 1", "scan d.png c.jpg"]
    save(tmp_path / "house.conf", "\n".join(lines) + " " + numbers([OPENGL_POSE.ravel()]))
    matterport = pw.Frame.read(depth=tmp_path / "d.png", camera=tmp_path / "house.conf")
    sun, stanford = (pw.read_frames(tmp_path / name)[0] for name in ("sun", "stanford"))
    for frame, down in ((sun, (0, 1, 0)), (stanford, (0, 0, -1)), (matterport, (0, 0, -1))):
        assert np.allclose(frame.pose, POSE) and np.allclose(POSE[:3, :3] @ frame.gravity, down)


def write_cloud(path, points, viewpoint=(0, 0, 0, 1, 0, 0, 0)):
    cloud = PointCloud.from_xyz_points(points.reshape(-1, 3).astype(np.float32))
    cloud.metadata.width = 320
    cloud.metadata.height = 240
    cloud.metadata.viewpoint = viewpoint
    cloud.save(path)


@pytest.mark.parametrize("in_world", [False, True])
def test_a_folder_of_clouds_with_their_viewpoint(in_world, tmp_path):
    points = formats.points() @ POSE[:3, :3].T + POSE[:3, 3] if in_world else formats.points()
    for name in ("10", "2"):
        write_cloud(tmp_path / f"{name}.pcd", points, (*POSE[:3, 3], *np.roll(QUATERNION, 1)))
    save(tmp_path / "2.jpg", clean().color)
    recording = pw.read_frames(tmp_path)
    assert recording.names == ["2", "10"] and np.allclose(recording[0].pose, POSE)
    np.testing.assert_allclose(recording[0].depth, clean().depth, atol=1e-5)


def test_a_clouds_distorting_lens_is_fitted(tmp_path):
    pixels = np.dstack(np.meshgrid(np.arange(320.0), np.arange(240.0))).reshape(-1, 1, 2)
    lens = np.array([0.09, -0.27, 0.001, -0.002, 0.1])  # like a Kinect v2's
    seen = cv2.undistortPoints(pixels, clean().camera.matrix, lens, criteria=(1, 50, 0))
    rays = np.dstack([seen.reshape(240, 320, 2), np.ones((240, 320))])
    write_cloud(tmp_path / "d.pcd", rays * clean().depth[..., None])
    found = pw.Frame.read(depth=tmp_path / "d.pcd").points
    np.testing.assert_allclose(found, rays * clean().depth[..., None], atol=1e-4)


def test_a_ply_as_pcl_saves_it(tmp_path):
    axes = [f"{row}_axis{column}" for row in "xyz" for column in "xyz"]
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {320 * 240}"]
    lines += [*(f"property float {axis}" for axis in "xyz"), "element camera 1"]
    lines += [f"property float {name}" for name in ("view_px", "view_py", "view_pz", *axes)]
    lines += ["property int viewportx", "property int viewporty", "end_header\n"]
    camera = struct.pack("<12f2i", *POSE[:3, 3], *POSE[:3, :3].ravel(), 320, 240)
    (tmp_path / "d.ply").write_bytes(
        "\n".join(lines).encode() + formats.points().tobytes() + camera
    )
    frame = pw.Frame.read(depth=tmp_path / "d.ply")
    assert np.array_equal(frame.depth, clean().depth) and np.allclose(frame.pose, POSE, atol=1e-6)


def test_an_exrs_window_and_an_hdf5s_unit(tmp_path):
    windows = {"dataWindow": ((40, 30), (199, 149)), "displayWindow": ((0, 0), (319, 239))}
    header = {key: tuple(np.array(window, np.int32)) for key, window in windows.items()}
    OpenEXR.File(header, {"Z": clean().depth[30:150, 40:200].copy()}).write(str(tmp_path / "d.exr"))
    found = pw.Frame.read(depth=tmp_path / "d.exr", camera=clean().camera).depth
    assert np.array_equal(found, np.pad(clean().depth[30:150, 40:200], ((30, 90), (40, 120))))
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file["depth"] = clean().depth * 100
        file["depth"].attrs["units"] = "centimeters"
    found = pw.Frame.read(depth=tmp_path / "d.h5", camera=clean().camera).depth
    assert np.allclose(found, clean().depth)


def test_record3d_unpacked_and_as_its_exr_export(tmp_path, assert_same_planes):
    with zipfile.ZipFile(formats.record3d(tmp_path)[0]) as archive:
        archive.extractall(tmp_path / "scan")
    save(tmp_path / "exr/rgb/0.jpg", formats.large_color()[0])
    (tmp_path / "exr/depth").mkdir()
    formats.write_exr(tmp_path / "exr/depth/0.exr", {"R": clean().depth})
    shutil.copy(tmp_path / "scan/metadata", tmp_path / "exr/metadata.json")
    for name in ("scan", "exr"):
        frame = pw.read_frames(tmp_path / name)[0]
        assert_same_planes(frame)
        assert np.allclose(frame.pose, POSE)


@pytest.mark.parametrize("zoom", [1, 1.2])
def test_an_unpacked_sens_file(zoom, tmp_path):
    color, camera = formats.large_color()
    matrices = {
        "Color": four_by_four(camera) * [zoom, zoom, 1, 1],
        "Depth": four_by_four(clean().camera),
    }
    lines = ["m_sensorName = StructureSensor (calibrated)", "m_depthShift = 2000"]
    lines += [
        "m_colorWidth = 640",
        "m_colorHeight = 480",
        "m_depthWidth = 320",
        "m_depthHeight = 240",
    ]
    lines += [f"m_calibration{k}Intrinsic = {numbers([m.ravel()])}" for k, m in matrices.items()]
    save(tmp_path / "_info.txt", "\n".join(lines))
    save(tmp_path / "frame-000000.color.jpg", color)
    save(tmp_path / "frame-000000.depth.pgm", 2 * millimetres())
    save(tmp_path / "frame-000000.pose.txt", numbers(POSE))
    (frame,) = pw.read_frames(tmp_path)
    assert np.allclose(frame.depth, clean().depth) and frame.camera == clean().camera
    assert (frame.color is not None) == (zoom == 1) and np.allclose(frame.pose, POSE)


def reordered(text):
    rows = [line.split() for line in text.removeprefix("# ").splitlines()]
    counters = ["", *map(str, range(len(rows) - 1))]  # as pandas adds them
    cells = ([n, *row[:4], row[7], *row[4:7]] for n, row in zip(counters, rows, strict=True))
    return "\n".join(map(",".join, cells))


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace(".", ",").encode(),
        lambda text: text.replace(".", ",").replace(" ", ";").encode(),
        lambda text: (text.removeprefix("# ").replace(" ", ",") + "\n,,,,,,,\n").encode("utf-16"),
        lambda text: reordered(text).encode(),
        lambda text: reordered(text.replace("timestamp", "t").replace(" q", " q_RS_")).encode(),
        lambda text: text[:-30].encode(),
    ],
    ids=["commas", "semicolons", "header", "qw first", "EuRoC", "cut short"],
)
def test_trajectories_as_people_save_them(rewrite, tmp_path):
    _, options = formats.tum(tmp_path)
    (tmp_path / "groundtruth.txt").write_bytes(rewrite((tmp_path / "groundtruth.txt").read_text()))
    assert np.allclose(pw.read_frames(tmp_path, **options)[1].pose, POSE)


def test_poses_that_cannot_be_used_are_named(tmp_path, caplog):
    _, options = formats.tum(tmp_path / "tum")
    save(tmp_path / "tum/groundtruth.txt", numbers([[1e10, 0, 0, 0, 0, 0, 0, 1]]))
    pw.read_frames(tmp_path / "tum", **options)
    assert "groundtruth.txt: has no pose" in caplog.text
    save(tmp_path / "tum/groundtruth.txt", numbers([[10, *POSE[:3].ravel(), 0, 0, 1]] * 2))
    with pytest.raises(pw.PlanewiseError, match="row 1 has 16 numbers"):
        pw.read_frames(tmp_path / "tum", **options)
    formats.redwood(tmp_path / "pairs")
    (tmp_path / "pairs/trajectory.log").rename(tmp_path / "pairs/poses.txt")
    pw.read_frames(tmp_path / "pairs")
    assert "poses.txt: is not read" in caplog.text


@pytest.mark.parametrize(
    ("photo", "depth"),
    [
        ("0001.jpg", "0001.npy"),
        ("0001.jpg", "0001.tiff"),
        ("rgb_1.jpg", "depth_1.npy"),
        ("a.color.jpg", "a_depth.png"),
        ("a.jpg", "depth_maps/a.png"),
        ("0_rgb.jpg", "0_d.npy"),
        ("0.jpg", "d/0.png"),
    ],
)
def test_depth_among_photos_is_never_passed_over(photo, depth, tmp_path):
    save(tmp_path / photo, clean().color)
    save(tmp_path / depth, millimetres())
    with pytest.raises(pw.PlanewiseError, match=f"{depth.split('/')[0]}: looks like depth"):
        pw.read_frames(tmp_path)
    assert pw.read_frames(tmp_path, ignore_depth=True)[0].shape == (240, 320)


def test_one_photos_depth_is_named_and_other_files_are_not(tmp_path, caplog):
    save(tmp_path / "room.jpg", clean().color)
    save(tmp_path / "room.npy", np.zeros(512))
    assert pw.read_frames(tmp_path).names == ["room"] and not caplog.text
    save(tmp_path / "room_depth.png", millimetres())
    pw.read_frames(tmp_path / "room.jpg")
    assert "room_depth.png: looks like the depth of room.jpg" in caplog.text


def test_depth_is_never_taken_for_a_photo(tmp_path):
    save(tmp_path / "1.png", millimetres())
    with pytest.raises(pw.PlanewiseError, match="16-bit grey, as depth is"):
        pw.Frame.read(tmp_path / "1.png")
    (frame,) = pw.read_frames(tmp_path, camera=clean().camera, depth_unit="mm")
    assert np.allclose(frame.depth, clean().depth)


def test_a_cropped_photos_focal_length_is_not_used(tmp_path):
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    tags[ExifTags.Base.ExifImageWidth] = 4000
    tags[ExifTags.Base.ExifImageHeight] = 3000
    for width in (320, 200):
        Image.fromarray(clean().color[:, :width]).save(tmp_path / "a.jpg", exif=exif)
        assert (pw.Frame.read(tmp_path / "a.jpg").camera is None) == (width == 200)


@pytest.mark.parametrize(("name", "role"), [("a.svo", "source"), ("a.npz", "depth")])
def test_a_format_that_is_not_read_is_not_called_damaged(name, role, tmp_path):
    (tmp_path / name).write_bytes(b"PK\3\4 and so on")
    with pytest.raises(pw.PlanewiseError, match=r"does not read .*; give"):
        pw.read_frames(**{"source": None, role: tmp_path / name})[0]


@pytest.mark.parametrize(("first_file", "first_pose"), [(0, 0), (1, 0), (1, 1)])
def test_a_redwood_trajectory_however_both_count(first_file, first_pose, tmp_path):
    entries = []
    for index in range(3):
        save(tmp_path / f"depth/{first_file + index}_depth.png", millimetres())
        if index < 2:
            save(tmp_path / f"color/{first_file + index}_color.png", clean().color)
        pose = np.eye(4)
        pose[0, 3] = index
        entries.append(f"{first_pose + index} 0 0\n{numbers(pose)}")
    save(tmp_path / "trajectory.log", "\n".join(entries))
    recording = pw.read_frames(tmp_path, camera=clean().camera, depth_unit="mm")
    assert [frame.pose[0, 3] for frame in recording] == [0, 1]


def test_a_scene_that_is_not_read_is_named(tmp_path, caplog):
    formats.redwood(tmp_path / "a")
    save(tmp_path / "b/depth_raw/0.png", millimetres())
    assert len(pw.read_frames(tmp_path)) == 3 and "b: is not read" in caplog.text
    save(tmp_path / "preview.jpg", clean().color)
    assert len(pw.read_frames(tmp_path)) == 1 and "a: is not read" in caplog.text
