"""A PlaneSeg host, from frame to planes, on PyTorch."""

import math

import cv2
import numpy as np
import torch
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

    @torch.inference_mode()
    def __call__(self, frame: Frame, camera: Camera) -> Output:
        assert frame.color is not None
        aspect = camera.width / camera.height
        size = shaped(aspect, math.prod(self.network.size), MULTIPLE, _MOST_STRETCH)
        grid = shaped(aspect, _GRID_CELLS, MULTIPLE, _MOST_STRETCH)
        rays = np.array([*rays_of(camera.resize(*size)), np.ones(size[::-1], np.float32)])
        color = resize_color(frame.color, size).transpose(2, 0, 1)
        found = self.network.predict(
            *(torch.tensor(image, device=self._device)[None].float() for image in (color, rays))
        )
        shares = found.shares[None].contiguous(memory_format=torch.channels_last)
        shares = functional.interpolate(shares, grid[::-1], mode="bilinear")[0].permute(1, 2, 0)
        cells = shares.cpu().numpy().argmax(axis=2).astype(np.int32)
        depth = cv2.resize(found.depth.cpu().numpy(), grid).clip(*_DEPTH_RANGE)
        if found.fits is None:
            fits = fit_labels(cells, depth, camera.resize(*grid))
        else:
            fits = np.vstack([np.zeros(3), found.fits.cpu().numpy()])
        scores = np.r_[0, found.scores.cpu().numpy()][: len(fits)].clip(0, 1)
        planes = CellPlanes(cells, fits, scores)
        labels = enlarged(planes, depth, frame.color, camera)
        return Output(*finish_estimate(labels, planes, depth, camera))
