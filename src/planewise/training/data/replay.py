"""Showing samples again, where a GPU learns faster than the CPUs can make them."""

from collections.abc import Callable

import torch

from planewise.nn.network import Batch

_CPU_BYTES = 2**30  # a GPU gives half its free memory


class Replay:
    """Keeps the latest samples on their device, and fills each batch up to `times` its size."""

    def __init__(self, times: int, vary: Callable[[Batch], Batch]) -> None:
        self._times = times
        self._vary = vary
        self._seen = 0
        self._room = 0  # samples that the store holds: a whole number of batches
        self._kept: Batch = {}

    def __call__(self, batch: Batch) -> Batch:
        if self._times == 1:
            return self._vary(batch)
        first = next(iter(batch.values()))
        size = len(first)
        device = first.device
        if not self._kept:
            free = torch.cuda.mem_get_info(device)[0] // 2 if first.is_cuda else _CPU_BYTES
            self._room = size * max(free // sum(part.nbytes for part in batch.values()), 1)
            self._kept = {
                k: part.new_empty(self._room, *part.shape[1:]) for k, part in batch.items()
            }
        start = self._seen % self._room
        self._seen += size
        drawn = torch.randint(min(self._seen, self._room), (self._times * size,), device=device)
        drawn[:size] = torch.arange(start, start + size, device=device)  # the new ones come first
        for name, part in batch.items():
            self._kept[name][start : start + size] = part
        return self._vary({name: self._kept[name][drawn] for name in batch})
