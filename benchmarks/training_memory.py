"""The memory that one pass of each paper-size recipe holds, counted on the CPU.

It adds the tensors that are kept for the backward pass to the weights, their gradients and the
optimiser's state. A GPU's scratch space and its driver need more besides.
"""

import numpy as np
import torch
from runs import print_row

from planewise.nn.zoo import new_network
from planewise.training.data.sampling import BatchSource
from planewise.training.recipes import RECIPES, Recipe

COPIES = {"sgd": 3, "adam": 4}  # of each weight that is trained
GIGABYTE = 2**30


def kept_bytes(recipe: Recipe) -> tuple[int, int]:
    """For the weights, and for the activations."""
    network = new_network(recipe.model, recipe.new_network | recipe.network, pretrained=False)
    source = BatchSource(None, recipe.sampling, network, np.random.default_rng(0), False)
    batch = next(recipe.batches(source))
    storages = {}
    alive = []

    def count(tensor: torch.Tensor) -> torch.Tensor:
        storage = tensor.untyped_storage()
        storages[storage.data_ptr()] = storage.nbytes()
        alive.append(storage)  # so that no two share an address
        return tensor.detach()

    torch.cpu.get_capabilities = dict  # as on a GPU, these recipes then work in float32
    with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
        network.train().losses(batch)
    weights = list(network.parameters())
    for weight in weights:
        storages.pop(weight.untyped_storage().data_ptr(), None)
    copies = COPIES[recipe.optimizer]
    return sum(w.nbytes * (copies if w.requires_grad else 1) for w in weights), sum(
        storages.values()
    )


def main() -> None:
    print_row("recipe", "batch", "images in a pass", "GB")
    for name, recipe in RECIPES.items():
        if "-paper" in name and "pretrain" not in name:
            size = recipe.sampling.batch_size
            gigabytes = sum(kept_bytes(recipe)) / GIGABYTE
            print_row(name, size, size // recipe.sampling.passes, f"{gigabytes:.1f}")


if __name__ == "__main__":
    main()
