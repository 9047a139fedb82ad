"""Running a network of images on a GPU: in half precision, and in batches across threads."""

from concurrent.futures import Future
from functools import lru_cache
from threading import Lock

import numpy as np
import torch
from torch import Tensor

from planewise.io.checkpoints import Checkpoint
from planewise.nn.devices import for_inference, half_precision
from planewise.nn.zoo import load_network

# Every batch has this size, full or not, so that a frame's result does not depend on its company.
BATCH = 8
Shapes = tuple[tuple[tuple[int, ...], np.dtype], ...]
_CAPTURING = Lock()  # a process records one CUDA graph at a time


class CudaNetwork:
    """Whichever thread gets the GPU also runs the images of those that are waiting for it."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._network = for_inference(load_network(checkpoint), "cuda", None)
        self._recorded = lru_cache(maxsize=4)(self._record)
        self._waiting: list[tuple[Shapes, list[np.ndarray], Future[np.ndarray]]] = []
        self._gpu = Lock()

    def __call__(self, **images: np.ndarray) -> np.ndarray:
        """One image's inputs (C, H, W), in the network's order, to its maps (K, H, W)."""
        shapes = tuple((image.shape, image.dtype) for image in images.values())
        maps: Future[np.ndarray] = Future()
        self._waiting.append((shapes, list(images.values()), maps))
        while not maps.done():
            with self._gpu:
                if not maps.done():
                    self._run_waiting(shapes)
        return maps.result()

    def _run_waiting(self, shapes: Shapes) -> None:
        places = [place for place, (own, *_) in enumerate(self._waiting) if own == shapes][:BATCH]
        _, inputs, futures = zip(*map(self._waiting.pop, reversed(places)), strict=True)
        try:
            graph, slots, output = self._recorded(shapes)
            for slot, images in zip(slots, zip(*inputs, strict=True), strict=True):
                slot[: len(images)] = torch.from_numpy(np.stack(images))
            graph.replay()
            for future, maps in zip(futures, output[: len(futures)].cpu().numpy(), strict=True):
                future.set_result(maps)
        except BaseException as error:  # or the other threads would wait for ever
            for future in futures:
                if not future.done():
                    future.set_exception(error)

    def _record(self, shapes: Shapes) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        """Replayed as one graph, the network's hundreds of small steps start in no time."""
        slots = [torch.tensor(np.ones((BATCH, *shape), kind)).cuda() for shape, kind in shapes]
        graph = torch.cuda.CUDAGraph()
        with _CAPTURING, torch.no_grad(), half_precision("cuda"):
            self._network(*slots)  # the libraries set themselves up outside the recording
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                return graph, slots, self._network(*slots).float().contiguous()
