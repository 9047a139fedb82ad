"""Fuzz one parser with atheris, and with bounds checks on: python tests/fuzz.py PARSER SECONDS.

Each new kind of failure is saved in tests/data/fuzzed, which the tests replay.
"""

import gc
import hashlib
import importlib
import json
import logging
import os
import pkgutil
import random
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from types import FunctionType

os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(sys.prefix, "checked-kernels"))

import atheris
from parsers import PARSERS

import planewise as pw
import planewise.io

FOUND = Path(__file__).parent / "data/fuzzed"
ODD_VALUES = [
    *(None, True, "", "a", "1", "\ud800", [], {}, [[]], [None], {"a": 1}),
    *(0, -1, 0.5, 1e-300, 1e8, 1e30, 1e308, 2**31, 10**400, float("nan"), float("inf")),
]

PARSING = ("planewise.core", "planewise.io", "planewise.results")


def instrument():
    """Function by function, because Numba cannot compile instrumented code."""
    for module in pkgutil.walk_packages(planewise.io.__path__, "planewise.io."):
        importlib.import_module(module.name)
    for each in gc.get_objects():
        is_parsing = type(each) is FunctionType and str(each.__module__).startswith(PARSING)
        if is_parsing and each.__name__ != "_decode_rvl" and "<" not in each.__qualname__:
            atheris.instrument_func(each)


def with_odd_value(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.05:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = with_odd_value(value[key], rng)
    return value


def mutate(data, most_bytes, seed):
    """Changing bytes seldom leaves JSON valid, so half of the time one of its values changes."""
    rng = random.Random(seed)
    try:
        document = json.loads(data) if rng.random() < 0.5 else None
    except (ValueError, RecursionError):
        document = None
    if document is None:
        return atheris.Mutate(data, most_bytes)
    return json.dumps(with_odd_value(document, rng)).encode()[:most_bytes]


def fuzz(name, seconds, folder):
    parser = PARSERS[name](folder / "files")
    places = set()
    for number, seed in enumerate(parser.seeds):
        (folder / f"corpus/{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)

    def read(data):
        (folder / "files" / parser.name).write_bytes(data)
        try:
            parser.read()
        except pw.PlanewiseError:
            pass
        except Exception as error:
            steps = traceback.extract_tb(error.__traceback__)
            place = [step for step in steps if "planewise" in step.filename][-1]
            if (key := (place.filename, place.lineno)) not in places:
                places.add(key)
                path = FOUND / f"{name}-{hashlib.sha256(data).hexdigest()[:8]}"
                path.write_bytes(data)
                print(f"FOUND {path.name} {place.filename}:{place.lineno} {error!r}", flush=True)

    instrument()
    limits = [f"-max_total_time={seconds}", "-timeout=30", "-rss_limit_mb=4000", "-max_len=16000"]
    options = [*limits, f"-artifact_prefix={FOUND}/{name}-"]
    atheris.Setup([sys.argv[0], str(folder / "corpus"), *options], read, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)  # it would stand beside the one line of error
    scratch = Path(tempfile.mkdtemp())
    for part in ("files", "corpus"):
        (scratch / part).mkdir()
    fuzz(sys.argv[1], int(sys.argv[2]), scratch)
