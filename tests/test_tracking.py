"""Ids through a sequence."""

import runpy
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from scenes import CAMERA, corner
from test_formats import contents
from tracking import judge

import planewise as pw
from planewise.io.frame_folder import write_frame
from planewise.synth.frames import render_walk


@pytest.fixture(scope="module")
def walks(segmenter):
    return [list(map(segmenter, render_walk(7, index, 5, (320, 240)))) for index in range(10)]


def blind(result):
    return replace(result, frame=replace(result.frame, pose=None))


def test_ids_last_without_poses(walks):
    counts = sum(map(judge, walks), Counter())
    assert counts["large"] > 100 and counts["kept"] >= 0.95 * counts["large"]
    assert counts["moved"] < 0.01 * counts["carried"]


def test_ids_outlast_a_gap_and_never_pass_to_another_room(walks):
    tracker = pw.Tracker()
    first = walks[0][0]
    elsewhere = walks[1][0]
    before = tracker(blind(first))
    assert not tracker(blind(first).filter(min_area=1e9)).planes
    between = tracker(blind(elsewhere))
    assert not {plane.id for plane in before.planes} & {plane.id for plane in between.planes}
    assert set(np.unique(between.labels)) - {0} == {plane.id for plane in between.planes}
    after = tracker(blind(first))
    assert np.mean(after.labels == before.labels) > 0.99


def test_poses_are_used_where_there_are_any(walks):
    tracker = pw.Tracker()
    result = walks[0][0]
    pose = result.frame.pose.copy()
    pose[:3, 3] += 5  # a room that looks the same, further on
    ids = [
        {p.id for p in tracker(each).planes}
        for each in (result, replace(result, frame=replace(result.frame, pose=pose)))
    ]
    assert not ids[0] & ids[1]


def test_a_tracked_run_resumes_to_the_same_files(run, walks, tmp_path):
    for index, result in enumerate(walks[2]):
        write_frame(tmp_path / "in", str(index), blind(result).frame)
    command = ("segment", tmp_path / "in", "--track", "--export", "glb,coco", "-o")
    assert (
        run(*command, tmp_path / "whole")[0]
        == run(*command, tmp_path / "parts", "--frames", ":3")[0]
        == 0
    )
    assert run(*command, tmp_path / "parts", "--resume")[0] == 0
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")
    ids = [plane.id for plane in pw.load(tmp_path / "whole/4").planes]
    assert ids != list(range(1, len(ids) + 1))


def test_the_ros_example_with_ros_stood_in_for(monkeypatch):
    for name in (
        "rclpy",
        "cv_bridge",
        "message_filters",
        "sensor_msgs.msg",
        "shape_msgs.msg",
        "rclpy.qos",
    ):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    monkeypatch.setitem(sys.modules, "rclpy.node", SimpleNamespace(Node=type("Node", (), {})))
    planes_of = runpy.run_path(Path(__file__).parent.parent / "examples/ros2_node.py")["planes_of"]
    info = SimpleNamespace(
        width=640, height=480, p=np.column_stack([CAMERA.matrix, np.zeros(3)]).ravel()
    )
    depth = np.uint16(corner(CAMERA)[0] * 1000)
    assert planes_of(pw.Segmenter(), depth, info).camera_height == pytest.approx(1.3, abs=0.005)
