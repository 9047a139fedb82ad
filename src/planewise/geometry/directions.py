"""The fixed directions among which the `rgbd` network says which way is up."""

import numpy as np

_COUNT = 256  # neighbours lie about 13 degrees apart
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def _fibonacci_sphere(count: int) -> np.ndarray:
    index = np.arange(count)
    y = (2 * index + 1) / count - 1
    radius = np.sqrt(1 - y**2)
    bearing = _GOLDEN_ANGLE * index
    return np.column_stack([radius * np.cos(bearing), y, radius * np.sin(bearing)])


# (256, 3) unit vectors in the camera's frame. Stored networks depend on them and on their order.
DIRECTIONS = _fibonacci_sphere(_COUNT).astype(np.float32)
