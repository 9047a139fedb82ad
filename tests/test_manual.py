"""Every command and example in the README and the manual, on stand-ins for a user's files."""

import re
import shlex
import shutil
from pathlib import Path

import bags
import numpy as np
import pytest
from PIL import Image

import planewise as pw
from planewise.datasets.native import write_labelled
from planewise.synth.frames import demo_frame

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a browser, a GPU, a cluster or the authors' files. Other tests cover what they can.
NOT_HERE = re.compile(r"^app|cuda|--ray|\.pth?\b")
SHORTER = {
    "refit": ["--scenes", "8", "--generations", "0"],
    "train": ["--steps", "1", "--set", "batch_size=1"],
    "synth": ["--count", "1"],
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    frame, truth = demo_frame()
    for name in (".", "planewise-demo/frames", "DATASET", "other-tool", "my-recording"):
        write_labelled(folder / name, "room", truth)
    Image.fromarray(frame.color).save(folder / "room.jpg")
    shutil.copy(folder / "room.jpg", folder / "oak.jpg")
    bags.write_bag(folder)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(run, files, tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    for command in re.findall(r"^planewise ([a-z].*?)(?: +#.*)?$", _code(text, "sh"), re.MULTILINE):
        if not NOT_HERE.search(command):
            words = shlex.split(re.sub(r"--minutes \d+", "", command))
            status, _, err = run(*words, *SHORTER.get(words[0], []))
            assert status == 0, f"{command}: {err}"
    exec(_code(text, "python"), {})
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_readmes_example_finds_what_the_demo_does(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("demo")[0] == run("demo")[0] == 0
    exec(_code(PAGES[0].read_text(encoding="utf-8"), "python"), {})
    assert np.array_equal(pw.load("out/room").labels, pw.load("planewise-demo/room").labels)


def _code(text, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))
