"""GLB, OBJ and PLY files."""

import io
import json
import re
import struct
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from planewise.geometry.meshes import PlaneMesh, joined
from planewise.io.images import encode_image

MARK = "Made by planewise"  # near the start of every file, so that only ours are replaced
_TO_GLTF = np.array([1.0, -1.0, -1.0])  # y up, looking along -z


def levelling(gravity: np.ndarray | None) -> np.ndarray:
    """(3, 3): the least turn of glTF's axes that makes gravity point along -y."""
    up = np.array([0, 1.0, 0]) if gravity is None else -gravity * _TO_GLTF
    axis = np.cross(up, (0, 1, 0)) + np.array([0, 0, 1e-12])
    return cv2.Rodrigues(axis / np.linalg.norm(axis) * np.arccos(np.clip(up[1], -1, 1)))[0]


def to_glb(
    meshes: Sequence[PlaneMesh],
    atlas: np.ndarray,
    uvs: list[np.ndarray],
    gravity: np.ndarray | None,
) -> bytes:
    """The vertices are the camera's, as (x, -y, -z). Their nodes turn them upright."""
    import trimesh  # here, because it is slow to import

    asset = {"version": "2.0", "generator": MARK}
    if not meshes:  # which trimesh refuses
        text = json.dumps({"asset": asset, "scene": 0, "scenes": [{}]}).encode()
        text += b" " * (-len(text) % 4)
        return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text
    scene = trimesh.Scene()
    upright = np.eye(4)
    upright[:3, :3] = levelling(gravity)
    material = trimesh.visual.material.PBRMaterial(
        "photo",
        baseColorTexture=Image.open(io.BytesIO(encode_image(atlas, "JPEG"))),
        metallicFactor=0.0,
    )
    for mesh, uv in zip(meshes, uvs, strict=True):
        visual = trimesh.visual.TextureVisuals(uv=uv, material=material)
        shape = trimesh.Trimesh(mesh.vertices * _TO_GLTF, mesh.faces, visual=visual, process=False)
        scene.add_geometry(shape, node_name=mesh.name, geom_name=mesh.name, transform=upright)

    def finish(tree: dict) -> None:
        tree["asset"] = asset
        tree["extensionsUsed"] = ["KHR_materials_unlit"]
        for each in tree["materials"]:  # the photo brings its own light
            each["extensions"] = {"KHR_materials_unlit": {}}

    return trimesh.exchange.gltf.export_glb(scene, tree_postprocessor=finish)


def material_name(name: str) -> str:
    """OBJ cannot quote, so the files that it names hold no space or control character."""
    return re.sub(r"[^\w.-]|^-", lambda match: f"%{ord(match[0]):02x}", name)


def to_obj(
    meshes: Sequence[PlaneMesh], uvs: list[np.ndarray], gravity: np.ndarray | None, name: str
) -> tuple[bytes, bytes]:
    """The OBJ and its MTL, which expect NAME.mtl and NAME.texture.jpg."""
    lines = [f"# {MARK}. Metres; y is up, and the camera is at the origin.", f"mtllib {name}.mtl"]
    first = 1
    turn = levelling(gravity)
    for mesh, uv in zip(meshes, uvs, strict=True):
        lines += [f"o {mesh.name}", "usemtl photo"]
        upright = mesh.vertices * _TO_GLTF @ turn.T
        lines += [f"v {x:.5f} {y:.5f} {z:.5f}" for x, y, z in upright]
        lines += [f"vt {u:.6f} {v:.6f}" for u, v in uv]
        lines += [f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in mesh.faces + first]
        first += len(uv)
    material = f"# {MARK}\nnewmtl photo\nKd 1 1 1\nmap_Kd {name}.texture.jpg\n"
    return "\n".join([*lines, ""]).encode(errors="replace"), material.encode(errors="replace")


def to_ply(meshes: Sequence[PlaneMesh]) -> bytes:
    vertices, colors, faces = joined(meshes)
    lines = [
        "ply",
        "format ascii 1.0",
        f"comment {MARK}. Metres, in the camera frame: x right, y down, z forward.",
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header",
        *(
            "{:.5f} {:.5f} {:.5f} {} {} {}".format(*v, *c)
            for v, c in zip(vertices, colors, strict=True)
        ),
        *(f"3 {a} {b} {c}" for a, b, c in faces),
    ]
    return "\n".join([*lines, ""]).encode()
