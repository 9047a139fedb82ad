"""A training run's folder: the settings in its `run.json`."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

from planewise.core.errors import PlanewiseError
from planewise.core.files import check_version, read_json, reading, write_json
from planewise.training.data.sampling import Sampling
from planewise.training.recipes import find_recipe
from planewise.weights.checkpoint import current_settings, is_patch2

FORMAT_VERSION = 4
_STORED_KEYS = {"learning_rate": "rate"}  # where run.json spells a setting otherwise
_SAMPLING = get_type_hints(Sampling)
_EXPECTED = {int: "a whole number from 1", float: "a number from 0 to 1", bool: "true or false"}


@dataclass(frozen=True)
class RunSettings:
    recipe: str
    network: dict[str, Any]  # the network's constructor arguments
    data: str | None  # a labelled dataset; None for rendered scenes
    start: str | None  # the model that the run began from
    minutes: float | None  # the length is this, or `steps`
    learning_rate: float  # at its peak
    seed: int
    history: list[dict[str, Any]]  # of the model that the run began from
    steps: int | None = None
    changes: dict[str, Any] | None = None  # the user's, to the network and the sampling
    frame_list: str | None = None  # a file that names the frames of `data` to learn from

    @property
    def sampling(self) -> Sampling:
        """The recipe's, with the changes."""
        return changed_sampling(find_recipe(self.recipe).sampling, self.changes or {})

    def save(self, folder: Path) -> None:
        fields = {_STORED_KEYS.get(name, name): value for name, value in asdict(self).items()}
        write_json(folder / "run.json", {"format_version": FORMAT_VERSION, **fields})

    @classmethod
    def load(cls, folder: Path) -> "RunSettings":
        path = folder / "run.json"
        with reading(path, "training run's settings file", TypeError, KeyError, AttributeError):
            fields = read_json(path, "training run's settings file")
            version = fields.pop("format_version")
            check_version(path, version, FORMAT_VERSION)
            fields["network"] = current_settings(fields["recipe"], fields["network"], version)
            for name, key in _STORED_KEYS.items():
                fields[name] = fields.pop(key)
            return cls(**fields)


def changed_sampling(sampling: Sampling, changes: dict[str, Any]) -> Sampling:
    """Changes that are not its own are left for the network."""
    own = {name: value for name, value in changes.items() if name in _SAMPLING}
    for name, value in own.items():
        kind = _SAMPLING[name]
        if not _fits(value, kind):
            raise PlanewiseError(f"--set {name}={value}: does not fit; give {_EXPECTED[kind]}")
    return replace(sampling, **own)


def network_changes(changes: dict[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (changes or {}).items() if name not in _SAMPLING}


def _fits(value: Any, kind: type) -> bool:
    """Whether a sampling setting of this `kind` may have the value. See `_EXPECTED`."""
    if type(value) not in (int, kind):
        return False
    return value >= 1 if kind is int else 0 <= value <= 1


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
    defaults: dict[str, Any] = {"learning_rate": plan.learning_rate, "seed": 0}
    if given["start"] is not None:
        # A trained model needs gentler steps, or a small data set wipes out what it knows.
        defaults["learning_rate"] *= plan.tuning_share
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
                f"{folder}: began with {_STORED_KEYS.get(name, name)} {getattr(settings, name)}, "
                f"not {value}; resume it as it was, or start a new run --from it"
            )
    return replace(settings, **length) if any(length.values()) else settings
