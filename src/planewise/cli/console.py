"""What the command prints."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from planewise.core.errors import one_line
from planewise.results.segmentation import Segmentation
from planewise.results.table import HEADERS, as_rows
from planewise.visual.overlay import plane_color

Item = TypeVar("Item")

# No markup: file names are the user's text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(message: str) -> None:
    out.print(message, soft_wrap=True)


def report(error: Exception) -> None:
    err.print(f"error: {one_line(error)}", soft_wrap=True)


def progress(items: Iterable[Item], action: str, total: int | None = None) -> Iterable[Item]:
    if not err.is_terminal:
        return items
    from rich.progress import track

    return track(items, action, total, console=err, transient=True)


def status(message: str) -> AbstractContextManager[object]:
    return err.status(message) if err.is_terminal else nullcontext()


def print_table(
    headers: Sequence[str], rows: Sequence[Sequence[str | Text]], most: int | None = 20
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for column, header in enumerate(headers):
        table.add_column(header, justify="right" if column else "left", overflow="fold")
    for row in rows[:most]:
        table.add_row(*row)
    out.print(table)
    if most and len(rows) > most:
        say(f" and {len(rows) - most} more")


def print_planes(result: Segmentation) -> None:
    rows: list[tuple[str | Text, ...]] = [
        (Text(name, style="bold rgb({},{},{})".format(*plane_color(int(name)))), *cells[:5])
        for name, *cells in as_rows(result.planes)
    ]
    if rows:
        print_table(HEADERS[:6], rows)
    else:
        say("No planes found.")
