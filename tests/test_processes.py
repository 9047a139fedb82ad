"""Frames, recordings and segmenters in the hands of capture loops and other processes."""

import gc
import multiprocessing
import pickle

import bags
import formats
import numpy as np
import psutil
import pytest
from scenes import CAMERA, corner

import planewise as pw


def test_a_frame_keeps_its_own_copies():
    given = {
        "color": np.zeros((480, 640, 3), np.uint8),
        "depth": corner(CAMERA)[0],
        "pose": np.eye(4),
        "gravity": np.array([0, 1.0, 0]),
    }
    frame = pw.Frame(camera=CAMERA, **given)
    assert not any(np.shares_memory(getattr(frame, name), array) for name, array in given.items())


@pytest.mark.parametrize(
    "write", [*formats.SEQUENCES, lambda folder: (bags.write_bag(folder, "db3"), {})]
)
def test_a_recording_pickles(write, tmp_path, caplog):
    path, options = write(tmp_path)
    recording = pw.read_frames(path, **options)[::-2]
    frame = recording[0]
    caplog.clear()
    copy = pickle.loads(pickle.dumps(recording))
    assert copy.names == recording.names and copy[0].camera == frame.camera and not caplog.text
    assert np.array_equal(copy[0].depth, frame.depth) and np.array_equal(copy[0].color, frame.color)


def labels_of(segmenter, recording, index):
    return segmenter(recording[index]).labels


def test_a_spawned_process_gives_the_same_labels(tmp_path):
    arguments = (pw.Segmenter(detail="coarse"), pw.read_frames(formats.sens(tmp_path)[0]), 2)
    expected = labels_of(*arguments)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert np.array_equal(pool.apply(labels_of, arguments), expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_leaves_its_parents_file_alone(tmp_path):
    path = bags.write_bag(tmp_path, "bag", count=8)
    recording = pw.read_frames(path)
    frames = iter(recording)
    next(frames)
    child = multiprocessing.get_context("fork").Process(target=recording.__getitem__, args=(7,))
    before = open_positions(path)
    assert exit_code(child) == 0 and before and open_positions(path) == before
    assert [frame.timestamp for frame in frames] == list(range(11, 18))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_may_use_and_drop_its_parents_segmenter():
    frame = pw.Frame(depth=corner(CAMERA)[0], camera=CAMERA)
    segmenters = [pw.Segmenter(threads=2)]
    count = len(segmenters[0](frame).planes)

    def use_and_drop():
        assert len(segmenters.pop()(frame).planes) == count
        gc.collect()

    assert exit_code(multiprocessing.get_context("fork").Process(target=use_and_drop)) == 0


def exit_code(child):
    """None if it hangs."""
    child.start()
    child.join(timeout=30)
    code = child.exitcode
    child.kill()
    return code


def open_positions(path):
    return [file.position for file in psutil.Process().open_files() if file.path == str(path)]
