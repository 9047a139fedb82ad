"""Short training runs for the ablations. A finished run is used as it is."""

import argparse
import logging
from pathlib import Path

from real_frames import data_folder

import planewise as pw
from planewise.datasets import open_dataset
from planewise.evaluation import Evaluation, evaluate
from planewise.training.loop import train


def run_options(description: str, steps: int) -> argparse.ArgumentParser:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="model-labelled nyu-train")
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--steps", type=int, default=steps)
    return parser


def trained(folder: Path, recipe: str, **options: object) -> pw.Segmenter:
    return pw.Segmenter(train(recipe, folder, resume=folder.exists(), **options))


def scored(method: pw.Segmenter, name: str = "nyu-planes", protocol: str = "planar") -> Evaluation:
    return evaluate(open_dataset(data_folder(name)), method, protocol)


def cell(evaluation: Evaluation, measure: str, baseline: Evaluation | None = None) -> str:
    """The value, or its difference from a baseline's, with its 95% interval."""
    found = evaluation.estimate(measure, baseline)
    sign = "+" if baseline else ""
    value, low, high = (f"{part.item():{sign}.3f}" for part in vars(found).values())
    return f"{value} ({low} to {high})"


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
