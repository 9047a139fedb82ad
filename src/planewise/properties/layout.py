"""How a view's largest planes lie and meet, were a given direction up.

No feature changes when the camera rolls, so the image's own up says nothing here.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from planewise.geometry.rigid import Vector, dot, vector_at
from planewise.jit import kernel, subkernel
from planewise.properties.axes import agreement

MOST_PLANES = 16

# What a plane meets at its boundary. In the last two cases it meets no plane.
_CONCAVE, _CONVEX, _HIDING, _HIDDEN, _FLUSH, _UNLABELLED, _BORDER = range(7)
_MEETINGS = 7
_STEPS = ((0, 1), (0, -1), (1, 0), (-1, 0))  # rows and columns
_LONGEST_GAP = 3  # cells to the next plane; sensors leave holes along edges
_CREASE_SLIP = 0.7  # of the step between two cells, by which their crease may lie outside them
_FLUSH_SHARE = 0.02  # of the depth, by which two planes may differ and still be flush
_BEYOND = 0.92  # inverse depth over a plane's, under which a point lies beyond the plane
_BEYOND_STRIDE = 5  # over the points
_NEAR = 0.1  # metres; differences much smaller than this count for little


class Lattice(NamedTuple):
    """A view's planar pixels, sampled evenly."""

    owners: np.ndarray  # (h, w) int32 index of each cell's plane, or -1
    points: np.ndarray  # (h, w, 3) metres; the ray (x, y, 1) where there is no plane


class Layout:
    """Of the planes with these (N, 4) `equations`, largest first, and `shares` of the image."""

    def __init__(
        self, lattice: Lattice, equations: np.ndarray, shares: np.ndarray, slack: float
    ) -> None:
        self.lattice = lattice
        self.equations = equations
        self.shares = shares
        self.slack = slack

    @cached_property
    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """(P, 3) points on an even lattice of the planar pixels, and their planes' indices."""
        owners, points = self.lattice
        seen = owners.ravel() >= 0
        return points.reshape(-1, 3).compress(seen, axis=0), owners.ravel()[seen]

    @property
    def weights(self) -> np.ndarray:
        """(M,) how much each described plane counts."""
        return np.sqrt(self.shares[:MOST_PLANES], dtype=np.float32)

    def features(self, axes: np.ndarray) -> np.ndarray:
        """(2 A, M, F) float32 for the M largest planes, with each of (A, 3) `axes` as up, and then
        with each as down."""
        count = min(len(self.shares), MOST_PLANES)
        ups = np.vstack([axes, -axes])
        normals = self.equations[:count, :3]
        lengths, directions = _boundaries(self.lattice, self.equations, count)
        perimeters = 1 + lengths.sum(axis=1, keepdims=True)
        beyond = _shares_beyond(self.lattice, self.equations, count)
        sizes = np.log([self.shares[:count], _NEAR + abs(self.equations[:count, 3])]).T
        fixed = np.hstack([lengths / perimeters, sizes, np.sqrt(beyond)[:, None]])
        along_up = np.moveaxis(directions @ ups.T / perimeters[..., None], 2, 0)

        least, most, nearest, farthest = _spans(self.lattice, axes, len(self.shares))
        bottom = np.vstack([least, -most])
        top = np.vstack([most, -least])
        lowest = bottom.min(axis=1, keepdims=True)
        highest = top.max(axis=1, keepdims=True)
        ranges = np.tile([nearest, farthest, farthest - nearest], (1, 2, 1))
        heights = [bottom, top, top - bottom, bottom - lowest, top - lowest, highest - top]
        metres = np.concatenate([heights, ranges])[..., :count]
        facing = ups @ normals.T
        level, upright = agreement(ups, normals, self.slack)
        pitch = np.broadcast_to(ups[:, 2:], facing.shape)
        angles = [facing, level * (facing > 0), level * (facing < 0), upright, pitch]
        # Heights come twice: compressed for their ratios, and plain for the sizes of furniture.
        varying = np.concatenate([np.arcsinh(metres / _NEAR), metres[:5].clip(-3, 3), angles])
        parts = [np.broadcast_to(fixed, (len(ups), *fixed.shape)), along_up]
        return np.concatenate([*parts, np.moveaxis(varying, 0, 2)], axis=2, dtype=np.float32)


@kernel
def _spans(lattice: Lattice, axes: np.ndarray, count: int) -> np.ndarray:
    """(4, A, count) metres: each plane's least and greatest height along each axis, and its least
    and greatest distance from the axis through the camera. Zeros for a plane between the cells."""
    owners, points = lattice
    spans = np.zeros((4, len(axes), count))
    started = np.zeros(count, np.bool_)
    for row in range(owners.shape[0]):
        for column in range(owners.shape[1]):
            plane = owners[row, column]
            if plane < 0:
                continue
            point = _point_at(points, row, column)
            for axis in range(len(axes)):
                height = dot(point, vector_at(axes, axis))
                distance = np.sqrt(max(dot(point, point) - height * height, 0.0))
                for least, value in ((0, height), (2, distance)):
                    if value < spans[least, axis, plane] or not started[plane]:
                        spans[least, axis, plane] = value
                    if value > spans[least + 1, axis, plane] or not started[plane]:
                        spans[least + 1, axis, plane] = value
            started[plane] = True
    return spans


@kernel
def _shares_beyond(lattice: Lattice, equations: np.ndarray, count: int) -> np.ndarray:
    """(count,) share of the cells that lie beyond each plane. It is 0 for what bounds the room."""
    owners, points = lattice
    shares = np.zeros(count)
    for cell in range(0, owners.size, _BEYOND_STRIDE):
        row, column = divmod(cell, owners.shape[1])
        if owners[row, column] >= 0:
            point = _point_at(points, row, column)
            for plane in range(count):
                if _BEYOND * _inverse_depth(equations, plane, point) * point[2] > 1:
                    shares[plane] += _BEYOND_STRIDE / owners.size
    return shares


@kernel
def _boundaries(
    lattice: Lattice, equations: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sums along each plane's boundary, for each way of meeting: (count, _MEETINGS) cells, and
    (count, _MEETINGS + _UNLABELLED, 3) outward directions followed by the neighbours' normals."""
    owners, points = lattice
    lengths = np.zeros((count, _MEETINGS))
    directions = np.zeros((count, _MEETINGS + _UNLABELLED, 3))
    for row in range(owners.shape[0]):
        for column in range(owners.shape[1]):
            plane = owners[row, column]
            if not 0 <= plane < count:
                continue
            for down, right in _STEPS:
                meeting, other = _meeting(lattice, equations, row, column, down, right)
                if other == plane:
                    continue
                lengths[plane, meeting] += 1
                # Its product with a 3D direction says how far that points outwards in the image.
                x, y, z = _point_at(points, row, column)
                directions[plane, meeting, 0] += right
                directions[plane, meeting, 1] += down
                directions[plane, meeting, 2] -= (x * right + y * down) / z
                if other >= 0:
                    for k in range(3):
                        directions[plane, _MEETINGS + meeting, k] += equations[other, k]
    return lengths, directions


@subkernel
def _meeting(
    lattice: Lattice, equations: np.ndarray, row: int, column: int, down: int, right: int
) -> tuple[int, int]:
    """How a cell's plane meets the next one in a direction, and that one's index or -1."""
    owners, points = lattice
    plane = owners[row, column]
    for gap in range(1, _LONGEST_GAP + 1):
        v = row + gap * down
        u = column + gap * right
        if not (0 <= v < owners.shape[0] and 0 <= u < owners.shape[1]):
            return _BORDER, -1
        other = owners[v, u]
        if other == plane:
            return _FLUSH, other
        if other >= 0:
            here = _point_at(points, row, column)
            there = _point_at(points, v, u)
            lead_here = 1 - _inverse_depth(equations, other, here) * here[2]
            lead_there = _inverse_depth(equations, plane, there) * there[2] - 1
            return _meeting_of(lead_here, lead_there), other
    return _UNLABELLED, -1


@subkernel
def _meeting_of(lead_here: float, lead_there: float) -> int:
    """From the share by which a plane is nearer than its neighbour, on each side of the boundary.
    In a concave corner, whichever is seen is the nearer."""
    slip = _CREASE_SLIP * (lead_there - lead_here)
    before = lead_here - slip
    after = lead_there + slip
    if before * after < 0:
        return _CONCAVE if before > 0 else _CONVEX
    if abs(before + after) < 2 * _FLUSH_SHARE:
        return _FLUSH
    return _HIDING if before > 0 else _HIDDEN


@subkernel
def _inverse_depth(equations: np.ndarray, plane: int, point: Vector) -> float:
    """Of the plane, along the ray through the point."""
    return -dot(vector_at(equations, plane), point) / (equations[plane, 3] * point[2])


@subkernel
def _point_at(points: np.ndarray, row: int, column: int) -> Vector:
    return points[row, column, 0], points[row, column, 1], points[row, column, 2]
