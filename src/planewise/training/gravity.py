"""Training the classifier of up and the floor: `python -m planewise.training.gravity`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import safetensors.numpy
import torch
import typer
from torch.nn import functional

from planewise.core.files import write_atomically
from planewise.properties.axes import MOST_AXES
from planewise.properties.layout import MOST_PLANES
from planewise.properties.layout_classifier import classify_layout, layer_sizes
from planewise.training.data.layouts import Example, examples_of

_BATCH = 128
_LEARNING_RATE = 0.006
_WEIGHT_DECAY = 0.05
_FEATURE_NOISE = 0.15  # standard deviations; real rooms differ from rendered ones in the details
_NEVER = -30.0  # a logit
_HELD_OUT = 0.04  # share of the views

Tensors = dict[str, torch.Tensor]


class Table(NamedTuple):
    """The fields of many an `Example`, padded. An `answer` counts from 1, and 0 is none."""

    features: torch.Tensor
    weights: torch.Tensor
    priors: torch.Tensor
    answers: torch.Tensor
    floors: torch.Tensor

    def rows(self, chosen: torch.Tensor | slice) -> "Table":
        return Table(*(column[chosen] for column in self))


def tabulate(examples: Sequence[Example]) -> Table:
    shape = (len(examples), 2 * MOST_AXES, MOST_PLANES)
    features = np.zeros((*shape, examples[0].features.shape[2]), np.float16)
    weights, floors = np.zeros((2, len(examples), MOST_PLANES), np.float32)
    priors = np.full(shape[:2], _NEVER, np.float32)
    for row, example in enumerate(examples):
        candidates, planes, _ = example.features.shape
        features[row, :candidates, :planes] = example.features
        weights[row, :planes] = example.weights
        priors[row, :candidates] = example.priors
        floors[row, :planes] = example.floors
    answers = np.array([example.answer + 1 for example in examples])
    return Table(*map(torch.from_numpy, (features, weights, priors, answers, floors)))


def fit(table: Table, steps: int, seed: int) -> Tensors:
    """The classifier's tensors, which take the features as they are."""
    torch.manual_seed(seed)
    sample = table.rows(slice(5000))
    rows = sample.features[:, 0][sample.weights > 0].float()
    mean = rows.mean(dim=0)
    spread = rows.std(dim=0) + 1e-3
    tensors = {}
    for name, (inputs, outputs) in layer_sizes(len(mean)).items():
        tensors[f"{name}.weight"] = (torch.randn(inputs, outputs) / inputs**0.5).requires_grad_()
        tensors[f"{name}.bias"] = torch.zeros(outputs, requires_grad=True)
    optimizer = torch.optim.AdamW(tensors.values(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=steps)
    for chosen in torch.randint(len(table.answers), (steps, _BATCH)):
        batch = table.rows(chosen)
        features = (batch.features - mean) / spread
        features += _FEATURE_NOISE * torch.randn(_BATCH, 1, *features.shape[2:])
        optimizer.zero_grad()
        _loss(tensors, batch._replace(features=features)).backward()
        optimizer.step()
        schedule.step()
    tensors = {name: tensor.detach() for name, tensor in tensors.items()}
    tensors["plane.weight"] /= spread[:, None]
    tensors["plane.bias"] -= mean @ tensors["plane.weight"]
    return tensors


def accuracy(tensors: Tensors, table: Table) -> float:
    """The share of views whose likeliest direction is right, with no turn preferred."""
    logits = _logits(tensors, table._replace(features=table.features.float()))[0]
    return float((logits.argmax(dim=1) == table.answers).float().mean())


def _logits(tensors: Tensors, batch: Table) -> tuple[torch.Tensor, torch.Tensor]:
    """(B, 1 + C) of the answers, and (B, C, M) of the floors."""
    ups, floors = classify_layout(tensors, batch.features, batch.weights[:, None], torch)
    return functional.pad(ups + batch.priors, (1, 0)), floors


def _loss(tensors: Tensors, batch: Table) -> torch.Tensor:
    ups, floors = _logits(tensors, batch)
    floors = floors[torch.arange(len(ups)), batch.answers - 1]
    counted = batch.weights * (batch.answers[:, None] > 0)
    floor_loss = functional.binary_cross_entropy_with_logits(
        floors, batch.floors, counted, reduction="sum"
    )
    return functional.cross_entropy(ups, batch.answers) + 2 * floor_loss / len(ups)


def main(
    output: Annotated[Path, typer.Argument(help="The safetensors file to write.")],
    scenes: Annotated[int, typer.Option(min=10, help="Rendered scenes to learn from.")] = 8000,
    steps: Annotated[int, typer.Option(min=10, help=f"Batches of {_BATCH} views.")] = 14000,
    seed: Annotated[int, typer.Option(min=0, help="Of the scenes and the training.")] = 0,
) -> None:
    """Train the classifier of the up direction and the floor on rendered scenes."""
    torch.set_num_threads(1)
    by_scene = map(partial(examples_of, seed), range(scenes))
    table = tabulate([example for examples in by_scene for example in examples])
    held_out = max(1, round(_HELD_OUT * len(table.answers)))
    tensors = fit(table.rows(slice(held_out, None)), steps, seed)
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    write_atomically(output, safetensors.numpy.save(arrays))
    right = accuracy(tensors, table.rows(slice(held_out)))
    print(f"Wrote {output}. It finds up in {right:.1%} of {held_out} views that were held out.")


if __name__ == "__main__":
    typer.run(main)
