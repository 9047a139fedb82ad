"""Scoring a model, or another tool's label maps, on a dataset."""

from planewise.evaluation.run import evaluate
from planewise.evaluation.summary import Evaluation

__all__ = ["Evaluation", "evaluate"]
