"""The `photo` model, from frame to planes."""

import numpy as np

from planewise.core.camera import Camera
from planewise.core.frame import Frame
from planewise.extraction.photo import finish_estimate, photo_planes
from planewise.geometry.photo_grid import DEPTH, PATCH, token_grid
from planewise.geometry.rays import rays_of
from planewise.geometry.resample import resize_color
from planewise.runtime.networks import open_network
from planewise.runtime.pipeline import Output
from planewise.weights.checkpoint import Checkpoint


class PhotoPipeline:
    def __init__(self, checkpoint: Checkpoint, device: str, threads: int | None) -> None:
        self._network = open_network(checkpoint, device, threads, backbone="dinov2-small")

    def maps(self, color: np.ndarray, camera: Camera) -> np.ndarray:
        """The channels that `photo_grid` lists."""
        size = tuple(PATCH * side for side in token_grid(camera.width, camera.height))
        pixels = resize_color(color, size).transpose(2, 0, 1).astype(np.float32, order="C")
        rays = np.array(rays_of(camera.resize(*size)), order="C")
        return self._network(color=pixels, rays=rays)[0]

    def __call__(self, frame: Frame, camera: Camera) -> Output:
        assert frame.color is not None
        maps = self.maps(frame.color, camera)
        cells, fits, scores = photo_planes(maps, frame.color, camera)
        return Output(*finish_estimate(cells, fits, scores, maps[DEPTH], frame.color, camera))
