"""Reading a bag from its start, without the index that a recording which was cut short lacks.

Each scanner raises `EOFError` where its file breaks off.
"""

import bz2
import io
import sqlite3
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAX_RECORD_BYTES = 256 * 2**20
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"bz2": bz2.open,
    b"lz4": lz4.frame.open,
    b"zstd": zstd.open,
}
_ROS1_MAGIC = b"#ROSBAG V2.0\n"
_ROS1_MESSAGE = b"\x02"
_ROS1_CHUNK = b"\x05"
_ROS1_CONNECTION = b"\x07"
_MCAP_MAGIC = b"\x89MCAP0\r\n"
_MCAP_SCHEMA = 3
_MCAP_CHANNEL = 4
_MCAP_MESSAGE = 5
_MCAP_CHUNK = 6
_MCAP_DATA_END = 15


class Message(NamedTuple):
    topic: str
    kind: str  # such as sensor_msgs/msg/Image
    logged: int  # nanoseconds
    data: bytes
    is_ros1: bool


Channels = dict[Any, tuple[str, str, bool]]  # topic, kind and `is_ros1`, by a file's own ids


def scan(path: Path) -> Iterator[Message]:
    """The messages of one storage file, in the order in which they were written."""
    with path.open("rb") as file:
        magic = file.peek(16)
        if magic.startswith(_ROS1_MAGIC):
            file.seek(len(_ROS1_MAGIC))
            yield from _ros1_messages(file, {})
        elif magic.startswith(_MCAP_MAGIC):
            file.seek(len(_MCAP_MAGIC))
            yield from _mcap_messages(file, {}, {})
        else:
            yield from _sqlite_messages(path)


def _take(file: IO[bytes], size: int) -> bytes:
    content = file.read(size) if size <= _MAX_RECORD_BYTES else b""
    if len(content) < size:
        raise EOFError
    return content


def _number(file: IO[bytes], size: int) -> int:
    return int.from_bytes(_take(file, size), "little")


def _sized(file: IO[bytes]) -> bytes:
    return _take(file, _number(file, 4))


def _unpacked(file: IO[bytes], size: int, compression: bytes) -> Any:
    """A stream of the next `size` bytes, which ends early if they do."""
    return _OPENERS[compression](io.BytesIO(file.read(min(size, _MAX_RECORD_BYTES))))


def _kind(name: bytes) -> str:
    """ROS 1 leaves out the `msg`."""
    package, *_, message = name.decode().split("/")
    return f"{package}/msg/{message}"


def _ros1_fields(content: bytes) -> dict[bytes, bytes]:
    stream = io.BytesIO(content)
    fields = {}
    while stream.tell() < len(content):
        name, _, value = _sized(stream).partition(b"=")
        fields[name] = value
    return fields


def _ros1_messages(file: Any, channels: Channels, in_chunk: bool = False) -> Iterator[Message]:
    while file.peek(1):
        header = _ros1_fields(_sized(file))
        operation = header.get(b"op")
        if operation is None:  # zeros, where the disk kept a file's length and not its content
            raise EOFError
        if operation == _ROS1_CHUNK and not in_chunk:
            # The records of a plain chunk follow at once. An open chunk states no size.
            size = _number(file, 4) or _MAX_RECORD_BYTES
            if header[b"compression"] != b"none":
                chunk = _unpacked(file, size, header[b"compression"])
                yield from _ros1_messages(chunk, channels, in_chunk=True)
            continue
        data = _sized(file)
        if operation == _ROS1_CONNECTION:
            kind = _kind(_ros1_fields(data)[b"type"])
            channels[header[b"conn"]] = (header[b"topic"].decode(), kind, True)
        elif operation == _ROS1_MESSAGE:
            topic, kind, _ = channels[header[b"conn"]]
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield Message(topic, kind, seconds * 10**9 + nanoseconds, data, True)


def _mcap_messages(
    file: Any, schemas: dict[int, bytes], channels: Channels, in_chunk: bool = False
) -> Iterator[Message]:
    while not in_chunk or file.peek(1):
        operation = _number(file, 1)
        size = _number(file, 8)
        if operation == _MCAP_DATA_END:
            return
        if operation == 0:
            raise EOFError
        if operation == _MCAP_CHUNK and not in_chunk:
            _take(file, 28)  # its times, size and checksum
            compression = _sized(file)
            size = _number(file, 8)
            if compression:  # or else its records follow at once
                chunk = _unpacked(file, size, compression)
                yield from _mcap_messages(chunk, schemas, channels, in_chunk=True)
            continue
        record = io.BytesIO(_take(file, size))
        if operation == _MCAP_SCHEMA:
            number = _number(record, 2)
            schemas[number] = _sized(record)
        elif operation == _MCAP_CHANNEL:
            number = _number(record, 2)
            name = schemas.get(_number(record, 2), b"")
            topic = _sized(record).decode()
            channels[number] = (
                topic,
                _kind(name) if b"/" in name else "",
                _sized(record) == b"ros1",
            )
        elif operation == _MCAP_MESSAGE:
            number, _, logged, _ = struct.unpack("<HIQQ", _take(record, 22))
            topic, kind, is_ros1 = channels[number]
            yield Message(topic, kind, logged, record.read(), is_ros1)


def _sqlite_messages(path: Path) -> Iterator[Message]:
    address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
    with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
        database.execute("PRAGMA writable_schema = ON")  # opens a file shorter than it claims
        listed = database.execute("SELECT id, name, type FROM topics")
        topics = {number: (name, kind) for number, name, kind in listed}
        try:
            for number, logged, data in database.execute(
                "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
            ):
                topic, kind = topics[number]
                yield Message(topic, kind, logged, data, False)
        except (sqlite3.DatabaseError, KeyError) as error:
            raise EOFError from error
