"""Benchmark layouts, read as labelled frames in planewise's conventions."""

from planewise.datasets.dataset import Dataset, LabelledFrame, Truth
from planewise.datasets.layouts import open_dataset

__all__ = ["Dataset", "LabelledFrame", "Truth", "open_dataset"]
