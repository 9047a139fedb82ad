"""From labels on the working grid to labels at the input's resolution."""

from functools import lru_cache
from threading import Thread

import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.thresholds import Tuning
from planewise.geometry.grid import Grid
from planewise.geometry.labelmaps import run_end
from planewise.geometry.rays import row_rays, slim_rays
from planewise.jit import kernel

f32 = np.float32
# How the rows, or the columns, of the label map lie over the grid and the depth: (cells + 1,) the
# first pixel of each cell; (pixels, 8) the weight of each subset of the cell before, its own and
# the one after; and (pixels,) the nearest pixel of the depth.
_Axis = tuple[np.ndarray, np.ndarray, np.ndarray]


def refine(
    cells: np.ndarray,
    fits: np.ndarray,
    sides: np.ndarray,
    reach: np.ndarray,
    planarity: np.ndarray,
    grid: Grid,
    depth: np.ndarray,
    camera: Camera,
    tuning: Tuning,
    threads: int = 1,
) -> np.ndarray:
    """(H, W) int32 labels at the size of `camera`, which may differ from that of `depth`.

    A pixel near a boundary takes the label of a neighbouring cell: the one with the most support
    from those cells and the least distance from the pixel's depth, or its side of a crease.
    """
    rows, columns = (
        _axis(*sizes, grid.step)
        for sizes in zip(camera.shape, depth.shape, cells.shape, strict=True)
    )
    depth_weight = 3.0 * (grid.step > 1)  # unbinned depth has had its say on the grid
    weights = f32(depth_weight), f32(tuning.pixel_reach), f32(tuning.rim)
    labels = np.empty(camera.shape, np.int32)
    rays = slim_rays(camera)
    given = cells, fits.astype(f32), sides, reach, planarity, depth, weights, rays, rows, columns
    # Threads take every so-manyth row, which shares the boundaries out evenly.
    helpers = [Thread(target=_refine, args=(*given, labels, i, threads)) for i in range(1, threads)]
    for helper in helpers:
        helper.start()
    _refine(*given, labels, 0, threads)
    for helper in helpers:
        helper.join()
    return labels


@lru_cache(maxsize=16)
def _axis(pixels: int, depth_pixels: int, cells: int, step: int) -> _Axis:
    position = (np.arange(pixels) + 0.5) * (depth_pixels / pixels)
    t, cell = np.modf(position / step)
    shares = np.column_stack([(1 - t) ** 2 / 2, 0.5 + t * (1 - t), t * t / 2])  # a B-spline
    subsets = np.arange(8) >> np.arange(3)[:, None] & 1
    starts = np.searchsorted(cell, np.arange(cells + 1))
    return starts.astype(np.uint32), (shares @ subsets).astype(f32), position.astype(np.uint32)


@kernel
def _refine(
    cells: np.ndarray,
    fits: np.ndarray,
    sides: np.ndarray,
    reach: np.ndarray,
    planarity: np.ndarray,
    depth: np.ndarray,
    weights: tuple[f32, f32, f32],
    rays: tuple[np.ndarray, np.ndarray],
    rows: _Axis,
    columns: _Axis,
    labels: np.ndarray,
    first: int,
    every: int,
) -> None:
    height, width = cells.shape
    depth_weight, pixel_reach, rim = weights
    tops, row_shares, depth_rows = rows
    lefts, shares, depth_columns = columns
    near = np.empty((3, width + 2), np.uint32)
    line = np.empty(labels.shape[1], f32)
    differs = np.empty(width, np.uint8)
    mixed = np.empty(width + 1, np.uint32)
    # For each mixed cell of a row: the labels around it, and as 9 bits where each one lies.
    names = np.empty((width, 10), np.uint32)
    places = np.empty((width, 10), np.uint32)
    counts = np.empty(width, np.int64)
    for row in range(first, height, every):
        for k in range(3):
            source = np.uint32(min(max(row + k - 1, 0), height - 1))
            for column in range(width):
                near[k, column + 1] = cells[source, column]
            near[k, 0], near[k, -1] = near[k, 1], near[k, -2]
        for column in range(width):
            change = np.uint32(0)
            for k in range(9):
                change = np.uint32(change | near[1, column + 1] ^ near[k // 3, column + k % 3])
            differs[column] = change != 0
        found = np.uint64(0)
        for column in range(width):
            mixed[found] = column
            found += differs[column]
        for i in range(found):
            left = np.uint32(511)
            count = 0
            name = near[1, mixed[i] + 1]
            while left:
                own = np.uint32(0)
                following = name
                for k in range(9):
                    other = near[k // 3, mixed[i] + k % 3]
                    own = np.uint32(own | (other == name) << k)
                    following = other if (other != name) & (left >> k & 1) else following
                names[i, count] = name
                places[i, count] = own
                left = np.uint32(left ^ own)
                count = count + 1
                name = following
            counts[i] = count

        for v in range(np.int64(tops[row]), np.int64(tops[row + 1])):
            end = 0
            while end < width:
                start = end
                end = run_end(cells, row, end)
                label = cells[row, start]
                for u in range(np.uint64(lefts[start]), np.uint64(lefts[end])):
                    labels[v, u] = label
            xs, ys = row_rays(rays, v, line)
            above = row_shares[v, 1]
            level = row_shares[v, 2]
            below = row_shares[v, 4]
            for i in range(found):
                cell = mixed[i]
                unit = reach[row, cell] * pixel_reach
                rim_cost = rim * planarity[row, cell] ** 2 - f32(0.1)
                for u in range(lefts[cell], lefts[cell + 1]):
                    x = xs[u]
                    y = ys[u]
                    z = depth[depth_rows[v], depth_columns[u]]
                    weight, w = (depth_weight, f32(1) / z) if z > 0 else (f32(0), f32(0))
                    best = f32(-1e9)
                    chosen = np.uint32(0)
                    plane = f32(0)
                    for slot in range(counts[i]):
                        name = names[i, slot]
                        own = places[i, slot]
                        expected = fits[name, 0] * x + fits[name, 1] * y + fits[name, 2]
                        misfit = min(((w - expected) / unit) ** 2, f32(4)) if name else rim_cost
                        score = above * shares[u, own & 7] + level * shares[u, own >> 3 & 7]
                        score += below * shares[u, own >> 6] - weight * misfit
                        better = score > best
                        chosen = name if better else chosen
                        plane = expected if better else plane
                        best = max(best, score)
                    for slot in range(counts[i]):
                        name = names[i, slot]
                        expected = fits[name, 0] * x + fits[name, 1] * y + fits[name, 2]
                        lead = f32(sides[chosen, name]) * (plane - expected)
                        crossed = (lead > -unit) & (lead < 0)
                        chosen = name if crossed else chosen
                        plane = expected if crossed else plane
                    labels[v, u] = chosen
