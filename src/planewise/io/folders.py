"""Finding files in folders, whatever the case of their names."""

import re
from collections.abc import Collection
from pathlib import Path

from planewise.io.seals import is_output


def natural_order(name: object) -> str:
    """A sort key that puts frame 2 before frame 10."""
    return re.sub(r"(?<![.\d])\d+", lambda number: number[0].zfill(20), str(name))


def visible(folder: Path, *patterns: str) -> list[Path]:
    """The files that match, in natural order, without hidden ones."""
    found = (path for pattern in patterns for path in folder.glob(pattern))
    return sorted((path for path in found if not path.name.startswith(".")), key=natural_order)


def child(folder: Path, *names: str) -> Path | None:
    """The first of `names` that the folder holds."""
    held = {path.name.lower(): path for path in folder.iterdir()} if folder.is_dir() else {}
    return next((held[name.lower()] for name in names if name.lower() in held), None)


def listed(folder: Path | None, suffixes: Collection[str]) -> list[Path]:
    """The files with these endings, in natural order, without planewise's own outputs.

    A folder that is not there has none.
    """
    paths = visible(folder, "*") if folder else []
    return [p for p in paths if p.suffix.lower() in suffixes and not is_output(p)]
