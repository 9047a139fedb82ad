"""From the `photo` network's maps to planes on its grid.

Predicted depth is too smooth for its noise to say which seeds are one plane, so their embeddings
and normals decide. Seeds, growth and creases are those of the `rgbd` model.
"""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.extraction.steps.creases import straighten
from planewise.extraction.steps.growth import grow
from planewise.extraction.steps.manhattan import find_lines, squared_up
from planewise.extraction.steps.seeds import MAX_SEEDS
from planewise.extraction.steps.statistics import PlaneTable, describe
from planewise.extraction.steps.upsampling import follow_edges
from planewise.extraction.thresholds import TUNING
from planewise.geometry import photo_grid as layout
from planewise.geometry.labelmaps import keep_largest, region_means, relabel, without_specks
from planewise.geometry.rays import rays_of
from planewise.geometry.surfaces import planar_depth, to_equations
from planewise.jit import kernel


class PhotoTuning(NamedTuple):
    seed_planarity: float = 0.45  # least probability of a seed's cells
    seed_edge: float = 0.33  # highest edge probability within a seed
    patch: int = 10  # cells along the side of a seed
    turn: float = 1.5  # weight of the normals beside the embeddings
    merge: float = 5.5  # squared distance of two regions' features within which they are one
    merge_apart: float = 1.5  # the same, for regions that do not touch
    plane_cells: int = 70  # of the seeds of the smallest plane
    grow_planarity: float = 0.25  # least probability of a cell that joins a plane
    reach: float = 0.4  # how far from its plane a cell may lie, over its depth
    grow_edge: float = 3.0  # weight of edges against that distance
    crease_noise: float = 0.0032  # of the depth


PHOTO_TUNING = PhotoTuning()


def photo_planes(
    maps: np.ndarray, color: np.ndarray, camera: Camera, tuning: PhotoTuning = PHOTO_TUNING
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(h, w) labels, with (N, 3) fits and (N,) scores by label."""
    planarity = maps[layout.PLANARITY]
    edges = maps[layout.EDGE]
    inverse = 1 / maps[layout.DEPTH]
    cells = camera.resize(*planarity.shape[::-1])
    rays = np.array(rays_of(cells), order="C")
    inside = (planarity > tuning.seed_planarity) & (edges < tuning.seed_edge)
    inside[tuning.patch - 1 :: tuning.patch] = inside[:, tuning.patch - 1 :: tuning.patch] = False
    count, seeds = cv2.connectedComponents(inside.view(np.uint8), connectivity=4)
    seeds = _largest(seeds, count, 2)

    def means(channels: np.ndarray) -> np.ndarray:
        return np.column_stack([region_means(seeds, seeds.max() + 1, part) for part in channels])

    features = np.hstack([means(maps[layout.EMBEDDED]), tuning.turn * means(maps[layout.NORMAL])])
    sizes = np.bincount(seeds.ravel()).astype(float)
    owner = _cluster(seeds, features, sizes, tuning)
    seeds = _largest(relabel(seeds, owner), len(owner), tuning.plane_cells)

    # The normal head and the lines give a plane its tilt, and the depth its distance.
    normals = means(maps[layout.NORMAL])
    units = normals[1:] / (np.linalg.norm(normals[1:], axis=1, keepdims=True) + 1e-9)
    normals[1:] = squared_up(units, np.bincount(seeds.ravel())[1:], find_lines(color, camera))
    x, y, w = means(np.array([*rays, inverse])).T
    facing = np.minimum(np.sum(normals * np.column_stack([x, y, np.ones_like(x)]), axis=1), -0.02)
    fits = normals * (w / facing)[:, None]

    tolerance = inverse * np.float32(tuning.reach) * (planarity > tuning.grow_planarity)
    labels = grow(
        seeds, fits, np.ones(len(fits)), inverse, rays, tolerance, edges, tuning.grow_edge
    )
    noise = inverse * np.float32(tuning.crease_noise)
    straighten(labels, fits, rays, (cells.fx, cells.fy), noise, TUNING)
    return labels, fits, means(planarity[None])[:, 0]


def _largest(labels: np.ndarray, count: int, least: int) -> np.ndarray:
    sizes = np.bincount(labels.ravel(), minlength=count)
    sizes[0] = 0
    return keep_largest(labels, sizes, sizes * (sizes >= least), MAX_SEEDS)[0]


@kernel
def _cluster(
    seeds: np.ndarray, features: np.ndarray, sizes: np.ndarray, tuning: PhotoTuning
) -> np.ndarray:
    """Merge the nearest pair of regions first. Returns the new label of each old one."""
    count = len(sizes)
    touching = np.zeros((count, count), np.bool_)
    for v in range(seeds.shape[0] - 2):
        for u in range(seeds.shape[1] - 2):
            for other in (seeds[v + 2, u], seeds[v, u + 2]):
                touching[seeds[v, u], other] = touching[other, seeds[v, u]] = True
    costs = np.full((count, count), np.inf, np.float32)
    owner = np.arange(count).astype(np.int32)

    def update(label: int, others: int) -> None:
        for other in range(1, others):
            if other != label and owner[other] == other:
                distance = 0.0
                for k in range(features.shape[1]):
                    distance += (features[label, k] - features[other, k]) ** 2
                allowed = tuning.merge if touching[label, other] else tuning.merge_apart
                costs[label, other] = costs[other, label] = distance / allowed

    for label in range(1, count):
        update(label, label)
    nearest = np.array([row.argmin() for row in costs])
    while True:
        kept = 0
        for label in range(1, count):
            kept = label if costs[label, nearest[label]] < costs[kept, nearest[kept]] else kept
        gone = nearest[kept]
        if not costs[kept, gone] < 1:
            return owner
        share = sizes[gone] / (sizes[kept] + sizes[gone])
        features[kept] += share * (features[gone] - features[kept])
        sizes[kept] += sizes[gone]
        for label in range(count):
            touching[kept, label] = touching[label, kept] = (
                touching[kept, label] or touching[gone, label]
            )
            costs[gone, label] = costs[label, gone] = np.inf
            owner[label] = kept if owner[label] == gone else owner[label]
        update(kept, count)
        for label in range(1, count):
            if owner[label] == label and (label == kept or nearest[label] in (kept, gone)):
                nearest[label] = costs[label].argmin()


_MOST_RATIO = 2.0  # between a cell's predicted depth and its plane's


_SPECK = 0.001  # of the image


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
    labels, planes = describe(labels, fits, scores, depth, camera)
    return (
        labels,
        planes,
        planar_depth(
            labels,
            np.vstack([np.zeros(4), np.column_stack([planes.normals, planes.offsets])]),
            camera,
            depth,
        ),
    )
