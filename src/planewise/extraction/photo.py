"""From the maps of a network that sees only a photo to planes.

Predicted depth is too smooth for its noise to say which seeds are one plane, so their embeddings
and normals decide. Growth and creases are those of the `rgbd` model.
"""

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.steps.clustering import cluster
from planewise.extraction.steps.creases import straighten
from planewise.extraction.steps.growth import grow
from planewise.extraction.steps.manhattan import align_normals, find_lines
from planewise.extraction.steps.seeds import MAX_SEEDS
from planewise.extraction.steps.statistics import PlaneTable, tabulate
from planewise.extraction.steps.upsampling import follow_edges
from planewise.extraction.thresholds import DEPTH, PHOTO, PhotoThresholds
from planewise.geometry import photo_grid as channels
from planewise.geometry.labelmaps import keep_largest, region_means, relabel, without_specks
from planewise.geometry.rays import rays_of
from planewise.geometry.surfaces import planar_depth, to_equations

_SEED_CELLS = 2  # of the smallest seed
_LEAST_FACING = 0.02  # keeps a plane that is seen edge-on from passing through the camera
_MOST_RATIO = 2.0  # between a cell's predicted depth and its plane's
_SPECK = 0.001  # of the image


def photo_planes(
    maps: np.ndarray, color: np.ndarray, camera: Camera, thresholds: PhotoThresholds = PHOTO
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the `photo` network's (C, h, w) maps: (h, w) labels, with (N, 3) fits and (N,) scores
    by label."""
    planarity = maps[channels.PLANARITY]
    edges = maps[channels.EDGE]
    inverse_depth = 1 / maps[channels.DEPTH]
    cell_camera = camera.resize(*planarity.shape[::-1])
    rays = np.array(rays_of(cell_camera), order="C")
    seeds = _merged_seeds(maps, thresholds)

    # The normal head and the lines give a plane its tilt, and the depth its distance.
    normals = _means(seeds, maps[channels.NORMAL])
    unit_normals = normals[1:] / (np.linalg.norm(normals[1:], axis=1, keepdims=True) + 1e-9)
    sizes = np.bincount(seeds.ravel())[1:]
    normals[1:] = align_normals(unit_normals, sizes, find_lines(color, camera))
    x, y, w = _means(seeds, np.array([*rays, inverse_depth])).T
    along_ray = np.sum(normals * np.column_stack([x, y, np.ones_like(x)]), axis=1)
    fits = normals * (w / np.minimum(along_ray, -_LEAST_FACING))[:, None]

    may_join = planarity > thresholds.grow_planarity
    tolerance = inverse_depth * np.float32(thresholds.tolerance) * may_join
    slack = np.ones(len(fits))
    labels = grow(seeds, fits, slack, inverse_depth, rays, tolerance, edges, thresholds.grow_edge)
    noise = inverse_depth * np.float32(thresholds.crease_noise)
    straighten(labels, fits, rays, cell_camera, noise, DEPTH)
    return labels, fits, _means(seeds, planarity[None])[:, 0]


def finish_estimate(
    cells: np.ndarray,
    fits: np.ndarray,
    scores: np.ndarray,
    depth: np.ndarray,
    color: np.ndarray,
    camera: Camera,
) -> tuple[np.ndarray, PlaneTable, np.ndarray]:
    """From (h, w) labels and predicted depth, and (N, 3) fits by label, to the photo's size:
    the labels, their planes, and depth that is planar wherever there is a plane."""
    ratio = planar_depth(cells, to_equations(fits), camera.resize(*cells.shape[::-1])) / depth
    cells = cells * ((ratio < _MOST_RATIO) & (ratio > 1 / _MOST_RATIO))
    for _ in range(2):  # two specks side by side first become one
        cells = without_specks(cells, _SPECK * cells.size)
    labels = follow_edges(cells, color)
    depth = cv2.resize(depth, camera.shape[::-1])
    labels, planes = tabulate(labels, fits, scores, depth, camera)
    return labels, planes, planar_depth(labels, planes.equations, camera, depth)


def _merged_seeds(maps: np.ndarray, thresholds: PhotoThresholds) -> np.ndarray:
    """(h, w) labels: small planar patches, merged by their embeddings and normals."""
    inside = maps[channels.PLANARITY] > thresholds.seed_planarity
    inside &= maps[channels.EDGE] < thresholds.seed_edge
    lattice = slice(thresholds.patch - 1, None, thresholds.patch)
    inside[lattice] = False
    inside[:, lattice] = False
    count, seeds = cv2.connectedComponents(inside.view(np.uint8), connectivity=4)
    seeds = _largest(seeds, count, _SEED_CELLS)

    embeddings = _means(seeds, maps[channels.EMBEDDED])
    normals = _means(seeds, maps[channels.NORMAL])
    features = np.hstack([embeddings, thresholds.normal_weight * normals])
    owner = cluster(seeds, features, thresholds.merge, thresholds.merge_apart)
    return _largest(relabel(seeds, owner), len(owner), thresholds.plane_cells)


def _means(labels: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """(N, C) means of (C, h, w) maps by label."""
    count = int(labels.max()) + 1
    return np.column_stack([region_means(labels, count, channel) for channel in maps])


def _largest(labels: np.ndarray, count: int, least: int) -> np.ndarray:
    sizes = np.bincount(labels.ravel(), minlength=count)
    sizes[0] = 0
    return keep_largest(labels, sizes, sizes * (sizes >= least), MAX_SEEDS)[0]
