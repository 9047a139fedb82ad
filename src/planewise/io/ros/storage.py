"""A bag's messages, through its index where rosbags can open that, and else by scanning."""

import struct
import weakref
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from planewise.core.files import reading
from planewise.io.folders import listed
from planewise.io.ros.scanning import Message, scan

IMAGE = "sensor_msgs/msg/Image"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
ROS2_STORAGE = (".db3", ".mcap")
_SAME_LAYOUT = {"tf/msg/tfMessage": TRANSFORMS}
_REALSENSE_TAIL = 4  # bytes that its SDK adds to each ROS 1 image


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_cut_short = False
        self._reader: Any = None
        self._firsts: dict[str, Message] = {}
        with self.guarded():
            try:
                self._reader = self._open_index()
                kinds = {each.topic: each.msgtype for each in self._reader.connections}
            except Exception:
                for message in self._scan():
                    self._firsts.setdefault(message.topic, message)
                if not self._firsts:
                    raise
                kinds = {topic: message.kind for topic, message in self._firsts.items()}
        self.kinds: dict[str, str] = {t: _SAME_LAYOUT.get(k, k) for t, k in sorted(kinds.items())}

    @property
    def is_indexed(self) -> bool:
        """Whether `messages` are in the order of their times, and can start at any."""
        return self._reader is not None

    def guarded(self) -> AbstractContextManager[None]:
        # The storage back ends and decompressors each have errors of their own.
        return reading(self.path, "ROS bag", Exception, folder=True)

    def topics(self, *kinds: str) -> list[str]:
        return [topic for topic, kind in self.kinds.items() if kind in kinds]

    def messages(self, topics: Collection[str], start: int | None = None) -> Iterator[Message]:
        with self.guarded():
            if self._reader is None:
                yield from (message for message in self._scan() if message.topic in topics)
                return
            is_ros1 = isinstance(self._reader, rosbag1.Reader)
            connections = [each for each in self._reader.connections if each.topic in topics]
            for each, logged, data in self._reader.messages(connections, start):
                yield Message(each.topic, each.msgtype, logged, data, is_ros1)

    def first_messages(self, *kinds: str) -> dict[str, Any]:
        """Decoded, for each topic of these kinds that has any."""
        firsts = (
            self._firsts.get(topic) or next(self.messages([topic]), None)
            for topic in self.topics(*kinds)
        )
        return {first.topic: self.decode(first) for first in firsts if first}

    def decode(self, message: Message) -> Any:
        """By the standard definitions, so that no other type in the bag can be in the way."""
        kind = self.kinds[message.topic]
        with self.guarded():
            if not message.is_ros1:
                return _types(Stores.LATEST).deserialize_cdr(message.data, kind)
            try:
                return _types(Stores.ROS1_NOETIC).deserialize_ros1(message.data, kind)
            except SerdeError:
                if kind != IMAGE:
                    raise
                standard = memoryview(message.data)[:-_REALSENSE_TAIL]
                return _types(Stores.ROS1_NOETIC).deserialize_ros1(standard, kind)

    def _open_index(self) -> Any:
        is_ros2 = self.path.is_dir() or self.path.suffix.lower() in ROS2_STORAGE
        reader = rosbag2.Reader(self.path) if is_ros2 else rosbag1.Reader(self.path)
        reader.open()
        weakref.finalize(self, _close, reader)
        return reader

    def _scan(self) -> Iterator[Message]:
        for path in listed(self.path, ROS2_STORAGE) if self.path.is_dir() else [self.path]:
            try:
                yield from scan(path)
            except EOFError:
                self.is_cut_short = True


def _close(reader: Any) -> None:
    with suppress(Exception):  # SQLite refuses amid a query, and then closes when it is freed
        reader.close()


def stamp_of(message: Message) -> float:
    """Seconds in its header, which follows ROS 1's counter or CDR's four bytes of flags."""
    order = ">" if not message.is_ros1 and message.data[1] == 0 else "<"
    seconds, nanoseconds = struct.unpack_from(f"{order}II", message.data, 4)
    return seconds + nanoseconds / 1e9 or message.logged / 1e9


@cache
def _types(store: Stores) -> Any:
    types = get_typestore(store)
    if TRANSFORMS not in types.fielddefs:
        types.register({TRANSFORMS: get_typestore(Stores.LATEST).fielddefs[TRANSFORMS]})
    return types
