"""The recipes' optimisers and learning-rate schedules."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

# Warm-up ends after this many steps or this share of the run, whichever comes first.
_WARM_UP_STEPS = 100
_WARM_UP_SHARE = 0.05
_DECAY_SHARE = 0.7  # the last part of a run, over which the linear schedule falls to zero
_MOMENTUM = 0.95  # Muon's
_ADAM_UPDATE_RMS = 0.2  # Muon's steps are scaled to this, so that one learning rate suits both
# Each Newton-Schulz step takes a singular value s to a·s + b·s³ + c·s⁵. These are Muon's a, b, c.
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 5


def make_optimizer(
    kind: str, network: nn.Module, learning_rate: float, decay: float
) -> torch.optim.Optimizer:
    if kind == "muon":
        return Muon(network, learning_rate, decay)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    if kind == "sgd":
        return torch.optim.SGD(trained, learning_rate, momentum=0.9, weight_decay=decay)
    adam = torch.optim.AdamW if kind == "adamw" else torch.optim.Adam
    return adam(trained, learning_rate, weight_decay=decay, fused=True)


def learning_rate_factor(schedule: str, step: int, done: float) -> float:
    """The share of the peak learning rate, once the share `done` of the run is over."""
    if schedule == "steps":
        # PlaneRecNet's: up from a hundredth over the first 1.6%, then two drops to a tenth.
        drops = (done > 0.5) + (done > 0.8)
        return min(0.01 + done / 0.016, 1) * 0.1**drops
    warm_up = min(max((step + 1) / _WARM_UP_STEPS, done / _WARM_UP_SHARE), 1)
    decays = {
        "constant": 1.0,
        "linear": min((1 - done) / _DECAY_SHARE, 1),
        "cosine": (1 + math.cos(math.pi * done)) / 2,
    }
    return warm_up * decays[schedule]


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for weight matrices and kernels, AdamW for everything else.

    In a fixed time it trains a small network further than Adam does.
    PyTorch's own Muon takes no kernels and works in bfloat16, which most CPUs emulate.
    """

    def __init__(self, network: nn.Module, learning_rate: float, decay: float) -> None:
        trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        super().__init__(groups, lr=learning_rate, betas=(0.9, 0.99), foreach=True)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        group = self.param_groups[0]
        weights = [weight for weight in group["params"] if weight.grad is not None]
        for weight in weights:
            if not self.state[weight]:  # AdamW expects a step count when it loads a state
                self.state[weight].update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        if weights:
            self._step_matrices(weights, group["lr"], group["weight_decay"])
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, weights: list[Any], learning_rate: float, decay: float) -> None:
        """In few large operations: a GPU spends its time on starting small ones."""
        grads = [w.grad for w in weights]
        momenta = [self.state[w]["momentum"] for w in weights]
        torch._foreach_lerp_(momenta, grads, 1 - _MOMENTUM)
        torch._foreach_lerp_(grads, momenta, _MOMENTUM)  # Nesterov's look ahead
        torch._foreach_mul_(weights, 1 - learning_rate * decay)
        # Each gradient is laid wide, so that those with equally many rows share one batch.
        by_rows = defaultdict(list)
        for weight in weights:
            matrix = weight.grad.flatten(1)
            tall = matrix.shape[0] > matrix.shape[1]
            by_rows[min(matrix.shape)].append((weight, matrix.T if tall else matrix, tall))
            weight.grad = None  # so that AdamW passes over it
        for members in by_rows.values():
            maps = _whitening(torch.stack([matrix @ matrix.T for _, matrix, _ in members]))
            for (weight, matrix, tall), whiten in zip(members, maps, strict=True):
                direction = matrix.T @ whiten.T if tall else whiten @ matrix
                size = _ADAM_UPDATE_RMS * matrix.shape[1] ** 0.5
                weight.add_(direction.view(weight.shape), alpha=-learning_rate * size)


def _whitening(grams: Tensor) -> Tensor:
    """For each (n, n) M·Mᵀ, the matrix W that pushes every singular value of W·M towards 1.

    It gathers the steps of Newton-Schulz iteration.
    """
    squares = grams.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None] + 1e-24
    grams = grams / squares
    result = None
    linear, cubic, quintic = _NEWTON_SCHULZ
    for left in reversed(range(_NEWTON_SCHULZ_STEPS)):
        step = torch.baddbmm(grams, grams, grams, beta=cubic, alpha=quintic)
        step.diagonal(dim1=1, dim2=2).add_(linear)
        result = step if result is None else step @ result
        if left:
            grams = step @ grams @ step
    assert result is not None
    return result * squares.rsqrt()
