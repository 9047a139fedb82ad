"""Every command that reads frames takes all the reading options."""

import re
import shutil
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pytest
from PIL import Image
from scenes import CAMERA, corner

import planewise as pw
from planewise.io.options import ReadOptions

DISPARITY = ["--depth-kind", "disparity", "--baseline", 0.1, "--disparity-offset", 2]


@pytest.fixture
def stereo(folder):
    (folder / "room.depth.png").unlink()
    np.save(folder / "room.depth.npy", 525 * 0.1 / corner(CAMERA)[0] - 2)
    return folder


@pytest.mark.parametrize("command", ["segment", "inspect", "label", "retexture", "evaluate"])
def test_a_command_takes_them_all(run, command):
    options = [
        f"--{field.name.replace('_', '-')}" + ("" if field.type is bool else "=1")
        for field in fields(ReadOptions)
    ]
    assert run(command, *options, "--help")[0] == 0
    assert run(command, *options, "--no-such-option", "--help")[0] == 2


def test_label_reads_disparity(run, stereo, tmp_path):
    assert run("label", stereo, *DISPARITY, "-o", tmp_path / "out")[0] == 0
    depth = pw.read_frames(tmp_path / "out")[0].depth
    np.testing.assert_allclose(depth, corner(CAMERA)[0], atol=1e-4)


def test_retexture_reads_disparity(run, stereo, tmp_path):
    output = tmp_path / "red.png"
    assert run("retexture", stereo, *DISPARITY, "--color", "red", "-o", output)[0] == 0
    painted = np.asarray(Image.open(output))[..., 1] == 0
    assert np.mean(painted == (corner(CAMERA)[1] == 1)) > 0.98


@pytest.mark.parametrize(("lacks_an_option", "errors"), [(True, 10), (False, 12)])
def test_only_the_want_of_an_option_stops_a_run(run, folder, tmp_path, lacks_an_option, errors):
    source = tmp_path / "my--frames"
    source.mkdir()
    for index in range(12):
        copy = shutil.copy(folder / "room.depth.png", source / f"{index}.depth.png")
        if not lacks_an_option:
            copy.write_bytes(b"broken")
    status, _, err = run("segment", source, "-o", tmp_path / "out")
    assert status == 1 and err.count("error:") == errors


def test_the_command_starts_without_the_readers():
    script = "import sys, planewise.cli.segment; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "planewise.io.depth.stored" in modules
    assert not re.search(r"io\.depth\.(arrays|organised)|layouts\.bags|trimesh|TiffImage", modules)
