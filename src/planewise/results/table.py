"""Planes as a table, for the command, the app and notebooks."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape

import numpy as np

from planewise.io.images import encode_image
from planewise.results.plane import Plane

HEADERS = ("id", "class", "size (m)", "area (m²)", "normal", "offset (m)", "rms (mm)", "score")


def as_rows(planes: Sequence[Plane]) -> list[tuple[str, ...]]:
    """The planes as text, under `HEADERS`."""
    return list(map(_row, planes))


def _row(plane: Plane) -> tuple[str, ...]:
    def if_scaled(text: str) -> str:
        return "unknown" if np.isnan(plane.area) else text

    return (
        str(plane.id),
        plane.kind,
        if_scaled("{:.2f} × {:.2f}".format(*plane.size)),
        if_scaled(f"{plane.area:.2f}"),
        " ".join(f"{value:+.2f}" for value in plane.normal),
        if_scaled(f"{plane.offset:.3f}"),
        if_scaled(f"{plane.rms * 1000:.1f}"),
        f"{plane.score:.2f}",
    )


def as_html(planes: Sequence[Plane], picture: np.ndarray, caption: str) -> str:
    """The (H, W, 3) RGB `picture`, and the table under it."""
    rows = (
        "".join(f"<td>{escape(cell)}</td>" for cell in row) for row in (HEADERS, *as_rows(planes))
    )
    jpeg = b64encode(encode_image(picture, "JPEG")).decode()
    return (
        f'<img style="max-width: 640px" alt="planes" src="data:image/jpeg;base64,{jpeg}">'
        f"<table><caption>{escape(caption)}</caption>"
        f"<tr>{'</tr><tr>'.join(rows)}</tr></table>"
    )
