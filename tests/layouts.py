"""One scene, written in each benchmark's layout as its publishers describe it."""

import json

import cv2
import h5py
import numpy as np
from pycocotools import mask as coco
from scenes import CORNER, ball, corner
from scipy.io import savemat
from tfrecord import TFRecordWriter

import planewise as pw
from planewise.synth.frames import render_frame

CAMERA = pw.Camera(width=640, height=480, fx=577.0, fy=580.0, cx=318.0, cy=242.0)
NYU = pw.Camera(width=640, height=480, fx=518.858, fy=519.470, cx=325.582, cy=253.736)
COLORS = np.array([(90, 90, 90), (220, 30, 10), (10, 200, 60), (20, 40, 230)], np.uint8)
NORMALS, OFFSETS = (np.array(part) for part in zip(*CORNER, strict=True))
POINTS = -NORMALS * OFFSETS[:, None]  # n·d, in our axes
POSE = np.eye(4)
POSE[:3, :3] = cv2.Rodrigues(np.array([0.4, -0.9, 0.3]))[0]
POSE[:3, 3] = (4.0, -1.0, 2.5)


def scene(camera):
    """RGB, metres and labels of three planes and a ball."""
    depth, labels = corner(camera)
    round_thing = ball(camera, np.array([0.3, 0.1, 1.5]), 0.15)
    labels[round_thing < depth] = 0
    return COLORS[labels], np.minimum(depth, round_thing).astype(np.float32), labels


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif path.suffix == ".npy":
        np.save(path, content)
    else:
        cv2.imwrite(str(path), content[..., ::-1] if content.ndim == 3 else content)


def steps(depth, per_metre):
    return np.round(depth * per_metre).astype(np.uint16)


def numbers(matrix):
    return "\n".join(" ".join(map(str, row)) for row in matrix)


def four_by_four(camera):
    matrix = np.eye(4)
    matrix[:3, :3] = camera.matrix
    return matrix


def scannet_color(color):
    return cv2.resize(color, (1296, 968), interpolation=cv2.INTER_NEAREST)


def planenet_arrays():
    color, depth, labels = scene(CAMERA.resize(256, 192))
    plane = np.zeros((20, 3), np.float32)
    info = np.zeros(20, np.float32)
    plane[:3] = POINTS[:, [0, 2, 1]] * [1, 1, -1]
    info[[0, 2, 5, 6, 16, 17, 18]] = CAMERA.fx, CAMERA.cx, CAMERA.fy, CAMERA.cy, 640, 480, 1000
    return {
        "image": color[..., ::-1],
        "depth": depth[..., None],
        "segmentation": np.where(labels, labels - 1, 20).astype(np.uint8)[..., None],
        "plane": plane,
        "num_planes": np.array([3], np.int32),
        "info": info,
    }


def planenet_npz(folder):
    save(folder / "val.txt", "0.npz\n")
    (folder / "val").mkdir()
    np.savez(folder / "val/0.npz", **planenet_arrays(), image_path=np.array([b"x", None]))


def planenet_tfrecords(folder):
    arrays = planenet_arrays()
    writer = TFRecordWriter(str(folder / "planes_scannet_val.tfrecords"))
    raw = {f"{key}_raw": (arrays[key].tobytes(), "byte") for key in ("image", "segmentation")}
    floats = {key: (arrays[key].ravel().tolist(), "float") for key in ("plane", "depth", "info")}
    writer.write({**raw, **floats, "num_planes": ([3], "int")})
    writer.close()


def planercnn(folder):
    color, depth, labels = scene(CAMERA)
    root = folder / "scans/scene0001_00"
    scannet_frame(root, 7, CAMERA, scannet_color(color), depth, labels, NORMALS, OFFSETS)


def scannet_frame(root, index, camera, color, depth, labels, normals, offsets):
    """In PlaneRCNN's layout. Four planes of the scene that it does not show come first."""
    values = {"fx": camera.fx, "fy": camera.fy, "mx": camera.cx, "my": camera.cy}
    lines = [f"{key}_depth = {value}" for key, value in values.items()]
    save(root / f"{root.name}.txt", "\n".join(["fx_color = 1170", "sceneType = Office", *lines]))
    save(root / f"frames/color/{index}.jpg", color)
    save(root / f"frames/depth/{index}.png", steps(depth, 1000))
    save(root / f"frames/pose/{index}.txt", numbers(POSE))
    on_planes = -normals * offsets[:, None] @ POSE[:3, :3].T + POSE[:3, 3]
    normals = normals @ POSE[:3, :3].T
    world = normals * np.sum(normals * on_planes, axis=1, keepdims=True)
    save(root / "annotation/planes.npy", np.vstack([np.ones((4, 3)), world]))
    save(root / "annotation/plane_info.npy", np.array([{"never": "read"}]))
    codes = np.where(labels, (labels.astype(int) + 4) * 100, 0xFFFFFF)
    codes[:240][labels[:240] == 0] = 0
    rgb = np.dstack([codes >> 16, codes >> 8 & 255, codes & 255]).astype(np.uint8)
    save(root / f"annotation/segmentation/{index}.png", rgb)


def rendered_scannet(folder, scenes=4, frames=3, **lists):
    """Rendered rooms in PlaneRCNN's layout. In scene N, only frame N % `frames` is sharp.
    `lists` gives the numbers of each split's scenes."""
    for number in range(scenes):
        frame, truth = render_frame(5, number, (160, 120), sensor="structured-light")
        normals, offsets = truth.equations[1:, :3], truth.equations[1:, 3]
        for index in range(frames):
            color = frame.color if index == number % frames else cv2.blur(frame.color, (5, 5))
            parts = (color, frame.depth, truth.labels, normals, offsets)
            scannet_frame(folder / f"scans/scene000{number}_00", index, frame.camera, *parts)
    for split, own in lists.items():
        save(folder / f"scannetv1_{split}.txt", "".join(f"scene000{n}_00\n" for n in own))
    return folder


def coco_file(name, labels):
    annotations = []
    for label in (1, 2, 3):
        runs = coco.encode(np.asfortranarray(labels == label, np.uint8))
        annotations.append(
            {
                "image_id": 5,
                "category_id": 1,
                "segmentation": runs | {"counts": runs["counts"].decode()},
                "plane_paras": [*-NORMALS[label - 1], OFFSETS[label - 1]],
            }
        )
    return {"images": [{"id": 5, "file_name": name}], "annotations": annotations}


def planerecnet(folder):
    color, depth, labels = scene(CAMERA)
    root = folder / "scene0001_00/frame"
    save(root / "color/7.jpg", color)
    save(root / "depth/7.png", steps(depth, 1000))
    matrix = " ".join(map(str, four_by_four(CAMERA).ravel()))
    save(root / "intrinsic/scene0001_00.txt", "m_x = 1\n" * 9 + f"m_depthIntrinsic = {matrix} \n")
    save(
        folder / "scannet_val.json", json.dumps(coco_file("scene0001_00/frame/color/7.jpg", labels))
    )


def nyu_source(folder):
    color, depth, _ = scene(NYU)
    with h5py.File(folder / "nyu_depth_v2_labeled.mat", "w") as file:
        file["images"] = np.stack([0 * color, color]).transpose(0, 3, 2, 1)
        file["depths"] = np.stack([0 * depth + 1, depth]).transpose(0, 2, 1)
    savemat(folder / "splits.mat", {"testNdxs": [[2]], "trainNdxs": [[1]]})


def nyu_planes(
    folder,
    picture="nyu_depth_v2_plane_gt/plane_instance_2.png",
    arrays="nyu_depth_v2_plane_gt/plane_instance_2.npz",
):
    nyu_source(folder)
    color, _, labels = (
        cv2.resize(image[44:471, 40:601].astype(np.float32), (256, 192), interpolation=6)
        for image in scene(NYU)
    )
    save(folder / picture, np.pad(color.astype(np.uint8), ((0, 192), (0, 256), (0, 0))))
    planes = -NORMALS / OFFSETS[:, None]
    np.savez(folder / arrays, plane_instance=labels.astype(int), plane_param=planes)


def nyu_planes_renumbered(folder):
    nyu_planes(folder, "0.png", "plane_instance_1.npz")


def planesam_npy(folder):
    save(folder / "val/0.npy", np.dstack(scene(CAMERA)).astype(np.float32))


def planesam_2d3ds(folder):
    color, depth, labels = scene(CAMERA)
    save(folder / "images_val/camera_a_rgb.jpg", color)
    save(folder / "depths_val/camera_a_depth.png", np.where(labels, steps(depth, 512), 65535))
    stored = coco_file("camera_a_rgb.jpg", labels)
    earlier = {"image_id": 5, "segmentation": [[0, 460, 30, 460, 30, 479]]}  # overwritten
    stored["annotations"].insert(0, earlier)
    save(folder / "s2d3ds_val.json", json.dumps(stored))


def raw_scannet(folder):
    color, depth, _ = scene(CAMERA)
    root = folder / "scene0001_00"
    save(root / "color/0.jpg", scannet_color(color))
    save(root / "depth/0.png", steps(depth, 1000))
    save(root / "pose/0.txt", numbers(np.full((4, 4), -np.inf)))
    save(root / "intrinsic/intrinsic_depth.txt", numbers(four_by_four(CAMERA)))


def raw_sun_rgbd(folder):
    color, depth, _ = scene(CAMERA)
    root = folder / "kv1/NYUdata/NYU0001"
    millimetres = steps(depth, 1000)
    save(root / "image/NYU0001.jpg", color)
    save(root / "depth/NYU0001.png", millimetres << 3 | millimetres >> 13)
    save(root / "intrinsics.txt", numbers(CAMERA.matrix.reshape(1, 9)))


def raw_2d3ds(folder):
    color, depth, labels = scene(CAMERA)
    root = folder / "area_1/data"
    name = "camera_a_office_1_frame_0_domain"
    save(root / f"rgb/{name}_rgb.png", color)
    save(root / f"depth/{name}_depth.png", np.where(labels, steps(depth, 512), 65535))
    save(root / f"pose/{name}_pose.json", json.dumps({"camera_k_matrix": CAMERA.matrix.tolist()}))
