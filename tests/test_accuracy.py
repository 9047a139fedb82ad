"""The accuracy that the shipped model must keep."""

import os

import pytest
from accuracy import mean_voi, on_plane_shares, rendered_scores
from real_frames import raw_frames

needs_data = pytest.mark.skipif(
    "PLANEWISE_DATA" not in os.environ, reason="PLANEWISE_DATA is not set"
)


def test_rendered_scenes(segmenter):
    scores = rendered_scores(segmenter, seed=11, count=100)
    assert scores["curved pixels labelled, %"] < 5
    assert scores["median normal error, degrees"] < 0.5
    assert scores["median offset error, mm"] < 5


@needs_data
@pytest.mark.parametrize(("name", "limit"), [("nyu-planes", 0.52), ("abw", 0.20), ("icl", 0.25)])
def test_labelled_real_frames(segmenter, name, limit):
    assert mean_voi(segmenter, name) < limit


@needs_data
@pytest.mark.parametrize("name", ["sensors", "tum"])
def test_raw_frames(segmenter, name):
    close, labelled = on_plane_shares(segmenter, raw_frames(name)).mean(axis=0)
    assert close > 0.9 and labelled > 0.6
