"""Outlines, sizes, gravity and classes, on results whose answers are known."""

import cv2
import numpy as np
import pytest
import shapely
from scenes import CAMERA, degrees_between, depth_of, rays
from scipy.spatial.transform import Rotation

import planewise as pw

# In a level frame: each surface's normal, offset, and the two corners of the box that holds it.
ROOM = {
    "floor": ((0, -1, 0), 1.4, (-9, -9, -9), (9, 9, 9)),
    "wall": ((0, 0, -1), 5.0, (-9, -9, -9), (9, 9, 9)),
    "ceiling": ((0, 1, 0), 1.1, (-9, -9, -9), (9, 9, 9)),
    "table": ((0, -1, 0), 0.7, (-1.0, -9, 2.0), (0.2, 9, 2.8)),
    "other": ((0, 0, -1), 3.0, (0.8, 0.6, -9), (1.4, 9, 9)),
}


def room(turn=(-0.12, 0.2, 0.05), surfaces=ROOM, gravity=None):
    """The exact result, its planes by name, and the true gravity."""
    rotation = Rotation.from_rotvec(turn).as_matrix()
    directions = rays(CAMERA) @ rotation.T
    depths = []
    for normal, offset, low, high in surfaces.values():
        depth = depth_of((np.array(normal), offset), directions)
        points = directions * np.minimum(depth, 99)[..., None]
        depths.append(np.where(((points > low) & (points < high)).all(axis=2), depth, np.inf))
    labels = np.where(np.isfinite(np.min(depths, axis=0)), np.argmin(depths, axis=0) + 1, 0).astype(
        np.int32
    )
    planes = {
        name: pw.Plane(label, normal @ rotation, offset, int(np.sum(labels == label)), 0.0, 1.0)
        for label, (name, (normal, offset, _, _)) in enumerate(surfaces.items(), start=1)
    }
    color = np.uint8(np.dstack([labels * 40 + 30] * 3))
    frame = pw.Frame(color=color, depth=np.min(depths, axis=0), camera=CAMERA, gravity=gravity)
    ordered = sorted((p for p in planes.values() if p.pixels), key=lambda plane: -plane.pixels)
    result = pw.Segmentation(
        labels=labels, planes=ordered, camera=CAMERA, model="truth", frame=frame
    )
    names = {plane.id: name for name, plane in planes.items()}
    return result, {names[plane.id]: plane for plane in result.planes}, rotation[1]


@pytest.mark.parametrize("seed", range(5))
def test_a_table_is_measured_from_any_side(seed):
    turn = np.random.default_rng(seed).uniform(-0.08, 0.08, 3) + np.array([-0.25, -0.1, 0])
    result, planes, gravity = room(turn)
    table = planes["table"]
    rotation = Rotation.from_rotvec(turn).as_matrix()
    assert [table.area, table.polygon.area] == pytest.approx([0.96, 0.96], rel=0.02)
    assert table.size == pytest.approx((1.2, 0.8), abs=0.03)
    np.testing.assert_allclose(rotation @ table.centroid, (-0.4, 0.7, 2.4), atol=0.005)
    np.testing.assert_allclose(table.pose[:3, :3].T @ table.pose[:3, :3], np.eye(3), atol=1e-9)
    assert np.linalg.det(table.pose) > 0 and abs((rotation @ table.pose[:3, 0])[0]) > 0.999
    assert abs(table.signed_distance(table.rectangle)).max() < 1e-6
    assert degrees_between(result.gravity, gravity) < 0.01


def test_classes_and_queries():
    result, planes, _ = room()
    assert {name: plane.kind for name, plane in planes.items()} == {name: name for name in ROOM}
    assert (planes["wall"].orientation, planes["table"].orientation) == ("vertical", "horizontal")
    assert result.floor is planes["floor"] and result.camera_height == 1.4
    v, u = np.argwhere(result.labels == planes["table"].id)[500]
    assert result.plane_at(u, v) is planes["table"]
    np.testing.assert_allclose(
        result.point_at(u, v), rays(CAMERA)[v, u] * result.frame.depth[v, u], 1e-5
    )
    with pytest.raises(pw.PlanewiseError, match="outside"):
        result.plane_at(-1, 0)
    level = result.filter(lambda plane: plane.offset < 1.2, orientation="horizontal")
    assert {plane.kind for plane in level.planes} == {"ceiling", "table"} and level.floor is None
    assert set(np.unique(level.labels)) == {0, 3, 4} and level.point_at(320, 240) is None


def test_one_wall_does_not_tell_unless_the_frame_does(tmp_path):
    alone = {"wall": ROOM["wall"]}
    result, planes, _ = room((0, 0.1, 0), alone)
    assert (
        result.gravity is None
        and (planes["wall"].kind, planes["wall"].orientation) == ("unknown",) * 2
    )
    result, planes, _ = room((0, 0, 0), alone, gravity=(0, 0, 9.8))
    assert (planes["wall"].kind, result.camera_height) == ("floor", 5.0)
    result.save(tmp_path / "down")
    assert pw.load(tmp_path / "down").to_json() == result.to_json()


@pytest.mark.parametrize("seed", range(10))
def test_an_outline_is_valid_and_covers_its_pixels(seed):
    noise = cv2.GaussianBlur(
        np.random.default_rng(seed).normal(size=CAMERA.shape), (0, 0), 6 + 2 * seed
    )
    labels = (noise > 0).astype(np.int32)
    plane = pw.Plane(1, np.array([0, -0.6, -0.8]), 2.0, int(labels.sum()), 0.0, 1.0)
    (plane,) = pw.Segmentation(labels=labels, planes=[plane], camera=CAMERA, model="").planes
    assert plane.outline.is_valid and plane.polygon.is_valid
    v, u = np.indices(CAMERA.shape)[:, ::4, ::4]
    assert np.mean(shapely.contains_xy(plane.outline, u, v) == labels[::4, ::4]) > 0.97
    assert plane.polygon.area == pytest.approx(plane.area, rel=0.02)


def test_a_texture_lies_at_true_scale_behind_what_stands_in_front():
    result, planes, _ = room((-0.5, 0, 0))
    floor = result.labels == planes["floor"].id
    result.frame.color[floor & (np.indices(CAMERA.shape)[1] < 200)] //= 2  # a shadow
    checks = np.uint8(np.dstack([np.kron([[60, 200], [200, 60]], np.ones((64, 64)))] * 3))
    picture = result.retexture("floor", checks, width=0.5)
    away = cv2.dilate(np.uint8(floor), np.ones((5, 5), np.uint8)) == 0  # from its soft edge
    assert np.array_equal(picture[away], result.frame.color[away])
    row = picture[470, 230:, 0].astype(int)
    edges = 230 + np.flatnonzero(np.diff(row > row.mean()))
    steps = np.diff([result.point_at(u, 470)[0] for u in edges if u < 635])
    assert np.median(steps) == pytest.approx(0.25, abs=0.01)
    painted = result.retexture([planes["floor"]], "#80a0c0").astype(float)
    assert painted[470, 100, 2] < 0.7 * painted[470, 400, 2]
    assert painted[470, 400, 0] / painted[470, 400, 2] == pytest.approx(2 / 3, abs=0.02)


def test_the_retexture_command(run, folder, tmp_path):
    photo = folder / "room.color.png"
    for _ in range(2):
        assert run("retexture", photo, "--color", "red", "-o", tmp_path)[0] == 0
    red, green, _ = pw.Frame.read(tmp_path / "room.retextured.jpg").color[470, 320]
    assert red > 200 and green < 30
    for arguments, cause in (
        (("--color", "red", "-o", photo), "is an input"),
        (("--color", "red", "-o", folder / "room.depth.png"), "is an input"),
        (("--color", "reddish", "-o", tmp_path), "neither a file nor a colour"),
        (("--color", "red", "--planes", "table", "-o", tmp_path), "(floor)"),
    ):
        status, _, err = run("retexture", photo, *arguments)
        assert status == 1 and cause in err


def test_a_notebook_shows_it_and_text_stays_text():
    result = room()[0]
    page = pw.Segmentation(
        labels=result.labels, planes=result.planes, camera=CAMERA, model="<i>"
    )._repr_html_()
    assert "<img" in page and "<td>floor</td>" in page and "<i>" not in page
