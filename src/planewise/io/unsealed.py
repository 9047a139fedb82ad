"""Outputs of versions before 0.6. They show who wrote them, but not whether they were edited.

So they are moved aside, where a sealed file would be replaced.
"""

import logging
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import head_of
from planewise.io.images import open_image

log = logging.getLogger("planewise")
FOLDER = "before-0.6"
_MARK = re.compile(rb'(Made|Retextured) by planewise(?! [0-9a-f]{32})|content="planewise"')
_CHECKSUM_KEY = "planewise result"  # a PNG text chunk that holds the checksum of the pixels
_VOUCHED_BY_LABELS = re.compile(r"\.(planes\.json|overlay\.jpg)$")


def is_unsealed_output(path: Path) -> bool:
    """Labels that were corrected are not, and neither are their JSON and overlay."""
    if not path.is_file() or (path.parent / FOLDER / path.name).exists():
        return False
    marked = path.with_name(_VOUCHED_BY_LABELS.sub(".planes.png", path.name))
    head = head_of(marked)
    if _CHECKSUM_KEY.encode() not in head:
        return bool(_MARK.search(head))
    with suppress(PlanewiseError), open_image(marked, "label map") as image:
        checksum = zlib.crc32(np.ascontiguousarray(image, "<u2").data)
        return image.info.get(_CHECKSUM_KEY) == f"{checksum:08x}"
    return False


def move_aside(paths: Iterable[Path]) -> None:
    for path in paths:
        (path.parent / FOLDER).mkdir(exist_ok=True)
        path.rename(path.parent / FOLDER / path.name)
        _say_once(path.parent / FOLDER)


@cache
def _say_once(folder: Path) -> None:
    log.warning(f"{folder}: holds the outputs of an earlier version; delete it if none is edited")
