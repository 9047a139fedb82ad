"""Muon for convolutions. In a fixed time it trains a small network further than Adam does."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for weight matrices and kernels, AdamW for everything else.

    PyTorch's own Muon takes no kernels and works in bfloat16, which most CPUs emulate.
    """

    def __init__(self, network: nn.Module, rate: float, decay: float) -> None:
        trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        super().__init__(groups, lr=rate, betas=(0.9, 0.99), foreach=True)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        matrices = self.param_groups[0]
        with torch.no_grad():
            for weight in matrices["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:  # AdamW expects a step count when it loads a state
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                momentum = state["momentum"].lerp_(weight.grad, 0.05)
                direction = _orthogonalise(weight.grad.lerp(momentum, 0.95).flatten(1))
                size = 0.2 * max(direction.shape) ** 0.5  # the size of an Adam step
                weight.mul_(1 - matrices["lr"] * matrices["weight_decay"])
                weight.add_(direction.reshape(weight.shape), alpha=-matrices["lr"] * size)
                weight.grad = None  # so that AdamW passes over it
        super().step()
        return loss


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix
