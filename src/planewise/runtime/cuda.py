"""Running a network of images on a GPU: in half precision, and in batches across threads."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from planewise.nn.devices import for_inference, half_precision
from planewise.nn.zoo import load_network
from planewise.weights.checkpoint import Checkpoint

# Every batch has this size, full or not, so that a frame's result does not depend on its company.
BATCH = 8
Shapes = tuple[tuple[tuple[int, ...], np.dtype], ...]
Outputs = list[np.ndarray]
_KEPT_GRAPHS = 4  # one for each of the latest sizes of image
_CAPTURING = Lock()  # a process captures one CUDA graph at a time


class CudaNetwork:
    """Whichever thread gets the GPU also runs the images of those that are waiting for it."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._network = load_network(checkpoint)
        for_inference(self._network, "cuda", None)
        self._graph_for = lru_cache(maxsize=_KEPT_GRAPHS)(self._capture_batch)
        self._waiting: list[tuple[Shapes, list[np.ndarray], Future[Outputs]]] = []
        self._gpu = Lock()

    def __call__(self, **images: np.ndarray) -> Outputs:
        """One image's inputs (C, H, W), in the network's order, to its outputs."""
        shapes = tuple((image.shape, image.dtype) for image in images.values())
        answer: Future[Outputs] = Future()
        self._waiting.append((shapes, list(images.values()), answer))
        while not answer.done():
            with self._gpu:
                if not answer.done():
                    self._run_waiting(shapes)
        return answer.result()

    def _run_waiting(self, shapes: Shapes) -> None:
        places = [place for place, (own, *_) in enumerate(self._waiting) if own == shapes][:BATCH]
        taken = [self._waiting.pop(place) for place in reversed(places)]
        _, inputs, futures = zip(*taken, strict=True)
        try:
            graph, slots, outputs = self._graph_for(shapes)
            for slot, images in zip(slots, zip(*inputs, strict=True), strict=True):
                slot[: len(images)] = torch.from_numpy(np.stack(images))
            graph.replay()
            batches = [output[: len(futures)].cpu().numpy() for output in outputs]
            for future, *own in zip(futures, *batches, strict=True):
                future.set_result(own)
        except BaseException as error:  # or the other threads would wait for ever
            for future in futures:
                if not future.done():
                    future.set_exception(error)

    def _capture_batch(self, shapes: Shapes) -> "CapturedGraph":
        ones = [torch.tensor(np.ones((BATCH, *shape), kind)).cuda() for shape, kind in shapes]
        return capture_graph(self._run, ones)

    def _run(self, *inputs: Tensor) -> list[Tensor]:
        return [output.float().contiguous() for output in self._network.outputs(*inputs)]


class Replayed(torch.nn.Module):
    """A module whose inputs always have the same shapes, run as one CUDA graph."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module = module
        self._gpu = Lock()
        self._captured: CapturedGraph | None = None

    def forward(self, *inputs: Tensor) -> Any:
        with self._gpu:
            if self._captured is None:
                self._captured = capture_graph(self.module, [given.clone() for given in inputs])
            graph, slots, output = self._captured
            for slot, given in zip(slots, inputs, strict=True):
                slot.copy_(given)
            graph.replay()
            if isinstance(output, dict):
                return {name: level.clone() for name, level in output.items()}
            return output.clone()


class CapturedGraph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]  # a replay reads these
    output: Any  # and overwrites this


def capture_graph(call: Callable[..., Any], inputs: list[Tensor]) -> CapturedGraph:
    """Replayed as one graph, a network's hundreds of small steps start in no time."""
    graph = torch.cuda.CUDAGraph()
    with _CAPTURING, torch.no_grad(), half_precision("cuda"):
        call(*inputs)  # the libraries set themselves up outside the capture
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            return CapturedGraph(graph, inputs, call(*inputs))
