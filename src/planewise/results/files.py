"""The files of a stored result."""

import logging
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from planewise.core.camera import Camera, check_view
from planewise.core.errors import PlanewiseError
from planewise.core.files import AnyPath, check_version, encode_json, naming, read_json
from planewise.core.frame import SATURATED, Source
from planewise.geometry.labelmaps import pixels_by_label
from planewise.io.images import read_labels
from planewise.io.outputs import as_picture, as_png16, write_outputs
from planewise.io.seals import BLANK_SEAL, intact_seal, is_marked
from planewise.io.unsealed import is_unsealed_output
from planewise.properties.measurements import Classes
from planewise.results.export import export_paths
from planewise.results.plane import Plane

if TYPE_CHECKING:
    from planewise.results.schema import StoredPlane, StoredResult

log = logging.getLogger("planewise")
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
    fingerprint: str,
) -> None:
    """`depth` is (H, W) predicted metres, `overlay` (H, W, 3) RGB, and `fields` the JSON."""
    paths = _paths(path)
    contents = {paths.labels: as_png16(labels)}
    if depth is not None:
        contents[paths.depth] = as_png16(np.round(depth * _DEPTH_STEPS).clip(1, SATURATED - 1))
    if overlay is not None:
        contents[paths.overlay] = as_picture(overlay, "JPEG")
    # The JSON comes last, so that it marks a finished result.
    marks = {"format_version": FORMAT_VERSION, "fingerprint": fingerprint, "seal": BLANK_SEAL}
    contents[paths.json] = encode_json(marks | fields)
    exports = export_paths(paths.json.with_suffix("").with_suffix(""))
    others = [other for other in (paths.overlay, *exports) if other not in contents]
    outdated, edited = _of_the_replaced_result(others, paths, fingerprint)
    if depth is None:  # `load` would take any file of that name for this result's
        outdated.append(paths.depth)
    write_outputs(contents, inputs, fingerprint, outdated)
    for other in edited:
        log.warning(f"{other}: was edited, so it is kept, but it shows an earlier result")


def _of_the_replaced_result(
    others: list[Path], paths: _Paths, fingerprint: str
) -> tuple[list[Path], list[Path]]:
    """Those of the `others` that go with it, and those that stay because they were edited."""
    if is_unsealed_output(paths.labels):
        return [other for other in others if is_unsealed_output(other)], []
    earlier = intact_seal(paths.labels) or intact_seal(paths.json)
    if earlier in (None, fingerprint):
        return [], []
    seals = {other: intact_seal(other) for other in others if is_marked(other)}
    unchanged = [other for other, seal in seals.items() if seal == earlier]
    return unchanged, [other for other, seal in seals.items() if seal is None]


def read_result(path: AnyPath) -> tuple[dict[str, Any], Classes | None]:
    """The fields of a `Segmentation`, and its classes if the file has them."""
    from planewise.results.schema import validated  # here, so that training runs without msgspec

    paths = _paths(path)
    document = read_json(paths.json, "planewise result")
    if isinstance(document, dict):
        check_version(paths.json, document.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
    stored = validated(document, paths.json)
    with naming(paths.json):
        camera = Camera(**{key: getattr(stored.camera, key) for key in Camera.__dataclass_fields__})
        check_view(camera)
    labels = _read_map(paths.labels, camera, paths.json)
    planes = [_plane(each, stored.class_source == "recognised") for each in stored.planes]
    if pixels_by_label(labels) != {plane.id: plane.pixels for plane in planes}:
        raise PlanewiseError(
            f"{paths.labels}: does not match {paths.json.name}; segment the frame again"
        )
    depth = None
    if paths.depth.is_file():
        depth = _read_map(paths.depth, camera, paths.json).astype(np.float32) / _DEPTH_STEPS
    fields = {
        "labels": labels,
        "planes": planes,
        "camera": camera,
        "model": stored.model,
        "detail": stored.detail,
        "scale": stored.scale,
        "depth": depth,
        "pose": None if stored.pose is None else np.array(stored.pose),
        "source": Source(stored.camera_source, stored.depth_unit, stored.depth_unit_source),
        "stored_fingerprint": stored.fingerprint,
    }
    return fields, None if stored.gravity_source is None else _classes(stored)


def stored_fingerprint(path: AnyPath) -> str | None:
    """None without a readable JSON file, and empty if that records no fingerprint."""
    try:
        document = read_json(_paths(path).json, "planewise result")
    except PlanewiseError:
        return None
    return str(document.get("fingerprint", "")) if isinstance(document, dict) else ""


def is_finished(path: AnyPath) -> bool:
    """Whether a whole result is stored as `path`, with all its files from one run."""
    paths = _paths(path)
    try:
        fingerprint = read_result(path)[0]["stored_fingerprint"]
    except PlanewiseError:
        return False
    return paths.overlay.exists() and all(intact_seal(p) in (None, fingerprint) for p in paths)


def _read_map(path: Path, camera: Camera, json_path: Path) -> np.ndarray:
    values = read_labels(path)
    if values.shape != camera.shape or values.min() < 0 or values.max() > SATURATED:
        raise PlanewiseError(
            f"{path}: is not a 16-bit image of {camera.width}x{camera.height}, the size of the "
            f"camera in {json_path.name}; segment the frame again"
        )
    return values


def _paths(path: AnyPath) -> _Paths:
    path = Path(path)
    name = re.sub(r"\.planes\.(png|json)$", "", path.name)
    endings = ("planes.png", "planes.json", "overlay.jpg", "predicted-depth.png")
    return _Paths(*(path.parent / f"{name}.{ending}" for ending in endings))


def _classes(stored: "StoredResult") -> Classes:
    return Classes(
        gravity=None if stored.gravity is None else np.array(stored.gravity),
        gravity_given=stored.gravity_source == "frame",
        orientations={plane.id: plane.orientation for plane in stored.planes},
        kinds={plane.id: plane.kind for plane in stored.planes},
    )


def _plane(stored: "StoredPlane", is_recognised: bool) -> Plane:
    numbers = (stored.offset, stored.pixels, stored.rms, stored.score)
    plane = Plane(stored.id, np.array(stored.normal), *numbers)
    return replace(plane, recognised_as=stored.kind) if is_recognised else plane
