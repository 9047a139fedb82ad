"""One rendered frame, written in each format by its own library or from its specification."""

import json
import struct
import zipfile
import zlib
from functools import cache

import av
import cv2
import h5py
import lzfse
import numpy as np
import OpenEXR
from layouts import four_by_four, numbers, save, steps
from PIL import Image
from pypcd4 import Encoding, PointCloud
from scenes import rays
from scipy.spatial.transform import Rotation

import planewise as pw
from planewise.synth.frames import render_frame

POSE = np.eye(4)
POSE[:3, :3] = Rotation.from_rotvec([0.3, -1.1, 0.5]).as_matrix()
POSE[:3, 3] = (1.0, -2.0, 0.5)
OPENGL_POSE = POSE * [1, -1, -1, 1]
QUATERNION = Rotation.from_matrix(POSE[:3, :3]).as_quat().tolist()


@cache
def clean():
    """Its depth is in whole millimetres, which most formats hold exactly."""
    frame, _ = render_frame(0, 40, (320, 240), "perfect")
    return pw.Frame(color=frame.color, depth=steps(frame.depth, 1000) / 1000, camera=frame.camera)


def millimetres():
    return steps(clean().depth, 1000)


def encoded(image, ending):
    image = image[..., ::-1] if image.ndim == 3 else image
    return cv2.imencode(ending, image)[1].tobytes()


def color_error(first, second):
    """Of thumbnails, because lossy formats lose the finest texture."""
    first, second = (cv2.resize(x, (40, 30), interpolation=cv2.INTER_AREA) for x in (first, second))
    return np.mean(abs(first.astype(int) - second))


def large_color():
    return cv2.resize(clean().color, (640, 480)), clean().camera.resize(640, 480)


# Depth files. Each returns the file and the options that it needs.


def tiff(folder):
    cv2.imwrite(str(folder / "d.TIFF"), millimetres())
    return folder / "d.TIFF", {"depth_unit": "mm"}


def tiff_float64(folder):
    cv2.imwrite(str(folder / "d.tif"), clean().depth.astype(float))
    return folder / "d.tif", {}


def pgm(folder):
    header = f"P5\n320 240\n{millimetres().max()}\n".encode()
    (folder / "d.pgm").write_bytes(header + millimetres().astype(">u2").tobytes())
    return folder / "d.pgm", {"depth_unit": "mm"}


def sun_png(folder):
    save(folder / "d.png", millimetres() << 3 | millimetres() >> 13)
    return folder / "d.png", {"depth_unit": "sun-rgbd"}


def pfm(folder):
    (folder / "d.pfm").write_bytes(
        b"Pf\n320 240\n2.5\n" + clean().depth[::-1].astype(">f4").tobytes()
    )
    return folder / "d.pfm", {"depth_kind": "z"}


def pfm_disparity(folder):
    Image.fromarray(0.2 * clean().camera.fx / clean().depth - 3).save(folder / "d.pfm")
    return folder / "d.pfm", {"depth_kind": "disparity", "baseline": 0.2, "disparity_offset": 3}


def write_exr(path, channels):
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION}, channels).write(str(path))
    return path


def exr_layers(folder):
    depth = clean().depth
    return write_exr(folder / "d.exr", {"View.Mist.Z": 0 * depth, "View.Depth.Z": depth}), {}


def exr_grey(folder):
    return write_exr(folder / "d.exr", dict.fromkeys("RGB", clean().depth)), {}


def ray_lengths():
    return (clean().depth * np.linalg.norm(rays(clean().camera), axis=2)).astype(np.float32)


def npy_rays(folder):
    save(folder / "d.npy", ray_lengths())
    return folder / "d.npy", {"depth_kind": "ray"}


def hypersim(folder):
    with h5py.File(folder / "frame.0000.depth_meters.hdf5", "w") as file:
        file["dataset"] = ray_lengths()
    return folder / "frame.0000.depth_meters.hdf5", {}


def hdf5(folder):
    with h5py.File(folder / "d.h5", "w") as file:
        file["rgb"] = clean().color.transpose(2, 0, 1)
        file["depth"] = clean().depth
    return folder / "d.h5", {}


def realsense_raw(folder):
    camera = clean().camera
    rows = {"Type": "Depth", "Resolution x": 320, "Resolution y": 240, "Fx": camera.fx}
    rows |= {"Fy": camera.fy, "PPx": camera.cx, "PPy": camera.cy, "Distorsion": "Brown Conrady"}
    text = "Frame Info: \n" + "".join(f"{key},{value}\n" for key, value in rows.items())
    save(folder / "a_Depth_metadata.csv", text)
    millimetres().tofile(folder / "a_Depth.raw")
    return folder / "a_Depth.raw", {"depth_unit": "mm", "camera": None}


def points():
    return (rays(clean().camera) * clean().depth[..., None]).astype(np.float32).reshape(-1, 3)


def pcd(folder, encoding=Encoding.BINARY_COMPRESSED):
    packed = PointCloud.encode_rgb(clean().color.reshape(-1, 3))
    cloud = PointCloud.from_xyzrgb_points(np.column_stack([points(), packed]))
    cloud.metadata.width = 320
    cloud.metadata.height = 240
    cloud.save(folder / "d.pcd", encoding)
    return folder / "d.pcd", {"camera": None}


def ply(folder):
    lines = ["ply", "format binary_little_endian 1.0", "obj_info num_cols 320"]
    lines += ["obj_info num_rows 240", f"element vertex {320 * 240}"]
    lines += [*(f"property float {axis}" for axis in "xyz"), "end_header\n"]
    (folder / "d.ply").write_bytes("\n".join(lines).encode() + points().tobytes())
    return folder / "d.ply", {"camera": None}


DEPTH_FILES = [
    *(tiff, tiff_float64, pgm, sun_png, pfm, pfm_disparity, exr_layers, exr_grey),
    *(npy_rays, hypersim, hdf5, realsense_raw, pcd, ply),
]

# Folders and recordings, of three frames. Each returns its path and the options that it needs.


def write_video(path, images, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "8", "threads": "1"})
        stream.height, stream.width = images[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())


def tum(folder):
    times = [10.0, 10.1, 10.2]
    for time in times:
        save(folder / f"rgb/{time:.6f}.png", clean().color)
        save(folder / f"depth/{time + 0.011:.6f}.png", millimetres() * 5)
    save(folder / "depth/9.900000.png", millimetres())  # a leftover that sorts first
    for kind in ("rgb", "depth"):
        lines = [f"{path.stem} {kind}/{path.name}" for path in sorted(folder.glob(f"{kind}/*"))]
        save(folder / f"{kind}.txt", "\n".join(["# timestamp filename", *lines]))
    rows = [[time, *POSE[:3, 3], *QUATERNION] for time in np.arange(9.95, 10.3, 0.05)]
    save(folder / "groundtruth.txt", "# timestamp tx ty tz qx qy qz qw\n" + numbers(rows))
    return folder, {"camera": clean().camera}


def scannet(folder):
    for index in (0, 2, 10):
        save(folder / f"color/{index}.jpg", cv2.resize(clean().color, (648, 484)))
        save(folder / f"depth/{index}.png", millimetres())
        save(folder / f"pose/{index}.txt", numbers(POSE))
    save(folder / "intrinsic/intrinsic_depth.txt", numbers(four_by_four(clean().camera)))
    return folder, {}


def seven_scenes(folder):
    for index in range(3):
        save(folder / f"seq-01/frame-{index:06d}.color.png", clean().color)
        save(folder / f"seq-01/frame-{index:06d}.depth.png", millimetres())
        save(folder / f"seq-01/frame-{index:06d}.pose.txt", numbers(POSE).replace(" ", "\t"))
    return folder, {"camera": clean().camera}


def redwood(folder):
    for index in range(3):
        save(folder / f"image/{index:05d}.JPG", clean().color)
        save(folder / f"depth/{index:05d}.png", millimetres())
    save(folder / "image/.hidden.jpg", "not an image")
    save(
        folder / "trajectory.log", "".join(f"{i} {i} {i + 1}\n{numbers(POSE)}\n" for i in range(3))
    )
    matrix = clean().camera.matrix.T.ravel().tolist()
    save(
        folder / "intrinsic.json",
        json.dumps({"width": 320, "height": 240, "intrinsic_matrix": matrix}),
    )
    return folder, {"depth_unit": "mm"}


def replica(folder):
    for index in range(3):
        save(folder / f"room0/results/frame{index:06d}.jpg", clean().color)
        save(folder / f"room0/results/depth{index:06d}.png", steps(clean().depth, 6553.5))
    save(folder / "room0/traj.txt", numbers([POSE.ravel()] * 3))
    fields = {name: getattr(clean().camera, name) for name in ("fx", "fy", "cx", "cy")}
    save(folder / "cam_params.json", json.dumps({"camera": {"w": 320, "h": 240, **fields}}))
    return folder / "room0", {}


def nerfstudio(folder):
    camera = clean().camera
    frames = []
    for index in range(3):
        save(folder / f"images/{index}.png", clean().color)
        save(folder / f"depths/{index}.png", millimetres())
        paths = {"file_path": f"images/{index}.png", "depth_file_path": f"depths/{index}.png"}
        frames.append({**paths, "fl_x": camera.fx, "transform_matrix": OPENGL_POSE.tolist()})
    centre = {"cx": camera.cx + 0.5, "cy": camera.cy + 0.5}  # from the first pixel's corner
    shared = {"fl_x": 999, "fl_y": camera.fy, **centre, "w": 320, "h": 240}
    save(folder / "transforms.json", json.dumps({**shared, "frames": frames}))
    return folder, {}


def doubtful():
    """Depth with a wrong corner, and the confidence that disowns it."""
    depth = millimetres()
    confidence = np.full((240, 320), 2, np.uint8)
    depth[:2, :2] = 300
    confidence[:2, :2] = 0
    return depth, confidence


def stray(folder):
    color, camera = large_color()
    depth, confidence = doubtful()
    for index in range(4):  # one more than the video has
        save(folder / f"depth/{index:06d}.png", depth)
        save(folder / f"confidence/{index:06d}.png", confidence)
    write_video(folder / "rgb.mp4", [color] * 3)
    save(folder / "camera_matrix.csv", numbers(camera.matrix).replace(" ", ", "))
    rows = numbers([[index / 60, index, *POSE[:3, 3], *QUATERNION] for index in range(4)])
    save(
        folder / "odometry.csv",
        "timestamp, frame, x, y, z, qx, qy, qz, qw\n" + rows.replace(" ", ", "),
    )
    return folder, {}


def arkitscenes(folder):
    depth, confidence = doubtful()
    camera = clean().camera
    inverse = np.linalg.inv(POSE)
    for time in (5.100, 5.200, 5.300):
        save(folder / f"lowres_wide/41_{time:.3f}.png", clean().color)
        save(folder / f"lowres_depth/41_{time:.3f}.png", depth)
        save(folder / f"confidence/41_{time:.3f}.png", confidence)
        lens = f"320 240 {camera.fx} {camera.fy} {camera.cx} {camera.cy}"
        save(folder / f"lowres_wide_intrinsics/41_{time + 0.001:.3f}.pincam", lens)
    turn = Rotation.from_matrix(inverse[:3, :3]).as_rotvec()
    save(
        folder / "lowres_wide.traj", numbers([[t, *turn, *inverse[:3, 3]] for t in (5.1, 5.2, 5.3)])
    )
    return folder, {}


def record3d(folder):
    color, camera = large_color()
    depth, confidence = doubtful()
    pose = [*Rotation.from_matrix(OPENGL_POSE[:3, :3]).as_quat(), *POSE[:3, 3]]
    metadata = {"w": 640, "h": 480, "K": camera.matrix.T.ravel().tolist(), "poses": [pose] * 3}
    with zipfile.ZipFile(folder / "scan.r3d", "w") as archive:
        archive.writestr("metadata", json.dumps(metadata))
        archive.writestr("../escaped", "never extracted")
        for index in range(3):
            archive.writestr(f"rgbd/{index}.jpg", encoded(color, ".jpg"))
            archive.writestr(
                f"rgbd/{index}.depth", lzfse.compress(np.float32(depth / 1000).tobytes())
            )
            archive.writestr(f"rgbd/{index}.conf", lzfse.compress(confidence.tobytes()))
    return folder / "scan.r3d", {}


def sens(folder, depth=None):
    color, camera = large_color()
    same = np.eye(4)
    matrices = np.float32([four_by_four(camera), same, four_by_four(clean().camera), same])
    parts = [struct.pack("<IQ", 4, 6), b"Kinect", matrices.tobytes()]
    parts.append(struct.pack("<iiIIIIfQ", 2, 1, 640, 480, 320, 240, 1000, 3))
    color = encoded(color, ".jpg")
    depth = depth or zlib.compress(millimetres().tobytes())
    for pose in (POSE, np.full((4, 4), -np.inf), POSE):
        parts += [np.float32(pose).tobytes(), struct.pack("<4Q", 0, 0, len(color), len(depth))]
        parts += [color, depth]
    (folder / "scene.sens").write_bytes(b"".join(parts) + struct.pack("<Q", 0))
    return folder / "scene.sens", {}


SEQUENCES = [
    tum,
    scannet,
    seven_scenes,
    redwood,
    replica,
    nerfstudio,
    stray,
    arkitscenes,
    record3d,
    sens,
]
