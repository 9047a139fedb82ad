"""The PlaneSeg plug-in and its three hosts."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from scenes import CAMERA, CORNER, corner, rays

import planewise as pw
from planewise.datasets import open_dataset
from planewise.datasets.native import write_labelled
from planewise.evaluation import evaluate
from planewise.nn import PlaneSeg, edge_labels, edge_loss
from planewise.nn.hosts import meanshift, solo
from planewise.nn.hosts.rcnn import warping_loss
from planewise.nn.hosts.recnet_losses import plane_normal_loss
from planewise.nn.zoo import build_network, load_network
from planewise.runtime.models import open_checkpoint
from planewise.synth.frames import render_frame
from planewise.training.data.sampling import BatchSource, Sampling
from planewise.training.data.views import Needs, dataset_views, rendered_views
from planewise.training.loop import train
from planewise.training.recipes import RECIPES

VECTORS = np.load(Path(__file__).parent / "data/metric_vectors.npz", allow_pickle=False)
RESNET = (256, 512, 1024, 2048)
LOSSES = {
    "planeembedding": "planarity pull push parameter normal pixel_depth instance",
    "planercnn": "objectness proposal class box normal mask depth refinement warping",
    "planerecnet": "dice focal depth depth_gradient plane_normal",
}


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_papers_parameter_counts():
    module = PlaneSeg(RESNET, width=256)
    counts = [size(part) for part in (module.edge, module.multiscale, module.adaptation)]
    assert counts == [2_693_012, 3_344_384, 1_446_400]
    assert size(PlaneSeg(RESNET, bottleneck=True).adaptation) == 212_352
    narrow = PlaneSeg(RESNET, 64, in_pass=True)
    assert (size(narrow.edge), size(narrow.adaptation)) == (2_873_396, 91_264)


def test_edge_labels_and_loss_match_the_authors():
    edges = edge_labels(torch.tensor(VECTORS["gt"].astype(np.int32)))
    assert np.array_equal(edges.numpy(), VECTORS["edge_label"] > 0)
    logits = torch.tensor(VECTORS["edge_logits"])[None]
    assert edge_loss(logits, edges[7:8]).item() == pytest.approx(0.926326, abs=1e-5)
    on_edges = -logits.log_softmax(dim=1)[:, 1][edges[7:8]].mean()
    assert edge_loss(logits, edges[7:8], positive_only=True).item() == pytest.approx(
        on_edges.item()
    )


@pytest.mark.parametrize(
    "options",
    [
        *({"variant": variant} for variant in ("plain", "C", "E", "E+C", "E+C+R")),
        *({name: True} for name in ("with_c5", "bottleneck", "in_pass")),
        *({name: False} for name in ("step_down", "pairwise")),
        *({"multiscale": kind, "in_pass": True} for kind in ("psp", "aspp")),
    ],
    ids=str,
)
def test_variants(options):
    channels = (16, 32, 64, 128)
    sides = (30, 15, 8, 4)
    module = PlaneSeg(channels, 16, **options)
    variant = options.get("variant", "E+C+R")
    pyramid = [
        torch.randn(2, c, n, n, requires_grad=True) for c, n in zip(channels, sides, strict=True)
    ]
    maps, logits = module(pyramid)
    assert [tuple(level.shape) for level in maps] == [(2, 16, side, side) for side in sides]
    assert (logits is not None) == ("E" in variant)

    def reaches(output, source):
        (gradient,) = torch.autograd.grad(
            output.square().sum(), source, retain_graph=True, allow_unused=True
        )
        return gradient is not None

    assert reaches(maps[0], pyramid[3]) == ("C" in variant)
    if logits is not None:
        assert reaches(maps[0], next(module.edge.parameters())) == ("R" in variant)
        assert reaches(logits, pyramid[3]) == ("with_c5" in options)


@pytest.mark.parametrize(
    "name", ["mobilenetv4_conv_small", "swin_tiny_patch4_window7_224", "vit_tiny_patch16_224"]
)
def test_any_timm_pyramid(name):
    backbone = timm.create_model(name, features_only=True)
    plug_in = PlaneSeg.for_timm(backbone, 32)
    edges = []
    plug_in.edge.register_forward_hook(lambda *call: edges.append(call[2]))
    with torch.no_grad():
        maps, logits = plug_in(backbone(torch.randn(1, 3, 224, 224)))
    sides = [224 // stride for stride in backbone.feature_info.reduction()]
    assert [level.shape[1:] for level in maps] == [(32, side, side) for side in sides]
    strides = (16, 16, 16) if "vit" in name else (4, 8, 16)  # a plain ViT has no others
    assert [level.shape[-1] for level in edges[0][0]] == [224 // stride for stride in strides]
    assert logits.shape[1:] == (2, *edges[0][0][0].shape[2:])


def test_the_manuals_example_trains_the_plug_in():
    page = (Path(__file__).parent.parent / "docs/planeseg.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert all(weight.grad.any() for weight in names["neck"].planeseg.edge.fuse.parameters())


def tiny(model):
    torch.manual_seed(0)
    network = build_network(model, {"size": [96, 64]})
    supply = BatchSource(None, Sampling(2), network, np.random.default_rng(3), pre_encode=False)
    return network, next(RECIPES[model].batches(supply))


@pytest.mark.parametrize("model", LOSSES)
def test_every_loss_gives_a_finite_gradient(model):
    network, batch = tiny(model)
    if model == "planeembedding":  # embeddings that have not spread yet feel no pull
        network = load_network(open_checkpoint(model))
    losses = network.losses(batch)
    assert list(losses) == [*LOSSES[model].split(), "edge"]
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    for name, loss in losses.items():
        gradients = torch.autograd.grad(loss, weights, retain_graph=True, allow_unused=True)
        assert 0 < sum(part.abs().sum() for part in gradients if part is not None) < np.inf, name


@pytest.mark.parametrize("planes", [0, 1])
@pytest.mark.parametrize("model", LOSSES)
def test_no_plane_or_one_gives_a_finite_loss(model, planes):
    network, batch = tiny(model)
    batch["labels"][:] = planes
    batch["depth"][0] = 0
    sum(network.losses(batch).values()).backward()
    assert all(w.grad.isfinite().all() for w in network.parameters() if w.grad is not None)


@pytest.mark.parametrize("model", LOSSES)
def test_a_hosts_checkpoint_runs(model, run, folder, tmp_path):
    arguments = ("--from", model, "--steps", 1, "--set", "size=[96,64]", "--set", "batch_size=2")
    assert run("train", model, *arguments, "-o", tmp_path / "run")[0] == 0
    assert run("segment", folder, "--model", tmp_path / "run", "-o", tmp_path / "out")[0] == 0
    assert pw.load(tmp_path / "out/room").depth.shape == (480, 640)


@pytest.mark.parametrize(
    ("model", "count"),
    # The authors' models, without the plug-in. PlaneRCNN's is its backbone, pyramid and heads.
    [("planeembedding", 42_940_746), ("planercnn", 69_550_000), ("planerecnet", 57_355_756)],
)
def test_the_paper_size_runs(model, count):
    settings = RECIPES[f"{model}-paper"].network
    with torch.device("meta"):
        assert size(build_network(model, settings | {"variant": "C"})) == pytest.approx(
            count, rel=0.005
        )
    network = build_network(model, settings).eval()
    view = CAMERA.resize(128, 96)
    directions = torch.tensor(rays(view), dtype=torch.float32).permute(2, 0, 1)[None]
    with torch.no_grad():
        found = network.predict(torch.rand(1, 3, 96, 128) * 255, directions)
    assert len(found.shares) == 1 + len(found.scores) and found.depth.isfinite().all()


def test_mean_shift_finds_the_clusters():
    torch.manual_seed(0)
    centres = torch.tensor([[0.0, 0], [2, 0], [0.5, 2.5]])
    points = centres.repeat(500, 1) + 0.12 * torch.randn(1500, 2)
    found = meanshift.find_centres(points, torch.ones(1500), 10)
    assert len(found) == 3 and torch.cdist(centres, found).amin(dim=1).max() < 0.05


def test_matrix_nms_by_its_definition():
    masks = (torch.rand(6, 50, generator=torch.Generator().manual_seed(0)) > 0.5).float()
    scores = torch.linspace(0.9, 0.4, 6)
    iou = [[(a * b).sum() / (a + b > 0).sum() for b in masks] for a in masks]
    own = [max([0, *iou[i][:i]]) for i in range(6)]
    decays = [
        min([1, *(np.exp(-2 * float(iou[i][j] ** 2 - own[i] ** 2)) for i in range(j))])
        for j in range(6)
    ]
    np.testing.assert_allclose(solo.matrix_nms(masks, scores), scores.numpy() * decays, rtol=1e-5)


def test_the_normal_loss_is_zero_only_on_the_true_planes():
    view = CAMERA.resize(64, 48)
    depth, labels = corner(view)
    points = torch.tensor(rays(view) * depth[..., None], dtype=torch.float32).flatten(0, 1)
    normals = torch.tensor(
        np.array([np.zeros(3), *(normal for normal, _ in CORNER)]), dtype=torch.float32
    )
    labels = torch.tensor(labels).flatten() % 3  # one wall stands for the part that is no plane
    assert plane_normal_loss(points, points, labels, normals) < 1e-4
    assert plane_normal_loss(points / points[:, 2:], points, labels, normals) > 0.2


def test_true_depth_warps_onto_the_second_view(run, tmp_path):
    run(
        "synth",
        "--count",
        1,
        "--pairs",
        "--size",
        "160x120",
        "--sensor",
        "perfect",
        "-o",
        tmp_path / "pair",
    )
    run("synth", "--count", 2, "--size", "160x120", "--sensor", "perfect", "-o", tmp_path / "apart")
    rng = np.random.default_rng(0)
    needs = Needs(neighbour=True)
    assert next(dataset_views(tmp_path / "apart", needs, rng)).neighbour is None
    for views in (
        dataset_views(tmp_path / "pair", needs, rng),
        rendered_views((160, 120), needs, rng),
    ):
        ratios = []
        for view in itertools.islice(views, 5):  # in some, much is hidden from the other view
            parts = (rays(view.camera).transpose(2, 0, 1)[None], *vars(view.neighbour).values())
            depth = torch.tensor(view.depth)
            others = [torch.tensor(part, dtype=torch.float32) for part in parts]
            ratios.append(warping_loss(depth, *others) / warping_loss(1.2 * depth, *others))
        assert np.median(ratios) < 0.25


@pytest.mark.slow
@pytest.mark.parametrize("model", LOSSES)
def test_a_host_overfits_eight_frames(model, tmp_path):
    # As many planes as the papers' frames have. Most rendered ones have dozens, mostly tiny.
    truths = (render_frame(3, index, (256, 192), "perfect")[1] for index in itertools.count())
    for index, truth in enumerate(
        itertools.islice((t for t in truths if 5 <= len(t.planes) <= 12), 8)
    ):
        write_labelled(tmp_path / "data", str(index), truth)
    changes = {"augment": False}
    checkpoint = train(model, tmp_path / "run", data=tmp_path / "data", steps=400, changes=changes)
    scores = evaluate(open_dataset(tmp_path / "data"), pw.Segmenter(checkpoint))
    print(f"{model}: VOI {scores.estimate('voi').value.item():.2f}")
    assert scores.estimate("voi").value < 0.5
