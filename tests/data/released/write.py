"""Write a release's files with that release's own code. README.md says how to run it.

Beside the files go the values that the release itself read or computed from them.
"""

import json
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from planewise.io.checkpoints import Checkpoint

import planewise as pw
from planewise.geometry import features
from planewise.geometry.grid import make_grid
from planewise.runtime.onnx import OnnxNetwork
from planewise.synth.frames import render_frame
from planewise.training.loop import train

RELEASE = pw.__version__[:3]
FOLDER = Path(RELEASE)
SCENE = {"seed": 3, "index": 0, "size": (96, 64), "sensor": "structured-light"}
NETWORK = {"stem": 4, "channels": [4, 4, 4, 4], "width": 4}
RATE = 0.3  # so high that a few steps of the warm-up give maps that vary


def write_frames(frame, truth):
    folder = FOLDER / "frames"
    if RELEASE == "0.1":
        import_module("planewise.synth.frames").write_labelled(folder, "room", truth)
        read, labels = import_module("planewise.io.folders").list_frames(folder)[0].read_labelled()
        return read, {"true_labels": labels}

    from planewise.io.writing import write_labelled

    from planewise.datasets import open_dataset
    from planewise.io.masks import write_masks
    from planewise.labelling.planes import label_planes

    result, ignored = label_planes(pw.Segmenter("rgbd"), frame)
    write_labelled(folder, "room", result, ignored)
    overlapping = np.array([result.labels > 0, result.labels == 1, result.labels == 2])
    write_masks(folder / "room.masks.json", overlapping, "rgbd")
    read = open_dataset(folder)[0]
    return read.frame, {
        "true_labels": read.truth.labels,
        "true_planes": read.truth.planes,
        "ignored": read.truth.ignored,
        "masks": read.masks,
        "pose": read.frame.pose,
    }


def write_result(frame, model):
    pw.segment(frame, model=model).save(FOLDER / "results" / model)
    read = pw.load(FOLDER / "results" / model)
    depth = {"photo_depth": read.depth} if model == "photo" else {}
    return {f"{model}_labels": read.labels} | depth


def write_run():
    folder = FOLDER / "run"
    if RELEASE == "0.1":  # it has no --set, but resumes with the widths that run.json names
        from planewise.training.run import RunSettings

        RunSettings("rgbd", NETWORK, None, None, 0.1, RATE, 0, []).save(folder)
        train("rgbd", folder, resume=True)
    else:
        train("rgbd", folder, steps=12, rate=RATE, changes=NETWORK | {"batch_size": 2})
    for unread in ("losses.png", "model.onnx"):
        (folder / unread).unlink()
    return Checkpoint.load(folder / "model.safetensors")


def rgbd_maps(checkpoint, frame):
    """The graph's maps of the frame, and PyTorch's maps of the very inputs that the graph got."""
    grid = make_grid(frame.depth, frame.camera)
    inputs = features.network_inputs(grid, frame.color)
    if RELEASE == "0.1":
        network = import_module("planewise.training.export").to_network(checkpoint)
    else:
        network = import_module("planewise.nn.zoo").load_network(checkpoint)
    if RELEASE == "0.3":
        from planewise.runtime.rgbd import RgbdPipeline

        maps = RgbdPipeline(checkpoint, "cpu", 1).maps(grid, frame.color)
        inputs = features.standardised(inputs.astype(np.float32))
    else:
        maps = OnnxNetwork(checkpoint.graph, "cpu", 1)(color=inputs[0], depth=inputs[1])
        inputs = np.concatenate(inputs)
    corner = inputs[:, :32, :32].astype(np.float16)
    batch = torch.tensor(corner).float()[None]
    return {
        "graph_maps": maps,
        "network_inputs": corner,
        "network_maps": network.eval()(batch[:, :3], batch[:, 3:])[0].detach().numpy(),
    }


def write_photo_checkpoint(frame):
    """Untrained and in int8. Its graph names weights that it does not hold."""
    from planewise.nn.zoo import build_network, load_network
    from planewise.runtime.photo import PhotoPipeline
    from planewise.training.export import to_checkpoint

    torch.manual_seed(0)
    path = FOLDER / "photo-int8.safetensors"
    network = build_network("photo", {"trunk": 8, "width": 12})
    for value in network.own_state().values():  # as after training, no two tensors are equal
        if value.is_floating_point():
            value += 0.01 * torch.randn_like(value)
    to_checkpoint(network, "photo", []).save(path, "int8")
    color = torch.tensor(frame.color[:28, :28]).permute(2, 0, 1)[None].float()
    rays = torch.tensor(np.mgrid[-0.4:0.4:28j, -0.4:0.4:28j][::-1].copy())[None].float()
    checkpoint = Checkpoint.load(path)
    maps = load_network(checkpoint).eval()(color, rays)
    graph_maps = PhotoPipeline(checkpoint, "cpu", 1).maps(frame.color, frame.camera)
    return {
        "photo_rays": rays[0].numpy(),
        "photo_maps": maps[0].detach().numpy(),
        "photo_graph_maps": graph_maps[:, ::12, ::12],
    }


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    frame, expected = write_frames(*render_frame(**SCENE))
    expected |= {"color": frame.color, "depth": frame.depth}
    expected |= write_result(frame, "rgbd")
    if RELEASE != "0.1":
        expected |= write_result(frame, "photo")
    if RELEASE == "0.2":
        expected |= write_photo_checkpoint(frame)
    checkpoint = write_run()
    expected |= rgbd_maps(checkpoint, frame)
    expected["header"] = json.dumps([checkpoint.settings, checkpoint.history])
    np.savez_compressed(FOLDER / "expected.npz", **expected)


if __name__ == "__main__":
    main()
