"""What PlaneSAM is shown, and the boxes that prompt it. Training and inference share these."""

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.features import network_inputs, standardised
from planewise.geometry.grid import make_grid


def depth_input(depth: np.ndarray, camera: Camera, size: tuple[int, int], kind: str) -> np.ndarray:
    """(C, height, width) at `size`, as "metres" or as "features"."""
    if kind == "metres":
        return cv2.resize(depth, size)[None]
    grid = make_grid(depth, camera)
    rows, columns = grid.inverse.shape
    features = standardised(network_inputs(grid, None)[3:, :rows, :columns].astype(np.float32))
    return np.stack([cv2.resize(channel, size) for channel in features])


def box_of(mask: np.ndarray) -> np.ndarray:
    """x1, y1, x2, y2: the first and last column and row of a mask."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([left, top, left + width - 1, top + height - 1], np.float32)


def jittered(
    boxes: np.ndarray, noise: float, shape: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Move each coordinate of (N, 4) boxes by up to `noise` times that side's length."""
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    moved = boxes + np.trunc(rng.uniform(-noise, noise, boxes.shape) * sides)
    return moved.clip(0, np.tile(shape[::-1], 2) - 1).astype(np.float32)
