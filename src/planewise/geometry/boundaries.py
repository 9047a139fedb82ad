"""From labels on the working grid to labels at the input's resolution."""

from typing import NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.fitting import predict
from planewise.geometry.grid import Grid, rays_of
from planewise.geometry.jit import kernel


class _Axis(NamedTuple):
    """How the rows, or the columns, of the label map lie over the grid and the depth."""

    starts: np.ndarray  # (cells + 1,) first pixel of each cell
    cell: np.ndarray  # (pixels,) the cell that holds it
    shares: np.ndarray  # (pixels, 3) weights of the cell before, its own and the one after
    source: np.ndarray  # (pixels,) the nearest pixel of the depth


def refine(
    cells: np.ndarray,
    fits: np.ndarray,
    sides: np.ndarray,
    tolerance: np.ndarray,
    rim_cost: np.ndarray,
    grid: Grid,
    depth: np.ndarray,
    camera: Camera,
) -> np.ndarray:
    """(H, W) int32 labels at the size of `camera`, which may differ from that of `depth`.

    A pixel near a boundary takes the label of a neighbouring cell: the one with the most support
    from those cells and the least distance from the pixel's depth, or its side of a crease.
    `tolerance` (h, w) is the unit of that distance, and `rim_cost` (h, w) the cost of no plane.
    """
    rows, columns = (
        _axis(*sizes, grid.step)
        for sizes in zip(camera.shape, depth.shape, cells.shape, strict=True)
    )
    depth_weight = 3.0 * (grid.step > 1)  # unbinned depth has had its say on the grid
    bordered = np.pad(cells, 1, mode="edge")
    return _refine(
        bordered,
        fits,
        sides,
        tolerance,
        rim_cost,
        depth,
        depth_weight,
        rays_of(camera),
        rows,
        columns,
    )


def _axis(pixels: int, depth_pixels: int, cells: int, step: int) -> _Axis:
    position = (np.arange(pixels) + 0.5) * (depth_pixels / pixels)
    t, cell = np.modf(position / step)
    shares = np.column_stack([(1 - t) ** 2 / 2, 0.5 + t * (1 - t), t * t / 2])  # a B-spline
    starts = np.searchsorted(cell, np.arange(cells + 1))
    return _Axis(starts, cell.astype(np.uint32), shares, position.astype(np.uint32))


@kernel
def _refine(
    bordered: np.ndarray,
    fits: np.ndarray,
    sides: np.ndarray,
    tolerance: np.ndarray,
    rim_cost: np.ndarray,
    depth: np.ndarray,
    depth_weight: float,
    rays: tuple[np.ndarray, np.ndarray],
    rows: _Axis,
    columns: _Axis,
) -> np.ndarray:
    ray_x, ray_y = rays
    labels: np.ndarray = np.empty(ray_x.shape, np.int32)
    names, slots, support = np.empty(9, np.int32), np.empty(9, np.int32), np.empty(9)
    mixed = np.empty(tolerance.shape[1], np.int32)
    for row in range(tolerance.shape[0]):
        own = bordered[row + 1, 1:]
        for v in range(rows.starts[row], rows.starts[row + 1]):
            for u in range(labels.shape[1]):
                labels[v, u] = own[columns.cell[u]]
        mixed[:] = 0
        for k in range(9):
            other = bordered[row + k // 3, k % 3 :]
            for column in range(len(mixed)):
                mixed[column] |= own[column] ^ other[column]
        for column in range(len(mixed)):
            if not mixed[column]:
                continue
            found = 0
            for k in range(9):
                name, slot = bordered[row + k // 3, column + k % 3], 0
                while slot < found and names[slot] != name:
                    slot += 1
                names[slot], slots[k], found = name, slot, max(found, slot + 1)
            for v in range(rows.starts[row], rows.starts[row + 1]):
                for u in range(columns.starts[column], columns.starts[column + 1]):
                    for slot in range(found):
                        support[slot] = 0
                    for k in range(9):
                        support[slots[k]] += rows.shares[v, k // 3] * columns.shares[u, k % 3]
                    x, y, z = ray_x[v, u], ray_y[v, u], depth[rows.source[v], columns.source[u]]
                    best, chosen = -np.inf, 0
                    for slot in range(found):
                        misfit = rim_cost[row, column]
                        if names[slot] > 0:
                            error = 1 / z - predict(fits, names[slot], x, y)
                            misfit = min((error / tolerance[row, column]) ** 2, 4.0)
                        score = support[slot] - (depth_weight * misfit if z > 0 else 0.0)
                        if score > best:
                            best, chosen = score, names[slot]
                    for slot in range(found):
                        side = sides[chosen, names[slot]]
                        if side:
                            lead = side * (
                                predict(fits, chosen, x, y) - predict(fits, names[slot], x, y)
                            )
                            if -tolerance[row, column] < lead < 0:
                                chosen = names[slot]
                    labels[v, u] = chosen
    return labels
