"""Which of a view's planes are surfaces that were seen before."""

from typing import NamedTuple

import numpy as np

from planewise.geometry.rigid import dot, vector_at
from planewise.jit import kernel
from planewise.mapping.thumbnail import Thumbnail, cell_of
from planewise.properties.measurements import Measurements

POINTS = 96  # kept of each surface
_MOST_TILT = 0.03  # 1 less the cosine between a surface and its plane
_TOLERANCE = 0.025  # metres from a plane, for a point on it
_TOLERANCE_GROWTH = 0.02  # more, for each metre of depth
_LEAST_OVERLAP = 0.25  # of the smaller of a surface and a plane
_UNSEEN_WEIGHT = 0.5  # of the claim of a surface that was not in the latest view
# After a wide turn, the part of a surface in view may only adjoin the part seen before.
_COPLANAR = 0.8  # share of its points that must lie on the plane
_LARGE = 0.01  # share of the image that the plane must have
_ADJOINING = 0.3  # metres between the two
_ADJOINING_WEIGHT = 0.01  # of that claim, against an overlap's
_GAP_STRIDE = 3  # over the points, to measure the gap


class Tracks(NamedTuple):
    """Surfaces with lasting ids, in one camera's frame."""

    ids: np.ndarray  # (T,)
    normals: np.ndarray  # (T, 3)
    points: np.ndarray  # (T, POINTS, 3) metres
    shares: np.ndarray  # (T,) of the image, when last seen
    seen: np.ndarray  # (T,) number of that frame

    def moved(self, motion: np.ndarray) -> "Tracks":
        rotation = motion[:3, :3].T
        return self._replace(
            normals=self.normals @ rotation, points=self.points @ rotation + motion[:3, 3]
        )


NO_TRACKS = Tracks(
    np.empty(0, int), np.empty((0, 3)), np.empty((0, POINTS, 3)), np.empty(0), np.empty(0, int)
)


def surface_points(measurements: Measurements) -> np.ndarray:
    """(planes, POINTS, 3) points all over each plane. A tiny one has only its centre."""
    points, owners = measurements.layout.samples
    sizes = np.bincount(owners, minlength=len(measurements.ids))
    by_plane = np.vstack([points[np.argsort(owners, kind="stable")], np.zeros(3)])
    firsts = sizes.cumsum() - sizes
    spread = by_plane[firsts[:, None] + np.arange(POINTS) * sizes[:, None] // POINTS]
    if not sizes.all():
        spread[sizes == 0] = measurements.extents.centroids[measurements.ids[sizes == 0], None]
    return spread


def associate(
    tracks: Tracks, view: Thumbnail, points: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """(N,) id of the track that each of the view's planes continues, or 0. The planes have these
    `surface_points` and `shares` of the image.

    The largest overlaps choose first, and no id goes twice.
    """
    seen_on, lying_on = _overlaps(tracks.points, tracks.normals, view)
    claims = seen_on * tracks.shares[:, None]
    claims[claims < _LEAST_OVERLAP * np.minimum.outer(tracks.shares, shares)] = 0
    unmatched = claims.sum(axis=1, keepdims=True) == 0
    for track, plane in np.argwhere(unmatched & (lying_on > _COPLANAR) & (shares > _LARGE)):
        gaps = tracks.points[track, ::_GAP_STRIDE, None] - points[plane, ::_GAP_STRIDE]
        if np.sum(gaps**2, axis=2).min() < _ADJOINING**2:
            claims[track, plane] = _ADJOINING_WEIGHT * min(tracks.shares[track], shares[plane])
    claims[tracks.seen < tracks.seen.max(initial=0)] *= _UNSEEN_WEIGHT

    ids = np.zeros(len(shares), int)
    pairs = np.argwhere(claims)
    for track, plane in pairs[np.argsort(-claims[claims > 0], kind="stable")]:
        if not ids[plane] and tracks.ids[track] not in ids:
            ids[plane] = tracks.ids[track]
    return ids


@kernel
def _overlaps(
    points: np.ndarray, normals: np.ndarray, view: Thumbnail
) -> tuple[np.ndarray, np.ndarray]:
    """(T, N) each: the share of a track's points that are seen on a plane, and the share that lie
    on it, seen or not."""
    seen_on = np.zeros((len(points), len(view.planes)))
    lying_on = np.zeros(seen_on.shape)
    for track in range(len(points)):
        for plane in range(len(view.planes)):
            normal = vector_at(view.planes, plane)
            if dot(normal, vector_at(normals, track)) < 1 - _MOST_TILT * view.slack:
                continue
            for k in range(POINTS):
                point = vector_at(points[track], k)
                tolerance = view.slack**2 * (_TOLERANCE + _TOLERANCE_GROWTH * abs(point[2]))
                if abs(dot(normal, point) + view.planes[plane, 3]) < tolerance:
                    lying_on[track, plane] += 1 / POINTS
                    row, column = cell_of(view, point)
                    if row >= 0 and view.owners[row, column] == plane:
                        seen_on[track, plane] += 1 / POINTS
    return seen_on, lying_on
