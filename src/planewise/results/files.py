"""The files of a stored result."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.core.detail import Detail
from planewise.core.errors import PlanewiseError
from planewise.core.files import AnyPath, check_version, encode_json, read_json, reading
from planewise.core.frame import SATURATED, Source
from planewise.geometry.labelmaps import pixels_by_label
from planewise.io.images import encode_image, read_labels
from planewise.io.outputs import Output, has_checksum, with_checksum, write_outputs
from planewise.properties.measurements import Classes
from planewise.results.plane import Plane

FORMAT_VERSION = 1
_DEPTH_STEPS = 1000  # in a metre of predicted depth


class _Paths(NamedTuple):
    labels: Path
    json: Path
    overlay: Path
    depth: Path


def write_result(
    path: AnyPath,
    labels: np.ndarray,
    depth: np.ndarray | None,
    overlay: np.ndarray | None,
    fields: dict[str, Any],
    inputs: Collection[Path],
) -> None:
    """`depth` is (H, W) predicted metres, `overlay` (H, W, 3) RGB, and `fields` the JSON."""
    paths = _paths(path)
    earlier = _holds_result(paths)

    def is_ours(_: Path) -> bool:  # the overlay and the JSON have no mark of their own
        return earlier

    depth_png = None
    if depth is not None:
        depth_png = with_checksum(np.round(depth * _DEPTH_STEPS).clip(1, SATURATED - 1))
    outputs = [
        Output(paths.labels, with_checksum(labels), is_ours),
        Output(paths.depth, depth_png, has_checksum),
    ]
    if overlay is not None:
        outputs.append(Output(paths.overlay, encode_image(overlay, "JPEG"), is_ours))
    elif not earlier:  # someone else's picture of that name would pass for ours from now on
        outputs.append(Output(paths.overlay, None, is_ours))
    # The JSON comes last, so that it marks a finished result.
    outputs.append(Output(paths.json, encode_json(fields), is_ours))
    write_outputs(outputs, inputs)


def read_result(path: AnyPath) -> tuple[dict[str, Any], Classes | None]:
    """The fields of a `Segmentation`, and its classes if the file has them."""
    labels_path, json_path, _, depth_path = _paths(path)
    with reading(json_path, "planewise result", KeyError, TypeError):
        stored = read_json(json_path, "planewise result")
        check_version(json_path, stored["format_version"], FORMAT_VERSION)
        labels = read_labels(labels_path)
        is_recognised = stored.get("class_source") == "recognised"
        planes = [_plane(fields, is_recognised) for fields in stored["planes"]]
        depth = None
        if depth_path.is_file():
            depth = read_labels(depth_path).astype(np.float32) / _DEPTH_STEPS
        fields = {
            "labels": labels,
            "planes": planes,
            "camera": Camera(**stored["camera"]),
            "model": stored["model"],
            "detail": _detail(stored),
            "scale": stored["scale"],
            "depth": depth,
            "pose": np.array(stored["pose"], float).reshape(4, 4) if "pose" in stored else None,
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
    paths = _paths(path)
    try:
        return paths.overlay.exists() and has_checksum(paths.labels) and bool(read_result(path))
    except PlanewiseError:
        return False


def stored_detail(path: AnyPath) -> Detail:
    """The detail of a finished result, without reading its images."""
    return _detail(read_json(_paths(path).json, "planewise result"))


def _detail(stored: dict[str, Any]) -> Detail:
    return stored.get("detail", "coarse")  # the only one up to version 0.3


def _holds_result(paths: _Paths) -> bool:
    """Whether the files are an earlier result. Its JSON tells if its label map was deleted."""
    if paths.labels.exists():
        return has_checksum(paths.labels)
    try:
        return "depth_unit_source" in read_json(paths.json, "result")
    except (PlanewiseError, TypeError):
        return False


def _paths(path: AnyPath) -> _Paths:
    path = Path(path)
    name = re.sub(r"\.planes\.(png|json)$", "", path.name)
    endings = ("planes.png", "planes.json", "overlay.jpg", "predicted-depth.png")
    return _Paths(*(path.parent / f"{name}.{ending}" for ending in endings))


def _classes(stored: dict[str, Any]) -> Classes:
    return Classes(
        gravity=stored["gravity"] and np.array(stored["gravity"], float).reshape(3),
        gravity_given=stored["gravity_source"] == "frame",
        orientations={plane["id"]: str(plane["orientation"]) for plane in stored["planes"]},
        kinds={plane["id"]: str(plane["class"]) for plane in stored["planes"]},
    )


def _plane(fields: dict[str, Any], is_recognised: bool) -> Plane:
    normal = np.array(fields["normal"], dtype=float).reshape(3)
    numbers = (fields[key] for key in ("offset", "pixels", "rms", "score"))
    plane = Plane(fields["id"], normal, *numbers)
    return replace(plane, recognised_as=str(fields["class"])) if is_recognised else plane
