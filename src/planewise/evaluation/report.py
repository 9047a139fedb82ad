"""One self-contained page: the table, the curves and the worst frames."""

import heapq
import json
from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.datasets import LabelledFrame
from planewise.evaluation import tables
from planewise.evaluation.curves import evaluation_panels, plot
from planewise.evaluation.predictions import Prediction
from planewise.io.images import encode_image
from planewise.io.outputs import check_replaceable, write_outputs
from planewise.io.seals import BLANK_SEAL
from planewise.visual.overlay import draw_overlay

_WORST = 8
_PICTURE_WIDTH = 1000
_START = f'<!doctype html>\n<meta charset="utf-8"><meta name="generator" content="{BLANK_SEAL}">\n'
_STYLE = """body {font: 15px system-ui; max-width: 1000px; margin: 2em auto; padding: 0 1em}
td, th {padding: .1em 1.5em .1em 0; text-align: left}
img {max-width: 100%} figure {margin: 1em 0}"""


class Report:
    """Watches the frames go by, and keeps pictures of only the worst."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "index.html"
        if folder.is_file():
            raise PlanewiseError(f"{folder}: is a file; give a folder for the report")
        check_replaceable(self.path)
        self._worst: list[tuple[float, str, bytes]] = []

    def observe(self, name: str, labelled: LabelledFrame, found: Prediction, voi: float) -> None:
        if labelled.truth is None or (len(self._worst) == _WORST and voi <= self._worst[0][0]):
            return
        maps = (labelled.truth.labels, found.labels)
        pair = np.hstack([draw_overlay(labels, labelled.frame) for labels in maps])
        size = (_PICTURE_WIDTH, max(1, _PICTURE_WIDTH * pair.shape[0] // pair.shape[1]))
        picture = encode_image(cv2.resize(pair, size, interpolation=cv2.INTER_AREA), "JPEG")
        heapq.heappush(self._worst, (voi, name, picture))
        if len(self._worst) > _WORST:
            heapq.heappop(self._worst)

    def write(self, summary: dict[str, Any]) -> None:
        title, protocol = map(escape, tables.heading(summary))
        panels = evaluation_panels(summary["curves"])
        parts = [
            f"{_START}<title>{title}</title><style>{_STYLE}</style>",
            f"<h1>{title}</h1><p>{protocol}</p>",
            _image(plot(panels), "png", "Curves") if panels else "",
            f"<table>{_row('th', tables.HEADERS)}",
            *(_row("td", row) for row in tables.rows(summary)),
            "</table>",
            *(f"<p>{escape(remark)}</p>" for remark in tables.remarks(summary)),
            "<h2>Worst frames: truth on the left, prediction on the right</h2>" * bool(self._worst),
            *(
                f"<figure><figcaption>{escape(name)}: VOI {voi:.2f}</figcaption>"
                f"{_image(picture, 'jpeg', name)}</figure>"
                for voi, name, picture in sorted(self._worst, reverse=True)
            ),
            f"<details><summary>JSON</summary>{escape(json.dumps(summary))}</details>",
        ]
        write_outputs({self.path: "\n".join(parts).encode(errors="replace")})


def _row(tag: str, cells: tuple[str, ...]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _image(content: bytes, kind: str, text: str) -> str:
    return (
        f'<img alt="{escape(text)}" src="data:image/{kind};base64,{b64encode(content).decode()}">'
    )
