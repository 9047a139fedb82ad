"""The same frame in ROS bags, written by rosbags."""

import struct
from itertools import groupby

import numpy as np
from formats import clean, encoded, millimetres
from layouts import four_by_four
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation


def rvl(depth):
    """Wilson's "Fast Lossless Depth Image Compression" (2017)."""
    numbers = [] if depth.flat[0] == 0 else [0]
    previous = 0
    for measured, run in groupby(depth.ravel().tolist(), bool):
        run = list(run)
        numbers.append(len(run))
        for value in run if measured else ():
            delta = value - previous
            previous = value
            numbers.append(delta << 1 ^ delta >> 31)
    nibbles = ""
    for number in numbers + [0] * int(depth.flat[-1] == 0):
        while number > 7:
            nibbles = nibbles + f"{number & 7 | 8:x}"
            number = number >> 3
        nibbles += f"{number:x}"
    words = np.frombuffer(bytes.fromhex(nibbles + "0" * (-len(nibbles) % 8)), ">u4")
    return struct.pack("<II", *depth.shape[::-1]) + words.astype("<u4").tobytes()


def raw(image, encoding, big_endian=False):
    rows = image.astype(image.dtype.newbyteorder(">" if big_endian else "<")).reshape(
        len(image), -1
    )
    padded = np.pad(rows.view(np.uint8), ((0, 0), (0, 8)))
    fields = {"height": image.shape[0], "width": image.shape[1], "encoding": encoding}
    return "Image", fields | {
        "is_bigendian": big_endian,
        "step": padded.shape[1],
        "data": padded.ravel(),
    }


def compressed(kind, data):
    return "CompressedImage", {"format": kind, "data": np.frombuffer(data, np.uint8)}


def depth_message(kind):
    header = struct.pack("<iff", 0, 0, 0)
    depth = clean().depth
    if kind == "inverse":  # as image_transport quantises floats
        a = 10_100.0
        b = 1 - 10_100.0 / 10
        data = struct.pack("<iff", 0, a, b) + encoded(
            np.round(a / depth + b).astype(np.uint16), ".png"
        )
        return compressed("32FC1; compressedDepth png", data)
    return {
        "16UC1": lambda: raw(millimetres(), "16UC1", big_endian=True),
        "mono16": lambda: raw(millimetres(), "mono16"),
        "32FC1": lambda: raw(depth, "32FC1"),
        "png": lambda: compressed(
            "16UC1; compressedDepth", header + encoded(millimetres(), ".png")
        ),
        "rvl": lambda: compressed("16UC1; compressedDepth rvl", header + rvl(millimetres())),
        "tiff": lambda: compressed("32FC1; tiff compressed ", encoded(depth, ".tiff")),
        "jpeg": lambda: compressed("16UC1; jpeg compressed mono8", encoded(clean().color, ".jpg")),
    }[kind]()


def camera_info(camera, ros1):
    """The raw image's K differs from the rectified one's P."""
    matrices = {"d": np.array([0.1, 0, 0, 0, 0]), "k": camera.matrix.ravel() * [1.1, *[1] * 8]}
    matrices |= {"r": np.eye(3).ravel(), "p": four_by_four(camera)[:3].ravel()}
    fields = {"height": camera.height, "width": camera.width, "distortion_model": "plumb_bob"}
    fields |= {key.upper() if ros1 else key: value for key, value in matrices.items()}
    return "CameraInfo", fields | {"binning_x": 0, "binning_y": 0}


def lens(camera):
    """A ROS 2 CameraInfo of a lens without distortion."""
    kind, fields = camera_info(camera, ros1=False)
    return kind, fields | {"d": np.zeros(5), "k": camera.matrix.ravel()}


class Bag:
    """Writes transforms, and sensor_msgs that are given as their kind and their fields."""

    def __init__(self, folder, storage="db3", compression=None):
        self.ros1 = storage == "bag"
        self.store = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.LATEST)
        self.path = folder / ("walk.bag" if self.ros1 else "walk")
        self.connections = {}
        if self.ros1:
            self.writer = rosbag1.Writer(self.path)
            if compression:
                self.writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
            return
        plugin = rosbag2.StoragePlugin["MCAP" if storage == "mcap" else "SQLITE3"]
        self.writer = rosbag2.Writer(self.path, version=9, storage_plugin=plugin)
        if compression:
            modes = (rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat[compression])
            self.writer.set_compression(*modes)

    def __enter__(self):
        self.writer.open()
        return self

    def __exit__(self, *failure):
        self.writer.close()

    def make(self, kind, *values, **fields):
        package, name = kind.split("/")
        return self.store.types[f"{package}/msg/{name}"](*values, **fields)

    def header(self, time, frame):
        stamp = self.make("builtin_interfaces/Time", *divmod(round(time * 1e9), 10**9))
        return self.make("std_msgs/Header", *[0] * self.ros1, stamp, frame)

    def write(self, topic, message, logged):
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        serialize = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        self.writer.write(self.connections[topic], round(logged * 1e9), serialize(message, kind))

    def put(self, topic, time, content, frame="optical", delay=0):
        kind, fields = content
        if kind == "CameraInfo":
            fields = {"roi": self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)} | fields
        message = self.make(f"sensor_msgs/{kind}", header=self.header(time, frame), **fields)
        self.write(topic, message, time + delay)

    def transform(self, topic, time, parent, child, pose):
        move = self.make("geometry_msgs/Vector3", *pose[:3, 3])
        turn = self.make("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
        step = self.make("geometry_msgs/Transform", move, turn)
        stamped = self.make(
            "geometry_msgs/TransformStamped", self.header(time, parent), child, step
        )
        self.write(topic, self.make("tf2_msgs/TFMessage", [stamped]), time)


def write_bag(
    folder, storage="bag", depth="16UC1", count=3, color_camera=None, extra=None, compression=None
):
    """Depth is logged late and one frame early, so only the headers pair the images rightly."""
    ros1 = storage == "bag"
    color = clean().color
    topics = {
        "/camera/color/image_rect": raw(color[..., ::-1], "bgr8")
        if depth in ("16UC1", "32FC1")
        else compressed("rgb8; jpeg compressed bgr8", encoded(color, ".jpg")),
        "/camera/color/camera_info": camera_info(color_camera or clean().camera, ros1),
        "/camera/depth/image_rect_raw": depth_message(depth),
        "/camera/depth/camera_info": camera_info(clean().camera, ros1),
        "/camera/infra1/image_rect_raw": raw(color[..., 0], "mono8"),
        **(extra or {}),
    }
    with Bag(folder, storage, compression) as bag:
        for index in range(count):
            for topic, content in topics.items():
                late = "/depth/" in topic
                for second in range(10 + index - (late and index == 0), 11 + index):
                    bag.put(topic, second + 0.005 * late, content, delay=0.9 * late)
    return bag.path
