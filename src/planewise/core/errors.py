"""The errors that bad input raises."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager


class PlanewiseError(ValueError):
    """Input that cannot be used. The message is one line: the file, the cause and the remedy."""


class OptionError(PlanewiseError):
    """Input that another option would make usable, so that the other frames probably fail alike."""


class DiskError(OSError):
    """A full disk or an unusable folder, where every further output would fail too."""


def one_line(error: Exception) -> str:
    message = str(error)
    if isinstance(error, OSError):
        name = "" if error.filename is None else f"{error.filename}: "
        remedy = "check the path, its permissions and free space"
        if isinstance(error, DiskError):
            remedy = "make room there, or choose another output"
        message = f"{name}{error.strerror or error}; {remedy}"
    return "".join(c if c.isprintable() else "?" for c in message)


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise PlanewiseError(
            f'{purpose} needs {error.name}; run: pip install "planewise[{extra}]"'
        ) from error


def check_choice(kind: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise PlanewiseError(f"{value}: no such {kind}; use {', '.join(choices)}")
