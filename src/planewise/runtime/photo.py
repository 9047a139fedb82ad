"""The `photo` model, from frame to planes."""

from collections.abc import Callable

import numpy as np
from safetensors.numpy import load_file

from planewise.core.camera import Camera
from planewise.core.frame import Frame
from planewise.extraction.photo import finish_estimate, photo_planes
from planewise.geometry.photo_grid import DEPTH, PATCH, token_grid
from planewise.geometry.rays import rays_of
from planewise.geometry.resample import resize_color
from planewise.runtime.onnx import OnnxNetwork
from planewise.runtime.pipeline import Output
from planewise.weights.checkpoint import Checkpoint
from planewise.weights.hub import fetch_backbone


class PhotoPipeline:
    def __init__(self, checkpoint: Checkpoint, device: str, threads: int | None) -> None:
        self._network: Callable[..., np.ndarray]
        if device == "cpu":
            self._network = OnnxNetwork(checkpoint.graph, threads, _graph_weights(checkpoint))
        else:
            from planewise.runtime.cuda import CudaNetwork

            self._network = CudaNetwork(checkpoint)

    def maps(self, color: np.ndarray, camera: Camera) -> np.ndarray:
        """The channels that `photo_grid` lists."""
        size = tuple(PATCH * side for side in token_grid(camera.width, camera.height))
        pixels = resize_color(color, size).transpose(2, 0, 1).astype(np.float32, order="C")
        return self._network(color=pixels, rays=np.array(rays_of(camera.resize(*size)), order="C"))

    def __call__(self, frame: Frame, camera: Camera) -> Output:
        assert frame.color is not None
        maps = self.maps(frame.color, camera)
        return Output(
            *finish_estimate(
                *photo_planes(maps, frame.color, camera), maps[DEPTH], frame.color, camera
            )
        )


def _graph_weights(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    backbone = load_file(fetch_backbone("dinov2-small"))
    weights = checkpoint.weights | {f"backbone.{key}": value for key, value in backbone.items()}
    # The graph names each weight that it needs, and ONNX Runtime refuses any other.
    return {key: value for key, value in weights.items() if key.encode() in checkpoint.graph}
