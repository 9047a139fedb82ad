"""From a label map and fits to the numbers that a user sees of each plane."""

from typing import NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.core.parallel import share_out
from planewise.geometry.labelmaps import number_by_size, relabel, run_end
from planewise.geometry.rays import SlimRays, row_rays, slim_rays
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import to_equations
from planewise.jit import kernel

f32 = np.float32

_PARTS = 2  # of the image; fixed, so that the sums round alike on any number of threads
_PIXELS, _MEASURED, _SQUARES = range(3)  # the columns of a tally


class PlaneTable(NamedTuple):
    """A row for each plane, largest first. Row k belongs to label k + 1."""

    normals: np.ndarray  # (P, 3) unit length, facing the camera
    offsets: np.ndarray  # (P,) metres
    pixels: np.ndarray  # (P,) int64
    rms: np.ndarray  # (P,) metres from the plane, over the pixels that have depth
    scores: np.ndarray  # (P,) from 0 to 1
    former_labels: np.ndarray  # (P,) before they were numbered by size

    @property
    def equations(self) -> np.ndarray:
        """(P + 1, 4) normal and offset, indexed by label."""
        return np.vstack([np.zeros(4), np.column_stack([self.normals, self.offsets])])


def tabulate(
    labels: np.ndarray,  # (H, W) int32, altered
    fits: np.ndarray,  # (N, 3) by label
    scores: np.ndarray,  # (N,)
    depth: np.ndarray,  # float32 metres, of any size
    camera: Camera,
    threads: int = 1,
) -> tuple[np.ndarray, PlaneTable]:
    """Measure each plane that has any depth, and renumber them from 1, largest first."""
    equations = to_equations(fits)
    depth = resize_nearest(depth, labels.shape)
    rays = slim_rays(camera)
    tallies = np.zeros((_PARTS, len(fits), 3))

    def tally_share(share: int) -> None:
        for part in range(share, _PARTS, threads):
            _tally(labels, equations, depth, rays, part, tallies[part])

    share_out(tally_share, threads)
    pixels, measured, squares = tallies.sum(axis=0).T
    rms = np.sqrt(squares / np.maximum(measured, 1))
    sizes = pixels * (measured > 0) * (equations[:, 3] > 0)
    label_lut, old_labels = number_by_size(sizes, len(fits))
    if old_labels.tolist() != list(range(len(fits))):  # in most frames the order has held
        relabel(labels, label_lut)
    kept = old_labels[1:]
    return labels, PlaneTable(
        normals=equations[kept, :3],
        offsets=equations[kept, 3],
        pixels=pixels[kept].astype(np.int64),
        rms=rms[kept],
        scores=scores[kept].astype(float),
        former_labels=kept,
    )


@kernel
def _tally(
    labels: np.ndarray,
    equations: np.ndarray,
    depth: np.ndarray,
    rays: SlimRays,
    part: int,
    tally: np.ndarray,
) -> None:
    """Add one part of the rows to the (N, 3) `tally` of each plane: its pixels, those with depth,
    and their summed squared distance."""
    height, width = labels.shape
    scratch = np.empty(width, f32)
    for v in range(height * part // _PARTS, height * (part + 1) // _PARTS):
        xs, ys = row_rays(rays, v, scratch)
        end = 0
        while end < width:
            start = end
            end = run_end(labels, v, start)
            label = labels[v, start]
            if label == 0:
                continue
            a = f32(equations[label, 0])
            b = f32(equations[label, 1])
            c = f32(equations[label, 2])
            offset = f32(equations[label, 3])
            measured = f32(0)
            squares = f32(0)
            for u in range(np.uint64(start), np.uint64(end)):
                distance = (a * xs[u] + b * ys[u] + c) * depth[v, u] + offset
                measured += f32(depth[v, u] > 0)
                squares += distance * distance if depth[v, u] > 0 else f32(0)
            tally[label, _PIXELS] += end - start
            tally[label, _MEASURED] += measured
            tally[label, _SQUARES] += squares
