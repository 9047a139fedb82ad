"""Many frames: on threads, and on a local Ray instance."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from planewise.batch.label import LabelJob
from planewise.datasets import open_dataset
from planewise.io.frame_folder import write_frame
from planewise.synth.frames import render_frame

FRAMES = 60


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for index in range(FRAMES):
        write_frame(folder, f"{index:02d}", render_frame(4, index, (192, 144))[0])
    (folder / "31.depth.png").write_bytes(b"broken")
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("command", [["segment"], ["segment", "--track"], ["label"]])
def test_threads_write_what_one_does(run, corpus, tmp_path, command):
    for workers in (1, 4):
        status, out, err = run(
            *command, corpus, "--workers", workers, "-o", tmp_path / str(workers)
        )
        assert status == 1 and f"{FRAMES - 1} of {FRAMES}" in out and "31.depth.png" in err
    assert contents(tmp_path / "4") == contents(tmp_path / "1")


@pytest.mark.parametrize("command", ["segment", "label"])
def test_ray_writes_the_same_files_although_a_worker_is_killed(run, corpus, tmp_path, command):
    run(command, corpus, "--workers", 1, "-o", tmp_path / "alone")
    line = [sys.executable, "-m", "planewise", command, corpus, "--ray=local", "--workers=2"]
    shared = tmp_path / "shared"
    with subprocess.Popen(
        [*line, "-o", "shared"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as driver:
        try:
            deadline = time.monotonic() + 240
            while len(list(shared.glob("*.planes.png"))) < 6:
                assert driver.poll() is None and time.monotonic() < deadline
                time.sleep(0.01)
            family = psutil.Process(driver.pid).children(recursive=True)
            workers = []
            addresses = set()
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    workers += [process] * ("_Worker" in " ".join(process.cmdline()))
            for worker in workers:
                worker.suspend()
            assert len(workers) == 2 and len(list(shared.glob("*.planes.png"))) < FRAMES - 10
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    sockets = process.net_connections()
                    addresses |= {each.laddr.ip for each in sockets if each.status == "LISTEN"}
            os.kill(workers[0].pid, signal.SIGKILL)
            workers[1].resume()
            out, err = driver.communicate(timeout=240)
        finally:
            driver.kill()
    assert driver.returncode == 1 and f"{FRAMES - 1} of {FRAMES}" in out, err
    assert err.count("\n") == 1 and "31.depth.png" in err, err
    assert contents(shared) == contents(tmp_path / "alone")
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_label_never_replaces_an_earlier_run(run, corpus, tmp_path):
    run("label", corpus, "--sharpest-of", 20, "-o", tmp_path)
    for path in tmp_path.iterdir():
        path.write_bytes(b"corrected")
    status, out, err = run("label", corpus, "--sharpest-of", 20, "-o", tmp_path)
    assert status == 1 and "0 of 3" in out and "already exists" in err
    assert set(contents(tmp_path).values()) == {b"corrected"}


def test_a_label_job_redoes_its_own_frames(folder, tmp_path):
    output = tmp_path / "out"
    job = LabelJob(lambda: open_dataset(folder), output, frozenset(), "rgbd", "cpu", 1, None)
    assert list(job.run([0], 1)) == [(0, ("room",))]
    whole = contents(output)
    (output / "room.planes.png").unlink()
    assert list(job.run([0], 1)) == [(0, ("room",))] and contents(output) == whole


def test_a_cluster_that_scaled_to_zero_and_a_frame_that_kills_its_workers(tmp_path):
    script = Path(__file__).with_name("ray_cluster.py")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, timeout=240)
    outcomes = json.loads(done.stdout.splitlines()[-1])
    assert "frame 2: 3 workers died on it" in outcomes.pop("2")
    assert outcomes == {str(item): [f"frame {item}"] for item in (0, 1, 3, 4)}
    assert (tmp_path / "deaths").read_text() == "xxx"
