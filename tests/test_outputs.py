"""Only what planewise wrote, and nobody changed, is replaced. Runs are never mixed."""

import errno
import json
import shutil
from pathlib import Path

import formats
import numpy as np
import pytest
import trimesh
from layouts import save
from scenes import CAMERA, corner, plane

import planewise as pw
from planewise.results.export import EXPORTS
from planewise.runtime.models import open_checkpoint

SMALL = CAMERA.resize(160, 120)
ENDINGS = [
    *("planes.png", "planes.json", "overlay.jpg", "glb", "obj", "mtl", "texture.jpg", "ply"),
    *("coco.json", "planar-depth.png", "planercnn.npy"),
]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def write_scene(folder, distance, names="ab"):
    depth, labels = corner(SMALL, [plane((0, -1, -0.2), 1.0), plane((0.2, 0, -1), distance)])
    for name in names:
        save(folder / f"{name}.depth.npy", depth)
        save(folder / f"{name}.color.png", np.dstack([80 * labels] * 3).astype(np.uint8))
    fields = {name: getattr(SMALL, name) for name in ("width", "height", "fx", "fy", "cx", "cy")}
    save(folder / "camera.json", json.dumps(fields))
    return folder


@pytest.fixture(scope="module")
def results(segmenter, tmp_path_factory):
    """Of two scenes."""
    folders = (write_scene(tmp_path_factory.mktemp("scene"), distance) for distance in (2, 3))
    return [segmenter(pw.read_frames(folder)[0]) for folder in folders]


def write_all(result, path):
    result.save(path)
    result.export(path, EXPORTS)


def test_unchanged_outputs_are_replaced(results, tmp_path):
    write_all(results[0], tmp_path / "twice/a")
    write_all(results[1], tmp_path / "twice/a")
    write_all(results[1], tmp_path / "once/a")
    assert contents(tmp_path / "twice") == contents(tmp_path / "once")
    assert contents(tmp_path / "once").keys() == {f"a.{ending}" for ending in ENDINGS}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_changed_or_foreign_file_is_never_replaced(ending, results, tmp_path):
    write_all(results[0], tmp_path / "a")
    path = tmp_path / f"a.{ending}"
    edited = bytearray(path.read_bytes())
    edited[-1 if ending == "mtl" else -len(edited) // 3] ^= 1
    for content in (bytes(edited), b"my own work"):
        path.write_bytes(content)
        with pytest.raises(pw.PlanewiseError, match=f"{path.name}: (was changed|is not planewise)"):
            write_all(results[0], tmp_path / "a")
        assert path.read_bytes() == content


def test_another_results_exports_go_with_it(results, tmp_path, caplog):
    write_all(results[0], tmp_path / "a")
    with (tmp_path / "a.obj").open("a") as file:
        file.write("# mine")
    (tmp_path / "a.ply").write_text("my own scan")
    results[1].filter(kind="floor").export(tmp_path / "a", "coco")
    results[1].save(tmp_path / "a")
    kept = ("planes.png", "planes.json", "overlay.jpg", "obj", "ply", "coco.json")
    assert contents(tmp_path).keys() == {f"a.{ending}" for ending in kept}
    assert "a.obj: was edited" in caplog.text and "a.ply" not in caplog.text


def test_a_loaded_result_keeps_its_own_overlay_and_no_other(results, tmp_path):
    for name, result in zip("ab", results, strict=True):
        write_all(result, tmp_path / name)
    before = contents(tmp_path)
    pw.load(tmp_path / "a").save(tmp_path / "a")
    assert contents(tmp_path) == before
    pw.load(tmp_path / "b").save(tmp_path / "a")
    assert sorted(path.name for path in tmp_path.glob("a.*")) == ["a.planes.json", "a.planes.png"]


def test_the_command_leaves_a_result_beside_its_edited_export(run, tmp_path):
    first, second = (write_scene(tmp_path / str(distance), distance, "a") for distance in (2, 3))
    _, out, _ = run("segment", first, "--export", "obj,coco", "-o", tmp_path / "out")
    assert all(f"a.{ending}" in out for ending in ("obj", "mtl", "texture.jpg", "coco.json"))
    with (tmp_path / "out/a.obj").open("a") as file:
        file.write("# mine")
    before = contents(tmp_path / "out")
    status, _, err = run("segment", second, "--export", "obj", "-o", tmp_path / "out")
    assert status == 1 and "a.obj: was changed" in err and contents(tmp_path / "out") == before


def test_outputs_are_never_read_as_input(results, tmp_path, run):
    photos, clouds, pairs = (tmp_path / name for name in ("photos", "clouds", "pairs"))
    save(photos / "a.jpg", results[0].frame.color)
    clouds.mkdir()
    formats.pcd(clouds)
    formats.redwood(pairs)
    for folder in (photos, clouds, pairs / "image", pairs / "depth"):
        write_all(results[0], folder / "out")
    scene = write_scene(tmp_path / "scene", 2, "a")
    assert run("retexture", scene, "--color", "red", "-o", photos / "red.png")[0] == 0
    assert pw.read_frames(photos).names == ["a"] and pw.read_frames(clouds).names == ["d"]
    recording = pw.read_frames(pairs, depth_unit="mm")
    assert len(recording) == 3 and not recording.assemble.warned


@pytest.fixture(scope="module")
def other_weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "rgbd.safetensors"
    open_checkpoint("rgbd").save(path, "float16")
    return path


@pytest.mark.parametrize(
    "change",
    [
        ["--depth-kind", "ray"],
        ["--depth-unit", "0.5"],
        ["--gravity", "0,1,0"],
        ["--detail", "coarse"],
        ["--detail", "coarse", "--frames", "2:"],
        ["--track"],
        ["--model"],
        [],  # the first frame is another scene's
    ],
)
def test_resuming_never_mixes_runs(change, run, tmp_path, other_weights):
    scene = write_scene(tmp_path / "scene", 2, "abc")
    assert run("segment", scene, "--frames", ":2", "-o", tmp_path / "out")[0] == 0
    before = contents(tmp_path / "out")
    if not change:
        write_scene(scene, 3, "a")
        del before["a.overlay.jpg"]
        (tmp_path / "out/a.overlay.jpg").unlink()
    options = [*change, other_weights] if change == ["--model"] else change
    status, _, err = run("segment", scene, "--resume", *options, "-o", tmp_path / "out")
    assert status == 1 and "a.planes.json: was made from another input" in err
    assert contents(tmp_path / "out") == before


def test_resuming_tells_baselines_apart(run, tmp_path):
    scene = write_scene(tmp_path / "scene", 2)
    for name in "ab":
        save(scene / f"{name}.depth.npy", 13 / np.load(scene / f"{name}.depth.npy"))
    common = ("segment", scene, "--depth-kind", "disparity", "--resume", "-o", tmp_path / "out")
    assert [run(*common, "--baseline", metres)[0] for metres in (0.1, 0.1, 0.12)] == [0, 0, 1]


def test_resuming_keeps_moved_inputs_and_the_librarys_and_edited_results(run, segmenter, tmp_path):
    scene = write_scene(tmp_path / "scene", 2)
    segmenter(pw.read_frames(scene)[0]).save(tmp_path / "out/a")
    path = tmp_path / "out/a.planes.json"
    path.write_text(path.read_text().replace('"wall"', '"my wall"'))
    moved = shutil.move(scene, tmp_path / "moved")
    status, out, _ = run("segment", moved, "--resume", "--export", "coco", "-o", tmp_path / "out")
    assert status == 0 and "1 were finished before" in out and "my wall" in path.read_text()


def test_a_full_disk_stops_the_run_and_spares_the_earlier_result(run, tmp_path, monkeypatch):
    first, second = (write_scene(tmp_path / str(distance), distance, "abc") for distance in (2, 3))
    run("segment", first, "-o", tmp_path / "out")
    before = contents(tmp_path / "out")
    write = Path.write_bytes

    def fill_up(path, content):
        if content.startswith(b"{"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    status, _, err = run("segment", second, "-o", tmp_path / "out")
    assert status == 1 and err.count("\n") == 1 and "a.planes.json: No space left" in err
    assert contents(tmp_path / "out") == before


def test_a_very_wide_image_is_exported(segmenter, tmp_path):
    camera = pw.Camera(width=70_000, height=20, fx=7e4, fy=7e4, cx=34_999.5, cy=9.5)
    color = np.zeros((20, 70_000, 3), np.uint8)
    color[:, 35_000:] = 255
    result = segmenter(pw.Frame(color=color, depth=np.full(camera.shape, 2.0), camera=camera))
    write_all(result, tmp_path / "wide")
    (mesh,) = trimesh.load(tmp_path / "wide.glb").geometry.values()
    assert mesh.extents[0] == pytest.approx(2, abs=0.01)
    assert np.asarray(mesh.visual.material.baseColorTexture).max() > 240
