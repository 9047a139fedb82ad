"""Each parser that planewise has of its own, with small files that it reads, for fuzzing."""

import json
import struct
import zipfile
import zlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import bags
import lzfse
import numpy as np
from formats import POSE, QUATERNION, encoded
from layouts import four_by_four, numbers, save
from scenes import corner, rays
from test_cameras import GOOD, LENS, PINHOLE, TRANSFORMS

import planewise as pw
from planewise.core.files import reading
from planewise.datasets import open_dataset
from planewise.io.masks import encode_mask
from planewise.io.ros.images import depth_of
from planewise.results.export import EXPORTS

CAMERA = pw.Camera(width=8, height=6, fx=7, fy=7, cx=3.5, cy=2.5)
DEPTH, LABELS = corner(CAMERA)
STEPS = np.round(DEPTH * 1000).astype(np.uint16)
COLOR = np.dstack([60 * LABELS] * 3).astype(np.uint8)
FIELDS = {"width": 8, "height": 6, "fx": 7, "fy": 7, "cx": 3.5, "cy": 2.5}
POINTS = (rays(CAMERA) * DEPTH[..., None]).astype("<f4").reshape(-1, 3)


class Parser(NamedTuple):
    name: str  # of the file that holds the bytes
    seeds: list[str | bytes]
    read: Callable[[], object]


def frames(path, **options):
    return lambda: [frame.points for frame in pw.read_frames(path, **options)[:4]]


def camera(folder, name, *more):
    save(folder / "d.png", STEPS.repeat(20, axis=0).repeat(20, axis=1))  # the seeds' size
    ending = name.rpartition(".")[2]
    seeds = [text for key, text in GOOD.items() if key.partition("#")[0].endswith(ending)]
    files = {"depth": folder / "d.png", "camera": folder / name, "depth_unit": "mm"}
    return Parser(name, [*seeds, *more], lambda: pw.Frame.read(**files).points)


def camera_json(folder):
    own = PINHOLE | {"distortion": LENS, "pose": POSE.tolist(), "gravity": [0, 1, 0]}
    sensor = {"Purpose": "CALIBRATION_CameraPurposePhotoVideo", "SensorWidth": 4, "SensorHeight": 3}
    sensor["Intrinsics"] = {"ModelParameters": [0.5, 0.5, 0.48, 0.64, *[0.01] * 10]}
    kinect = {"CalibrationInformation": {"Cameras": [sensor]}}
    own |= {"width": 160, "height": 120, "depth_unit": 0.001, "timestamp": 1}
    return camera(folder, "c.json", json.dumps(own), json.dumps(kinect))


def camera_yaml(folder):
    return camera(folder, "c.yaml", GOOD["opencv.yml"], GOOD["stereo.yml#M2"])


def camera_xml(folder):
    return camera(folder, "c.xml")


def camera_text(folder):
    texts = (text for key, text in GOOD.items() if key.endswith(("csv", "conf", "cfg", "ini")))
    return camera(folder, "c.txt", *texts)


def camera_colmap(folder):
    packed = struct.pack("<QiiQQ8d", 1, 7, 4, 8, 6, 7, 7, 4, 3, *LENS[:4])
    return camera(folder, "cameras.bin", packed)


def pfm(folder):
    seed = b"Pf\n8 6\n-1.0\n" + DEPTH.astype("<f4").tobytes()
    return Parser("d.pfm", [seed], frames(folder / "d.pfm", camera=CAMERA, depth_unit="m"))


def pcd(folder):
    header = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 8\nHEIGHT 6\n"
    header = f"VERSION 0.7\n{header}VIEWPOINT 0 1 0 0 1 0 0\nPOINTS 48\nDATA "
    seeds = [f"{header}binary\n".encode() + POINTS.tobytes(), f"{header}ascii\n{numbers(POINTS)}"]
    return Parser("d.pcd", seeds, frames(folder / "d.pcd"))


def ply(folder):
    header = "ply\nformat binary_little_endian 1.0\nobj_info num_cols 8\nobj_info num_rows 6\n"
    header += "element vertex 48\n" + "".join(f"property float {axis}\n" for axis in "xyz")
    seed = f"{header}end_header\n".encode() + POINTS.tobytes()
    return Parser("d.ply", [seed], frames(folder / "d.ply"))


def sens(folder):
    matrices = np.float32([four_by_four(CAMERA), np.eye(4)] * 2).tobytes()
    images = (COLOR.tobytes(), zlib.compress(STEPS.tobytes()))
    seed = struct.pack("<IQ", 4, 0) + matrices + struct.pack("<2i4IfQ", 0, 1, 8, 6, 8, 6, 1000, 1)
    seed += np.float32(POSE).tobytes() + struct.pack("<4Q", 0, 0, *map(len, images))
    return Parser("a.sens", [seed + b"".join(images)], frames(folder / "a.sens"))


def record3d_files(folder):
    metadata = {"w": 8, "h": 6, "dw": 8, "dh": 6, "K": CAMERA.matrix.T.ravel().tolist()}
    metadata |= {"poses": [[*QUATERNION, 1, 2, 3]], "frameTimestamps": [0.5]}
    metadata["perFrameIntrinsicCoeffs"] = [[7, 7, 3.5, 2.5]]
    files = {"metadata": json.dumps(metadata).encode(), "rgbd/0.jpg": encoded(COLOR, ".jpg")}
    files["rgbd/0.depth"] = lzfse.compress(DEPTH.tobytes())
    (folder / "rgbd").mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return files


def record3d_metadata(folder):
    return Parser("metadata", [record3d_files(folder)["metadata"]], frames(folder))


def record3d_depth(folder):
    return Parser("rgbd/0.depth", [record3d_files(folder)["rgbd/0.depth"]], frames(folder))


def record3d_archive(folder):
    with zipfile.ZipFile(folder / "a.r3d", "w") as archive:
        for name, content in record3d_files(folder).items():
            archive.writestr(name, content)
    return Parser("a.r3d", [(folder / "a.r3d").read_bytes()], frames(folder / "a.r3d"))


def bag(folder, storage):
    """Whole, and without its index."""
    rvl = bags.compressed("16UC1; compressedDepth rvl", bytes(12) + bags.rvl(STEPS))
    with bags.Bag(folder, storage) as writer:
        writer.put("/depth/camera_info", 1, bags.camera_info(CAMERA, storage == "bag"))
        writer.put("/color/image", 1, bags.raw(COLOR, "rgb8"))
        writer.put("/depth/image_rect", 1, rvl)
        if storage != "bag":
            writer.transform("/tf", 1, "map", "optical", POSE)
    whole = next(folder.rglob(f"*.{storage}")).read_bytes()
    name = f"a.{storage}"
    return Parser(name, [whole, whole[:-20]], frames(folder / name))


def ros1_bag(folder):
    return bag(folder, "bag")


def mcap_bag(folder):
    return bag(folder, "mcap")


def rvl(folder):
    def read():
        data = np.frombuffer((folder / "rvl").read_bytes(), np.uint8)
        message = SimpleNamespace(format="16UC1; compressedDepth rvl", data=data)
        with reading(folder / "rvl", "bag", struct.error):
            return depth_of(message, folder)

    return Parser("rvl", [bytes(12) + bags.rvl(STEPS * (LABELS > 1))], read)


def tum_files(folder):
    save(folder / "rgb/1.png", COLOR)
    save(folder / "depth/1.png", STEPS * 5)
    files = {"rgb.txt": "# timestamp filename\n1.01 rgb/1.png", "depth.txt": "1.0 depth/1.png"}
    rows = numbers([[time, 1, 2, 3, *QUATERNION] for time in (0.9, 1.1)])
    files["groundtruth.txt"] = f"# timestamp tx ty tz qx qy qz qw\n{rows}"
    for name, text in files.items():
        save(folder / name, text)
    return files


def tum_list(folder):
    return Parser("depth.txt", [tum_files(folder)["depth.txt"]], frames(folder, camera=CAMERA))


def tum_trajectory(folder):
    text = tum_files(folder)["groundtruth.txt"]
    return Parser("groundtruth.txt", [text, text.replace(".", ",")], frames(folder, camera=CAMERA))


def redwood_trajectory(folder):
    save(folder / "depth/0.png", STEPS)
    read = frames(folder, camera=CAMERA, depth_unit="mm")
    return Parser("trajectory.log", [f"0 0 1\n{numbers(POSE)}"], read)


def arkit_trajectory(folder):
    save(folder / "lowres_depth/4_1.000.png", STEPS)
    seed = numbers([[time, 0.1, 0.2, time, 1, 2, 3] for time in (0.9, 1.1)])
    return Parser("lowres_wide.traj", [seed], frames(folder, camera=CAMERA))


def stray_odometry(folder):
    save(folder / "depth/000000.png", STEPS)
    save(folder / "camera_matrix.csv", numbers(CAMERA.resize(1920, 1440).matrix))
    row = numbers([[0.5, 0, 1, 2, 3, *QUATERNION, 1600, 1600, 960, 720]])
    seed = f"timestamp, frame, x, y, z, qx, qy, qz, qw, fx, fy, cx, cy\n{row}"
    return Parser("odometry.csv", [seed], frames(folder))


def transforms(folder):
    save(folder / "c/1.png", COLOR)
    save(folder / "d/1.png", STEPS)
    frame = {"file_path": "c/1", "depth_file_path": "d/1.png", "transform_matrix": POSE.tolist()}
    seed = TRANSFORMS | {"distortion_params": [0.1, 0, 0, 0, 0, 0], "frames": [frame]}
    return Parser("transforms.json", [json.dumps(seed)], frames(folder))


def result_json(folder):
    camera = CAMERA.resize(64, 48)
    pw.segment(pw.Frame(depth=corner(camera)[0], camera=camera, pose=POSE)).save(folder / "a")

    def read():
        result = pw.load(folder / "a")
        result.save(folder / "out/a")
        result.export(folder / "out/a", EXPORTS)

    return Parser("a.planes.json", [(folder / "a.planes.json").read_text()], read)


def labelled_frame(folder, name, fields):
    save(folder / "a.depth.npy", DEPTH)
    save(folder / "a.planes.png", LABELS.astype(np.uint16))
    save(folder / "camera.json", json.dumps(FIELDS))
    return Parser(name, [json.dumps(fields)], lambda: open_dataset(folder)[0])


def plane_list(folder):
    planes = [{"id": id, "normal": [0, 0, -1], "offset": 2, "score": 1} for id in (1, 2, 3)]
    return labelled_frame(folder, "a.planes.json", {"model": "mine", "planes": planes})


def masks(folder):
    forms = [[[1, 1, 5, 1, 5, 4]], {"size": [6, 8], "counts": [8, 40]}]
    annotations = [encode_mask(LABELS == 1), *({"segmentation": form} for form in forms)]
    return labelled_frame(folder, "a.masks.json", {"format_version": 1, "annotations": annotations})


PARSERS = {
    make.__name__: make
    for make in (
        *(camera_json, camera_yaml, camera_xml, camera_text, camera_colmap, pfm, pcd, ply, sens),
        *(record3d_metadata, record3d_depth, record3d_archive, ros1_bag, mcap_bag, rvl),
        *(tum_list, tum_trajectory, redwood_trajectory, arkit_trajectory, stray_odometry),
        *(transforms, result_json, plane_list, masks),
    )
}
