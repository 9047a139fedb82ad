"""The detail that is asked for reaches the model, and results say which one they have."""

import json
from pathlib import Path

import pytest

import planewise as pw
from planewise.runtime.rgbd import RgbdPipeline

RELEASED = Path(__file__).parent / "data/released"


@pytest.fixture
def given(monkeypatch):
    """The details that the `rgbd` pipeline has been called with."""
    details = []
    find = RgbdPipeline.__call__

    def recording(self, frame, camera, *, detail):
        details.append(detail)
        return find(self, frame, camera, detail=detail)

    monkeypatch.setattr(RgbdPipeline, "__call__", recording)
    return details


@pytest.mark.parametrize(("asked", "detail"), [(None, "fine"), ("coarse", "coarse")])
def test_the_detail_reaches_the_model_and_the_files(given, folder, tmp_path, asked, detail):
    result = pw.segment(pw.read_frames(folder)[0], detail=asked)
    result.filter(min_area=0.1).save(tmp_path / "room")
    assert given == [detail] and pw.load(tmp_path / "room").detail == detail


@pytest.mark.parametrize(("options", "detail"), [([], "fine"), (["--detail=coarse"], "coarse")])
def test_each_command_takes_the_detail(run, given, folder, tmp_path, options, detail):
    for command in ("segment", "label"):
        assert run(command, folder, *options, "-o", tmp_path / command)[0] == 0
        assert json.loads((tmp_path / command / "room.planes.json").read_text())["detail"] == detail
    _, out, _ = run("evaluate", tmp_path / "label", *options, "--json")
    assert json.loads(out)["detail"] == detail and set(given) == {detail}


def test_a_result_without_a_detail_is_coarse():
    assert pw.load(RELEASED / "0.3/results/rgbd").detail == "coarse"


def test_a_model_without_the_fine_detail_says_so_once_if_asked_for_it(folder, caplog):
    photo = pw.Frame.read(folder / "room.color.png")
    photo = pw.Frame(color=photo.color[::4, ::4])
    assert pw.segment(photo).detail == "fine"
    assert pw.segment(photo, "planeembedding").detail == "coarse" and "detail" not in caplog.text
    segmenter = pw.Segmenter("planeembedding", detail="fine")
    assert [segmenter(photo).detail for _ in range(2)] == ["coarse", "coarse"]
    assert (
        caplog.messages.count("planeembedding: has no fine detail, so its results are coarse") == 1
    )


def test_resuming_does_not_mix_details(run, folder, tmp_path):
    (folder / "room2.depth.png").write_bytes((folder / "room.depth.png").read_bytes())
    run("segment", folder, "-o", tmp_path / "out")
    run("segment", folder, "--frames=:1", "--detail=coarse", "-o", tmp_path / "out")
    status, _, err = run("segment", folder, "--resume", "-o", tmp_path / "out")
    assert (
        status == 1
        and "room.planes.json: was made from another input, or with other options" in err
    )


def test_a_wrong_detail_is_refused(run, folder, tmp_path):
    with pytest.raises(pw.PlanewiseError, match="no such detail; use fine, coarse"):
        pw.Segmenter(detail="finest")
    for arguments in (
        ["segment", folder, "--detail=finest", "-o", tmp_path],
        ["evaluate", folder, "--detail=fine", "--predictions", tmp_path],
        ["label", folder, "--detail=fine", "--method=sam", "-o", tmp_path],
    ):
        status, _, err = run(*arguments)
        assert status != 0 and "--detail" in err
