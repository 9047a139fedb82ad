"""Scoring a model on the real frames, and printing rows of a table."""

from real_frames import data_folder

import planewise as pw
from planewise.datasets import open_dataset
from planewise.evaluation import Evaluation, evaluate


def scored(method: pw.Segmenter, protocol: str = "planar", **options: object) -> Evaluation:
    return evaluate(open_dataset(data_folder("nyu-planes")), method, protocol, **options)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
