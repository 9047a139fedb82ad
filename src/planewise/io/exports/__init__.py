"""A result in the forms that other programs read."""

import io
import json
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from planewise.core.errors import PlanewiseError, check_choice
from planewise.core.frame import SATURATED
from planewise.geometry.classes import KINDS
from planewise.io.exports import models3d
from planewise.io.exports.meshes import texture_atlas, triangulate
from planewise.io.files import check_not_input, write_atomically
from planewise.io.images import encode_image
from planewise.io.masks import encode_mask

if TYPE_CHECKING:
    from planewise.io.results import Segmentation

EXPORTS = ("glb", "obj", "ply", "coco", "depth", "planercnn")
_COMMON_ENDINGS = (
    ".glb",
    ".obj",
    ".mtl",
    ".jpg",
    ".ply",
    ".json",
)  # which a user's own files may have


def export(result: "Segmentation", path: Path, formats: Collection[str]) -> list[Path]:
    for kind in formats:
        check_choice("export format", kind, EXPORTS)
    contents = {
        path.with_name(name): data for name, data in _contents(result, path.name, formats).items()
    }
    for target in contents:
        check_not_input(target, result.source.files)
        if target.suffix in _COMMON_ENDINGS and target.exists():
            with target.open("rb") as file:
                if models3d.MARK.encode() not in file.read(4096):
                    raise PlanewiseError(
                        f"{target}: is not planewise's; choose another output folder"
                    )
    for target, data in contents.items():
        write_atomically(target, data)
    return list(contents)


def _contents(result: "Segmentation", name: str, formats: Collection[str]) -> dict[str, bytes]:
    files = {}
    meshes = triangulate(result.planes) if {"glb", "obj", "ply"} & set(formats) else []
    if {"glb", "obj"} & set(formats):
        atlas, uvs = texture_atlas(
            meshes, result.frame.color if result.frame else None, result.camera
        )
    if "glb" in formats:
        files[f"{name}.glb"] = models3d.to_glb(meshes, atlas, uvs, result.gravity)
    if "obj" in formats:
        plain = models3d.material_name(name)
        files[f"{plain}.texture.jpg"] = encode_image(atlas, "JPEG", comment=models3d.MARK)
        files[f"{name}.obj"], files[f"{plain}.mtl"] = models3d.to_obj(
            meshes, uvs, result.gravity, plain
        )
    if "ply" in formats:
        files[f"{name}.ply"] = models3d.to_ply(meshes)
    if "coco" in formats:
        files[f"{name}.coco.json"] = json.dumps(_coco(result, name)).encode()
    if "depth" in formats:
        steps = np.round(result.planar_depth() * 1000)
        pixels = np.where(steps < SATURATED, steps, 0).astype(np.uint16)
        files[f"{name}.planar-depth.png"] = encode_image(pixels, "PNG")
    if "planercnn" in formats:
        np.save(stream := io.BytesIO(), result.to_planercnn())
        files[f"{name}.planercnn.npy"] = stream.getvalue()
    return files


def _coco(result: "Segmentation", name: str) -> dict[str, Any]:
    height, width = result.labels.shape
    source = result.source.files[0].name if result.source.files else name
    return {
        "info": {"description": f"Model-labelled planes. {models3d.MARK} with {result.model}."},
        "images": [{"id": 1, "file_name": source, "width": width, "height": height}],
        "categories": [
            {"id": 1 + i, "name": kind, "supercategory": "plane"} for i, kind in enumerate(KINDS)
        ],
        "annotations": [
            {
                "id": plane.id,
                "image_id": 1,
                "category_id": 1 + KINDS.index(plane.kind),
                "iscrowd": 0,
                **encode_mask(result.labels == plane.id),
                "score": plane.score,
                "normal": plane.normal.tolist(),
                "offset": plane.offset,
            }
            for plane in result.planes
        ],
    }
