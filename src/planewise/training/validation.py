"""A run's losses on frames that it never trains on."""

import copy
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch.nn.modules.batchnorm import _BatchNorm

from planewise.core.errors import PlanewiseError
from planewise.datasets import open_dataset
from planewise.nn.network import Batch, Network
from planewise.training.data.sampling import BatchSource
from planewise.training.recipes import find_recipe
from planewise.training.run import RunSettings

log = logging.getLogger(__name__)

_BATCHES = 8  # so that scoring takes about as long as three steps, whatever the recipe
_SPLIT = "val"
_SEED = np.random.SeedSequence(0, spawn_key=(1,))  # no training stream has a spawn key


class HeldOut:
    """The same batches at every save: the dataset's validation split, or else rendered scenes."""

    def __init__(self, settings: RunSettings) -> None:
        self._settings = settings
        self._data = None
        if settings.data is not None and _has_validation_split(Path(settings.data)):
            self._data = Path(settings.data)
        self.name = "rendered scenes" if self._data is None else "validation frames"

    def losses(self, network: Network) -> dict[str, float]:
        """The mean of each loss. It is empty where the recipe can use no such frames."""
        try:
            batches = list(islice(self._batches(network), _BATCHES))
        except PlanewiseError as error:  # a run is worth more than its score
            log.warning(f"No held-out {self.name} were scored. {error}")
            return {}
        scored = copy.deepcopy(network)
        device = next(network.parameters()).device
        values = defaultdict(list)
        # Some losses draw samples. They draw the same at every save, and leave training's alone.
        with torch.no_grad(), torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(0)
            for batch in batches:
                _freeze_norms(scored)
                on_device = {name: part.to(device) for name, part in batch.items()}
                for name, loss in scored.losses(on_device).items():
                    values[name].append(loss.item())
        return {name: float(np.mean(each)) for name, each in values.items()}

    def _batches(self, network: Network) -> Iterator[Batch]:
        plain = dict.fromkeys(("augment", "horizontal_flips", "vertical_flips"), False)
        sampling = replace(self._settings.sampling, rendered=0, **plain)
        rng = np.random.default_rng(_SEED)
        source = BatchSource(self._data, sampling, network, rng, pre_encode=False, split=_SPLIT)
        return find_recipe(self._settings.recipe).batches(source)


def _has_validation_split(folder: Path) -> bool:
    training = open_dataset(folder, "train")
    try:
        validation = open_dataset(folder, _SPLIT, only_that_split=True)
    except PlanewiseError:
        return False
    return not validation.is_same_as(training)


def _freeze_norms(network: Network) -> None:
    """The norms use their stored statistics. The rest stays in training, as a detector must."""
    for module in network.modules():
        if isinstance(module, _BatchNorm):
            module.eval()
