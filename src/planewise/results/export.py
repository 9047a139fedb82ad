"""A result in the forms that other programs read."""

import io
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError, check_choice
from planewise.core.frame import SATURATED
from planewise.io.exports import models3d
from planewise.io.exports.coco import Instance, to_coco
from planewise.io.outputs import as_picture, as_png16, write_outputs
from planewise.io.seals import BLANK_SEAL
from planewise.properties.classes import KINDS
from planewise.results.meshes import moved, texture_atlas, triangulate
from planewise.results.plane import Plane

_MODELS_3D = ("glb", "obj", "ply")
EXPORTS = (*_MODELS_3D, "coco", "depth", "planercnn")
_ENDINGS = {"coco": "coco.json", "depth": "planar-depth.png", "planercnn": "planercnn.npy"}


@dataclass(frozen=True, eq=False, kw_only=True)
class ExportedView:
    """The parts of a result that its exports are made of."""

    planes: Sequence[Plane]
    labels: np.ndarray  # (H, W)
    camera: Camera
    color: np.ndarray | None  # (H, W, 3) RGB uint8
    gravity: np.ndarray | None  # (3,) unit vector down
    to_world: np.ndarray | None  # (4, 4), if the 3D models are to be in the world's coordinates
    model: str
    fingerprint: str
    inputs: Sequence[Path]  # the frame's files
    planar_depth: Callable[[], np.ndarray]  # gives (H, W) metres


def planercnn_parameters(planes: Sequence[Plane]) -> np.ndarray:
    """(N, 3) float32 normal times offset, with x right, y forward and z up."""
    x, y, z = np.reshape([-plane.normal * plane.offset for plane in planes], (-1, 3)).T
    return np.column_stack([x, z, -y]).astype(np.float32)


def check_formats(formats: Collection[str], world: bool) -> None:
    for kind in formats:
        check_choice("export format", kind, EXPORTS)
    if world and set(_MODELS_3D).isdisjoint(formats):
        raise PlanewiseError(
            f"only 3D models have world coordinates; export one of {', '.join(_MODELS_3D)}"
        )


def export_files(view: ExportedView, path: Path, formats: Collection[str]) -> list[Path]:
    check_formats(formats, view.to_world is not None)
    named = _contents(view, path.name, formats)
    contents = {path.with_name(name): content for name, content in named.items()}
    write_outputs(contents, view.inputs, view.fingerprint)
    return list(contents)


def export_paths(path: Path, formats: Collection[str] = EXPORTS) -> list[Path]:
    """The files that exporting to these formats writes."""
    names = [f"{path.name}.{_ENDINGS.get(kind, kind)}" for kind in dict.fromkeys(formats)]
    if "obj" in formats:
        plain = models3d.material_name(path.name)
        names += [f"{plain}.mtl", f"{plain}.texture.jpg"]
    return [path.parent / name for name in names]


def _known_kind(plane: Plane) -> str:
    return plane.kind if plane.kind in KINDS else "other"  # a stored result's may be the user's


def _contents(view: ExportedView, name: str, formats: Collection[str]) -> dict[str, bytes]:
    files = {}
    meshes = triangulate(view.planes) if set(_MODELS_3D) & set(formats) else []
    if {"glb", "obj"} & set(formats):
        atlas, uvs = texture_atlas(meshes, view.color, view.camera)
    meshes = moved(meshes, view.to_world)
    world = view.to_world is not None
    if "glb" in formats:
        files[f"{name}.glb"] = models3d.to_glb(meshes, atlas, uvs, view.gravity, world)
    if "obj" in formats:
        plain = models3d.material_name(name)
        files[f"{plain}.texture.jpg"] = as_picture(atlas, "JPEG")
        files[f"{name}.obj"] = models3d.to_obj(meshes, uvs, view.gravity, f"{plain}.mtl", world)
        files[f"{plain}.mtl"] = models3d.to_mtl(f"{plain}.texture.jpg")
    if "ply" in formats:
        files[f"{name}.ply"] = models3d.to_ply(meshes, world)
    if "coco" in formats:
        image = view.inputs[0].name if view.inputs else name
        instances = [
            Instance(plane.id, _known_kind(plane), plane.score, plane.normal, plane.offset)
            for plane in view.planes
        ]
        description = f"{BLANK_SEAL}. Planes model-labelled by {view.model}."
        files[f"{name}.{_ENDINGS['coco']}"] = to_coco(
            view.labels, instances, KINDS, image, description
        )
    if "depth" in formats:
        steps = np.round(view.planar_depth() * 1000)
        files[f"{name}.{_ENDINGS['depth']}"] = as_png16(np.where(steps < SATURATED, steps, 0))
    if "planercnn" in formats:
        stream = io.BytesIO()
        np.save(stream, planercnn_parameters(view.planes))
        stream.write(BLANK_SEAL.encode())  # after the array, where readers stop
        files[f"{name}.{_ENDINGS['planercnn']}"] = stream.getvalue()
    return files
