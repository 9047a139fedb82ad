"""PlaneSAM against the authors' classes, and in use."""

import cv2
import numpy as np
import pytest
import torch
from sam_vectors import VECTORS, seeded_state
from scenes import CAMERA, corner
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.faster_rcnn import FasterRCNN

import planewise as pw
from planewise.geometry.boxes import box_of, jittered
from planewise.nn.sam.detector import PaperDetector
from planewise.nn.sam.efficient import EfficientSam, mask_losses
from planewise.nn.zoo import load_network
from planewise.synth.frames import render_frame
from planewise.weights.checkpoint import Checkpoint


@pytest.fixture(scope="module")
def planesam():
    return pw.Segmenter("planesam")


@pytest.fixture(scope="module")
def room():
    return render_frame(0, 40, sensor="structured-light")


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("model", "fusion", "count"),
    [("efficientsam", "none", 10_223_204), ("planesam", "branch", 14_297_252)],
)
def test_it_computes_what_the_authors_classes_do(model, fusion, count):
    network = EfficientSam(fusion=fusion).eval()
    network.load_state_dict(seeded_state(model))  # strictly: the same entries and shapes
    assert size(network) == count
    embeddings = []
    network.image_encoder.register_forward_hook(lambda *call: embeddings.append(call[2]))
    with torch.no_grad():
        logits, iou = network(
            *(torch.tensor(VECTORS[key])[None] for key in ("rgb", "depth", "boxes"))
        )
    found = {"embedding": embeddings[0][..., ::16, ::16], "logits": logits, "iou": iou}
    for key, value in found.items():
        np.testing.assert_allclose(value[0], VECTORS[f"{model}_{key}"], atol=1e-3)


def test_the_authors_files_are_read(run, tmp_path):
    backbone = resnet_fpn_backbone(
        backbone_name="resnet101", weights=None, norm_layer=torch.nn.BatchNorm2d
    )
    detector = FasterRCNN(backbone, 2).state_dict()
    older = {
        key.replace("conv.0.0.", "conv.")
        .replace(".0.w" if "fpn" in key else "?", ".w")
        .replace(".0.b" if "fpn" in key else "?", ".b"): value
        for key, value in detector.items()
    }
    assert {"backbone.fpn.inner_blocks.0.weight", "rpn.head.conv.bias"} < older.keys()
    masks = seeded_state("planesam")
    torch.save({"model": older}, tmp_path / "detector.pth")
    torch.save(
        {"state_dict": {f"module.{key}": value for key, value in masks.items()}},
        tmp_path / "sam.pth",
    )
    arguments = (tmp_path / "sam.pth", "--detector", tmp_path / "detector.pth")
    assert run("export", *arguments, "-o", tmp_path / "m.safetensors")[0] == 0
    network = load_network(Checkpoint.load(tmp_path / "m.safetensors"))
    assert isinstance(network.detector, PaperDetector) and size(network.detector) == 60_344_409
    for part, state in ((network.sam, masks), (network.detector, detector)):
        assert all(torch.equal(value, state[key]) for key, value in part.state_dict().items())

    torch.save({"model": seeded_state("efficientsam")}, tmp_path / "efficient_sam_vitt.pt")
    assert (
        size(pw.Segmenter(tmp_path / "efficient_sam_vitt.pt").loaded().pipeline.network)
        == 10_223_204
    )
    with pytest.raises(pw.PlanewiseError, match=r"detector\.pth: holds another model"):
        pw.Segmenter(tmp_path / "detector.pth")


def test_the_best_of_three_masks_is_charged_and_all_learn_their_iou():
    target = torch.zeros(2, 4, 4)
    target[:, :2] = 1
    right = 40 * target[0] - 20
    full = torch.full((4, 4), 20.0)
    logits = torch.stack([right, full, -right, -right, full, right]).unflatten(0, (2, 3))
    losses = mask_losses(logits, torch.tensor([[1, 0.5, 0], [0, 0.5, 1]]), target, 1)
    assert all(loss < 1e-5 for loss in losses.values())
    assert mask_losses(logits, torch.zeros(2, 3), target, 1)["iou"] == pytest.approx(1.25 / 3)


def test_box_noise_stays_within_its_share():
    boxes = np.tile([100.0, 100, 300, 150], (500, 1))
    moves = abs(jittered(boxes, 0.3, (480, 640), np.random.default_rng(0)) - boxes).max(axis=0)
    assert np.all(moves <= [60, 15, 60, 15]) and np.all(moves >= [55, 13, 55, 13])


def iou(first, second):
    return np.sum(first & second) / np.sum(first | second)


def test_it_finds_the_largest_planes(planesam, room):
    frame, truth = room
    result = planesam(frame)
    for true in truth.planes[:2]:
        found = result.planes[np.bincount(result.labels[truth.labels == true.id])[1:].argmax()]
        assert found.normal @ true.normal > 0.999 and abs(found.offset - true.offset) < 0.03


def test_a_prompt_gives_just_that_plane_from_one_embedding(planesam, room):
    frame, truth = room
    calls = []
    encoder = planesam.loaded().pipeline.network.sam.image_encoder
    frame = pw.Frame(color=frame.color // 2 * 2, depth=frame.depth, camera=frame.camera)
    with encoder.register_forward_hook(lambda *call: calls.append(1)):
        wall = truth.labels == 1
        inside = np.argwhere(wall)[
            abs(np.argwhere(wall) - np.argwhere(wall).mean(0)).sum(1).argmin()
        ]
        for prompt in ({"boxes": box_of(wall)}, {"points": [inside[::-1]]}):
            result = planesam(frame, **prompt)
            assert len(result.planes) == 1 and iou(result.labels > 0, wall) > 0.6
        assert len(calls) == 1
        frame.color[:] = 0
        planesam(frame, boxes=box_of(wall))
        assert len(calls) == 2


@pytest.mark.parametrize("label", [1, 2, 3])
def test_a_click_gives_its_own_plane_whatever_else_the_mask_covers(planesam, monkeypatch, label):
    depth, labels = corner(CAMERA)
    frame = pw.Frame(color=np.zeros((*depth.shape, 3), np.uint8), depth=depth, camera=CAMERA)
    everything = np.ones((1, 48, 64), np.float32), np.ones(1)
    monkeypatch.setattr(planesam.loaded().pipeline, "decode", lambda *_: everything)
    own = labels == label
    well_inside = np.argwhere(cv2.erode(own.view(np.uint8), np.ones((15, 15), np.uint8)))
    for row, column in np.random.default_rng(label).choice(well_inside, 4):
        found = planesam(frame, points=[(column, row)]).labels > 0
        assert found[row, column] and iou(found, own) > 0.9


def test_a_click_in_a_wide_hole_gives_no_other_plane(planesam):
    depth, _ = corner(CAMERA)
    depth[100:200, 100:200] = 0
    frame = pw.Frame(color=np.zeros((*depth.shape, 3), np.uint8), depth=depth, camera=CAMERA)
    assert planesam(frame, points=[(150, 150)]).planes == []
    assert len(planesam(frame, points=[(150, 150), (50, 150)]).planes) == 1


def test_no_detections_give_an_empty_result(planesam, room, monkeypatch):
    monkeypatch.setattr(planesam.loaded().pipeline.network.detector.roi_heads, "score_thresh", 1.0)
    result = planesam(room[0])
    assert result.planes == [] and not result.labels.any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("segment . --box 600,0,700,100", "outside the 640x480 image"),
        ("segment . --box 50,50,10,90", "is empty"),
        ("segment . --box 1,2,3", "4 numbers"),
        ("segment . --point a,b", "2 numbers"),
        ("segment . --box 1,2,3,4 --model rgbd", "takes no boxes"),
        ("segment photo.png --model planesam", "has no depth"),
        ("train planesam --from rgbd", "is a rgbd model"),
        ("train planesam --set fusion=late", "no such fusion"),
    ],
)
def test_bad_input_gets_one_line(run, folder, monkeypatch, arguments, cause):
    monkeypatch.chdir(folder)
    (folder / "photo.png").write_bytes((folder / "room.color.png").read_bytes())
    status, _, err = run(*arguments.split(), "-o", "out")
    assert status == 1 and err.count("\n") == 1 and cause in err
