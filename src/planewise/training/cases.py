"""What the geometry's classifiers are asked in rendered scenes, with the right answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from planewise.extraction.depth import merge_and_classify
from planewise.extraction.steps.adjacency import Maps
from planewise.extraction.steps.classifiers import UNKNOWN_EDGE, Classifiers
from planewise.extraction.steps.holes import bridge_gaps
from planewise.extraction.steps.merging import EVENT, FEATURES, MERGED, SCORED, Trace
from planewise.extraction.steps.seeds import Seeds, find_seeds
from planewise.extraction.thresholds import DEPTH
from planewise.geometry import fitting
from planewise.geometry.fitting import CELLS, PLANARITY, region_moments, rms_residuals
from planewise.geometry.grid import Grid, color_on_grid, make_grid
from planewise.geometry.surfaces import to_equations, to_fits
from planewise.runtime.rgbd import RgbdPipeline
from planewise.synth.render import render
from planewise.synth.scenes import make_scene
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor

_SIZES = ((320, 240), (320, 240), (282, 214), (256, 256), (384, 216), (256, 192))
_WITH_COLOR = 0.8  # share of the examples
_MISSED_EDGES = 0.04  # share of the examples in which the network sees no edge
_WITHOUT_MAPS = 0.08  # as for masks, which come with neither map
_FLUSH = 15.0  # units of noise by which a surface stands out, to half count as one of its own
_TURNED = 15.0  # how much more its squared distance counts if it faces another way
_FLAT_SHARES = (0.3, 0.7)  # of a region on one plane, over which its target rises from 0 to 1
_LEAST_NOISE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Example:
    grid: Grid
    maps: np.ndarray  # (2, h, w) uint8 planarity and edges
    surfaces: np.ndarray  # (h, w) uint16: the true planes from 1, and then each curved solid
    fits: np.ndarray  # (P, 3) of the planes


class Cases(NamedTuple):
    features: np.ndarray  # (N, F)
    targets: np.ndarray  # (N,) the right probability
    weights: np.ndarray  # (N,)


def make_example(network: RgbdPipeline, index: int) -> Example:
    rng = np.random.default_rng([7, index])
    view = render(make_scene(f"train/judges/{index}", *_SIZES[index % len(_SIZES)]))
    grid = make_grid(sense_depth(view, SENSORS[choose_sensor(rng)], rng), view.camera)
    color = color_on_grid(sense_color(view.color, rng), view.depth.shape, grid)
    maps = network.maps(grid, color if rng.random() < _WITH_COLOR else None)
    surfaces = np.where(view.labels > 0, view.labels, len(view.planes) + 2 + view.solids)
    fits = to_fits(np.vstack([np.zeros(4), view.planes]))
    return Example(grid, np.round(maps * 255).astype(np.uint8), surfaces.astype(np.uint16), fits)


def cases_of(example: Example, classifiers: Classifiers, rng: np.random.Generator) -> list[Cases]:
    """For each classifier, what it is asked in this example."""
    grid = example.grid
    planarity, edges = example.maps * np.float32(1 / 255)
    if rng.random() < _MISSED_EDGES:
        edges[:] = 0
    # Varied and lenient thresholds also lead to the cases that follow a mistake.
    thresholds = DEPTH._replace(
        merge_near=rng.normal(-1), merge_apart=rng.normal(-0.5), curved=-1.0
    )
    seeds = find_seeds(grid, bridge_gaps(grid.inverse_depth), planarity, edges, thresholds)
    without_maps = rng.random() < _WITHOUT_MAPS
    if without_maps:
        planarity[:] = 1
        edges[:] = UNKNOWN_EDGE
        seeds.moments[:, PLANARITY] = seeds.moments[:, CELLS]
    maps = Maps(grid.inverse_depth, grid.rays, seeds.noise, planarity, edges)
    trace: Trace = []
    regions = merge_and_classify(seeds, maps, grid.focal, classifiers, thresholds, trace)
    near_events, apart_events = trace

    counted = (seeds.cells > 0) & (grid.inverse_depth > 0)
    seen, surfaces = np.unique(example.surfaces[counted], return_inverse=True)
    table = np.zeros((len(seeds.moments), len(seen)))  # the cells of each region on each surface
    np.add.at(table, (seeds.cells[counted], surfaces), 1)
    alike = _alike(example, _true_noise(seeds))[np.ix_(seen, seen)]

    near_cases = _replayed(near_events, table, alike)
    sizes = table.sum(axis=1)
    planar = table * (seen < len(example.fits))
    flat_shares = (planar @ alike).max(axis=1, initial=0) / np.maximum(sizes, 1)
    asked = (sizes > 0) & (not without_maps)
    targets = np.interp(flat_shares[asked], _FLAT_SHARES, (0, 1))
    flat_cases = Cases(regions.features[asked], targets, sizes[asked] ** 0.5)
    return [near_cases, _replayed(apart_events, table, alike), flat_cases]


def _true_noise(seeds: Seeds) -> np.ndarray:
    """The estimate has a floor, which says nothing about what a perfect sensor can tell apart."""
    by_area = np.repeat(rms_residuals(seeds.moments), seeds.moments[:, CELLS].astype(int) // 16 + 1)
    return seeds.noise * np.float32(np.clip(np.median(by_area), _LEAST_NOISE_SHARE, 1))


def _alike(example: Example, noise: np.ndarray) -> np.ndarray:
    """(S, S) how far two surfaces count as one: if they touch, and the smaller lies within a few
    times the noise of the larger. So paper on a desk does, and two table tops do not."""
    surfaces = example.surfaces.astype(np.int32)
    grid = example.grid
    fits = example.fits
    count = surfaces.max() + 1
    planes = len(fits)
    moments = region_moments(surfaces, count, grid.inverse_depth, grid.rays, noise)[:planes]
    ray_products = [
        [fitting.XX, fitting.XY, fitting.X],
        [fitting.XY, fitting.YY, fitting.Y],
        [fitting.X, fitting.Y, fitting.WEIGHT],
    ]
    cells = moments[:, CELLS] + 1e-9
    gaps = fits[:, None] - fits
    squares = np.einsum("ijk,jkl,ijl->ij", gaps, moments[:, ray_products], gaps, optimize=True)
    squares /= cells
    squares = np.where(cells[:, None] > cells, squares, squares.T)  # over the smaller of each two
    normals = to_equations(fits)[:, :3]
    squares *= 1 + _TURNED * np.minimum(3 * (1 - (normals @ normals.T) ** 2), 1)

    touching = np.zeros((count, count), bool)
    for image in (surfaces, surfaces.T):
        touching[image[1:], image[:-1]] = True
    touching |= touching.T
    alike = np.zeros((count, count))
    alike[:planes, :planes] = touching[:planes, :planes] / (1 + (squares / _FLUSH**2) ** 2)
    return np.maximum(alike, np.eye(count))


def _replayed(events: np.ndarray, table: np.ndarray, alike: np.ndarray) -> Cases:
    """The pairs that were scored in a merging step. Its merges are applied to `table`."""
    pairs = np.empty((len(events), 2, table.shape[1]))
    for row, (event, gone, kept) in enumerate(events[:, :FEATURES].astype(int).tolist()):
        pairs[row] = table[[gone, kept]]
        if event == MERGED:
            table[kept] += table[gone]
            table[gone] = 0
    scored = events[:, EVENT] == SCORED
    small, large = pairs[scored].transpose(1, 0, 2)
    # The target is the cosine between the two regions' shares of the surfaces.
    spread = small @ alike
    norms = np.sum(spread * small, axis=1) * np.sum(large @ alike * large, axis=1)
    same = np.sum(spread * large, axis=1) / np.sqrt(norms + 1e-9)
    return Cases(events[scored, FEATURES:], same.clip(0, 1), small.sum(axis=1) ** 0.5)
