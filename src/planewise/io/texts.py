"""Small files of numbers: matrices, poses, `key = value` settings and NumPy arrays."""

import re
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import MAX_JSON_BYTES, reading


def read_lines(path: Path, most_bytes: int = MAX_JSON_BYTES) -> list[str]:
    with reading(path, "UTF-8 text file"):
        if path.stat().st_size > most_bytes:
            raise PlanewiseError(f"{path}: over {most_bytes >> 10:,} KB, too large; check the path")
        return path.read_text(encoding="utf-8-sig").splitlines()


def parse_numbers(text: str, path: Path) -> np.ndarray:
    """Numbers between spaces, commas, semicolons or brackets. A # starts a comment."""
    text = re.sub(r"#.*", "", text)
    numbers = []
    if re.search(r'(^|[;\t"]) *-?\d+,\d+[;\t"]', text, re.MULTILINE):
        raise PlanewiseError(f"{path}: has decimal commas; write points for decimals")
    for word in re.findall(r"[^\s,;\[\]\"]+", text):
        try:
            numbers.append(float(word))
        except ValueError as error:
            raise PlanewiseError(f"{path}: {word[:20]!r} is not a number; remove it") from error
    return np.array(numbers)


def read_matrix(path: Path) -> np.ndarray:
    """3×3 or 4×4, row by row."""
    numbers = parse_numbers("\n".join(read_lines(path)), path)
    if len(numbers) not in (9, 16):
        raise PlanewiseError(f"{path}: holds {len(numbers)} numbers; expected a 3x3 or 4x4 matrix")
    return numbers.reshape(-1, 3 if len(numbers) == 9 else 4)


def read_pose(path: Path) -> np.ndarray | None:
    """(4, 4), or None where the file marks lost tracking with infinities."""
    pose = read_matrix(path)
    if len(pose) != 4:
        raise PlanewiseError(f"{path}: holds 9 numbers; expected a 4x4 pose")
    return finite(pose)


def finite(pose: np.ndarray | None) -> np.ndarray | None:
    return pose if pose is not None and np.isfinite(pose).all() else None


def read_settings(path: Path, keys: Sequence[str]) -> list[float]:
    pairs = (line.partition("=") for line in read_lines(path))
    texts = {key.strip(): value for key, _, value in pairs}
    values = [parse_numbers(texts.get(key, ""), path) for key in keys]
    for key, value in zip(keys, values, strict=True):
        if len(value) != 1:
            raise PlanewiseError(f"{path}: expected a line '{key} = NUMBER'; add it")
    return [value.item() for value in values]


def map_array(path: Path) -> np.ndarray:
    """A .npy file of numbers, of which only the header is read yet. Pickles are refused."""
    with reading(path, "NumPy array of numbers", SyntaxError, TokenError, TypeError, OverflowError):
        mapped = np.lib.format.open_memmap(path, mode="r")
    if mapped.dtype.kind not in "fiu" or mapped.size == 0:
        raise PlanewiseError(f"{path}: holds {mapped.dtype} of shape {mapped.shape}; save numbers")
    return mapped
