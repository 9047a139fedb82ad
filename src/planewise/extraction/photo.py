"""From the maps of a network that sees only a photo to planes.

Predicted depth is too smooth for its noise to say which seeds are one plane, so their embeddings
and normals decide. Growth and creases are those of the `rgbd` model.
"""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.steps.clustering import cluster
from planewise.extraction.steps.creases import straighten
from planewise.extraction.steps.growth import grow
from planewise.extraction.steps.manhattan import Lines, align_normals
from planewise.extraction.steps.seeds import MAX_SEEDS
from planewise.extraction.steps.statistics import PlaneTable, tabulate
from planewise.extraction.steps.upsampling import follow_edges
from planewise.extraction.thresholds import DEPTH, PHOTO, PhotoThresholds
from planewise.geometry import photo_grid as channels
from planewise.geometry.labelmaps import keep_largest, region_means, relabel, without_specks
from planewise.geometry.rays import rays_of
from planewise.geometry.surfaces import flatten_depth, planar_depth, to_equations

_SEED_CELLS = 2  # of the smallest seed
_LEAST_FACING = 0.02  # keeps a plane that is seen edge-on from passing through the camera
_MOST_RATIO = 2.0  # between a cell's predicted depth and its plane's
_SPECK = 0.001  # of the image


class Photo(NamedTuple):
    color: np.ndarray  # (H, W, 3) uint8
    small: np.ndarray  # the same, or a copy that is large enough to look for edges in
    camera: Camera
    lines: Lines
    maps: np.ndarray  # (C, h, w), as `photo_grid` lists them


class CellPlanes(NamedTuple):
    cells: np.ndarray  # (h, w) int32 labels
    fits: np.ndarray  # (N, 3) by label
    scores: np.ndarray  # (N,)


def coarse_planes(
    maps: np.ndarray, lines: Lines, camera: Camera, thresholds: PhotoThresholds = PHOTO
) -> CellPlanes:
    """From the `photo` network's (C, h, w) maps, and the lines and camera of the photo."""
    planarity = maps[channels.PLANARITY]
    edges = maps[channels.EDGE]
    inverse_depth = 1 / maps[channels.DEPTH]
    cell_camera = camera.resize(*planarity.shape[::-1])
    rays = np.array(rays_of(cell_camera), order="C")
    seeds, fits, scores = fit_planes(_merged_seeds(maps, thresholds), maps, lines, camera)

    may_join = planarity > thresholds.grow_planarity
    tolerance = inverse_depth * np.float32(thresholds.tolerance) * may_join
    # Depth only ranks the offers. If it could refuse them, the lattice between the seeds would
    # stay open wherever a plane strays from the depth, and its crossings would be left as dots.
    slack = np.full(len(fits), np.inf)
    cells = grow(seeds, fits, slack, inverse_depth, rays, tolerance, edges, thresholds.grow_edge)
    noise = inverse_depth * np.float32(thresholds.crease_noise)
    straighten(cells, fits, rays, cell_camera, noise, DEPTH)
    return CellPlanes(cells, fits, scores)


def fit_planes(cells: np.ndarray, maps: np.ndarray, lines: Lines, camera: Camera) -> CellPlanes:
    """The normal head and the lines give each label its tilt, and the depth its distance.

    The labels are numbered from 1, largest first.
    """
    normals = _means(cells, maps[channels.NORMAL])
    unit_normals = normals[1:] / (np.linalg.norm(normals[1:], axis=1, keepdims=True) + 1e-9)
    normals[1:] = align_normals(unit_normals, np.bincount(cells.ravel())[1:], lines)
    rays = rays_of(camera.resize(*cells.shape[::-1]))
    x, y, w = _means(cells, np.array([*rays, 1 / maps[channels.DEPTH]])).T
    along_ray = np.sum(normals * np.column_stack([x, y, np.ones_like(x)]), axis=1)
    fits = normals * (w / np.minimum(along_ray, -_LEAST_FACING))[:, None]
    return CellPlanes(cells, fits, _means(cells, maps[channels.PLANARITY][None])[:, 0])


def enlarged(
    planes: CellPlanes, depth: np.ndarray, color: np.ndarray, camera: Camera
) -> np.ndarray:
    """The labels at the photo's size, without specks or cells that the (h, w) `depth` refutes."""
    cells = unrefuted(planes.cells, planes.fits, depth, camera)
    for _ in range(2):  # two specks side by side first become one
        cells = without_specks(cells, _SPECK * cells.size)
    return follow_edges(cells, color)


def unrefuted(cells: np.ndarray, fits: np.ndarray, depth: np.ndarray, camera: Camera) -> np.ndarray:
    """The (h, w) labels, with 0 where a cell's plane lies far from its predicted `depth`."""
    ratio = planar_depth(cells, to_equations(fits), camera.resize(*cells.shape[::-1])) / depth
    return cells * ((ratio < _MOST_RATIO) & (ratio > 1 / _MOST_RATIO))


def finish_estimate(
    labels: np.ndarray, planes: CellPlanes, depth: np.ndarray, camera: Camera
) -> tuple[np.ndarray, PlaneTable, np.ndarray]:
    """From (H, W) labels and (h, w) predicted depth: the labels renumbered, their planes, and
    depth at the photo's size that is planar wherever there is a plane."""
    depth = cv2.resize(depth, camera.shape[::-1])
    labels, table = tabulate(labels, planes.fits, planes.scores, depth, camera)
    return labels, table, flatten_depth(depth, labels, table.equations, camera)


def _merged_seeds(maps: np.ndarray, thresholds: PhotoThresholds) -> np.ndarray:
    """(h, w) labels: small planar patches, merged by their embeddings and normals."""
    inside = maps[channels.PLANARITY] > thresholds.seed_planarity
    inside &= maps[channels.EDGE] < thresholds.seed_edge
    lattice = slice(thresholds.patch - 1, None, thresholds.patch)
    inside[lattice] = False
    inside[:, lattice] = False
    seeds = largest_labels(
        cv2.connectedComponents(inside.view(np.uint8), connectivity=4)[1], _SEED_CELLS
    )

    embeddings = _means(seeds, maps[channels.EMBEDDED])
    normals = _means(seeds, maps[channels.NORMAL])
    features = np.hstack([embeddings, thresholds.normal_weight * normals])
    owner = cluster(seeds, features, thresholds.merge, thresholds.merge_apart)
    return largest_labels(relabel(seeds, owner), thresholds.plane_cells)


def _means(labels: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """(N, C) means of (C, h, w) maps by label."""
    count = int(labels.max()) + 1
    return np.column_stack([region_means(labels, count, channel) for channel in maps])


def largest_labels(labels: np.ndarray, least: int = 1) -> np.ndarray:
    """Those of at least `least` cells, numbered from 1 by size. Alters `labels`."""
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    return keep_largest(labels, sizes, sizes * (sizes >= least), MAX_SEEDS)[0]
