"""The `rgbd` model, from frame to planes."""

from typing import NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.core.detail import DETAILS, Detail
from planewise.core.frame import Frame
from planewise.core.parallel import cores
from planewise.extraction.depth import find_planes
from planewise.extraction.parameters import Parameters
from planewise.geometry.blocks import probabilities, to_blocks
from planewise.geometry.features import network_inputs, standardised
from planewise.geometry.grid import Grid, prepare_depth
from planewise.runtime.models import open_checkpoint
from planewise.runtime.networks import ImageNetwork, open_network
from planewise.runtime.pipeline import Output
from planewise.weights.checkpoint import Checkpoint, is_patch2

_MOST_GEOMETRY_THREADS = 2


class RgbdMaps(NamedTuple):
    """The network's probabilities."""

    planarity: np.ndarray  # (h, w) float32
    edges: np.ndarray  # (h, w) float32
    up: np.ndarray | None = None  # (D,) float32 over `geometry.directions.DIRECTIONS`, given a head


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
        # A network that was never refitted borrows the shipped model's geometry.
        geometry = checkpoint.geometry or open_checkpoint("rgbd").geometry
        self._parameters = {detail: Parameters.from_stored(geometry[detail]) for detail in DETAILS}

    def __call__(self, frame: Frame, camera: Camera, detail: Detail = "fine") -> Output:
        depth, grid, color = prepare_depth(frame)
        planarity, edges, up = self.maps(grid, color)
        parameters = self._parameters[detail]
        labels, planes = find_planes(
            depth, camera, grid, planarity, edges, parameters, self._threads
        )
        return Output(labels, planes, up=up)

    def maps(self, grid: Grid, color: np.ndarray | None) -> RgbdMaps:
        return self._run(self._network, network_inputs(grid, color), grid.camera.shape)


def _run_on_blocks(network: ImageNetwork, inputs: np.ndarray, shape: tuple[int, int]) -> RgbdMaps:
    """The 8-bit graph, which takes and gives the layout of `geometry.blocks`."""
    blocks, *up = network(blocks=to_blocks(inputs))
    planarity, edges = probabilities(blocks, shape)
    return RgbdMaps(planarity, edges, *up)


def _run_on_bytes(network: ImageNetwork, inputs: np.ndarray, shape: tuple[int, int]) -> RgbdMaps:
    """The PyTorch network, which standardises its inputs itself."""
    rows, columns = shape
    padded, *up = network(color=inputs[:3], depth=inputs[3:])
    planarity, edges = padded[:, :rows, :columns].copy()
    return RgbdMaps(planarity, edges, *up)


def _run_on_floats(network: ImageNetwork, inputs: np.ndarray, shape: tuple[int, int]) -> RgbdMaps:
    """The graph of a `patch` 2 checkpoint: the same two images, already standardised."""
    return _run_on_bytes(network, standardised(inputs.astype(np.float32)), shape)
