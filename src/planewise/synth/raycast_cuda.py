"""The ray caster on a GPU: one thread for each pixel."""

import warnings
from typing import Any

import numba_cuda  # noqa: F401  (Numba's own CUDA target is no longer kept up)
import numpy as np
from numba import cuda

from planewise.core.errors import PlanewiseError
from planewise.synth.raycast import Images, draw_pixel

_BLOCK = 8  # threads along a side


@cuda.jit
def _draw(
    solids: Any, candidates: Any, lights: Any, ambient: float, xs: Any, ys: Any, images: Any
) -> None:
    u, v = cuda.grid(2)  # type: ignore[call-arg, var-annotated]
    if u < len(xs) and v < len(ys):
        draw_pixel(solids, candidates, lights, ambient, xs, ys, images, v, u)


def cast_on_gpu(
    solids: np.ndarray,
    lights: np.ndarray,
    ambient: float,
    ray_x: np.ndarray,
    ray_y: np.ndarray,
    images: Images,
) -> None:
    """The same as `cast`."""
    if not cuda.is_available():
        raise PlanewiseError("cuda: Numba finds no GPU; use cpu")
    scene = map(cuda.to_device, (solids, np.arange(len(solids)), lights))
    drawn = tuple(map(cuda.device_array_like, images))
    blocks = tuple(-(-len(rays) // _BLOCK) for rays in (ray_x, ray_y))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Grid size")  # a small image does not fill a GPU
        draw = _draw[blocks, (_BLOCK, _BLOCK)]
    draw(*scene, ambient, cuda.to_device(ray_x), cuda.to_device(ray_y), drawn)
    for image, result in zip(images, drawn, strict=True):
        result.copy_to_host(image)
