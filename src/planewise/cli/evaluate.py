"""`planewise evaluate`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from planewise.cli import options
from planewise.cli.console import err, print_table, progress, say
from planewise.cli.detail import DetailOption
from planewise.core.errors import PlanewiseError, needs_extra
from planewise.io.options import ReadOptions


@options.reads_frames
def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A labelled folder, in any known layout.")],
    model: options.Model = None,
    detail: DetailOption = None,
    predictions: Annotated[
        Path | None, typer.Option(help="A folder of NAME.planes.png, made by any tool.")
    ] = None,
    protocol: Annotated[
        str,
        typer.Option(
            help="planar: truly planar pixels. all: pixels with depth. "
            "planesam: that paper's own, which shows the ground truth to the model."
        ),
    ] = "planar",
    raw_masks: Annotated[
        bool, typer.Option("--raw-masks", help="Score a paper's model without our finishing steps.")
    ] = False,
    box_noise: Annotated[
        float | None, typer.Option(help="Prompt PlaneSAM with the true boxes, moved by this share.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    report: Annotated[
        Path | None, typer.Option(help="A folder for a page of curves and the worst frames.")
    ] = None,
    split: options.Split = "val",
    frame_list: options.FrameList = None,
    limit: options.Limit = None,
    device: options.Device = "cpu",
    *,
    reading: ReadOptions,
) -> None:
    """Score a model, or another tool's predictions, on a dataset."""
    from planewise import evaluation
    from planewise.datasets import open_dataset
    from planewise.datasets.selection import evenly_spread, listed_frames
    from planewise.evaluation import tables
    from planewise.runtime.segmenter import Segmenter

    if model is not None and predictions is not None:
        raise PlanewiseError("--model and --predictions exclude each other; give one of them")
    if detail is not None and predictions is not None:
        raise PlanewiseError("--detail is for a model, not for --predictions; leave it out")
    model, _ = options.chosen_model(model, reading.ignore_depth)
    method = predictions or Segmenter(model, device, detail=detail)
    # --ignore-depth keeps the depth from the model, but the measures still need it.
    frames = open_dataset(dataset, split, **vars(replace(reading, ignore_depth=False)))
    frames = evenly_spread(listed_frames(frames, frame_list), limit)
    page = None
    if report is not None:
        with needs_extra("datasets", "--report"):
            from planewise.evaluation.report import Report
        page = Report(report)
    summary = evaluation.evaluate(
        frames,
        method,
        protocol,
        raw_masks=raw_masks,
        box_noise=box_noise,
        progress=lambda names: progress(names, "Scoring"),
        observe=page.observe if page else None,
    ).to_json()
    if as_json:
        print(json.dumps(summary, allow_nan=False))
    else:
        say("\n".join(tables.heading(summary)))
        print_table(tables.HEADERS, tables.rows(summary), most=None)
        for remark in tables.remarks(summary):
            say(remark)
    if page:
        page.write(summary)
        err.print(f"Wrote {page.path}", soft_wrap=True)
