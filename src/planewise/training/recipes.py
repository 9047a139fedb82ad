"""What the one training loop needs to know about each model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.geometry.features import DEPTH_CHANNELS
from planewise.nn.rgbd import RgbdNetwork
from planewise.training.samples import Sample, rgbd_samples


@dataclass(frozen=True)
class Recipe:
    network: Callable[..., Any]  # settings to a module that has `settings` and `losses(batch)`
    samples: Callable[[Path | None, np.random.Generator], Iterator[Sample]]
    inputs: dict[str, int]  # name and channels of each image that the exported graph takes
    batch_size: int
    rate: float
    weight_decay: float
    minutes: float


RECIPES = {
    "rgbd": Recipe(
        RgbdNetwork,
        rgbd_samples,
        inputs={"color": 3, "depth": DEPTH_CHANNELS},
        batch_size=5,
        rate=3e-3,
        weight_decay=0.05,
        minutes=120,
    ),
}


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise PlanewiseError(f"{name}: no such recipe; use {', '.join(RECIPES)}")
    return RECIPES[name]
