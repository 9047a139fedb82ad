"""Every measure against the authors' functions, and against plain definitions."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import planewise as pw
from planewise.datasets import LabelledFrame, Truth
from planewise.evaluation.paper_protocol import select_boxes
from planewise.evaluation.predictions import Prediction
from planewise.evaluation.scoring import score_frame
from planewise.geometry.surfaces import to_equations
from planewise.metrics.depth import DEPTH_MEASURES
from planewise.metrics.detection import Matches, size_scores
from planewise.metrics.partition import overlap_table, partition_scores

V = dict(np.load(Path(__file__).parent / "data/metric_vectors.npz", allow_pickle=False))
CAMERA = pw.Camera.from_matrix(V["K"], 64, 48)
every_case = pytest.mark.parametrize("case", range(14), ids=V["names"])


def scored(case, protocol, depth="sensor_depth", masks=None):
    """The measures as `evaluate` takes them, and their numerators and denominators."""
    true, found = (
        to_equations(np.vstack([np.zeros(3), V[key][case]])) for key in ("gt_planes", "pred_planes")
    )
    labelled = LabelledFrame(
        pw.Frame(depth=V[depth][case], camera=CAMERA), Truth(V["gt"][case].astype(np.int32), true)
    )
    labels = V["pred"][case].astype(np.int32)
    prediction = Prediction(labels, found, -np.arange(21.0), V["pred_depth"][case], masks)
    parts = score_frame(labelled, prediction, protocol).parts
    with np.errstate(invalid="ignore"):
        return {name: np.squeeze(part[0] / part[1]) for name, part in parts.items()}, parts


def assert_agrees(found, expected):
    defined = np.isfinite(expected)
    np.testing.assert_allclose(np.asarray(found)[defined], expected[defined], atol=1e-5)


@every_case
def test_the_planar_protocol_is_planetr_and_planesam(case):
    values, parts = scored(case, "planar")
    assert_agrees([values[key] for key in ("ri", "voi", "sc")], V["seg_planesam"][case])
    for axis in ("depth", "normal"):
        assert_agrees(values[f"pixel_recall_by_{axis}"], V[f"tr_{axis}_pixel_recall"][case])
        counts = V[f"tr_{axis}_plane_counts"][case]
        assert_agrees(parts[f"plane_recall_by_{axis}"].T, counts[:, :2])
        assert_agrees(parts["plane_precision"][1], counts[:1, 2])


@every_case
def test_the_all_protocol_is_planercnn_and_planeseg(case):
    values, _ = scored(case, "all")
    assert_agrees([values[key] for key in ("ri", "voi", "sc")], V["seg_planercnn"][case])
    assert_agrees([values[f"ap_{depth}"] for depth in (0.2, 0.3, 0.6, 0.9)], V["rcnn_ap"][case])
    for kind in ("plane", "pixel"):
        assert_agrees(values[f"{kind}_recall_by_depth"], V[f"rcnn_{kind}_recall"][case])
    assert_agrees([values[key] for key in DEPTH_MEASURES], V["depth_metrics"][case])
    trimaps = [values[f"trimap_{base}"] for base in ("either", "truth", "prediction")]
    assert_agrees(trimaps, V["trimap_accuracy"][case])
    values, _ = scored(case, "all", depth="gt_depth")
    assert_agrees([values[key] for key in ("ri", "voi", "sc")], V["seg_allpixels"][case])


@every_case
def test_size_buckets(case):
    scores = size_scores(Matches.between(V["gt"][case], V["pred"][case]), pixel_area=25)
    sizes = ("all", "small", "medium", "large")
    found = np.array([[scores[f"map_{size}"], scores[f"mar_{size}"]] for size in sizes])
    expected = V["size_ap_ar"][case]
    assert_agrees(found, np.where(expected[:4] < 0, np.nan, expected[:4]))
    assert np.isnan(found[expected[:4, 0] < 0, 0]).all()
    assert_agrees([scores["mean_iou"]], expected[4, :1])


def test_ap_mean_iou_and_recall_by_size():
    """A small plane is missed, and a medium one found at the wrong depth. Of two large ones, one
    is found, and a prediction with a better score covers a quarter of the other."""
    true = np.zeros((480, 640), np.int32)
    true[:40, :40] = 1
    true[100:180, :80] = 2
    true[:200, 200:] = 3
    true[280:, 200:] = 4
    found = np.choose(true, [0, 0, 1, 2, 3]).astype(np.int32)
    found[330:] = 0
    walls = np.array([[0, 0, -1, 2.0]] * 5)
    guessed = np.array([[0, 0, -1, offset] for offset in (2, 2.5, 2.0, 2.0)])
    frame = pw.Frame(depth=np.full(true.shape, 2, np.float32), camera=CAMERA.resize(640, 480))
    prediction = Prediction(found, guessed, np.array([0, 0.9, 0.5, 0.7]))
    parts = score_frame(LabelledFrame(frame, Truth(true, walls)), prediction, "all").parts
    values = {name: part[0] / part[1] for name, part in parts.items() if part[1].all()}
    expected = {"ap_0.9_small": 0, "ap_0.3_medium": 0, "ap_0.6_medium": 1, "ap_0.3_large": 0.25}
    expected |= {"mean_iou_medium": 1, "mean_iou_large": (1 + 0.25) / 2}
    assert {name: values[name].item() for name in expected} == pytest.approx(expected)
    assert values["plane_recall_by_depth_medium"].tolist() == [0] * 10 + [1] * 11
    assert set(values["pixel_recall_by_depth_large"]) == {0.5}
    assert not values["plane_recall_by_depth_small"].any() and "mean_iou_small" not in values


def test_planesams_overlapping_masks_and_box_selection():
    values, _ = scored(7, "planesam", masks=V["overlap_masks"] > 0)
    assert_agrees([values[key] for key in ("ri", "voi", "sc")], V["overlap_seg_planesam"])
    selected = select_boxes(V["match_det_boxes"], V["match_gt_boxes"])
    assert np.array_equal(selected, V["match_points"].reshape(-1, 4))


def test_false_planes_cost_precision_and_a_missed_bucket_costs_recall():
    values, _ = scored(9, "planar")  # four true planes, cut into seven
    assert values["plane_precision"] == pytest.approx(4 / 7)
    assert scored(2, "planar")[0]["mar_large"] == 0


@pytest.mark.parametrize("seed", range(10))
def test_partition_scores_by_their_definitions(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(rng.integers(1, 6, (2, 1)), size=(2, 40))
    scores = partition_scores(overlap_table(first, second))
    pairs = list(combinations(range(40), 2))
    agreeing = [(first[i] == first[j]) == (second[i] == second[j]) for i, j in pairs]
    same = first[:, None] == first, second[:, None] == second
    both = (same[0] & same[1]).sum(axis=1)
    assert scores.ri == pytest.approx(np.mean(agreeing))
    assert scores.voi == pytest.approx(np.mean(np.log2(same[0].sum(1) * same[1].sum(1) / both**2)))
    assert scores == pytest.approx(partition_scores(overlap_table(second, first)))
