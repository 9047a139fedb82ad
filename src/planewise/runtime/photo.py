"""The `photo` model, from frame to planes."""

from functools import cached_property

import numpy as np

from planewise.core.camera import Camera
from planewise.core.detail import Detail
from planewise.core.frame import Frame
from planewise.extraction.photo import Photo, coarse_planes, enlarged, finish_estimate
from planewise.extraction.rooms import coarse_room, fine_room
from planewise.extraction.steps.manhattan import find_lines
from planewise.extraction.strangeness import is_room, strange_planes
from planewise.geometry.photo_grid import CLASSES, DEPTH, PATCH, token_grid
from planewise.geometry.rays import rays_of
from planewise.geometry.resample import reduced, resize_color
from planewise.runtime.models import WEIGHTS
from planewise.runtime.networks import ImageNetwork, open_network
from planewise.runtime.pipeline import Output
from planewise.weights.checkpoint import Checkpoint

_WORKING_PIXELS = 1_000_000


def open_matte(threads: int | None) -> ImageNetwork:
    """It is small, and stays on the CPU."""
    return open_network(Checkpoint.load(WEIGHTS / "matte.safetensors"), "cpu", threads)


class PhotoPipeline:
    def __init__(self, checkpoint: Checkpoint, device: str, threads: int | None) -> None:
        backbone = checkpoint.settings["backbone"]
        self._network = open_network(checkpoint, device, threads, backbone=backbone)
        self._has_classes = checkpoint.settings["classes"]
        self._threads = threads

    @cached_property
    def _matte(self) -> ImageNetwork:
        return open_matte(self._threads)

    def maps(self, color: np.ndarray, camera: Camera) -> np.ndarray:
        """The channels that `photo_grid` lists."""
        size = tuple(PATCH * side for side in token_grid(camera.width, camera.height))
        pixels = resize_color(color, size).transpose(2, 0, 1).astype(np.float32, order="C")
        rays = np.array(rays_of(camera.resize(*size)), order="C")
        return self._network(color=pixels, rays=rays)[0]

    def __call__(self, frame: Frame, camera: Camera, detail: Detail = "coarse") -> Output:
        color = frame.color
        assert color is not None
        small = reduced(color, _WORKING_PIXELS)
        maps = self.maps(small, camera)
        depth = maps[DEPTH]
        photo = Photo(color, small, camera, find_lines(small, camera), maps)
        if self._has_classes and not is_room(photo):
            labels, planes, _ = strange_planes(photo, detail)
            return Output(*finish_estimate(labels, planes, depth, camera), has_scale=False)
        planes = coarse_planes(maps, photo.lines, camera)
        if not self._has_classes:
            labels = enlarged(planes, depth, color, camera)
            return Output(*finish_estimate(labels, planes, depth, camera))
        labels, planes, classes = (
            fine_room(photo, planes, self._matte)
            if detail == "fine"
            else coarse_room(photo, planes)
        )
        labels, table, depth = finish_estimate(labels, planes, depth, camera)
        return Output(
            labels, table, depth, kinds=[CLASSES[k] for k in classes[table.former_labels]]
        )
