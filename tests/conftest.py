import json
import sys

import numpy as np
import pytest
from PIL import Image
from scenes import CAMERA, corner

import planewise as pw
from planewise.cli.main import main


@pytest.fixture(scope="session")
def segmenter():
    return pw.Segmenter()


@pytest.fixture
def folder(tmp_path):
    """A frame folder with one frame, `room`, in millimetres."""
    folder = tmp_path / "frames"
    folder.mkdir()
    depth, labels = corner(CAMERA)
    Image.fromarray(np.round(depth * 1000).astype(np.uint16)).save(folder / "room.depth.png")
    Image.fromarray(np.dstack([labels * 60] * 3).astype(np.uint8)).save(folder / "room.color.png")
    fields = {name: getattr(CAMERA, name) for name in ("width", "height", "fx", "fy", "cx", "cy")}
    (folder / "camera.json").write_text(json.dumps(fields | {"depth_unit": 0.001}))
    return folder


@pytest.fixture
def run(monkeypatch, capfd):
    """Run the command: its exit status, standard output and standard error."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["planewise", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capfd.readouterr()

    return run
