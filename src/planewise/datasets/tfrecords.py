"""Random access to TensorFlow's record files, without TensorFlow."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError, needs_extra
from planewise.core.files import reading
from planewise.datasets.parts import MAX_ARRAY_BYTES

_HEADER = struct.Struct("<Q4s")  # the length and its checksum; the record's follows the record
_CHECKSUM = 4


def record_offsets(path: Path) -> Iterator[int]:
    with reading(path, "tfrecords file", struct.error), path.open("rb") as file:
        offset = 0
        size = path.stat().st_size
        while offset < size:
            file.seek(offset)
            length, _ = _HEADER.unpack(file.read(_HEADER.size))
            end = offset + _HEADER.size + length + _CHECKSUM
            if end > size or not 0 < length <= MAX_ARRAY_BYTES:
                raise ValueError(f"the record at byte {offset} claims {length} bytes")
            yield offset
            offset = end


def read_record(path: Path, offset: int, keys: Sequence[str]) -> list[np.ndarray]:
    """Flat arrays of one record's features. Bytes come as uint8."""
    with needs_extra("datasets", f"{path}: reading it"):
        from google.protobuf.message import DecodeError
        from tfrecord import TFRecordWriter, example_pb2

    with reading(path, "tfrecords file", DecodeError, IndexError), path.open("rb") as file:
        file.seek(offset)
        record = file.read(_HEADER.unpack(file.read(_HEADER.size))[0])
        if file.read(_CHECKSUM) != TFRecordWriter.masked_crc(record):
            raise ValueError(f"the record at byte {offset} fails its checksum")
        features = example_pb2.Example.FromString(record).features.feature
        arrays = []
        for key in keys:
            kind = features[key].WhichOneof("kind")
            if kind is None:
                raise PlanewiseError(f"{path}: a record lacks {key}; expected {', '.join(keys)}")
            values = getattr(features[key], kind).value
            raw = kind == "bytes_list"
            arrays.append(np.frombuffer(values[0], np.uint8) if raw else np.array(values))
        return arrays
