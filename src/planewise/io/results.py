"""The public `Segmentation`: a result that can be saved and loaded."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL.PngImagePlugin import PngInfo

from planewise.core.errors import PlanewiseError
from planewise.core.frame import SATURATED, Source
from planewise.core.segmentation import Plane, SegmentationData
from planewise.io.cameras import camera_from_json, camera_to_json
from planewise.io.files import (
    AnyPath,
    check_version,
    read_json,
    reading,
    write_atomically,
    write_json,
)
from planewise.io.images import encode_image, open_image, read_labels
from planewise.visual.overlay import draw_overlay

FORMAT_VERSION = 1
_SIGNATURE = "planewise result"  # a PNG text chunk that holds the checksum of the pixels


class Segmentation(SegmentationData):
    """`labels` (H, W), in which 0 is no plane, and the `planes`, largest first."""

    def overlay(self) -> np.ndarray:
        """(H, W, 3) RGB picture of the planes over the frame."""
        return draw_overlay(self.labels, self.frame)

    def save(self, path: AnyPath) -> None:
        """Write PATH.planes.png, PATH.planes.json and, if the frame is at hand, PATH.overlay.jpg.

        Predicted depth goes to PATH.predicted-depth.png, in millimetres.
        It replaces an earlier result, but never ground truth, edited labels or an input.
        """
        labels_path, json_path, overlay_path, depth_path = _paths(path)
        check_replaceable(path, self.source.files)
        _write_signed(labels_path, self.labels)
        if self.depth is None:
            depth_path.unlink(missing_ok=True)  # an earlier result's
        else:
            _write_signed(depth_path, np.round(self.depth * 1000).clip(1, SATURATED - 1))
        write_json(json_path, self.to_json())
        if self.frame is not None:
            write_atomically(overlay_path, encode_image(self.overlay(), "JPEG"))

    def to_json(self) -> dict[str, Any]:
        source = self.source
        return {
            "format_version": FORMAT_VERSION,
            "camera": camera_to_json(self.camera),
            "camera_source": source.camera,
            "depth_unit": source.depth_unit,
            "depth_unit_source": source.depth_unit_origin,
            "model": self.model,
            "scale": self.scale,
            "planes": [asdict(plane) | {"normal": plane.normal.tolist()} for plane in self.planes],
        }

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        """Read what `save(path)` wrote. The name of its PNG or JSON file works too."""
        labels_path, json_path, _, depth_path = _paths(path)
        with reading(json_path, "planewise result", KeyError, TypeError):
            stored = read_json(json_path, "planewise result")
            check_version(json_path, stored["format_version"], FORMAT_VERSION)
            result = cls(
                labels=read_labels(labels_path),
                planes=[_plane_from_json(fields) for fields in stored["planes"]],
                camera=camera_from_json(stored["camera"]),
                model=stored["model"],
                scale=stored["scale"],
                depth=_read_millimetres(depth_path) if depth_path.is_file() else None,
                source=Source(
                    stored["camera_source"], stored["depth_unit"], stored["depth_unit_source"]
                ),
            )
        areas = np.bincount(result.labels.ravel())
        counted = {int(label): areas[label] for label in np.flatnonzero(areas) if label}
        if counted != {plane.id: plane.pixels for plane in result.planes}:
            raise PlanewiseError(
                f"{labels_path}: does not match {json_path.name}; segment the frame again"
            )
        return result


def check_replaceable(path: AnyPath, inputs: Iterable[Path] = ()) -> None:
    """Raise unless saving a result as `path` would replace only an earlier result."""
    labels_path, json_path, _, depth_path = targets = _paths(path)
    for target in targets:
        if target.resolve() in inputs:
            raise PlanewiseError(f"{target}: is an input; choose another output folder")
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


def _is_result(labels_path: Path) -> bool:
    try:
        with open_image(labels_path, "label map") as image:
            return image.info.get(_SIGNATURE) == _checksum(np.asarray(image))
    except PlanewiseError:
        return False


def _paths(path: AnyPath) -> list[Path]:
    path = Path(path)
    name = re.sub(r"\.planes\.(png|json)$", "", path.name)
    endings = ("planes.png", "planes.json", "overlay.jpg", "predicted-depth.png")
    return [path.parent / f"{name}.{ending}" for ending in endings]


def _write_signed(path: Path, values: np.ndarray) -> None:
    pixels, text = values.astype(np.uint16), PngInfo()
    text.add_text(_SIGNATURE, _checksum(pixels))
    write_atomically(path, encode_image(pixels, "PNG", pnginfo=text))


def _read_millimetres(path: Path) -> np.ndarray:
    return read_labels(path).astype(np.float32) / 1000


def _checksum(labels: np.ndarray) -> str:
    return f"{zlib.crc32(labels.astype('<u2').tobytes()):08x}"


def _plane_from_json(fields: dict[str, Any]) -> Plane:
    normal = np.array(fields["normal"], dtype=float).reshape(3)
    return Plane(
        fields["id"], normal, fields["offset"], fields["pixels"], fields["rms"], fields["score"]
    )
