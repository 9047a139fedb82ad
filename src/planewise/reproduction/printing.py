"""A paper's table with our figures in it, as rows of text and as files."""

import math
from pathlib import Path

from planewise.evaluation.curves import plot
from planewise.io.outputs import write_outputs
from planewise.io.seals import BLANK_SEAL
from planewise.reproduction.folder import Settings
from planewise.reproduction.plan import Scores, Summary, Table


def heading(table: Table, scores: Scores) -> str:
    if not scores:
        return f"Table {table.number}. {table.title}, on {table.dataset}"
    summary = next(iter(scores.values()))
    frames = f"{summary['dataset']}, frames: {summary['labelled_frames']}"
    return f"Table {table.number}. {table.title}, on {table.dataset}. Ours: {frames}"


def cells(table: Table, scores: Scores) -> list[list[str]]:
    """The header, and for each model its quoted row and then ours."""
    lines = [["", *table.measures.values()]]
    for row in table.rows:
        lines.append([f"{row.title}: quoted", *map(_text, row.quoted[: len(table.measures)])])
        for way in (way for way in table.ways if (row, way) in scores):
            values = (_value(scores[row, way], measure) for measure in table.measures)
            lines.append([f"  {way.title}", *map(_text, values)])
    return lines


def aligned(lines: list[list[str]]) -> str:
    """For a terminal. However narrow that is, no figure is cut in two."""
    first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([title.ljust(first), *map(str.rjust, figures, others)])
        for title, *figures in lines
    )


def remarks(table: Table, scores: Scores, settings: Settings) -> list[str]:
    lines = [table.remark] if table.remark else []
    if not scores:
        return [*lines, f"For our figures, pass --test {table.dataset}=FOLDER."]
    if settings.quick:
        lines.append("This is a quick run: our figures show only that the chain works.")
    elif settings.steps or settings.changes:
        lines.append("--steps or --set changed the paper's training.")
    if settings.paper == "planesam" and settings.start is None:
        lines.append("Ours did not start from EfficientSAM, as the paper's did; see --from.")
    return lines


def write_table(folder: Path, parts: list[tuple[Table, Scores]], settings: Settings) -> list[Path]:
    """All the parts of one table as Markdown, and their figures."""
    lines = [f"<!-- {BLANK_SEAL} -->"]
    files = {}
    for table, scores in parts:
        header, *rows = cells(table, scores)
        lines += ["", f"## {heading(table, scores)}", ""]
        lines += [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
        lines += [f"\n{remark}" for remark in remarks(table, scores, settings)]
        if table.figure is not None and scores:
            files[folder / f"figure-{table.figure.number}.png"] = plot(table.figure.panels(scores))
    text = "".join(f"{line}\n" for line in lines)
    files[folder / f"table-{parts[0][0].number}.md"] = text.encode(errors="replace")
    write_outputs(files)
    return list(files)


def _value(summary: Summary, measure: str) -> float | None:
    """Of a curve, its last point."""
    curve = summary["curves"].get(measure)
    return curve["values"][-1] if curve else summary.get(measure)


def _text(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.3f}"
