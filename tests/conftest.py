import json
import sys

import numpy as np
import pytest
from PIL import Image
from scenes import CAMERA, corner, degrees_between

import planewise as pw
from planewise.cli.main import main


@pytest.fixture(scope="session")
def segmenter():
    return pw.Segmenter()


@pytest.fixture(scope="session")
def assert_same_planes():
    """Checks that a frame is the clean one of `formats`, and has its planes."""
    from formats import clean, color_error

    # The scene has a disc so thin that at the fine detail, a lossy format decides whether it shows.
    segmenter = pw.Segmenter(detail="coarse")
    whole = segmenter(clean())
    expected = [plane for plane in whole.planes if plane.pixels > 0.05 * whole.labels.size]
    assert len(expected) >= 3

    def check(frame):
        assert np.mean(abs(frame.depth / clean().depth - 1) > 0.0005) < 1e-4
        assert color_error(frame.color, clean().color) < 3
        found = segmenter(frame).planes
        for plane in expected:
            assert any(
                degrees_between(plane.normal, other.normal) < 0.1
                and abs(plane.offset - other.offset) < 0.001
                for other in found
            )

    return check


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
