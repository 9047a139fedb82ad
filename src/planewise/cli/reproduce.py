"""`planewise reproduce`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import say
from planewise.cli.train import Changes, SampleWorkers, parse_changes
from planewise.core.errors import PlanewiseError, check_choice, needs_extra
from planewise.core.files import absolute


def _for_planesam(text: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, rich_help_panel="PlaneSAM")


def reproduce(
    paper: Annotated[str, typer.Argument(help="planesam or planeseg.")],
    data: Annotated[Path, typer.Option(help="ScanNet with its planes, in any known layout.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for every stage.")],
    table: Annotated[
        list[str] | None, typer.Option(help="A table's number, or all. The main ones by default.")
    ] = None,
    test: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FOLDER", help="A further dataset to score on.")
    ] = None,
    train_list: Annotated[Path | None, typer.Option(help="Names the frames to learn from.")] = None,
    test_list: Annotated[Path | None, typer.Option(help="Names the frames to score.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run the same chain small.")] = False,
    steps: Annotated[int | None, typer.Option(min=1, help="The most steps of any stage.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the weights and the samples.")] = 0,
    changes: Changes = None,
    device: options.Device = "cpu",
    workers: SampleWorkers = 0,
    start: Annotated[Path | None, _for_planesam("EfficientSAM's weights.", "--from")] = None,
    masks: Annotated[Path | None, _for_planesam("Frames with SAM's masks, to pretrain on.")] = None,
    teacher: Annotated[str | None, _for_planesam("Or the SAM that is to label --data.")] = None,
) -> None:
    """Train and score a paper's models, and print its tables. Run it again to go on."""
    with needs_extra("torch", "reproduce"):
        from planewise.reproduction import printing
        from planewise.reproduction.chain import Reproduction
        from planewise.reproduction.folder import Settings
        from planewise.reproduction.planesam import PLANESAM
        from planewise.reproduction.planeseg import PLANESEG

    papers = {own.name: own for own in (PLANESAM, PLANESEG)}
    check_choice("paper", paper, papers)
    if paper != "planesam" and (start or masks or teacher):
        raise PlanewiseError("--from, --masks and --teacher are for planesam; leave them out")
    if masks and teacher:
        raise PlanewiseError("--masks and --teacher exclude each other; give one of them")
    tables = papers[paper].chosen_tables(table or [])
    test_sets = dict(_parse_test_set(text, papers[paper].test_sets) for text in test or ())
    settings = Settings(
        paper=paper,
        data=str(data.resolve()),
        train_list=absolute(train_list),
        test_list=absolute(test_list),
        masks=absolute(masks),
        teacher=teacher,
        start=absolute(start),
        quick=quick,
        steps=steps,
        seed=seed,
        changes=parse_changes(changes),
    )
    reproduction = Reproduction(papers[paper], settings, output, test_sets, device, workers)

    # The tables come last, so that no training log scrolls them away.
    written = []
    scored = []
    for _, parts in groupby(tables, lambda part: part.number):
        own = [(part, reproduction.scores(part)) for part in parts]
        written += printing.write_table(output, own, settings)
        scored += own
    for part, scores in scored:
        say(f"\n{printing.heading(part, scores)}")
        say(printing.aligned(printing.cells(part, scores)))
        for remark in printing.remarks(part, scores, settings):
            say(remark)
    say(f"\nWrote {', '.join(map(str, written))}")


def _parse_test_set(text: str, names: list[str]) -> tuple[str, Path]:
    name, _, folder = text.partition("=")
    if name.lower() not in names or not folder:
        raise PlanewiseError(
            f"--test {text}: write NAME=FOLDER, where NAME is {' or '.join(names)}"
        )
    return name.lower(), Path(folder).expanduser()
