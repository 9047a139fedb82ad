"""A PlaneSeg host, from frame to planes, on PyTorch."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from planewise.core.camera import Camera
from planewise.core.frame import Frame
from planewise.extraction.photo import CellPlanes, enlarged, finish_estimate
from planewise.geometry.photo_grid import shaped
from planewise.geometry.rays import rays_of
from planewise.geometry.resample import resize_color
from planewise.geometry.surfaces import fit_labels
from planewise.nn.devices import for_inference
from planewise.nn.hosts.host import MULTIPLE, Host
from planewise.nn.zoo import load_network
from planewise.runtime.pipeline import Output
from planewise.weights.checkpoint import Checkpoint

_GRID_CELLS = 256 * 192  # of the label map on which planes are fitted
_MOST_STRETCH = 3.0  # a longer image is squeezed to this aspect ratio
_DEPTH_RANGE = (0.05, 10.0)  # metres; the papers' upper limit


class HostPipeline:
    def __init__(self, checkpoint: Checkpoint, device: str, threads: int | None) -> None:
        network = for_inference(load_network(checkpoint), device, threads)
        assert isinstance(network, Host)
        self.network = network
        self._device = device

    def __call__(self, frame: Frame, camera: Camera) -> Output:
        assert frame.color is not None
        planes, depth, _ = self._predict(frame.color, camera)
        labels = enlarged(planes, depth, frame.color, camera)
        return Output(*finish_estimate(labels, planes, depth, camera))

    def raw(self, frame: Frame, camera: Camera) -> Output:
        """The masks as the network draws them: specks stay, and no boundary moves to an edge."""
        assert frame.color is not None
        planes, depth, shares = self._predict(frame.color, camera)
        labels, table, depth = finish_estimate(_labels(shares, camera.shape), planes, depth, camera)
        return Output(labels, table, depth.clip(*_DEPTH_RANGE))

    @torch.inference_mode()
    def _predict(self, image: np.ndarray, camera: Camera) -> tuple[CellPlanes, np.ndarray, Tensor]:
        """The planes and the depth on a grid, and the network's (1 + K, h, w) shares."""
        aspect = camera.width / camera.height
        size = shaped(aspect, math.prod(self.network.size), MULTIPLE, _MOST_STRETCH)
        grid = shaped(aspect, _GRID_CELLS, MULTIPLE, _MOST_STRETCH)
        rays = np.array([*rays_of(camera.resize(*size)), np.ones(size[::-1], np.float32)])
        color = resize_color(image, size).transpose(2, 0, 1)
        found = self.network.predict(
            *(torch.tensor(part, device=self._device)[None].float() for part in (color, rays))
        )
        cells = _labels(found.shares, grid[::-1])
        depth = cv2.resize(found.depth.cpu().numpy(), grid).clip(*_DEPTH_RANGE)
        if found.fits is None:
            fits = fit_labels(cells, depth, camera.resize(*grid))
        else:
            fits = np.vstack([np.zeros(3), found.fits.cpu().numpy()])
        scores = np.r_[0, found.scores.cpu().numpy()][: len(fits)].clip(0, 1)
        return CellPlanes(cells, fits, scores), depth, found.shares


def _labels(shares: Tensor, shape: tuple[int, int]) -> np.ndarray:
    shares = shares[None].contiguous(memory_format=torch.channels_last)
    shares = functional.interpolate(shares, shape, mode="bilinear")[0].permute(1, 2, 0)
    return shares.cpu().numpy().argmax(axis=2).astype(np.int32)
