"""ROS 1 bags, and ROS 2 bags in SQLite or MCAP, through rosbags."""

import re
import struct
import weakref
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import naming, reading
from planewise.io.cameras.calibration import Calibration
from planewise.io.cameras.documents import ros_camera
from planewise.io.depth.stored import StoredDepth
from planewise.io.entries import Entry
from planewise.io.folders import listed
from planewise.io.layouts import ros_images
from planewise.io.layouts.cursor import Cursor
from planewise.io.layouts.listing import BAGS, PAIRED_SECONDS, Listing, leftovers, nearest_pairs
from planewise.io.options import ReadOptions

_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_INFRARED = re.compile(r"infra|(^|[/_])ir([/_\d]|$)|confidence", re.IGNORECASE)


def find_bag_folder(folder: Path, options: ReadOptions) -> Listing:
    is_bag = (folder / "metadata.yaml").is_file() and listed(folder, (*BAGS, ".zstd"))
    return open_bag(folder, options) if is_bag else Listing("ROS bag", [])


class _Bag:
    def __init__(self, path: Path) -> None:
        with needs_extra("recordings", f"{path}: reading it"):
            from rosbags.highlevel import AnyReader
            from rosbags.typesys import Stores, get_typestore

        self.path = path
        with self.guarded():
            self.reader = AnyReader([path], default_typestore=get_typestore(Stores.LATEST))
            self.reader.open()
        weakref.finalize(self, self.reader.close)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        # Its storage back ends and decompressors each have errors of their own.
        with reading(
            self.path / "metadata.yaml" if self.path.is_dir() else self.path, "ROS bag", Exception
        ):
            yield

    def messages(
        self, topics: list[str], start: int | None = None
    ) -> Iterator[tuple[Any, int, bytes]]:
        connections = [each for each in self.reader.connections if each.topic in topics]
        with self.guarded():
            yield from self.reader.messages(connections, start)

    def first_messages(self, *types: str) -> dict[str, Any]:
        topics = sorted({each.topic for each in self.reader.connections if each.msgtype in types})
        firsts = ((topic, next(self.messages([topic]), None)) for topic in topics)
        with self.guarded():
            return {
                t: self.reader.deserialize(first[2], first[0].msgtype)
                for t, first in firsts
                if first
            }

    def stamp(self, data: bytes, logged: int) -> float:
        """The header's time, which follows ROS 1's counter or CDR's four bytes of flags."""
        order = ">" if self.reader.is2 and data[1] == 0 else "<"
        seconds, nanoseconds = struct.unpack_from(f"{order}II", data, 4)
        return seconds + nanoseconds / 1e9 or logged / 1e9


def open_bag(path: Path, options: ReadOptions) -> Listing:
    bag = _Bag(path)
    notes = []
    images = bag.first_messages(*_IMAGES)
    infos = bag.first_messages("sensor_msgs/msg/CameraInfo")
    deep = [
        topic
        for topic, message in images.items()
        if ros_images.is_depth(message) or "depth" in topic.lower().rsplit("_to_", 1)[0]
    ]
    color = _choose(
        path, [t for t in images if t not in deep], options.color_topic, "color", images
    )
    depth = (
        None
        if options.ignore_depth and color
        else _choose(path, deep, options.depth_topic, "depth", images)
    )
    if color is None and depth is None:
        raise PlanewiseError(
            f"{path}: has no image topic; record the depth image and its camera_info"
        )
    cameras = {t: _camera(path, t, infos) for t in (color, depth) if t and options.camera is None}
    if (
        color
        and depth
        and not _registered(images[color], images[depth], cameras.get(color), cameras.get(depth))
    ):
        notes.append(f"{path}: {color} is not registered to {depth}, so the depth alone is used")
        color = None
    camera = cameras.get(depth or "") or cameras.get(color or "")

    topics = [topic for topic in (color, depth) if topic]
    logged = list[int]()
    places: dict[str | None, list[int]] = {color: [], depth: []}
    stamps: dict[str | None, list[float]] = {color: [], depth: []}
    with bag.guarded():
        for connection, time, data in bag.messages(topics):
            places[connection.topic].append(len(logged))
            stamps[connection.topic].append(bag.stamp(data, time))
            logged.append(time)

    def start(index: int) -> Iterator[tuple[int, Any]]:
        return enumerate(bag.messages(topics, logged[index]), bisect_left(logged, logged[index]))

    cursor = Cursor(path, start, keep=8, far=30)

    def message(index: int) -> Any:
        connection, _, data = cursor(index)
        return bag.reader.deserialize(data, connection.msgtype)

    def read_color(index: int) -> np.ndarray:
        with bag.guarded():
            return ros_images.color_of(message(index), path)

    def read_depth(index: int) -> StoredDepth:
        with bag.guarded():
            return ros_images.depth_of(message(index), path)

    pairs = {index: index for index in range(len(logged))}
    if color and depth:
        pairs = nearest_pairs(stamps[color], stamps[depth], PAIRED_SECONDS)
        notes += leftovers(path, len(stamps[color]), len(stamps[depth]), len(pairs))
    entries = [
        Entry(
            f"{path.resolve().stem}_{number:06d}",
            partial(read_color, places[color][first]) if color else None,
            partial(read_depth, places[depth][second]) if depth else None,
            camera,
            timestamp=stamps[color or depth][first],
            container=path,
        )
        for number, (first, second) in enumerate(pairs.items())
    ]
    return Listing(f"ROS bag ({', '.join(topics)})", entries, notes)


def _choose(
    path: Path, topics: list[str], wanted: str | None, kind: str, images: dict[str, Any]
) -> str | None:
    if wanted is not None and wanted not in images:
        raise PlanewiseError(f"{path}: has no image topic {wanted}; use one of {', '.join(images)}")
    likely = [wanted] if wanted else [topic for topic in topics if not _INFRARED.search(topic)]
    if len(likely) > 1:
        raise PlanewiseError(
            f"{path}: has several {kind} topics; pass --{kind}-topic with one of "
            f"{', '.join(likely)}"
        )
    return likely[0] if likely else None


def _camera(path: Path, topic: str, infos: dict[str, Any]) -> Calibration | None:
    """From the CameraInfo in the topic's own namespace."""
    own = [name for name in infos if topic.startswith(re.sub(r"(info/)?[^/]*$", "", name))]
    if not own:
        return None
    name = max(own, key=lambda name: name.count("/"))
    fields = {key.lower(): value for key, value in asdict(infos[name]).items()}
    with naming(path):
        found = ros_camera(fields, rectified="rect" in topic)
    return replace(found, origin=f"topic {name}")


def _registered(
    color: Any, depth: Any, first: Calibration | None, second: Calibration | None
) -> bool:
    """Whether both images are of one optical frame, or one lens."""
    frames = color.header.frame_id.lstrip("/"), depth.header.frame_id.lstrip("/")
    if first is None or second is None:
        return frames[0] == frames[1] or not all(frames)
    lens = first.camera()
    other = second.camera()
    return np.allclose(
        lens.resize(other.width, other.height).matrix, other.matrix, atol=0.01 * other.fx
    )
