"""What the command prints."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from planewise.io.results import HEADERS, Segmentation
from planewise.visual.overlay import plane_color

Item = TypeVar("Item")

# No markup: file names are the user's text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(message: str) -> None:
    out.print(message, soft_wrap=True)


def report(error: Exception) -> None:
    """Print a failure as one line."""
    message = str(error)
    if isinstance(error, OSError):
        message = (
            f"{error.filename}: {error.strerror}; check the path, its permissions and free space"
        )
    err.print("error: " + "".join(c if c.isprintable() else "?" for c in message), soft_wrap=True)


def progress(items: Sequence[Item], action: str) -> Iterable[Item]:
    return track(items, action, console=err, transient=True, disable=not err.is_terminal)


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
        for name, *cells in result.rows()
    ]
    if rows:
        print_table(HEADERS[:6], rows)
    else:
        say("No planes found.")
