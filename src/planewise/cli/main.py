"""The command: its table of subcommands, and how it reports an error."""

import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

from planewise import __version__
from planewise.cli.console import report, say
from planewise.core.errors import PlanewiseError

# Each subcommand's module. Only the one that is asked for is imported.
_COMMANDS = {
    "demo": "segment",
    "segment": "segment",
    "inspect": "inspect",
    "evaluate": "evaluate",
    "label": "label",
    "select": "select",
    "train": "train",
    "reproduce": "reproduce",
    "refit": "refit",
    "models": "models",
    "export": "models",
    "retexture": "retexture",
    "app": "retexture",
    "synth": "synth",
}


def _print_version(asked: bool) -> None:
    if asked:
        say(f"planewise {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the planes in an indoor view."""


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_options)
    for name in _COMMANDS.keys() & sys.argv[1:2] or _COMMANDS:
        module = import_module(f"planewise.cli.{_COMMANDS[name]}")
        parser = module.OrderedCommand if name == "retexture" else None
        app.command(cls=parser)(getattr(module, name))
    return app


def main(app: typer.Typer | None = None) -> None:
    log = logging.getLogger("planewise")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    try:
        (app or build_app())(prog_name="planewise")
    except (PlanewiseError, OSError) as error:
        report(error)
        sys.exit(1)
