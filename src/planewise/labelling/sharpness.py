"""Choosing the frames of a recording that are least blurred."""

import cv2

from planewise.core.frame import Frame


def sharpness(frame: Frame) -> float:
    """The variance of the Laplacian of the grey image; 0 without colour."""
    if frame.color is None:
        return 0.0
    return float(cv2.Laplacian(cv2.cvtColor(frame.color, cv2.COLOR_RGB2GRAY), cv2.CV_32F).var())
