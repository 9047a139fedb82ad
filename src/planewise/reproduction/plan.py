"""The terms in which a paper's experiments are written down."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from planewise.core.errors import PlanewiseError
from planewise.evaluation.curves import Panel

Summary = dict[str, Any]  # an evaluation's JSON
MAIN_DATASET = "scannet"  # what both papers train on; `--data` stands for it
_ROMAN = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII")


@dataclass(frozen=True, eq=False)
class Stage:
    """One training run."""

    name: str
    recipe: str
    epochs: int
    changes: dict[str, Any] = field(default_factory=dict)
    start: "Stage | None" = None
    on_masks: bool = False  # it learns from SAM's masks, and not from planes
    detector: "Stage | None" = None  # that prompts its network when it is scored


class Way(NamedTuple):
    """How a model is scored."""

    title: str
    protocol: str
    raw_masks: bool = False


class Row(NamedTuple):
    title: str
    stage: Stage | None  # None for a rival's row, which is only quoted
    quoted: tuple[float, ...]
    box_noise: float | None = None


Scores = dict[tuple[Row, Way], Summary]


class Figure(NamedTuple):
    number: int
    panels: Callable[[Scores], list[Panel]]


@dataclass(frozen=True)
class Table:
    """A paper's table, or its part on one dataset."""

    number: int
    title: str
    dataset: str
    measures: dict[str, str]  # each column's title, by its key in an evaluation
    ways: tuple[Way, ...]
    rows: tuple[Row, ...]
    remark: str = ""
    figure: Figure | None = None


@dataclass(frozen=True)
class Paper:
    name: str
    tables: tuple[Table, ...]
    main_tables: tuple[int, ...]
    quick_changes: dict[str, Any]  # that make every stage small

    @property
    def test_sets(self) -> list[str]:
        """The datasets that it only scores on."""
        return list(dict.fromkeys(t.dataset for t in self.tables if t.dataset != MAIN_DATASET))

    def chosen_tables(self, names: list[str]) -> list[Table]:
        """By their Arabic or Roman numbers, or "all". Without any, the main ones."""
        known = sorted({table.number for table in self.tables})
        numbers = {"ALL": known}
        for number in known:
            numbers |= {name: [number] for name in (str(number), _ROMAN[number - 1])}
        chosen = set() if names else set(self.main_tables)
        for name in names:
            if name.upper() not in numbers:
                listed = ", ".join(map(str, known))
                raise PlanewiseError(f"--table {name}: not reproduced; choose {listed} or all")
            chosen.update(numbers[name.upper()])
        return [table for table in self.tables if table.number in chosen]
