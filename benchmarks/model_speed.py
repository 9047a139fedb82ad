"""The speed of PlaneSAM, the PlaneSeg hosts and `photo`, each against a baseline in the same run.

The paper-size models have random weights.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
from PIL import Image
from real_frames import data_folder, raw_frames
from speed import median_milliseconds, run_command
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import interpolate

import planewise as pw
from planewise.nn.depth_branch import DepthBranchStage
from planewise.nn.sam.detector import PaperDetector
from planewise.nn.sam.efficient import EfficientSam, box_prompts
from planewise.nn.zoo import build_network
from planewise.training.export import to_checkpoint
from planewise.training.recipes import RECIPES

BOXES = np.array([[20 * i, 10 * i, 300 + 40 * i, 200 + 30 * i] for i in range(8)], np.float32)


def paper_size(model: str, device: str = "cpu", **changes: object) -> pw.Segmenter:
    torch.manual_seed(0)
    network = build_network(model, RECIPES[f"{model}-paper"].network | changes)
    with tempfile.TemporaryDirectory() as scratch:
        to_checkpoint(network, model, []).save(Path(scratch, "model.safetensors"))
        segmenter = pw.Segmenter(scratch, device)
    if model == "planercnn":  # random weights would find any number, each of which takes time
        heads = segmenter.loaded().pipeline.network.heads
        heads.score_thresh = 0
        heads.detections_per_img = 1
    return segmenter


@torch.inference_mode()
def planesam(frame: pw.Frame) -> None:
    plain = EfficientSam().eval()
    detector = PaperDetector().eval()
    for stage in plain.modules():
        if isinstance(stage, DepthBranchStage):
            stage.folded = False
    color = torch.tensor(frame.color).permute(2, 0, 1)[None] / 255
    depth = torch.tensor(frame.depth)[None, None]
    prompts = box_prompts(torch.tensor(BOXES)[None])

    def as_the_authors() -> None:
        with sdpa_kernel(SDPBackend.MATH):
            plain.decode(plain.embed(color, depth), *prompts)

    branch, channels = (paper_size("planesam", fusion=kind) for kind in ("branch", "channels"))
    shipped = pw.Segmenter("planesam")

    def relight() -> None:  # or the embedding would be reused
        frame.color[:] = frame.color ^ 1

    frame = pw.Frame(color=frame.color.copy(), depth=frame.depth, camera=frame.camera)
    _, base, detecting, ours, four, small, again = median_milliseconds(
        relight,
        as_the_authors,
        lambda: detector([color[0]]),
        lambda: branch(frame, boxes=BOXES),
        lambda: channels(frame, boxes=BOXES),
        lambda: shipped(frame),
        lambda: shipped(frame, boxes=BOXES[0]),
        rounds=3,
    )
    print(f"PlaneSAM as the authors run it: {base:.0f} ms, and their detector {detecting:.0f} ms")
    print(f"ours at that size: {ours:.0f} ms, {base / ours:.1f} times as fast")
    print(f"four channels: {four:.0f} ms, so the depth branch adds {ours / four - 1:.0%}")
    print(f"shipped: {small:.0f} ms, {(base + detecting) / small:.0f} times as fast")
    print(f"one more box on the same frame: {again:.0f} ms")
    with tempfile.TemporaryDirectory() as scratch:
        source = data_folder("sensors") / "tum_fr1_desk.color.jpg"
        seconds, megabytes = run_command("segment", source, "--model", "planesam", "-o", scratch)
    print(f"command: {seconds:.1f} s, {megabytes:.0f} MB")


@torch.inference_mode()
def hosts(frame: pw.Frame) -> None:
    """Random weights find nothing, so post-processing is timed on what the shipped weights find:
    their outputs, enlarged to the paper's size, take the place of the paper-size network's."""
    for model in ("planeembedding", "planercnn", "planerecnet"):
        without = paper_size(model, variant="C")
        whole = paper_size(model)
        shipped = pw.Segmenter(model)
        calls = [partial(segmenter, frame) for segmenter in (without, whole, shipped)]
        off, on, small, after = median_milliseconds(
            *calls, _post_processing(model, frame), rounds=3
        )
        print(
            f"{model}: {off:.0f} ms without the plug-in, {on:.0f} with ({on / off - 1:+.1%}); "
            f"post-processing {after:.0f} ms ({after / on:.0%}); shipped {small:.0f} ms"
        )


def _post_processing(model: str, frame: pw.Frame) -> Callable[[], object]:
    segmenter = pw.Segmenter(model)
    network = segmenter.loaded().pipeline.network
    stage = {"planeembedding": "_maps", "planercnn": "predict", "planerecnet": "_outputs"}[model]
    with patch.object(network, stage, wraps=getattr(network, stage)) as spy:
        segmenter(frame)
    outputs = getattr(network, stage)(*spy.call_args.args)
    if model == "planeembedding":
        outputs = (interpolate(outputs[0], (192, 256), mode="bilinear"), None)
        network.stem = torch.nn.Identity()
    elif model == "planerecnet":
        categories, kernels, features, depth, _ = outputs
        outputs = (
            categories,
            kernels,
            interpolate(features, (120, 160), mode="bilinear"),
            depth,
            None,
        )
    setattr(network, stage, lambda *arguments: outputs)
    return partial(segmenter, frame)


def retexture(_: pw.Frame) -> None:
    """A bedroom at 12 megapixels, with its two walls painted and a textured floor."""
    segmenter = pw.Segmenter("photo")
    color = pw.Frame.read(data_folder("photos") / "room_bed.jpg").color
    frame = pw.Frame(color=cv2.resize(color, (4000, 3000), interpolation=cv2.INTER_CUBIC))
    materials = [pw.Material("wall", "teal"), pw.Material("floor", color[:1024, :1024])]
    result = segmenter(frame)
    finding, laying = median_milliseconds(
        lambda: segmenter(frame), lambda: result.retexture(materials)
    )
    print(f"12 megapixels: {finding:.0f} ms for the planes, and {laying:.0f} ms to retexture")


def photo(frame: pw.Frame) -> None:
    segmenter = pw.Segmenter("photo")
    baseline = paper_size("planeembedding")
    small, large = (
        pw.Frame(color=cv2.resize(frame.color, size)) for size in ((640, 480), (4000, 3000))
    )
    base, ours, big = median_milliseconds(
        lambda: baseline(small), lambda: segmenter(small), lambda: segmenter(large)
    )
    print(f"photo: {ours:.0f} ms, {ours / base:.2f} of paper-size planeembedding's {base:.0f} ms")
    print(f"12 megapixels: {big:.0f} ms, {big / ours:.1f} times that")
    with tempfile.TemporaryDirectory() as scratch:
        for each in (small, large):
            Image.fromarray(each.color).save(f"{scratch}/photo.jpg")
            seconds, megabytes = run_command("segment", f"{scratch}/photo.jpg", "-o", scratch)
            print(f"command, {each.shape[1]}x{each.shape[0]}: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (planesam, hosts, photo, retexture)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name](next(raw_frames("tum")))
