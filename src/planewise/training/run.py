"""A training run's folder: its settings, its loss curves and the files that it leaves."""

import csv
import io
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from planewise.io.files import check_version, read_json, reading, write_atomically, write_json

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunSettings:
    recipe: str
    network: dict[str, Any]  # the network's constructor arguments
    data: str | None  # a labelled frame folder; None for rendered scenes
    start: str | None  # the model that the run began from
    minutes: float
    rate: float
    seed: int
    history: list[dict[str, Any]]  # of the model that the run began from

    def save(self, folder: Path) -> None:
        write_json(folder / "run.json", {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> "RunSettings":
        path = folder / "run.json"
        with reading(path, "training run's settings file", TypeError, KeyError, AttributeError):
            fields = read_json(path, "training run's settings file")
            check_version(path, fields.pop("format_version"), FORMAT_VERSION)
            return cls(**fields)


def save_curves(folder: Path, rows: list[dict[str, float]]) -> None:
    """Write `losses.csv` and `losses.png`. Each row has `step`, `minutes` and every loss."""
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(folder / "losses.csv", table.getvalue().encode())

    figure, picture = Figure(figsize=(7, 4), layout="tight"), io.BytesIO()
    axes = figure.subplots()
    for name in list(rows[0])[2:]:
        axes.plot([row["minutes"] for row in rows], [row[name] for row in rows], ".-", label=name)
    axes.set(xlabel="minutes", ylabel="training loss", yscale="log")
    axes.legend()
    figure.savefig(picture, format="png")
    write_atomically(folder / "losses.png", picture.getvalue())
