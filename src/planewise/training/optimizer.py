"""The recipes' optimisers and learning-rate schedules."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_WARM_UP_STEPS = 100


def make_optimizer(
    kind: str, network: nn.Module, rate: float, decay: float
) -> torch.optim.Optimizer:
    if kind == "muon":
        return Muon(network, rate, decay)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    if kind == "sgd":
        return torch.optim.SGD(trained, rate, momentum=0.9, weight_decay=decay)
    adam = torch.optim.AdamW if kind == "adamw" else torch.optim.Adam
    return adam(trained, rate, weight_decay=decay, fused=True)


def rate_factor(schedule: str, step: int, done: float) -> float:
    """The share of the peak rate, once the share `done` of the run is over."""
    warm_up = min(max((step + 1) / _WARM_UP_STEPS, 20 * done), 1)
    if schedule == "steps":  # PlaneRecNet's
        return min(0.01 + done / 0.016, 1) * 0.1 ** ((done > 0.5) + (done > 0.8))
    return (
        warm_up
        * {
            "constant": 1.0,
            "linear": min((1 - done) / 0.7, 1),
            "cosine": (1 + math.cos(math.pi * done)) / 2,
        }[schedule]
    )


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for weight matrices and kernels, AdamW for everything else.

    In a fixed time it trains a small network further than Adam does.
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
    # The steps of a wide matrix are gathered in a small square one, and applied once.
    wide, gram = matrix.shape[1] > 2 * matrix.shape[0], matrix @ matrix.T
    result = None if wide else matrix
    for left in reversed(range(5)):
        step = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        step.diagonal().add_(3.4445)
        result = step if result is None else step @ result
        if left:
            gram = step @ gram @ step if wide else result @ result.T
    assert result is not None
    return result @ matrix if wide else result
