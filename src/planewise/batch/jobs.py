"""What a job is, and what becomes of each of its items."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from planewise.core.errors import DiskError, PlanewiseError

Given = TypeVar("Given")
Made = TypeVar("Made")
Row = tuple[str, ...]  # what to print of a frame that was written
Failure = PlanewiseError | OSError


class Outcome(NamedTuple):
    number: int  # of the item
    result: Row | Failure


class Job(Protocol):
    """Plain settings, which can travel to another process. Files and models open on first use."""

    @property
    def device(self) -> str: ...

    @property
    def output(self) -> Path:
        """The folder that it writes into."""

    def name_of(self, item: int) -> str:
        """The name of the item's frame."""

    def run(self, items: Sequence[int], workers: int) -> Iterator[Outcome]:
        """Do the items, in order. Doing one a second time must give the same files."""


def attempt(step: Callable[[Given], Made], given: Given | Failure) -> Made | Failure:
    """One bad frame does not stop the others, so its error takes the place of its result."""
    if isinstance(given, Failure):
        return given
    try:
        return step(given)
    except DiskError:
        raise
    except (PlanewiseError, OSError) as error:
        return error
