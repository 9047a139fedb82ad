"""The accuracy that the shipped model must keep."""

import os

import pytest
from accuracy import mean_voi, on_plane_shares, rendered_scores
from photo import paint_counts, paint_scores, scales
from real_frames import data_folder, raw_frames
from use import steps

import planewise as pw
from planewise.datasets import open_dataset
from planewise.evaluation import evaluate
from planewise.metrics import trials

needs_data = pytest.mark.skipif(
    "PLANEWISE_DATA" not in os.environ, reason="PLANEWISE_DATA is not set"
)
NOT_YET_REACHED = pytest.mark.xfail(strict=True, reason="the shipped model falls short of this")


def test_rendered_scenes(segmenter):
    scores = rendered_scores(segmenter, seed=11, count=100)
    assert scores["curved pixels labelled, %"] < 8
    assert scores["median normal error, degrees"] < 0.5
    assert scores["median offset error, mm"] < 5


@needs_data
@pytest.mark.parametrize(
    ("name", "detail", "limit"),
    [
        ("nyu-planes", "coarse", 0.50),
        ("abw", "fine", 0.17),
        ("icl", "fine", 0.29),
        pytest.param("icl", "fine", 0.25, marks=NOT_YET_REACHED),
    ],
)
def test_labelled_real_frames(name, detail, limit):
    assert mean_voi(pw.Segmenter(detail=detail), name) < limit


@needs_data
def test_things_on_real_surfaces_are_found_and_the_surfaces_stay_whole(segmenter):
    frames = raw_frames("sensors")
    scores = trials.means(steps(frame, lambda view: segmenter(view).labels) for frame in frames)
    assert scores["found_10"] > 0.9 and scores["found_5"] > 0.65 and scores["flat_whole"] > 0.9


@needs_data
@pytest.mark.parametrize("name", ["sensors", "tum"])
def test_raw_frames(segmenter, name):
    close, labelled = on_plane_shares(segmenter, raw_frames(name)).mean(axis=0)
    assert close > 0.9 and labelled > 0.6


@needs_data
def test_a_photo_is_painted_where_it_should_be(segmenter):
    scores = paint_scores(paint_counts(segmenter))
    assert scores["wall"] > 0.8 and scores["floor"] > 0.88 and scores["ceiling"] > 0.55
    assert scores["fixtures"] < 0.06


@needs_data
def test_a_photos_coarse_planes_and_depth():
    photo = pw.Segmenter("photo", detail="coarse")
    for name, measure, limit in (("nyu-planes", "voi", 0.55), ("nyu-test", "rel", 0.115)):
        assert evaluate(open_dataset(data_folder(name)), photo).estimate(measure).value < limit


@needs_data
def test_only_rooms_have_a_scale(segmenter):
    assert scales(segmenter, "sensors")["false"] <= 1
    photos = pw.read_frames(data_folder("photos"))
    for name, frame in zip(photos.names, photos, strict=True):
        result = segmenter(frame)
        is_room = name not in ("closeup_bread", "dollar", "facade", "mountain")
        assert result.scale == ("estimated" if is_room else "unknown"), name
        assert bool(result.filter(kind="wall").planes) == is_room, name
