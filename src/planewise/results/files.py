"""The files of a stored result, and the rules for replacing them."""

import re
import struct
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.core.files import (
    AnyPath,
    check_not_input,
    check_version,
    read_json,
    reading,
    write_atomically,
    write_json,
)
from planewise.core.frame import SATURATED, Source
from planewise.geometry.labelmaps import pixels_by_label
from planewise.io.images import encode_image, open_image, read_labels
from planewise.properties.measurements import Classes
from planewise.results.plane import Plane

FORMAT_VERSION = 1
_SIGNATURE = "planewise result"  # a PNG text chunk that holds the checksum of the pixels
_PNG_HEADER = 33  # bytes


def write_result(
    path: AnyPath,
    labels: np.ndarray,
    depth: np.ndarray | None,
    overlay: np.ndarray | None,
    fields: dict[str, Any],
    inputs: Collection[Path],
) -> None:
    """`depth` is (H, W) predicted metres, `overlay` (H, W, 3) RGB, and `fields` the JSON."""
    labels_path, json_path, overlay_path, depth_path = _paths(path)
    _check_replaceable(path, inputs)
    _write_signed(labels_path, labels)
    if depth is None:
        depth_path.unlink(missing_ok=True)  # an earlier result's
    else:
        _write_signed(depth_path, np.round(depth * 1000).clip(1, SATURATED - 1))
    if overlay is not None:
        write_atomically(overlay_path, encode_image(overlay, "JPEG"))
    write_json(json_path, fields)  # last, so that it marks a finished result


def read_result(path: AnyPath) -> tuple[dict[str, Any], Classes | None]:
    """The fields of a `Segmentation`, and its classes if the file has them."""
    labels_path, json_path, _, depth_path = _paths(path)
    with reading(json_path, "planewise result", KeyError, TypeError):
        stored = read_json(json_path, "planewise result")
        check_version(json_path, stored["format_version"], FORMAT_VERSION)
        labels = read_labels(labels_path)
        planes = list(map(_plane, stored["planes"]))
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
        classes = _classes(stored) if "gravity" in stored else None
    if pixels_by_label(labels) != {plane.id: plane.pixels for plane in planes}:
        raise PlanewiseError(
            f"{labels_path}: does not match {json_path.name}; segment the frame again"
        )
    return fields, classes


def is_finished(path: AnyPath) -> bool:
    """Whether a whole result is stored as `path`."""
    labels_path, _, overlay_path, _ = _paths(path)
    try:
        return overlay_path.exists() and _is_result(labels_path) and bool(read_result(path))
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


def _classes(stored: dict[str, Any]) -> Classes:
    return Classes(
        gravity=stored["gravity"] and np.array(stored["gravity"], float).reshape(3),
        gravity_given=stored["gravity_source"] == "frame",
        orientations={plane["id"]: str(plane["orientation"]) for plane in stored["planes"]},
        kinds={plane["id"]: str(plane["class"]) for plane in stored["planes"]},
    )


def _plane(fields: dict[str, Any]) -> Plane:
    normal = np.array(fields["normal"], dtype=float).reshape(3)
    return Plane(
        fields["id"], normal, fields["offset"], fields["pixels"], fields["rms"], fields["score"]
    )


@dataclass(frozen=True, eq=False)
class PlaneList:
    """Rows are indexed by label. A field that some plane lacks is None."""

    equations: np.ndarray | None  # (N, 4) unit normal facing the camera, and offset
    scores: np.ndarray | None  # (N,)
    model: str | None


def read_plane_list(path: Path, labels: np.ndarray) -> PlaneList:
    """The entries for the label map `labels`. Equations may have any scale and sign."""
    used = np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1
    kind = "JSON object with a list of planes, each with its id"
    with reading(path, kind, KeyError, TypeError, AttributeError):
        stored = read_json(path, kind)
        check_version(path, stored.get("format_version", 1), FORMAT_VERSION)
        by_id = {plane["id"]: plane for plane in stored["planes"]}
        if lacking := [label for label in used.tolist() if label not in by_id]:
            raise PlanewiseError(
                f"{path}: lists no plane {lacking[0]}, which the label map holds; write both anew"
            )

        def column(key: str, width: int) -> np.ndarray | None:
            values = [by_id[label].get(key) for label in used]
            if any(value is None for value in values):
                return None
            rows = np.zeros((int(labels.max()) + 1, width))
            rows[used] = np.array(values, float).reshape(len(used), width)
            if not np.isfinite(rows).all():
                raise ValueError(f"a {key} is not finite")
            return rows

        normals = column("normal", 3)
        offsets = column("offset", 1)
        scores = column("score", 1)
    equations = None
    if normals is not None and offsets is not None:
        length = np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
        equations = np.hstack([normals, offsets]) / np.copysign(length, offsets)
    return PlaneList(equations, None if scores is None else scores[:, 0], stored.get("model"))
