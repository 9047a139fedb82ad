"""Showing samples again, where a GPU learns faster than the CPUs can make them."""

import torch

from planewise.nn.network import Batch

_BYTES = {"cpu": 2**30, "cuda": 8 * 2**30}


class Replay:
    """Keeps the latest samples on their device, and fills each batch up to `times` its size."""

    def __init__(self, times: int) -> None:
        self._times, self._seen = times, 0
        self._kept: Batch = {}

    def __call__(self, batch: Batch) -> Batch:
        if self._times == 1:
            return batch
        first = next(iter(batch.values()))
        size, device = len(first), first.device
        batches = max(_BYTES[device.type] // sum(part.nbytes for part in batch.values()), 1)
        start, self._seen = self._seen % (batches * size), self._seen + size
        drawn = torch.randint(min(self._seen, batches * size), (self._times * size,), device=device)
        drawn[:size] = torch.arange(start, start + size, device=device)
        for name, part in batch.items():
            if name not in self._kept:
                self._kept[name] = part.new_empty(batches * size, *part.shape[1:])
            self._kept[name][start : start + size] = part
        return {name: self._kept[name][drawn] for name in batch}
