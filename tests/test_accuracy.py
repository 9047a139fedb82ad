"""The measures, and the accuracy that the shipped model must keep."""

import os
from pathlib import Path

import numpy as np
import pytest
from accuracy import mean_voi, on_plane_shares, rendered_scores
from real_frames import raw_frames

from planewise.metrics.partition import variation_of_information

needs_data = pytest.mark.skipif(
    "PLANEWISE_DATA" not in os.environ, reason="PLANEWISE_DATA is not set"
)


def test_voi_matches_the_authors():
    vectors = np.load(Path(__file__).parent / "data/metric_vectors.npz", allow_pickle=False)
    found = [
        variation_of_information(*pair)
        for pair in zip(vectors["gt"][:13], vectors["pred"], strict=False)
    ]
    np.testing.assert_allclose(found, vectors["seg_planesam"][:13, 1], atol=1e-5)


def test_rendered_scenes(segmenter):
    scores = rendered_scores(segmenter, seed=11, count=100)
    assert scores["curved pixels labelled, %"] < 5
    assert scores["median normal error, degrees"] < 0.5
    assert scores["median offset error, mm"] < 5


@needs_data
@pytest.mark.parametrize(("name", "limit"), [("nyu-planes", 0.57), ("abw", 0.22), ("icl", 0.30)])
def test_labelled_real_frames(segmenter, name, limit):
    assert mean_voi(segmenter, name) < limit


@needs_data
@pytest.mark.parametrize("name", ["sensors", "tum"])
def test_raw_frames(segmenter, name):
    close, labelled = on_plane_shares(segmenter, raw_frames(name)).mean(axis=0)
    assert close > 0.9 and labelled > 0.6
