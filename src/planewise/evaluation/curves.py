"""Pictures of the measures that are curves."""

import io
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from planewise.metrics.detection import SIZE_BUCKETS

Curve = dict[str, list[float | None]]  # as an evaluation's JSON holds it
DEPTH_AXIS = "depth error (m)"
WIDTH_AXIS = "band width (pixels)"
_COLUMNS = 3


class Panel(NamedTuple):
    title: str
    axis: str
    curves: dict[str, Curve]  # by their names in the legend


def evaluation_panels(curves: dict[str, Curve]) -> list[Panel]:
    """All the curves of one evaluation."""

    def recall(title: str, axis: str, ending: str) -> Panel:
        keys = {kind: f"{kind}_recall_by_{ending}" for kind in ("pixel", "plane")}
        return Panel(
            title, axis, {kind: curves[key] for kind, key in keys.items() if key in curves}
        )

    trimaps = {key.removeprefix("trimap_"): curves[key] for key in curves if "trimap" in key}
    panels = [
        recall("Recall", DEPTH_AXIS, "depth"),
        recall("Recall", "normal error (degrees)", "normal"),
        Panel("Trimap accuracy", WIDTH_AXIS, trimaps),
        *(recall(f"Recall, {size} planes", DEPTH_AXIS, f"depth_{size}") for size in SIZE_BUCKETS),
    ]
    return [panel for panel in panels if panel.curves]


def plot(panels: list[Panel]) -> bytes:
    """A PNG file. Each curve has its 95% interval."""
    columns = min(len(panels), _COLUMNS)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(4 * columns, 3.4 * rows), layout="tight")
    for place, panel in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, place)
        for name, curve in panel.curves.items():
            at, values, low, high = (np.array(line, float) for line in curve.values())
            axes.plot(at, values, label=name)
            axes.fill_between(at, low, high, alpha=0.15)
        axes.set(title=panel.title, xlabel=panel.axis, ylim=(0, 1))
        axes.legend(fontsize="small")
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
