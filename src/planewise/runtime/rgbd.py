"""The `rgbd` model, from frame to planes."""

from collections.abc import Callable

import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import Frame
from planewise.core.parallel import cores
from planewise.extraction.depth import find_planes
from planewise.geometry.blocks import BLOCK, probabilities, to_blocks
from planewise.geometry.features import network_inputs, standardised
from planewise.geometry.grid import Grid, prepare_depth
from planewise.runtime.onnx import OnnxNetwork
from planewise.runtime.pipeline import Output
from planewise.weights.checkpoint import Checkpoint


class RgbdPipeline:
    def __init__(self, checkpoint: Checkpoint, device: str, threads: int | None) -> None:
        self._in_blocks = device == "cpu" and checkpoint.settings["patch"] == BLOCK
        self._network: Callable[..., np.ndarray]
        if device == "cpu":
            self._network = OnnxNetwork(checkpoint.graph, threads, channels_last=self._in_blocks)
        else:
            from planewise.runtime.cuda import CudaNetwork

            self._network = CudaNetwork(checkpoint)
        self._threads = min(threads or cores(), 2)
        self._in_floats = device == "cpu" and not self._in_blocks

    def __call__(self, frame: Frame, camera: Camera) -> Output:
        depth, grid, color = prepare_depth(frame)
        planarity, edges = self.maps(grid, color)
        return Output(*find_planes(depth, camera, grid, planarity, edges, threads=self._threads))

    def maps(self, grid: Grid, color: np.ndarray | None) -> np.ndarray:
        """(2, h, w) probabilities of planarity and of edges."""
        inputs = network_inputs(grid, color)
        rows, columns = grid.inverse.shape
        if self._in_blocks:
            return probabilities(self._network(blocks=to_blocks(inputs)), (rows, columns))
        inputs = standardised(inputs.astype(np.float32)) if self._in_floats else inputs
        return self._network(color=inputs[:3], depth=inputs[3:])[:, :rows, :columns].copy()
