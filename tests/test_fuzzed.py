"""The inputs on which `fuzz.py` once made a parser fail."""

from contextlib import suppress
from pathlib import Path

import pytest
from parsers import PARSERS

import planewise as pw

FOUND = Path(__file__).parent / "data/fuzzed"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_reads_its_seed_and_survives_what_was_found(name, tmp_path):
    parser = PARSERS[name](tmp_path)
    seed = parser.seeds[0]
    (tmp_path / parser.name).write_bytes(seed.encode() if isinstance(seed, str) else seed)
    parser.read()
    for path in sorted(FOUND.glob(f"{name}-*")):
        (tmp_path / parser.name).write_bytes(path.read_bytes())
        with suppress(pw.PlanewiseError):
            parser.read()
