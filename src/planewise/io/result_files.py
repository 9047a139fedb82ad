"""The files of a stored result, and the rules for replacing them."""

import re
import struct
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.core.frame import SATURATED, Source
from planewise.core.segmentation import PlaneData, SegmentationData
from planewise.io.files import (
    AnyPath,
    check_not_input,
    check_version,
    read_json,
    reading,
    write_atomically,
    write_json,
)
from planewise.io.images import encode_image, open_image, read_labels

FORMAT_VERSION = 1
_SIGNATURE = "planewise result"  # a PNG text chunk that holds the checksum of the pixels
_PNG_HEADER = 33  # bytes


def write(
    result: SegmentationData, fields: dict[str, Any], overlay: np.ndarray | None, path: AnyPath
) -> None:
    labels_path, json_path, overlay_path, depth_path = _paths(path)
    _check_replaceable(path, result.source.files)
    _write_signed(labels_path, result.labels)
    if result.depth is None:
        depth_path.unlink(missing_ok=True)  # an earlier result's
    else:
        _write_signed(depth_path, np.round(result.depth * 1000).clip(1, SATURATED - 1))
    if overlay is not None:
        write_atomically(overlay_path, encode_image(overlay, "JPEG"))
    write_json(json_path, fields)  # last, so that it marks a finished result


def read(path: AnyPath) -> tuple[dict[str, Any], dict[str, Any]]:
    """A result's fields, and what its `Scene` was found to be, if the file says."""
    labels_path, json_path, _, depth_path = _paths(path)
    with reading(json_path, "planewise result", KeyError, TypeError):
        stored = read_json(json_path, "planewise result")
        check_version(json_path, stored["format_version"], FORMAT_VERSION)
        labels, planes, known = read_labels(labels_path), list(map(_plane, stored["planes"])), {}
        fields = {
            "labels": labels,
            "planes": planes,
            "camera": Camera(**stored["camera"]),
            "model": stored["model"],
            "scale": stored["scale"],
            "depth": read_labels(depth_path).astype(np.float32) / 1000
            if depth_path.is_file()
            else None,
            "source": Source(
                stored["camera_source"], stored["depth_unit"], stored["depth_unit_source"]
            ),
        }
        if "gravity" in stored:
            gravity = stored["gravity"] and np.array(stored["gravity"], float).reshape(3)
            known = {
                "gravity": gravity,
                "given_gravity": gravity if stored["gravity_source"] == "frame" else None,
            }
            for name, key in (("kinds", "class"), ("orientations", "orientation")):
                known[name] = {plane["id"]: str(plane[key]) for plane in stored["planes"]}
    areas = np.bincount(labels.ravel())
    counted = {int(label): areas[label] for label in np.flatnonzero(areas) if label}
    if counted != {plane.id: plane.pixels for plane in planes}:
        raise PlanewiseError(
            f"{labels_path}: does not match {json_path.name}; segment the frame again"
        )
    return fields, known


def is_finished(path: AnyPath) -> bool:
    """Whether a whole result is stored as `path`."""
    labels_path, _, overlay_path, _ = _paths(path)
    try:
        return overlay_path.exists() and _is_result(labels_path) and bool(read(path))
    except PlanewiseError:
        return False


def _check_replaceable(path: AnyPath, inputs: Collection[Path]) -> None:
    """Raise unless saving a result as `path` would replace only an earlier result."""
    labels_path, json_path, _, depth_path = targets = _paths(path)
    for target in targets:
        check_not_input(target, inputs)
    if depth_path.exists() and not _is_result(depth_path):
        raise PlanewiseError(f"{depth_path}: is not planewise's; choose another output folder")
    first = next((target for target in targets[:3] if target.exists()), None)
    if (
        first
        and not (first == labels_path and _is_result(first))
        and not _is_remnant(first, json_path)
    ):
        raise PlanewiseError(
            f"{first}: is not an earlier planewise result, and may be ground truth; "
            "choose another output folder"
        )


def _is_remnant(first: Path, json_path: Path) -> bool:
    """Whether `first` is the JSON of a result whose label map was deleted."""
    try:
        return first == json_path and "depth_unit_source" in read_json(first, "result")
    except (PlanewiseError, TypeError):
        return False


def _is_result(path: Path) -> bool:
    try:
        with open_image(path, "label map") as image:
            return image.info.get(_SIGNATURE) == _checksum(np.asarray(image))
    except PlanewiseError:
        return False


def _paths(path: AnyPath) -> list[Path]:
    path = Path(path)
    name = re.sub(r"\.planes\.(png|json)$", "", path.name)
    endings = ("planes.png", "planes.json", "overlay.jpg", "predicted-depth.png")
    return [path.parent / f"{name}.{ending}" for ending in endings]


def _write_signed(path: Path, values: np.ndarray) -> None:
    pixels = values.astype(np.uint16)
    png = cv2.imencode(".png", pixels)[1].tobytes()  # twice as fast as Pillow, and without the GIL
    text = f"tEXt{_SIGNATURE}\0{_checksum(pixels)}".encode()
    chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
    write_atomically(path, png[:_PNG_HEADER] + chunk + png[_PNG_HEADER:])


def _checksum(labels: np.ndarray) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(labels, '<u2').data):08x}"


def _plane(fields: dict[str, Any]) -> PlaneData:
    normal = np.array(fields["normal"], dtype=float).reshape(3)
    return PlaneData(
        fields["id"], normal, fields["offset"], fields["pixels"], fields["rms"], fields["score"]
    )
