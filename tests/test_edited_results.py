"""Results whose labels were edited, filtered or loaded."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import CAMERA
from test_planes import room

import planewise as pw

NORMAL = np.array([0.0, 0, -1])


@pytest.fixture
def walls():
    """Two planes that face the camera, at 2 m and 3 m, and 400 and 240 columns wide."""
    labels = np.ones(CAMERA.shape, np.int32)
    labels[:, 400:] = 2
    planes = [pw.Plane(1, NORMAL, 2, 400 * 480, 0, 1), pw.Plane(2, NORMAL, 3, 240 * 480, 0, 1)]
    return pw.Segmentation(labels=labels, planes=planes, camera=CAMERA, model="")


def area(columns, distance):
    return pytest.approx(columns * 480 * (distance / 525) ** 2, rel=1e-3)


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.uint64])
def test_new_labels_are_measured_again(walls, tmp_path, dtype, copied):
    before = walls.to_json()
    labels = walls.labels.astype(dtype, order="F")
    labels[:, 100:400] = 0
    planes = [replace(plane) for plane in walls.planes] if copied else walls.planes
    edited = replace(walls, labels=labels, planes=planes)
    labels[:] = 0  # the result keeps its own
    far, near = edited.planes
    assert [(far.id, far.pixels), (near.id, near.pixels)] == [(2, 240 * 480), (1, 100 * 480)]
    assert (far.area, near.area) == (area(240, 3), area(100, 2))
    assert near.outline.bounds == pytest.approx((0, 0, 99, 479), abs=0.6)
    assert walls.to_json() == before and walls.planes[0].area == area(400, 2)
    edited.save(tmp_path / "edited")
    assert pw.load(tmp_path / "edited").to_json() == edited.to_json()


def test_a_plane_without_pixels_goes(walls):
    (merged,) = replace(walls, labels=np.ones_like(walls.labels)).planes
    assert (merged.id, merged.area) == (1, area(640, 2))


@pytest.mark.parametrize("label", [-1, 3, 2**40])
def test_a_label_without_a_plane_is_refused(walls, label):
    labels = walls.labels.astype(np.int64)
    labels[0, 0] = label
    with pytest.raises(pw.PlanewiseError, match=f"hold {label}, which is no plane's id"):
        replace(walls, labels=labels)


def test_filter_and_load_keep_classes_and_gravity(tmp_path):
    result = room((-0.2, -0.1, 0.05))[0]
    tables = result.filter(kind="table")
    tables.save(tmp_path / "tables")
    for each in (tables, pw.load(tmp_path / "tables")):
        # On its own, the one horizontal plane would tell neither gravity nor its class.
        assert [(plane.kind, plane.orientation) for plane in each.planes] == [
            ("table", "horizontal")
        ]
        assert np.array_equal(each.gravity, result.gravity)
        assert each.to_json()["gravity_source"] == "estimated"


def test_the_frames_gravity_outlasts_loading_and_editing(walls, tmp_path):
    frame = pw.Frame(color=np.zeros(CAMERA.shape, np.uint8), gravity=[0, 3, 4])
    replace(walls, frame=frame).save(tmp_path / "walls")
    stored = replace(pw.load(tmp_path / "walls"), labels=np.ones_like(walls.labels)).to_json()
    assert stored["gravity"] == pytest.approx([0, 0.6, 0.8]) and stored["gravity_source"] == "frame"


def test_the_tracker_takes_filtered_results():
    result = room((-0.2, -0.1, 0.05))[0]
    tracker = pw.Tracker()
    whole = tracker(result)
    walls = tracker(result.filter(kind="wall"))
    assert walls.planes and np.array_equal(walls.labels, whole.filter(kind="wall").labels)
