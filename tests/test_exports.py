"""Exports, read back by their consumers."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
from pycocotools.coco import COCO
from test_planes import room
from tools import required
from trimesh.visual import uv_to_color

import planewise as pw
from planewise.io.exports.models3d import levelling
from planewise.results.export import EXPORTS
from planewise.visual.overlay import plane_color

VALIDATOR = Path(sys.prefix) / "node_modules/gltf-validator"
VALIDATE = """
const [validator, file] = process.argv.slice(1);
require(validator).validateBytes(new Uint8Array(require("fs").readFileSync(file)))
    .then(report => console.log(JSON.stringify(report.issues)));
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    result = room((-0.2, -0.1, 0.05))[0]
    result.frame.color[..., 1] = np.linspace(0, 255, 640)  # so that a texel tells its column
    result.export(folder / "room", EXPORTS)
    result.filter(min_area=1000).export(folder / "empty", EXPORTS)
    return folder, result


@pytest.mark.parametrize("name", ["room", "empty"])
def test_the_khronos_validator_accepts_it(exported, name):
    required(VALIDATOR.is_dir(), "gltf-validator")
    line = ["node", "-e", VALIDATE, VALIDATOR, exported[0] / f"{name}.glb"]
    issues = json.loads(subprocess.check_output(line))
    assert issues["numErrors"] == issues["numWarnings"] == 0, issues["messages"]


@pytest.mark.parametrize("ending", ["glb", "obj"])
def test_a_model_stands_upright_in_metres(exported, ending):
    mesh = trimesh.load_scene(exported[0] / f"room.{ending}").to_mesh()
    up = mesh.face_normals[:, 1] > 0.999
    heights = mesh.triangles_center[:, 1]
    assert set(heights[up].round(3)) == {-1.4, -0.7}
    assert mesh.area_faces[up & (heights > -1)].sum() == pytest.approx(0.96, rel=0.03)


def test_the_texture_is_the_photo(exported):
    folder, result = exported
    for mesh in trimesh.load_scene(folder / "room.glb").geometry.values():
        faces = mesh.faces[mesh.area_faces.argmax()]
        x, y, z = mesh.vertices[faces].mean(axis=0) * (1, -1, -1)
        u, v, _ = np.round(result.camera.matrix @ (x / z, y / z, 1)).astype(int)
        texel = mesh.visual.material.to_color(mesh.visual.uv[faces].mean(axis=0, keepdims=True))
        np.testing.assert_allclose(texel[0, :3], result.frame.color[v, u], atol=5)


def test_coco_gives_back_the_label_map(exported):
    folder, result = exported
    coco = COCO(folder / "room.coco.json")
    assert np.array_equal(
        sum(each["id"] * coco.annToMask(each) for each in coco.anns.values()), result.labels
    )
    assert coco.cats[coco.anns[result.floor.id]["category_id"]]["name"] == "floor"
    names = [coco.cats[number]["name"] for number in range(1, 8)]
    assert names == ["floor", "wall", "ceiling", "table", "other", "unknown", "step"]
    assert not COCO(folder / "empty.coco.json").anns


def test_ply_depth_and_planercnn(exported):
    folder, result = exported
    vertices = trimesh.load_mesh(folder / "room.ply").vertices
    assert (
        np.min([abs(plane.signed_distance(vertices)) for plane in result.planes], axis=0).max()
        < 1e-4
    )
    depth = cv2.imread(str(folder / "room.planar-depth.png"), cv2.IMREAD_UNCHANGED)
    np.testing.assert_allclose(depth / 1000, result.frame.depth, atol=6e-4)
    for plane, stored in zip(result.planes, np.load(folder / "room.planercnn.npy"), strict=True):
        x, y, z = plane.centroid
        assert stored @ (x, z, -y) == pytest.approx(stored @ stored, rel=1e-4)
    assert np.load(folder / "empty.planercnn.npy").shape == (0, 3)
    assert trimesh.load_scene(folder / "empty.ply").is_empty


def test_open3d(exported):
    pytest.importorskip("open3d", exc_type=ImportError)
    area = sum(plane.area for plane in exported[1].planes)
    assert exported[1].to_open3d().get_surface_area() == pytest.approx(area, rel=0.02)


def test_a_name_cannot_add_lines_and_a_users_model_is_kept(exported, tmp_path):
    result = replace(exported[1], frame=None)
    files = result.export(tmp_path / "a b\nv 9 9 9", "obj")
    text = next(path for path in files if path.suffix == ".obj").read_text()
    assert "v 9 9 9" not in text and (tmp_path / text.splitlines()[1].split()[1]).is_file()
    assert result.export(tmp_path / "ours", EXPORTS) == result.export(tmp_path / "ours", EXPORTS)
    (tmp_path / "mine.coco.json").write_text("{}")
    with pytest.raises(pw.PlanewiseError, match=r"mine\.coco\.json: is not planewise's"):
        result.export(tmp_path / "mine", "coco")
    (tmp_path / "mine.ply").write_text("ply")
    with pytest.raises(pw.PlanewiseError, match=r"mine\.ply: is not planewise's"):
        result.export(tmp_path / "mine", "glb,ply")
    assert not (tmp_path / "mine.glb").exists()


def test_names_texture_and_colours_survive(exported):
    folder, result = exported
    lines = (folder / "room.obj").read_text().splitlines()
    names = [line.removeprefix("o ") for line in lines if line.startswith("o ")]
    assert names == [f"{plane.kind}_{plane.id}" for plane in result.planes]
    mesh = trimesh.load_mesh(folder / "room.obj")
    corners = mesh.faces[mesh.area_faces.argmax()]
    x, y, z = mesh.vertices[corners].mean(axis=0) @ levelling(result.gravity) * (1, -1, -1)
    u, v, _ = np.round(result.camera.matrix @ (x / z, y / z, 1)).astype(int)
    texel = uv_to_color(mesh.visual.uv[corners].mean(axis=0)[None], mesh.visual.material.image)
    np.testing.assert_allclose(texel[0, :3], result.frame.color[v, u], atol=5)
    colors = trimesh.load_mesh(folder / "room.ply", process=False).visual.vertex_colors[:, :3]
    assert set(map(tuple, colors.tolist())) == {plane_color(plane.id) for plane in result.planes}
    assert result.filter(min_area=1000).export(folder / "empty", EXPORTS)  # ours, so replaced
