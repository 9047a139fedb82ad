"""The `rgbd` model, from frame to planes."""

import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import Frame
from planewise.core.parallel import cores
from planewise.extraction.depth import find_planes
from planewise.geometry.blocks import probabilities, to_blocks
from planewise.geometry.features import network_inputs, standardised
from planewise.geometry.grid import Grid, prepare_depth
from planewise.runtime.networks import ImageNetwork, open_network
from planewise.runtime.pipeline import Output
from planewise.weights.checkpoint import Checkpoint, is_patch2

_MOST_GEOMETRY_THREADS = 2


class RgbdPipeline:
    def __init__(self, checkpoint: Checkpoint, device: str, threads: int | None) -> None:
        if device == "cuda":
            self._run = _run_on_bytes
        elif is_patch2(checkpoint.settings):
            self._run = _run_on_floats
        else:
            self._run = _run_on_blocks
        channels_last = self._run is _run_on_blocks
        self._network = open_network(checkpoint, device, threads, channels_last=channels_last)
        self._threads = min(threads or cores(), _MOST_GEOMETRY_THREADS)

    def __call__(self, frame: Frame, camera: Camera) -> Output:
        depth, grid, color = prepare_depth(frame)
        planarity, edges = self.maps(grid, color)
        return Output(*find_planes(depth, camera, grid, planarity, edges, threads=self._threads))

    def maps(self, grid: Grid, color: np.ndarray | None) -> np.ndarray:
        """(2, h, w) probabilities of planarity and of edges."""
        return self._run(self._network, network_inputs(grid, color), grid.camera.shape)


def _run_on_blocks(network: ImageNetwork, inputs: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The 8-bit graph, which takes and gives the layout of `geometry.blocks`."""
    return probabilities(network(blocks=to_blocks(inputs)), shape)


def _run_on_bytes(network: ImageNetwork, inputs: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The PyTorch network, which standardises its inputs itself."""
    rows, columns = shape
    return network(color=inputs[:3], depth=inputs[3:])[:, :rows, :columns].copy()


def _run_on_floats(network: ImageNetwork, inputs: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The graph of a `patch` 2 checkpoint: the same two images, already standardised."""
    return _run_on_bytes(network, standardised(inputs.astype(np.float32)), shape)
