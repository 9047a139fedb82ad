"""A training run's folder: its settings, its loss curves and the files that it leaves."""

import csv
import io
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

from matplotlib.figure import Figure

from planewise.core.errors import PlanewiseError
from planewise.core.files import check_version, read_json, reading, write_atomically, write_json
from planewise.training.data.sampling import Sampling
from planewise.training.recipes import find_recipe
from planewise.weights.checkpoint import current_settings, is_patch2

FORMAT_VERSION = 3
_SAMPLING = get_type_hints(Sampling)
_EXPECTED = {int: "a whole number from 1", float: "a number from 0 to 1", bool: "true or false"}


@dataclass(frozen=True)
class RunSettings:
    recipe: str
    network: dict[str, Any]  # the network's constructor arguments
    data: str | None  # a labelled dataset; None for rendered scenes
    start: str | None  # the model that the run began from
    minutes: float | None  # the length is this, or `steps`
    rate: float
    seed: int
    history: list[dict[str, Any]]  # of the model that the run began from
    steps: int | None = None
    changes: dict[str, Any] | None = (
        None  # the user's, to the network's and the sampling's settings
    )

    @property
    def sampling(self) -> Sampling:
        """The recipe's, with the changes."""
        defaults = find_recipe(self.recipe).sampling
        own = {name: value for name, value in (self.changes or {}).items() if name in _SAMPLING}
        for name, value in own.items():
            kind = _SAMPLING[name]
            in_range = type(value) in (int, kind) and (
                value >= 1 if kind is int else 0 <= value <= 1
            )
            if not in_range:
                raise PlanewiseError(f"--set {name}={value}: does not fit; give {_EXPECTED[kind]}")
        return replace(defaults, **own)

    @property
    def network_changes(self) -> dict[str, Any]:
        return {
            name: value for name, value in (self.changes or {}).items() if name not in _SAMPLING
        }

    def save(self, folder: Path) -> None:
        write_json(folder / "run.json", {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> "RunSettings":
        path = folder / "run.json"
        with reading(path, "training run's settings file", TypeError, KeyError, AttributeError):
            fields = read_json(path, "training run's settings file")
            version = fields.pop("format_version")
            check_version(path, version, FORMAT_VERSION)
            fields["network"] = current_settings(fields["recipe"], fields["network"], version)
            return cls(**fields)


def fresh_settings(folder: Path, given: dict[str, Any]) -> RunSettings:
    """`given` holds the user's options, with None for those left out."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise PlanewiseError(f"{folder}: already exists; choose another folder, or pass --resume")
    if is_patch2(given["changes"] or {}):
        raise PlanewiseError(
            "--set patch=2: only stored checkpoints have that network; leave the setting out, "
            "and start --from such a checkpoint if you need it"
        )
    plan = find_recipe(given["recipe"])
    # A trained model needs a gentler rate, or a small data set wipes out what it knows.
    rate = plan.rate * (1 if given["start"] is None else plan.tuning_share)
    defaults: dict[str, Any] = {"rate": rate, "seed": 0}
    if given["minutes"] is None and given["steps"] is None:
        defaults |= {"minutes": plan.minutes, "steps": plan.steps}
    chosen: dict[str, Any] = {
        name: defaults.get(name) if value is None else value for name, value in given.items()
    }
    return RunSettings(network=plan.network, history=[], **chosen)


def resumed_settings(folder: Path, given: dict[str, Any]) -> RunSettings:
    if not (folder / "run.json").is_file():
        raise PlanewiseError(f"{folder}: holds no training run to resume; leave out --resume")
    settings = RunSettings.load(folder)
    length = {key: given[key] for key in ("minutes", "steps")}
    for name, value in given.items():
        if name not in length and value not in (None, getattr(settings, name)):
            raise PlanewiseError(
                f"{folder}: began with {name} {getattr(settings, name)}, not {value}; "
                "resume it as it was, or start a new run --from it"
            )
    return replace(settings, **length) if any(length.values()) else settings


def save_curves(folder: Path, rows: list[dict[str, float]]) -> None:
    """Write `losses.csv` and `losses.png`. Each row has `step`, `minutes` and every loss."""
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(folder / "losses.csv", table.getvalue().encode())

    figure = Figure(figsize=(7, 4), layout="tight")
    picture = io.BytesIO()
    axes = figure.subplots()
    for name in list(rows[0])[2:]:
        axes.plot([row["minutes"] for row in rows], [row[name] for row in rows], ".-", label=name)
    axes.set(xlabel="minutes", ylabel="training loss", yscale="log")
    axes.legend()
    figure.savefig(picture, format="png")
    write_atomically(folder / "losses.png", picture.getvalue())
