"""On a GPU: agreement with the CPU's results, and speed. It needs no real frames."""

import argparse
import time
from functools import partial

import numpy as np
import torch
from model_speed import BOXES, paper_size
from speed import median_milliseconds

import planewise as pw
from planewise.core.parallel import cores
from planewise.metrics.partition import overlap_table, partition_scores
from planewise.runtime.models import SHIPPED
from planewise.synth.frames import render_frame
from planewise.synth.render import render
from planewise.synth.scenes import make_scene


def rendered(count: int) -> list[tuple[pw.Frame, pw.Segmentation]]:
    return [render_frame(2027, index) for index in range(count)]


def _voi(truth: pw.Segmentation, result: pw.Segmentation) -> float:
    return partition_scores(overlap_table(truth.labels, result.labels)).voi


def models() -> None:
    """Each model's VOI against the truth on both devices, and between the two."""
    pairs = rendered(16)
    frames, truths = zip(*pairs, strict=True)
    for model in SHIPPED:
        cpu, gpu = (pw.Segmenter(model, device) for device in ("cpu", "cuda"))
        here = list(map(cpu, frames))
        there = list(map(gpu, frames))
        repeats = all(
            np.array_equal(one.labels, batched.labels)
            for one, batched in zip(there, gpu.map(frames), strict=True)
        )
        (each,) = median_milliseconds(lambda gpu=gpu: list(map(gpu, frames)), rounds=2) / len(
            frames
        )
        on_cpu, on_gpu = (np.mean(list(map(_voi, truths, found))) for found in (here, there))
        between = np.median(list(map(_voi, here, there)))
        print(
            f"{model}: VOI {on_cpu:.3f} on the CPU and {on_gpu:.3f} on the GPU; median between "
            f"them {between:.3f}; same in batches: {repeats}; {each:.1f} ms"
        )


def throughput() -> None:
    frames = [frame for frame, _ in rendered(40)]
    for device in ("cuda", "cpu"):
        segmenter = pw.Segmenter("rgbd", device, threads=1)
        list(segmenter.map(frames))
        for workers in (1, 4, 8, cores()):
            start = time.perf_counter()
            count = sum(1 for _ in segmenter.map(frames * 3 * min(workers, 6), workers))
            rate = count / (time.perf_counter() - start)
            print(f"rgbd on {device}, {workers} workers: {rate:.0f} frames a second")


def planesam() -> None:
    """Random weights. The detector runs whole, and eight fixed boxes stand in for what it finds."""
    segmenter = paper_size("planesam", "cuda", detector="paper")
    pipeline = segmenter.loaded().pipeline
    frames = [frame for frame, _ in rendered(8)]
    masks_only = median_milliseconds(lambda: [segmenter(f, boxes=BOXES) for f in frames])
    detect = pipeline.detect
    pipeline.detect = lambda *given: (detect(*given), (BOXES, np.ones(len(BOXES))))[1]
    whole = median_milliseconds(lambda: list(map(segmenter, frames)))
    print(
        f"paper-size PlaneSAM: {whole[0] / len(frames):.1f} ms a frame, "
        f"{masks_only[0] / len(frames):.1f} ms without the detector"
    )


def rendering() -> None:
    scenes = [make_scene(f"synth/2027/{index}", 640, 480) for index in range(12)]
    same = [np.mean(render(each).labels == render(each, "cuda").labels) for each in scenes]
    calls = [partial(render, each, device) for each in scenes for device in ("cpu", "cuda")]
    cpu, gpu = np.median(median_milliseconds(*calls, rounds=1).reshape(-1, 2), axis=0)
    print(f"rendering: {cpu:.0f} ms on a core, {gpu:.0f} on the GPU; {min(same):.4%} equal labels")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (models, throughput, planesam, rendering)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    names = parser.parse_args().parts
    print(f"{torch.cuda.get_device_name()}, with {cores()} CPU cores")
    for name in names:
        parts[name]()
