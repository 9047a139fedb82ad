"""The GPU's results against the CPU's. These run only where there is one."""

import numpy as np
import pytest
import torch

import planewise as pw
from planewise.metrics.partition import overlap_table, partition_scores
from planewise.runtime.models import SHIPPED
from planewise.synth.frames import render_frame

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("model", SHIPPED)
def test_a_model_agrees_with_the_cpu_and_with_itself(model):
    frames = [render_frame(5, index, (320, 240))[0] for index in range(9)]
    cpu = pw.Segmenter(model)
    gpu = pw.Segmenter(model, "cuda")
    gaps = []
    for frame, batched in zip(frames, list(gpu.map(frames)), strict=True):
        assert np.array_equal(gpu(frame).labels, batched.labels)
        gaps.append(partition_scores(overlap_table(cpu(frame).labels, batched.labels)).voi)
    assert np.median(gaps) < 0.25


def test_rendering_agrees_with_the_cpu():
    pytest.importorskip("numba_cuda")
    (here, truth), (there, found) = (
        render_frame(5, 0, sensor="perfect", device=device) for device in ("cpu", "cuda")
    )
    assert np.mean(truth.labels == found.labels) > 0.999
    assert np.mean(abs(here.depth - there.depth) < 1e-4) > 0.999


@pytest.mark.parametrize("recipe", SHIPPED)
def test_a_recipe_trains(run, tmp_path, recipe):
    start = ("--from", recipe, "--steps", 2, "--set", "batch_size=2")
    assert run("train", recipe, *start, "--device", "cuda", "-o", tmp_path)[0] == 0
    assert pw.Segmenter(tmp_path)(render_frame(0, 40)[0]).planes
