"""GLB, OBJ and PLY files."""

import io
import json
import re
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from PIL import Image

from planewise.geometry.meshes import PlaneMesh, joined
from planewise.io.images import encode_image
from planewise.io.seals import BLANK_SEAL

if TYPE_CHECKING:
    from trimesh import Scene

_MATERIAL = "photo"
_IN_WORLD = "Metres, in the world that the camera's pose refers to."
_TO_GLTF = np.array([1.0, -1.0, -1.0])  # y up, looking along -z


def levelling(gravity: np.ndarray | None) -> np.ndarray:
    """(3, 3): the least turn of glTF's axes that makes gravity point along -y."""
    up = np.array([0, 1.0, 0]) if gravity is None else -gravity * _TO_GLTF
    axis = np.cross(up, (0, 1, 0)) + np.array([0, 0, 1e-12])  # any axis, if up is along y
    return cv2.Rodrigues(axis / np.linalg.norm(axis) * np.arccos(np.clip(up[1], -1, 1)))[0]


def to_glb(
    meshes: Sequence[PlaneMesh],
    atlas: np.ndarray,
    uvs: list[np.ndarray],
    gravity: np.ndarray | None,
    world: bool,
) -> bytes:
    """The vertices are the camera's, as (x, -y, -z), and their nodes turn them upright. Meshes
    that are in the `world` stay as they are, so that the models of several views line up."""
    import trimesh  # here, because it is slow to import

    asset = {"version": "2.0", "generator": BLANK_SEAL}
    if not meshes:  # which trimesh refuses
        text = json.dumps({"asset": asset, "scene": 0, "scenes": [{}]}).encode()
        text += b" " * (-len(text) % 4)
        return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text
    texture = Image.open(io.BytesIO(encode_image(atlas, "JPEG")))
    material = trimesh.visual.material.PBRMaterial(
        _MATERIAL, baseColorTexture=texture, metallicFactor=0.0
    )
    scene = _scene(meshes, uvs, gravity, world, material)

    def finish(tree: dict) -> None:
        parts = {key: tree.pop(key) for key in [*tree] if key != "asset"}
        tree.update(asset=asset, **parts)  # the seal must be near the start
        tree["extensionsUsed"] = ["KHR_materials_unlit"]
        for each in tree["materials"]:  # the photo brings its own light
            each["extensions"] = {"KHR_materials_unlit": {}}

    return trimesh.exchange.gltf.export_glb(scene, tree_postprocessor=finish)


def material_name(name: str) -> str:
    """OBJ cannot quote, so the files that it names hold no space or control character."""
    return re.sub(r"[^\w.-]|^-", lambda match: f"%{ord(match[0]):02x}", name)


def to_obj(
    meshes: Sequence[PlaneMesh],
    uvs: list[np.ndarray],
    gravity: np.ndarray | None,
    mtl_name: str,
    world: bool,
) -> bytes:
    """OBJ has no nodes, so the vertices themselves are turned upright."""
    import trimesh

    material = trimesh.visual.material.SimpleMaterial()
    material.name = _MATERIAL
    scene = _scene(meshes, uvs, gravity, world, material)
    axes = _IN_WORLD if world else "Metres; y is up, and the camera is at the origin."
    header = f"{BLANK_SEAL}. {axes}"
    text = trimesh.exchange.obj.export_obj(
        scene, include_normals=False, digits=6, mtl_name=mtl_name, header=header
    )
    return text.encode(errors="replace")


def to_mtl(texture_name: str) -> bytes:
    """Not by trimesh, which would rename the texture and compress it a second time."""
    text = f"# {BLANK_SEAL}\nnewmtl {_MATERIAL}\nKd 1 1 1\nmap_Kd {texture_name}\n"
    return text.encode(errors="replace")


def to_ply(meshes: Sequence[PlaneMesh], world: bool) -> bytes:
    import trimesh

    vertices, colors, faces = joined(meshes)
    mesh = trimesh.Trimesh(vertices, faces, vertex_colors=colors.astype(np.uint8), process=False)
    encoding = "ascii" if meshes else "binary"  # trimesh fails on an empty mesh as text
    ply = trimesh.exchange.ply.export_ply(mesh, encoding=encoding, vertex_normal=False)
    # trimesh takes no comment, so ours goes into its header afterwards.
    axes = _IN_WORLD if world else "Metres, in the camera frame: x right, y down, z forward."
    comment = f"comment {BLANK_SEAL}. {axes}"
    return ply.replace(b"\nelement ", f"\n{comment}\nelement ".encode(), 1)


def _scene(
    meshes: Sequence[PlaneMesh],
    uvs: list[np.ndarray],
    gravity: np.ndarray | None,
    world: bool,
    material: Any,
) -> "Scene":
    """A named node for each mesh, which turns it so that y is up unless it is in the `world`."""
    import trimesh

    scene = trimesh.Scene()
    upright = np.eye(4)
    if not world:
        upright[:3, :3] = levelling(gravity)
    for mesh, uv in zip(meshes, uvs, strict=True):
        visual = trimesh.visual.TextureVisuals(uv=uv, material=material)
        vertices = mesh.vertices if world else mesh.vertices * _TO_GLTF
        shape = trimesh.Trimesh(vertices, mesh.faces, visual=visual, process=False)
        scene.add_geometry(shape, node_name=mesh.name, geom_name=mesh.name, transform=upright)
    return scene
