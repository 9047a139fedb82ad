"""Both papers' chains from end to end, small, on rendered frames in ScanNet's layout."""

import json
import shutil

import layouts
import numpy as np
import pytest
import torch
from PIL import Image

import planewise as pw
from planewise.datasets import open_dataset
from planewise.evaluation import evaluate
from planewise.nn.zoo import build_network
from planewise.reproduction import chain, printing
from planewise.reproduction.folder import Settings
from planewise.reproduction.planesam import PLANESAM
from planewise.reproduction.planeseg import PLANESEG
from planewise.training.recipes import RECIPES
from planewise.weights.checkpoint import Checkpoint


@pytest.fixture(scope="module")
def scannet(tmp_path_factory):
    return layouts.rendered_scannet(tmp_path_factory.mktemp("scannet"), train=[0, 1], val=[2, 3])


@pytest.fixture
def output(tmp_path):
    yield tmp_path / "run"
    shutil.rmtree(tmp_path / "run", ignore_errors=True)  # the detector's files take a gigabyte


def figures_after(text, title, lines=0):
    """The numbers on the first line that holds `title`, or so many `lines` below it."""
    rows = text.splitlines()
    row = rows[next(index for index, row in enumerate(rows) if title in row) + lines]
    return [float(word) for word in row.split() if word[0].isdigit() and "." in word]


def evaluated(run, scannet, output, model, *options):
    model = output / f"models/{model}.safetensors"
    listed = ("--list", output / "frames/test.txt", "--json")
    scores = json.loads(run("evaluate", scannet, "--model", model, *listed, *options)[1])
    return pytest.approx([scores[key] for key in ("voi", "ri", "sc")], abs=6e-4)


def test_planesam_goes_on_after_an_interruption(run, scannet, output, monkeypatch):
    command = ("reproduce", "planesam", "--data", scannet, "--quick", "-o", output)
    trained = []

    def train_but_once(recipe, folder, train=chain.train, **options):
        trained.append(recipe.removeprefix("planesam-paper"))
        if trained == ["-detector", "-pretrain", ""]:
            raise KeyboardInterrupt
        return train(recipe, folder, **options)

    monkeypatch.setattr(chain, "train", train_but_once)
    assert run(*command)[0] != 0
    status, out, err = run(*command, "--table", 1, "--table", 7)
    assert status == 0, err
    assert trained == ["-detector", "-pretrain", "", ""]

    assert (output / "frames/train.txt").read_text().split() == ["scene0000_00_0", "scene0001_00_1"]
    assert (output / "frames/test.txt").read_text().split() == ["scene0002_00_2", "scene0003_00_0"]
    model = Checkpoint.load(output / "models/planesam.safetensors")
    stages = {stage["recipe"]: stage for stage in model.history}
    assert list(stages) == ["planesam-paper-pretrain", "planesam-paper", "planesam-paper-detector"]
    assert stages["planesam-paper"]["changes"]["planar_depth"]
    for part in ("planesam", "detector"):
        own = Checkpoint.load(output / f"runs/{part}/model.safetensors").weights
        assert all(np.array_equal(model.weights[name], own[name]) for name in own)

    assert figures_after(out, "PlaneSAM: quoted") == [0.550, 0.941, 0.873]
    assert figures_after(out, "30% noise: quoted") == [0.857, 0.886, 0.788]
    expected = evaluated(run, scannet, output, "planesam", "--protocol", "planesam")
    assert figures_after(out, "PlaneSAM: quoted", lines=1) == expected
    assert "| 0.550 | 0.941 | 0.873 |" in (output / "table-1.md").read_text()

    assert run(*command, "--table", 1)[1].split("\n\n")[0] == out.split("\n\n")[0]
    assert len(trained) == 4
    status, _, err = run(*command, "--seed", 1)
    assert status == 1 and "began with seed 0" in err


def test_planeseg_trains_each_host_with_and_without_the_plug_in(run, scannet, output, tmp_path):
    layouts.nyu_planes(tmp_path)
    arguments = ("--data", scannet, "--test", f"nyuv2={tmp_path}", "--quick", "-o", output)
    (tmp_path / "mine.txt").write_text("scene0003_00_1\n")  # a blurred one
    status, out, err = run(
        "reproduce", "planeseg", *arguments, "--test-list", tmp_path / "mine.txt"
    )
    assert status == 0, err
    assert (output / "frames/test.txt").read_text() == "scene0003_00_1\n"
    models = {path.stem: Checkpoint.load(path) for path in (output / "models").iterdir()}
    assert len(models) == 6
    for name, model in models.items():
        assert any("planeseg.edge" in weight for weight in model.weights) == ("=C" not in name)

    title = "PlaneRCNN + PlaneSeg: quoted"
    assert figures_after(out, title) == [1.964, 0.863, 0.62, 0.255, 0.343, 0.363, 0.38, 0.643]
    expected = evaluated(run, scannet, output, "planercnn", "--protocol", "all", "--raw-masks")
    assert figures_after(out, title, lines=1)[:3] == expected
    assert len(figures_after(out[out.index("on nyuv2") :], title, lines=1)) == 9
    assert Image.open(output / "figure-6.png").format == "PNG"


@pytest.mark.parametrize("paper", [PLANESAM, PLANESEG], ids=lambda paper: paper.name)
def test_every_table_has_networks_and_measures(paper, scannet, tmp_path):
    stages = {row.stage.name: row.stage for t in paper.tables for row in t.rows if row.stage}
    for stage in stages.values():
        recipe = RECIPES[stage.recipe]
        with torch.device("meta"):
            network = build_network(recipe.model, recipe.network | stage.changes)
        assert stage.changes.items() <= network.settings.items()

    summary = evaluate(open_dataset(scannet), pw.Segmenter("planeembedding"), "all").to_json()
    for table in paper.tables:
        assert all(key in summary or key in summary["curves"] for key in table.measures)
        assert all(len(row.quoted) >= len(table.measures) for row in table.rows)
    last = paper.tables[-1]
    scores = {(row, way): summary for row in last.rows for way in last.ways}
    written = printing.write_table(tmp_path, [(last, scores)], Settings(paper.name, ""))
    assert (tmp_path / "figure-7.png" in written) == (paper is PLANESEG)


def test_tables_are_named_in_either_numerals():
    assert PLANESEG.chosen_tables(["viii"]) == PLANESEG.chosen_tables(["8"]) != []
    assert PLANESEG.chosen_tables(["all"]) == list(PLANESEG.tables)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("planenet", "no such paper"),
        ("planeseg --table 3", "choose 1, 2, 5, 6, 7, 8 or all"),
        ("planeseg --test nyu", "NAME is nyuv2"),
        ("planeseg --test nyuv2=absent", "no such folder"),
        ("planeseg --teacher x", "are for planesam"),
        ("planesam --from absent.pt", "neither a model's name nor a checkpoint"),
        ("planesam --set batch_size=0", "does not fit"),
        ("planesam --quick --set widht=3", "a setting does not fit"),
    ],
)
def test_bad_options_get_one_line_before_any_work(run, scannet, output, arguments, cause):
    status, _, err = run("reproduce", *arguments.split(), "--data", scannet, "-o", output)
    assert status == 1 and err.count("\n") == 1 and cause in err
    assert not output.exists()


def test_frames_without_splits_and_a_folder_in_use_are_refused(run, scannet, output, tmp_path):
    unsplit = layouts.rendered_scannet(tmp_path / "unsplit", scenes=1, frames=1)
    assert "has no splits" in run("reproduce", "planeseg", "--data", unsplit, "-o", output)[2]
    assert "holds other files" in run("reproduce", "planeseg", "--data", scannet, "-o", unsplit)[2]
