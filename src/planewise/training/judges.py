"""Training the geometry's classifiers on rendered scenes.

Each round runs the geometry with the classifiers so far, and adds every case that they were asked
to the next round's data. So they learn from the regions that their own answers make.

`planewise refit` does this for `rgbd`, and `python -m planewise.training.judges` for PlaneSAM.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import safetensors.numpy
import torch
import typer
from torch import nn

from planewise.core.detail import Detail
from planewise.core.files import write_atomically
from planewise.core.parallel import cores, in_order
from planewise.extraction.parameters import Parameters
from planewise.extraction.steps.classifiers import (
    FEATURE_COUNTS,
    UNITS,
    Classifiers,
    constant_classifier,
)
from planewise.extraction.thresholds import DEPTH, DepthThresholds
from planewise.runtime.models import open_checkpoint
from planewise.runtime.rgbd import RgbdPipeline
from planewise.training.cases import Cases, Example, cases_of, make_example

_ROUNDS = 4  # each has twice the examples and steps of the one before
_FIRST_STEPS = 600
_BATCH = 1024
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.03
_FIRST_LOGITS = {"near": -9, "apart": -9, "touching": -9}  # the first classifiers merge nothing


def fit_classifier(cases: Cases, steps: int) -> np.ndarray:
    """Its table, which takes the features as they are."""
    features, targets, weights = (torch.tensor(part, dtype=torch.float32) for part in cases)
    mean = features.mean(dim=0)
    spread = features.std(dim=0) + 1e-3
    features = (features - mean) / spread
    first = nn.Linear(len(mean), UNITS)
    second = nn.Linear(UNITS, UNITS)
    last = nn.Linear(UNITS, 1)
    network = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=steps)
    for batch in torch.multinomial(weights, steps * _BATCH, replacement=True).split(_BATCH):
        optimizer.zero_grad()
        logits = network(features[batch])[:, 0]
        nn.functional.binary_cross_entropy_with_logits(logits, targets[batch]).backward()
        optimizer.step()
        schedule.step()
    scaled = first.weight / spread
    rows = (scaled.T, first.bias - scaled @ mean, second.weight.T, second.bias, last.weight)
    return torch.vstack([*rows, nn.functional.pad(last.bias, (0, UNITS - 1))]).detach().numpy()


def train_classifiers(
    examples: list[Example], thresholds: DepthThresholds, detail: Detail
) -> Iterator[Classifiers]:
    """The classifiers after each round."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    classifiers = Classifiers(
        **{
            name: constant_classifier(count, _FIRST_LOGITS.get(name, 0))
            for name, count in FEATURE_COUNTS.items()
        }
    )
    asked: list[list[Cases]] = []
    for done in range(_ROUNDS):
        chosen = examples[:: 2 ** (_ROUNDS - 1 - done)]
        parameters = Parameters(classifiers, thresholds)
        asked += [cases_of(example, parameters, detail, rng) for example in chosen]
        steps = _FIRST_STEPS * 2**done
        pooled = map(joined, zip(*asked, strict=True))
        # A few scenes may hold no case for one of them.
        tables = [
            fit_classifier(cases, steps) if cases.weights.any() else table
            for cases, table in zip(pooled, classifiers, strict=True)
        ]
        classifiers = Classifiers(*tables)
        yield classifiers


def joined(parts: Sequence[Cases]) -> Cases:
    return Cases(*map(np.concatenate, zip(*parts, strict=True)))


def main(
    output: Annotated[Path, typer.Argument(help="The safetensors file to write.")],
    model: Annotated[str, typer.Option(help="The network whose maps they will see.")] = "rgbd",
    scenes: Annotated[int, typer.Option(min=1, help="Rendered scenes to learn from.")] = 5000,
) -> None:
    """Train the classifiers with which PlaneSAM merges its planes."""
    network = RgbdPipeline(open_checkpoint(model), "cpu", 1)
    examples = list(in_order(partial(make_example, network), range(scenes), cores()))
    for done, classifiers in enumerate(train_classifiers(examples, DEPTH, "coarse"), start=1):
        write_atomically(output, safetensors.numpy.save(classifiers._asdict()))
        print(f"Wrote {output} after round {done} of {_ROUNDS}")


if __name__ == "__main__":
    typer.run(main)
