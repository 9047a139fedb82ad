"""The `rgbd` model, from frame to planes."""

from planewise.core.camera import Camera
from planewise.core.frame import FrameData
from planewise.geometry.features import color_on_grid, network_inputs
from planewise.geometry.grid import make_grid
from planewise.geometry.planes import find_planes
from planewise.geometry.terraces import soften_terraces
from planewise.io.checkpoints import Checkpoint
from planewise.runtime.onnx import OnnxNetwork
from planewise.runtime.pipeline import Output


class RgbdPipeline:
    def __init__(self, checkpoint: Checkpoint, device: str, threads: int | None) -> None:
        self._network = OnnxNetwork(checkpoint.graph, device, threads)

    def __call__(self, frame: FrameData, camera: Camera) -> Output:
        assert frame.depth is not None
        depth = soften_terraces(frame.depth)
        grid = make_grid(depth, camera)
        color = None
        if frame.color is not None and frame.source.registered:
            color = color_on_grid(frame.color, depth.shape, grid)
        colors, features = network_inputs(grid, color)
        rows, columns = grid.inverse.shape
        planarity, edges = self._network(color=colors, depth=features)[:, :rows, :columns].copy()
        return Output(*find_planes(depth, camera, grid, planarity, edges))
