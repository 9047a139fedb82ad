"""Results keep their frame's pose, and 3D models can be in the world's coordinates."""

import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from test_planes import room

import planewise as pw
from planewise.io.frame_folder import write_frame

TURN = (-0.2, -0.1, 0.05)
# From the camera to a world with z up, whose floor is z = 0, and in which it stands at (3, 4).
POSE = np.eye(4)
POSE[:3, :3] = [[1, 0, 0], [0, 0, 1], [0, -1, 0]] @ Rotation.from_rotvec(TURN).as_matrix()
POSE[:3, 3] = (3, 4, 1.4)


@pytest.fixture(scope="module")
def posed():
    result = room(TURN)[0]
    return replace(result, frame=replace(result.frame, pose=POSE))


def assert_in_world(path):
    mesh = trimesh.load_scene(path).to_mesh()
    up = mesh.face_normals[:, 2] > 0.999
    table = up & (mesh.triangles_center[:, 2] > 0.3)
    assert set(mesh.triangles_center[up, 2].round(2)) == {0, 0.7}
    centre = np.average(mesh.triangles_center[table], axis=0, weights=mesh.area_faces[table])
    np.testing.assert_allclose(centre, (2.6, 6.4, 0.7), atol=0.02)


def test_the_pose_is_stored_only_where_there_is_one(posed, tmp_path):
    posed.filter(kind="floor").save(tmp_path / "posed")
    np.testing.assert_array_equal(pw.load(tmp_path / "posed").pose, POSE)
    room(TURN)[0].save(tmp_path / "plain")
    assert "pose" not in json.loads((tmp_path / "plain.planes.json").read_text())
    assert pw.load(tmp_path / "plain").pose is None


@pytest.mark.parametrize("ending", ["glb", "obj", "ply"])
def test_a_stored_result_exports_into_the_world(posed, tmp_path, ending):
    posed.save(tmp_path / "room")
    pw.load(tmp_path / "room").export(tmp_path / "room", ending, world=True)
    assert_in_world(tmp_path / f"room.{ending}")


def test_a_folder_run_exports_into_the_world_and_prints_the_height(run, posed, tmp_path):
    write_frame(tmp_path / "frames", "posed", posed.frame)
    write_frame(tmp_path / "frames", "plain", replace(posed.frame, pose=None))
    status, out, err = run(
        "segment", tmp_path / "frames", "--export=ply", "--world", "-o", tmp_path
    )
    assert_in_world(tmp_path / "posed.ply")
    assert "camera height" in out and "1.40" in out
    assert status == 1 and err.count("\n") == 1 and "plain.color.png: has no pose" in err
    assert not (tmp_path / "plain.ply").exists()


def test_world_needs_a_3d_model(run, folder, tmp_path):
    status, _, err = run("segment", folder, "--export=coco", "--world", "-o", tmp_path / "out")
    assert status == 1 and "only 3D models" in err and not (tmp_path / "out").exists()
