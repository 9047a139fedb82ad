"""Reading and writing whole files, with failures turned into one clear line."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from planewise.core.errors import PlanewiseError

AnyPath = str | PathLike[str]
MAX_JSON_BYTES = 16 * 2**20


@contextmanager
def reading(
    path: Path, kind: str, *faults: type[Exception], folder: bool = False
) -> Iterator[None]:
    """Report a file that is absent, or that a decoder rejects with one of `faults`."""
    if not (path.is_file() or (folder and path.is_dir())):
        raise PlanewiseError(f"{path}: no such file; check the path of the {kind}")
    damage: tuple[type[Exception], ...] = (OSError, ValueError, EOFError, *faults)
    try:
        yield
    except PlanewiseError:
        raise
    except PermissionError as error:
        raise PlanewiseError(f"{path}: permission denied; make the file readable") from error
    except damage as error:
        reason = " ".join(str(error).split())[:120]
        raise PlanewiseError(
            f"{path}: truncated, damaged or not a {kind} ({reason}); copy or export it again"
        ) from error


def read_json(path: Path, kind: str, most_bytes: int = MAX_JSON_BYTES) -> Any:
    with reading(path, kind, RecursionError):
        if path.stat().st_size > most_bytes:
            raise PlanewiseError(
                f"{path}: over {most_bytes >> 20} MB, too large for a {kind}; check the path"
            )
        try:
            return json.loads(path.read_bytes())
        except json.JSONDecodeError as error:
            raise PlanewiseError(
                f"{path}: truncated or not valid JSON at line {error.lineno}; "
                "write plain JSON, without comments or trailing commas"
            ) from error


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the whole new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Those that a killed process was writing."""
    for path in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
        path.unlink(missing_ok=True)


def split_selector(path: Path) -> tuple[Path, str]:
    """FILE#NAME as the file and the name, unless a file is really called so."""
    name, mark, selector = str(path).rpartition("#")
    if mark and not path.exists() and Path(name).is_file():
        return Path(name), selector
    return path, ""


def check_version(path: Path, found: object, newest: int) -> None:
    if found not in range(1, newest + 1):
        raise PlanewiseError(
            f"{path}: format version {found!r}, but this planewise reads up to {newest}; "
            "upgrade planewise"
        )


@contextmanager
def naming(*paths: Path) -> Iterator[None]:
    """Put the files' names before any complaint about their contents."""
    try:
        yield
    except PlanewiseError as error:
        raise type(error)(f"{', '.join(map(str, dict.fromkeys(paths)))}: {error}") from error


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, encode_json(content))


def encode_json(content: dict[str, Any]) -> bytes:
    """An object, with a line for each key and for each object in a list."""

    def lines(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n    " + ",\n    ".join(map(lines, value)) + "\n  ]"
        return json.dumps(value, allow_nan=False)

    body = ",\n".join(f"  {json.dumps(key)}: {lines(value)}" for key, value in content.items())
    return f"{{\n{body}\n}}\n".encode()
