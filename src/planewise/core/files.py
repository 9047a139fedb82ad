"""Reading and writing whole files, with failures turned into one clear line."""

import errno
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from planewise.core.errors import DiskError, PlanewiseError

AnyPath = str | PathLike[str]
MAX_JSON_BYTES = 16 * 2**20
_FULL_OR_LOCKED = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
_BELOW_A_FILE = (errno.ENOTDIR, errno.EEXIST)


def is_file(path: Path) -> bool:
    """Also for a name that no file could have, such as a damaged list may give."""
    return os.path.isfile(path)  # noqa: PTH113


def absolute(path: AnyPath | None) -> str | None:
    """As a settings file stores it, so that it holds from any working folder."""
    return None if path is None else str(Path(path).resolve())


def head_of(path: Path, size: int = 2**12) -> bytes:
    """A file's first bytes, and none if it is no file."""
    if not is_file(path):
        return b""
    with path.open("rb") as file:
        return file.read(size)


@contextmanager
def reading(
    path: Path, kind: str, *faults: type[Exception], folder: bool = False
) -> Iterator[None]:
    """Report a file that is absent, or that a decoder rejects with one of `faults`."""
    if not (is_file(path) or (folder and path.is_dir())):
        raise PlanewiseError(f"{path}: no such file; check the path of the {kind}")
    damage: tuple[type[Exception], ...] = (OSError, ValueError, EOFError, OverflowError, *faults)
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


def read_text(path: Path, kind: str, most_bytes: int = MAX_JSON_BYTES) -> str:
    """UTF-8, UTF-16 or UTF-32."""
    with reading(path, kind):
        if path.stat().st_size > most_bytes:
            raise PlanewiseError(
                f"{path}: over {most_bytes >> 10:,} KB, too large for a {kind}; check the path"
            )
        content = path.read_bytes()
    return content.decode(json.detect_encoding(content), "replace")


def read_json(path: Path, kind: str, most_bytes: int = MAX_JSON_BYTES) -> Any:
    return parse_json(read_text(path, kind, most_bytes), path, kind)


def parse_json(text: str, path: Path, kind: str) -> Any:
    with reading(path, kind, RecursionError):
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise PlanewiseError(
                f"{path}: truncated or not valid JSON at line {error.lineno}; "
                "write plain JSON, without comments or trailing commas"
            ) from error


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the whole new one, never a part."""
    write_together({path: content})


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write each file atomically, in order. If the disk cannot hold them all, none is replaced."""
    partials = {path: path.with_name(f".{uuid.uuid4().hex}.partial") for path in contents}
    try:
        for path, partial in partials.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(contents[path])
        for path, partial in partials.items():
            partial.replace(path)
    except OSError as error:
        kind = DiskError if error.errno in _FULL_OR_LOCKED + _BELOW_A_FILE else OSError
        raise kind(error.errno, error.strerror, path) from error
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()


def remove_partial_files(folder: Path) -> None:
    """Those that a killed process was writing."""
    for path in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
        path.unlink(missing_ok=True)


def split_selector(path: Path) -> tuple[Path, str]:
    """FILE#NAME as the file and the name, unless a file is really called so."""
    name, mark, selector = str(path).rpartition("#")
    if mark and is_file(Path(name)) and not os.path.exists(path):  # noqa: PTH110
        return Path(name), selector
    return path, ""


def check_version(path: Path, found: object, newest: int) -> None:
    if type(found) not in (int, float) or found not in range(1, newest + 1):
        raise PlanewiseError(
            f"{path}: format version {found!r:.40}, but this planewise reads up to {newest}; "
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
