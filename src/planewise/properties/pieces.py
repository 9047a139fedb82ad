"""Cutting what rises above a plane at steps in depth, and regrouping the pieces of one object."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from planewise.properties.relief import Relief
from planewise.properties.support import Support, distances_outside, hull_of

_STEP = 0.003  # metres of depth between neighbouring pixels that part two pieces
_STEP_PIXELS = 2.5  # the same in pixel widths, which a slanted surface needs
_LEAST_PIXELS = 12
_MOST_BEHIND = 0.4  # of a piece's pixels that lie behind a step; with more, it is a smear
_SAMPLES = 200  # points that stand for a piece
_TOUCHING = 0.003  # metres between pieces that are one object in any case
_REACH = 0.1  # of the depth: from a loose piece to one that holds it
_LONGEST_REACH = 0.15  # metres
_FRAGMENT = 0.1  # of its neighbour's pixels
_OVERHANG = 0.01  # of the depth: how far a foot may lie outside the piece that it rests on
_LEAST_RESTING = 0.3  # of the upper piece's feet


class Piece(NamedTuple):
    pixels: np.ndarray  # (N,) indices into the flattened image
    rim: np.ndarray  # (M, 3) points along its outline
    sample: np.ndarray  # (S, 3) points from all over it
    depth: float  # metres
    rooted: bool  # whether it is seen to reach the plane


def cut_into_pieces(relief: Relief, risen: np.ndarray, cutoff: np.ndarray) -> list[Piece]:
    """The connected parts of (h, w) `risen`, largest first. It lies above the heights `cutoff`."""
    depth = relief.depth
    step = np.maximum(_STEP, _STEP_PIXELS * relief.pixel_width(depth)) + relief.depth_noise(depth)
    parts, steep, behind = _connected(relief, risen, step)
    smooth = (risen & ~steep).view(np.uint8)
    inner = cv2.erode(smooth, np.ones((3, 3)), borderValue=0).ravel() > 0
    rooted = (relief.heights < cutoff + step).ravel()
    points = relief.points.reshape(-1, 3)
    ordered = np.flatnonzero(risen)[np.argsort(parts, kind="stable")]
    counts = np.bincount(parts)
    large = counts >= _LEAST_PIXELS
    pieces = []
    for end, count in zip(np.cumsum(counts)[large], counts[large], strict=True):
        pixels = ordered[end - count : end]
        if behind.ravel()[pixels].mean() < _MOST_BEHIND:
            rim = points[pixels[~inner[pixels]]]
            sample = thinned(pixels)
            distance = float(depth.ravel()[sample].mean())
            pieces.append(Piece(pixels, rim, points[sample], distance, bool(rooted[pixels].any())))
    return sorted(pieces, key=lambda piece: -len(piece.pixels))


def grouped(pieces: list[Piece], support: Support) -> list[np.ndarray]:
    """The pixels of each group. Holes in the depth, and its own parts, cut an object up.

    The narrowest gaps are closed first. A loose piece joins its nearest neighbour, and one whose
    base is merely hidden does so only if it seems part of it.
    """
    groups = np.arange(len(pieces))
    rooted = [piece.rooted for piece in pieces]
    stands = [piece.rooted or support.carries(piece.sample) for piece in pieces]
    for gap, small, large in sorted(_gaps(pieces)):
        ended, kept = groups[[small, large]]
        if ended == kept:
            continue
        joins = gap < _TOUCHING or not (stands[kept] and stands[ended])
        if not joins and not rooted[ended]:
            joins = _is_part(pieces[small], pieces[large])
        elif not joins and not rooted[kept]:
            joins = _is_part(pieces[large], pieces[small])
        if joins:
            stands[kept] |= stands[ended]
            rooted[kept] |= rooted[ended]
            groups[groups == ended] = kept
    return [
        np.concatenate([pieces[index].pixels for index in np.flatnonzero(groups == group)])
        for group in np.unique(groups)
    ]


def thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _SAMPLES + 1]


def _connected(
    relief: Relief, risen: np.ndarray, step: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N,) the part of each `risen` pixel, (h, w) whether a pixel lies beside a step, and (h, w)
    whether it lies on a step's far side."""
    faces = relief.faces
    # OpenCV joins pixels, not links, so the links go between the pixels of a doubled image.
    doubled = np.zeros(2 * np.array(risen.shape) - 1, np.uint8)
    doubled[::2, ::2] = risen
    steep = np.zeros_like(risen)
    behind = np.zeros_like(risen)
    for links, here, there in (
        (doubled[1::2, ::2], np.s_[:-1], np.s_[1:]),
        (doubled[::2, 1::2], np.s_[:, :-1], np.s_[:, 1:]),
    ):
        change = relief.depth[there] - relief.depth[here]
        smooth = abs(change) < step[here]
        smooth |= (faces[here] == faces[there]) & (faces[here] > 0)  # however slanted it is
        both = risen[here] & risen[there]
        links[:] = both & smooth
        cut = both & ~smooth
        steep[here] |= cut
        steep[there] |= cut
        behind[here] |= cut & (change < 0)
        behind[there] |= cut & (change > 0)
    return cv2.connectedComponents(doubled, connectivity=4)[1][::2, ::2][risen], steep, behind


def _is_part(upper: Piece, lower: Piece) -> bool:
    if len(upper.pixels) < _FRAGMENT * len(lower.pixels):
        return True
    outside = distances_outside(hull_of(lower.sample), upper.sample)
    return bool(np.mean(outside < _OVERHANG * upper.depth) > _LEAST_RESTING)


def _gaps(pieces: list[Piece]) -> Iterator[tuple[float, int, int]]:
    """The metres between two pieces that are within reach, and their indices, the later first."""
    low = np.reshape([piece.rim.min(axis=0) for piece in pieces], (-1, 3))
    high = np.reshape([piece.rim.max(axis=0) for piece in pieces], (-1, 3))

    def rim_near(index: int, other: int, reach: float) -> np.ndarray:
        rim = pieces[index].rim
        return thinned(rim[((rim > low[other] - reach) & (rim < high[other] + reach)).all(axis=1)])

    for later, piece in enumerate(pieces):
        reach = min(_REACH * piece.depth, _LONGEST_REACH)
        close = (low[later] < high[:later] + reach) & (high[later] > low[:later] - reach)
        for earlier in np.flatnonzero(close.all(axis=1)).tolist():
            ours = rim_near(later, earlier, reach)
            theirs = rim_near(earlier, later, reach)
            if len(ours) and len(theirs):
                gap = float(cv2.batchDistance(ours, theirs, cv2.CV_32F, K=1)[0].min())
                if gap < reach:
                    yield gap, later, earlier
