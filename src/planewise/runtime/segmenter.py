"""Frame in, planes out."""

from planewise.core.errors import PlanewiseError
from planewise.core.frame import FrameData
from planewise.geometry.features import color_on_grid, network_inputs
from planewise.geometry.grid import make_grid
from planewise.geometry.planes import find_planes
from planewise.io.checkpoints import Checkpoint
from planewise.io.files import AnyPath
from planewise.io.results import Segmentation
from planewise.runtime.models import SHIPPED, find_checkpoint
from planewise.runtime.onnx import OnnxNetwork


class Segmenter:
    """Finds the planes in frames. Build it once and call it often.

    `model` is a shipped model's name, a checkpoint or a training run's folder. `device` is "cpu"
    or "cuda". `threads` limits the network's threads.
    """

    def __init__(
        self, model: AnyPath | None = None, device: str = "cpu", threads: int | None = None
    ) -> None:
        model = "rgbd" if model is None else model
        path = find_checkpoint(model)
        checkpoint = Checkpoint.load(path)
        if checkpoint.recipe not in SHIPPED:
            raise PlanewiseError(
                f"{path}: a {checkpoint.recipe} model, unknown here; upgrade planewise"
            )
        self.model = str(model) if model in SHIPPED else f"{path.resolve().parent.name}/{path.name}"
        self._network = OnnxNetwork(checkpoint.graph, device, threads)

    def __call__(self, frame: FrameData) -> Segmentation:
        if not isinstance(frame, FrameData):
            raise TypeError(f"expected a planewise.Frame, not {type(frame).__name__}")
        if frame.depth is None or frame.camera is None:
            name = frame.source.files[0] if frame.source.files else "frame"
            raise PlanewiseError(
                f"{name}: has no depth, which the {self.model} model needs; pass --depth"
            )
        grid = make_grid(frame.depth, frame.camera)
        color = None if frame.color is None else color_on_grid(frame.color, frame.depth.shape, grid)
        colors, features = network_inputs(grid, color)
        rows, columns = grid.inverse.shape
        planarity, edges = self._network(color=colors, depth=features)[:, :rows, :columns].copy()
        labels, planes = find_planes(frame.depth, frame.camera, grid, planarity, edges)
        return Segmentation(
            labels=labels,
            planes=planes,
            camera=frame.camera,
            model=self.model,
            source=frame.source,
            frame=frame,
        )


def segment(frame: FrameData, model: AnyPath | None = None, device: str = "cpu") -> Segmentation:
    """Find the planes in one frame. For many, a `Segmenter` saves loading the model each time."""
    return Segmenter(model, device)(frame)
