"""The `planewise` command."""

import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image

import planewise as pw


def test_one_frame(run, folder, tmp_path):
    status, out, _ = run(
        "segment",
        folder / "room.color.png",
        "--depth",
        folder / "room.depth.png",
        "--camera",
        "kinect-v1",
        "--depth-unit",
        "mm",
        "-o",
        tmp_path / "out",
    )
    stored = json.loads((tmp_path / "out/room.planes.json").read_text())
    assert status == 0 and "1.300" in out
    assert sorted(round(plane["offset"], 2) for plane in stored["planes"]) == [1.3, 2.1, 2.4]
    assert (stored["camera_source"], stored["depth_unit"]) == ("preset kinect-v1", 0.001)
    assert Image.open(tmp_path / "out/room.overlay.jpg").size == (640, 480)


def test_depth_alone_without_pytorch(folder, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from planewise.cli.main import main; main()"
    arguments = ["segment", "--depth", folder / "room.depth.png", "-o", tmp_path]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert len(pw.load(tmp_path / "room").planes) == 3
    training = subprocess.run(
        [sys.executable, "-c", script, "train", "rgbd", "-o", tmp_path / "run"],
        capture_output=True,
        text=True,
    )
    assert training.returncode == 1 and "[torch]" in training.stderr


def test_a_bad_frame_does_not_stop_a_folder(run, folder, tmp_path):
    (folder / "[bold]a.depth.png").write_bytes((folder / "room.depth.png").read_bytes()[:500])
    status, out, err = run("segment", folder, "-o", tmp_path / "out")
    assert status == 1 and "1 of 2" in out
    assert err.count("\n") == 1 and "[bold]a.depth.png: truncated" in err
    assert len(pw.load(tmp_path / "out/room").planes) == 3


def test_a_folder_with_some_depth_needs_a_model(run, folder, tmp_path):
    shutil.copy(folder / "room.color.png", folder / "photo.color.png")
    status, _, err = run("segment", folder, "-o", tmp_path / "out")
    assert status == 1 and "only some frames" in err and not (tmp_path / "out").exists()
    status, _, err = run("segment", folder, "--model", "rgbd", "-o", tmp_path / "out")
    assert status == 1 and "photo.color.png: has no depth" in err
    assert (tmp_path / "out/room.planes.png").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("segment -o out", "no input"),
        ("segment absent.jpg -o out", "absent.jpg: no such file"),
        ("segment empty -o out", "holds no frames"),
        ("segment . --camera tum -o out", "camera.json says 0.001"),
        ("segment . --camera kinekt -o out", "kinect-v1"),
        ("segment . --depth-unit feet -o out", "not a depth unit"),
        ("segment . --model nothing -o out", "neither a model"),
        ("segment . --model camera.json -o out", "not a planewise checkpoint"),
        ("segment . -o camera.json", "is a file"),
        ("segment . -o camera.json/out", "camera.json/out"),
        ("synth --size big -o out", "WIDTHxHEIGHT"),
        ("synth --size 20000x20000 -o out", "megapixels"),
        ("synth --sensor sonar -o out", "stereo"),
        ("segment . --device tpu -o out", "no such device"),
        ("segment . --track --ray local -o out", "leave out --ray"),
        ("segment . --ray nowhere -o out", "HOST:PORT"),
        ("train nothing -o out", "no such recipe"),
        ("train rgbd --data . -o out", "has no plane labels"),
        ("train rgbd --resume -o out", "no training run"),
        ("train rgbd -o .", "already exists"),
    ],
)
def test_bad_input_gets_one_line(run, folder, monkeypatch, arguments, cause):
    monkeypatch.chdir(folder)
    (folder / "empty").mkdir()
    status, _, err = run(*arguments.split())
    assert status == 1 and err.count("\n") == 1 and cause in err
    assert not (folder / "out").exists()


def test_ground_truth_survives(run, tmp_path):
    assert run("synth", "--count", 1, "--size", "96x64", "-o", tmp_path)[0] == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run("segment", tmp_path, "-o", tmp_path)[0] == 1
    assert run("synth", "--count", 1, "-o", tmp_path)[0] == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_one_frame_loads_only_what_it_needs(folder, tmp_path):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
    script += "from planewise.__main__ import start; start()"
    line = [sys.executable, "-c", script, "segment", folder, "-o", tmp_path / "out"]
    subprocess.run(line, check=True)  # compiling needs more
    loaded = set(subprocess.check_output(line, text=True).split())
    assert "onnxruntime" in loaded
    assert not loaded & {"torch", "trimesh", "ray", "scipy.linalg", "planewise.mapping.tracker"}
