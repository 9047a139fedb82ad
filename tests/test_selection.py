"""Splits that stay apart, and choosing frames within one."""

import json
import shutil

import layouts
import numpy as np
import pytest

import planewise as pw
from planewise.datasets import open_dataset
from planewise.datasets.selection import listed_indices
from planewise.training.data.views import Needs, dataset_views


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Four scenes of three frames, and no list of splits."""
    return layouts.rendered_scannet(tmp_path_factory.mktemp("scans"))


def with_lists(scans, folder, version="v1", **lists):
    shutil.copytree(scans, folder, dirs_exist_ok=True)
    for split, numbers in lists.items():
        text = "".join(f"scene000{number}_00\n" for number in numbers)
        (folder / f"scannet{version}_{split}.txt").write_text(text)
    return folder


def scenes(folder, split):
    return sorted({int(name[5:9]) for name in open_dataset(folder, split).names})


@pytest.mark.parametrize(
    ("lists", "training", "validation"),
    [
        ({"val": [1]}, [0, 2, 3], [1]),
        ({"val": [1], "test": [3]}, [0, 2], [1]),
        ({"train": [0, 3]}, [0, 3], [1, 2]),
        ({"train": [0, 1], "val": [1, 2]}, [0], [1, 2]),
        ({"version": "v2", "train": [2], "val": [3]}, [2], [3]),
    ],
)
def test_no_scene_is_in_both_splits(scans, tmp_path, lists, training, validation):
    with_lists(scans, tmp_path, **lists)
    assert (scenes(tmp_path, "train"), scenes(tmp_path, "val")) == (training, validation)


@pytest.mark.parametrize("layout", ["scannet", "planenet_npz", "planerecnet", "nyu_planes"])
def test_held_out_frames_are_never_trained_on(run, scans, tmp_path, layout):
    data = tmp_path / "data"
    data.mkdir()
    if layout == "scannet":
        with_lists(scans, data, val=range(4))
    else:
        getattr(layouts, layout)(data)
    status, _, err = run("train", "planeembedding", "--data", data, "-o", tmp_path / "run")
    assert status == 1 and err.count("\n") == 1 and "has no train split" in err


def test_scoring_the_training_frames_is_not_silent(run, scans, tmp_path):
    status, _, err = run("evaluate", with_lists(scans, tmp_path, train=range(4)), "--limit", 1)
    assert status == 0 and "has no val split, so its train split is read" in err


def test_the_sharpest_frames_are_chosen_within_each_scene(run, scans, tmp_path):
    assert run("select", scans, "--sharpest-of", 50, "-o", tmp_path / "all.txt")[0] == 0
    expected = [f"scene000{number}_00_{number % 3}" for number in range(4)]
    assert (tmp_path / "all.txt").read_text().split() == expected
    run("select", scans, "--sharpest-of", 50, "--limit", 2, "-o", tmp_path / "two.txt")
    assert (tmp_path / "two.txt").read_text().split() == expected[::2]
    assert "already exists" in run("select", scans, "-o", tmp_path / "two.txt")[2]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("scene0003_00_2\nscene0000_00_1\nscene0003_00_2", "utf-8"),
        ("# mine\r\n\r\n scene0000_00/1 \r\nscene0003_00 2\r\n", "utf-8-sig"),
        ('"scene0000_00",1,\n"scene0003_00";2\n', "utf-16"),
    ],
)
def test_a_list_is_read_as_people_save_it(scans, tmp_path, text, encoding):
    (tmp_path / "list.txt").write_bytes(text.encode(encoding))
    assert listed_indices(open_dataset(scans), tmp_path / "list.txt") == [1, 11]


@pytest.mark.parametrize(("text", "cause"), [("\n", "no frames"), ("\nscene0000_00_9", "line 2")])
def test_a_wrong_list_is_refused(scans, tmp_path, text, cause):
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(pw.PlanewiseError, match=cause):
        listed_indices(open_dataset(scans), tmp_path / "list.txt")


def test_evaluation_and_training_keep_to_a_list(run, scans, tmp_path):
    listed = tmp_path / "list.txt"
    listed.write_text("scene0002_00_1\n")
    by_list = json.loads(run("evaluate", scans, "--list", listed, "--json")[1])
    whole_scene = json.loads(run("evaluate", scans / "scans/scene0002_00", "--json")[1])
    assert by_list["frames"] == 1 and by_list["voi"] == pytest.approx(whole_scene["voi"], abs=0.1)

    views = dataset_views(scans, Needs(neighbour=True), np.random.default_rng(0), frame_list=listed)
    for _ in range(3):
        view = next(views)
        assert np.array_equal(view.color, open_dataset(scans)["scene0002_00_1"].frame.color)
        assert view.neighbour is not None  # a frame that is not listed
