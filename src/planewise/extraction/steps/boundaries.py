"""From labels on the working grid to labels at the input's resolution."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.core.parallel import share_out
from planewise.extraction.thresholds import DepthThresholds
from planewise.geometry.fitting import fit_of, predict
from planewise.geometry.labelmaps import run_end
from planewise.geometry.rays import SlimRays, row_rays, slim_rays
from planewise.jit import kernel, subkernel, widen

f32 = np.float32
u32 = np.uint32  # as an index, it spares Numba the test for a negative one

_DEPTH_WEIGHT = 3.0  # of a pixel's squared distance from a plane, against the cells' support
_MOST_COST = f32(4)  # of that distance, in squared tolerances
_UNLABELLED_BONUS = f32(0.1)  # a pixel that looks curved is better left out
_NEIGHBOURS = 9  # the 3×3 cells around a cell, in reading order. A set of them is 9 bits.
_ALL_NEIGHBOURS = 2**_NEIGHBOURS - 1
_ROW_BITS = 7  # those of one row of three
_ABOVE = 1  # in a set of three cells along a column
_LEVEL = 2
_BELOW = 4


class _Axis(NamedTuple):
    """How the rows, or the columns, of the label map lie over the grid and the depth."""

    starts: np.ndarray  # (cells + 1,) uint32 first pixel of each cell
    # (pixels, 8) float32 weight of each set of the cell before, the pixel's own and the one after
    weights: np.ndarray
    depth_pixels: np.ndarray  # (pixels,) uint32 nearest pixel of the depth


class _Candidates(NamedTuple):
    """The labels around each mixed cell of one row: a cell whose neighbours are not all alike."""

    columns: np.ndarray  # (w + 1,) uint32 of the mixed cells
    counts: np.ndarray  # (w,) uint64 number of labels around each
    labels: np.ndarray  # (w, 9) uint32
    places: np.ndarray  # (w, 9) uint32 set of the neighbours that have that label


def refine(
    cells: np.ndarray,  # (h, w) int32 labels
    fits: np.ndarray,  # (N, 3)
    sides: np.ndarray,  # (N, N) int8 side of each crease, from `straighten`
    tolerance: np.ndarray,  # (h, w) float32 1/metres
    planarity: np.ndarray,  # (h, w) float32 probability
    step: int,  # pixels of the depth along a cell's side
    depth: np.ndarray,  # float32 metres
    camera: Camera,
    thresholds: DepthThresholds,
    threads: int = 1,
) -> np.ndarray:
    """(H, W) int32 labels at the size of `camera`, which may differ from that of `depth`.

    A pixel near a boundary takes the label of a neighbouring cell: the one with the most support
    from those cells and the least distance from the pixel's depth, or its side of a crease.
    """
    rows, columns = (
        tuple(_axis(*sizes, step))
        for sizes in zip(camera.shape, depth.shape, cells.shape, strict=True)
    )
    depth_weight = _DEPTH_WEIGHT if step > 1 else 0  # unbinned depth has had its say on the grid
    weights = (f32(depth_weight), f32(thresholds.pixel_tolerance), f32(thresholds.unlabelled_cost))
    planes = (cells, fits.astype(f32), sides, tolerance, planarity)
    rays = slim_rays(camera)
    labels = np.empty(camera.shape, np.int32)

    def refine_share(first_row: int) -> None:
        """Each thread takes every so-manyth row, which shares the boundaries out evenly."""
        _refine_rows(*planes, depth, rays, rows, columns, weights, first_row, threads, labels)

    share_out(refine_share, threads)
    return labels


@lru_cache(maxsize=16)
def _axis(pixels: int, depth_pixels: int, cells: int, step: int) -> _Axis:
    position = (np.arange(pixels) + 0.5) * (depth_pixels / pixels)
    t, cell = np.modf(position / step)
    spline = np.column_stack([(1 - t) ** 2 / 2, 0.5 + t * (1 - t), t * t / 2])  # a B-spline
    members = np.arange(8) >> np.arange(3)[:, None] & 1  # (3, 8): whether a cell is in a set
    starts = np.searchsorted(cell, np.arange(cells + 1))
    return _Axis(starts.astype(u32), (spline @ members).astype(f32), position.astype(u32))


@kernel
def _refine_rows(
    cells: np.ndarray,
    fits: np.ndarray,
    sides: np.ndarray,
    tolerance: np.ndarray,
    planarity: np.ndarray,
    depth: np.ndarray,
    rays: SlimRays,
    row_fields: tuple,  # of an `_Axis`; Python passes plain tuples faster than named ones
    column_fields: tuple,
    weights: tuple[f32, f32, f32],
    first_row: int,
    row_stride: int,
    labels: np.ndarray,  # (H, W), written under those rows of cells
) -> None:
    height, width = cells.shape
    rows = _Axis(*row_fields)
    columns = _Axis(*column_fields)
    depth_weight, pixel_tolerance, unlabelled_weight = weights
    window = np.empty((3, width + 2), u32)
    flags = np.empty(width, np.uint8)
    on_crease = np.empty(width, np.uint8)
    scratch = np.empty(labels.shape[1], f32)
    candidates = _Candidates(
        np.empty(width + 1, u32),
        np.empty(width, np.uint64),
        np.empty((width, _NEIGHBOURS), u32),
        np.empty((width, _NEIGHBOURS), u32),
    )
    for row in range(first_row, height, row_stride):
        _copy_window(cells, row, window)
        mixed = np.uint64(_find_mixed_cells(window, flags, candidates.columns))
        for i in range(mixed):
            _list_candidates(window, candidates, i)
            on_crease[i] = _share_a_crease(candidates, i, sides)

        for v in range(rows.starts[row], rows.starts[row + 1]):
            _enlarge_row(cells, row, columns.starts, labels[v])
            xs, ys = row_rays(rays, widen(v), scratch)
            row_weights = (
                rows.weights[v, _ABOVE],
                rows.weights[v, _LEVEL],
                rows.weights[v, _BELOW],
            )
            depth_row = depth[rows.depth_pixels[v]]
            for i in range(mixed):
                cell = candidates.columns[i]
                unit = tolerance[row, cell] * pixel_tolerance
                unlabelled_cost = unlabelled_weight * planarity[row, cell] ** 2 - _UNLABELLED_BONUS
                for u in range(columns.starts[cell], columns.starts[cell + 1]):
                    pixel = (xs[u], ys[u], depth_row[columns.depth_pixels[u]])
                    support = (row_weights, columns.weights[u])
                    costs = (depth_weight, unit, unlabelled_cost)
                    label = _best_label(candidates, i, fits, pixel, support, costs)
                    if on_crease[i]:
                        label = _side_of_creases(label, candidates, i, fits, sides, pixel, unit)
                    labels[v, u] = label


@subkernel
def _copy_window(cells: np.ndarray, row: int, window: np.ndarray) -> None:
    """Fill (3, w + 2) `window` with the rows around `row`, repeating the grid's outermost cells."""
    height, width = cells.shape
    for k in range(3):
        source = u32(min(max(row + k - 1, 0), height - 1))
        for column in range(width):
            window[k, column + 1] = cells[source, column]
        window[k, 0] = window[k, 1]
        window[k, width + 1] = window[k, width]


@subkernel
def _find_mixed_cells(window: np.ndarray, flags: np.ndarray, columns: np.ndarray) -> int:
    """List the mixed cells in `columns`, and return their number. `flags` is scratch."""
    for column in range(len(flags)):
        differing_bits = u32(0)
        for k in range(_NEIGHBOURS):
            neighbour = window[k // 3, np.uint64(column + k % 3)]
            differing_bits = u32(differing_bits | window[1, column + 1] ^ neighbour)
        flags[column] = differing_bits != 0
    count = 0
    for column in range(len(flags)):
        columns[u32(count)] = column
        count += flags[column]
    return count


@subkernel
def _list_candidates(window: np.ndarray, candidates: _Candidates, i: int) -> None:
    """The labels around mixed cell `i`, its own first."""
    column = candidates.columns[i]
    label = window[1, column + 1]
    unlisted = u32(_ALL_NEIGHBOURS)
    count = 0
    while unlisted:
        places = u32(0)
        following = label
        for k in range(_NEIGHBOURS):
            neighbour = window[k // 3, np.uint64(column + k % 3)]
            places = u32(places | (neighbour == label) << k)
            following = neighbour if (neighbour != label) & (unlisted >> k & 1) else following
        candidates.labels[i, count] = label
        candidates.places[i, count] = places
        unlisted = u32(unlisted ^ places)
        label = following
        count += 1
    candidates.counts[i] = count


@subkernel
def _share_a_crease(candidates: _Candidates, i: int, sides: np.ndarray) -> bool:
    """Whether any two of the labels around mixed cell `i` do."""
    shared = False
    for slot in range(candidates.counts[i]):
        for other in range(slot):
            shared |= sides[candidates.labels[i, slot], candidates.labels[i, other]] != 0
    return shared


@subkernel
def _enlarge_row(cells: np.ndarray, row: int, starts: np.ndarray, pixels: np.ndarray) -> None:
    """Give each pixel of a line the label of its cell."""
    start = 0
    while start < cells.shape[1]:
        end = run_end(cells, row, start)
        label = cells[row, start]
        for u in range(np.uint64(starts[start]), np.uint64(starts[end])):
            pixels[u] = label
        start = end


@subkernel
def _best_label(
    candidates: _Candidates,
    i: int,
    fits: np.ndarray,
    pixel: tuple[f32, f32, f32],  # its ray's x and y, and its depth
    support: tuple[tuple[f32, f32, f32], np.ndarray],  # weights of the 3 rows, and of 8 column sets
    costs: tuple[f32, f32, f32],  # the depth's weight, the tolerance, and the cost of label 0
) -> u32:
    """The label with the most support from the cells around, less its distance from the depth."""
    x, y, z = pixel
    (above, level, below), across = support
    depth_weight, unit, unlabelled_cost = costs
    weight = depth_weight if z > 0 else f32(0)
    w = f32(1) / z if z > 0 else f32(0)
    best = u32(0)
    best_score = f32(-1e9)
    for slot in range(candidates.counts[i]):
        label = candidates.labels[i, slot]
        places = candidates.places[i, slot]
        distance = f32((w - predict(fit_of(fits, label), x, y)) / unit)
        cost = min(distance**2, _MOST_COST) if label else unlabelled_cost
        score = above * across[places & _ROW_BITS] + level * across[places >> 3 & _ROW_BITS]
        score += below * across[u32(places >> 6)] - weight * cost
        best = label if score > best_score else best
        best_score = max(best_score, score)
    return best


@subkernel
def _side_of_creases(
    chosen: u32,
    candidates: _Candidates,
    i: int,
    fits: np.ndarray,
    sides: np.ndarray,
    pixel: tuple[f32, f32, f32],
    unit: f32,  # the tolerance
) -> u32:
    """The label across a crease, if the pixel lies just over it; otherwise `chosen`."""
    x, y, _ = pixel
    chosen_w = predict(fit_of(fits, chosen), x, y)
    for slot in range(candidates.counts[i]):
        label = candidates.labels[i, slot]
        w = predict(fit_of(fits, label), x, y)
        lead = f32(sides[chosen, label]) * (chosen_w - w)
        crossed = (lead > -unit) & (lead < 0)
        chosen = label if crossed else chosen
        chosen_w = w if crossed else chosen_w
    return chosen
