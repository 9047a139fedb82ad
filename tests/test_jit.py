"""Compiling kernels and caching them, in fresh processes."""

import os
import subprocess
import sys

import pytest

KERNEL = "from planewise.jit import kernel, subkernel\n"
CALL = "import gc, room.outer as o; print(o.call(), len(o.call.stats.cache_hits), gc.isenabled())"


@pytest.fixture
def call(tmp_path):
    """Write a package `room` of these modules, and run `outer.call` with a home of its own."""
    package = tmp_path / "room"
    package.mkdir()
    (package / "__pycache__").touch()  # a file in its place bars even root from writing there
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}

    def call(modules, home="home", **variables):
        for name, source in modules.items():
            (package / f"{name}.py").write_text(source)
        homes = {"HOME": str(tmp_path / home), "XDG_CACHE_HOME": str(tmp_path / home)}
        line = [sys.executable, "-c", CALL]
        options = {"cwd": tmp_path, "capture_output": True, "text": True}
        return subprocess.run(line, env=environment | homes | variables, **options)

    return call


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("from room.inner import f\ncall = kernel(lambda: f())", "f = kernel(lambda: {})"),
        ("from room.inner import f\ncall = kernel(lambda: f())", "f = subkernel(lambda: {})"),
        ("from room.inner import SIZE\ncall = kernel(lambda: SIZE)", "SIZE = {}"),
        ("from room import inner\ncall = kernel(lambda: inner.SIZE)", "SIZE = {}"),
    ],
    ids=["kernel", "subkernel", "constant", "attribute"],
)
def test_an_edit_reaches_the_kernels_that_import_it(call, outer, inner):
    printed = [
        call({"outer": KERNEL + outer, "inner": KERNEL + inner.format(value)}).stdout
        for value in (1, 1, 2)
    ]
    assert printed == ["1 0 True\n", "1 1 True\n", "2 0 True\n"]


def test_compiling_is_announced_once_and_loading_never(call):
    modules = {"outer": f"{KERNEL}one = kernel(lambda: 1)\ncall = kernel(lambda: one())"}
    assert call(modules).stderr.count("is compiling") == 1
    assert call(modules).stderr == ""


def test_kernels_run_where_nothing_can_be_written(call):
    modules = {"outer": f"{KERNEL}call = kernel(lambda: 3)"}
    assert call(modules, home="room/__pycache__/nowhere").stdout == "3 0 True\n"


def test_bounds_checks_reach_subkernels_and_are_not_lost_to_the_cache(call):
    source = "import numpy as np\nat = subkernel(lambda line, i: line[i])\n"
    source += "call = kernel(lambda: at(np.zeros(4)[:2], 3))"
    assert call({"outer": KERNEL + source}).stdout == "0.0 0 True\n"
    assert "IndexError" in call({}, NUMBA_BOUNDSCHECK="1").stderr
