"""A reproduction's folder, and the settings with which it began."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from planewise.core.errors import PlanewiseError
from planewise.core.files import check_version, read_json, reading, remove_partial_files, write_json

FORMAT_VERSION = 1
_FILE = "reproduce.json"
_KIND = "reproduction's settings file"


@dataclass(frozen=True)
class Settings:
    """All that decides the weights and the main scores. Paths are absolute."""

    paper: str
    data: str
    train_list: str | None = None  # a file that names the frames, in place of the paper's rule
    test_list: str | None = None
    masks: str | None = None  # frames with SAM's masks; without them, `data` is labelled
    teacher: str | None = None  # the SAM that labels it
    start: str | None = None  # EfficientSAM's weights
    quick: bool = False
    steps: int | None = None  # the most for each stage
    seed: int = 0
    changes: dict[str, Any] | None = None  # to every stage


def claim_folder(folder: Path, settings: Settings) -> None:
    """Begin in a new folder, or go on in one that began with the same settings."""
    path = folder / _FILE
    if not path.is_file():
        remove_partial_files(folder)
        if folder.is_file() or any(folder.glob("*")):
            raise PlanewiseError(f"{folder}: holds other files; choose a new folder")
        write_json(path, {"format_version": FORMAT_VERSION, **asdict(settings)})
    with reading(path, _KIND, KeyError, TypeError):
        stored = read_json(path, _KIND)
        check_version(path, stored["format_version"], FORMAT_VERSION)
        for name, value in asdict(settings).items():
            if stored[name] != value:
                raise PlanewiseError(
                    f"{folder}: began with {name} {stored[name]}, not {value}; repeat the first "
                    "command to go on, or choose a new folder"
                )
