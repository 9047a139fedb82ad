"""What PlaneSAM is shown, and the boxes that prompt it. Training and inference share these."""

import cv2
import numpy as np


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
