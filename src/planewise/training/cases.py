"""What the geometry's classifiers are asked in rendered scenes, with the right answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from planewise.core.detail import Detail
from planewise.core.frame import Frame
from planewise.extraction.parameters import Parameters
from planewise.extraction.steps.candidates import grow_candidates
from planewise.extraction.steps.classifiers import UNKNOWN_EDGE
from planewise.extraction.steps.holes import bridge_gaps
from planewise.extraction.steps.merging import EVENT, FEATURES, MERGED, SCORED, Trace
from planewise.extraction.steps.probes import Maps
from planewise.extraction.steps.seeds import Seeds, find_seeds
from planewise.geometry import fitting
from planewise.geometry.fitting import CELLS, PLANARITY, region_moments, rms_residuals
from planewise.geometry.grid import Grid, prepare_depth
from planewise.geometry.labelmaps import compact
from planewise.geometry.resample import resize_nearest
from planewise.geometry.surfaces import to_equations, to_fits
from planewise.runtime.rgbd import RgbdPipeline
from planewise.synth.render import Rendering, render
from planewise.synth.scenes import make_scene
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor
from planewise.training.faults import (
    bent,
    rippled,
    unsure,
)

_SIZES = ((320, 240), (320, 240), (282, 214), (256, 256), (384, 216), (256, 192))
_WITH_COLOR = 0.65  # share of the examples
_MISSED_EDGES = 0.04  # share of the examples in which the network sees no edge
_WITHOUT_MAPS = 0.08  # as for masks, which come with neither map
# Units of noise by which a surface stands out, to half count as one of its own.
_FLUSH: dict[Detail, float] = {"fine": 2.0, "coarse": 15.0}
_TURNED = 15.0  # how much more its squared distance counts if it faces another way
# The shares of the examples that get each of the `faults`
_BENT = 0.65
_RIPPLED = 0.25
_UNSURE = 0.67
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


def render_example(name: str, size: tuple[int, int]) -> tuple[Frame, Rendering]:
    """The scene of that name through a sensor of its own, and its truth."""
    rng = np.random.default_rng(list(name.encode()))
    view = render(make_scene(f"train/{name}", *size))
    zoom = max(max(size) / _SIZES[0][0], 1)
    depth = sense_depth(view, SENSORS[choose_sensor(rng)], rng, zoom)
    color = sense_color(view.color, rng, zoom) if rng.random() < _WITH_COLOR else None
    return Frame(color=color, depth=depth, camera=view.camera), view


def make_example(network: RgbdPipeline, index: int) -> Example:
    frame, view = render_example(f"classifiers/{index}", _SIZES[index % len(_SIZES)])
    rng = np.random.default_rng(index)
    if rng.random() < _BENT:
        frame = bent(frame, rng)
    false_edges = np.zeros(frame.shape, np.float32)
    if rng.random() < _RIPPLED:
        frame, false_edges = rippled(frame, rng)
    _, grid, color = prepare_depth(frame)
    planarity, edges, _ = network.maps(grid, color)
    edges = np.maximum(edges, resize_nearest(false_edges, grid.shape))
    if rng.random() < _UNSURE:
        planarity = unsure(planarity, rng)
    maps = np.array([planarity, edges])
    curved_solids, _ = compact(np.where(view.labels > 0, 0, 2 + view.solids))
    surfaces = np.where(view.labels > 0, view.labels, len(view.planes) + curved_solids)
    fits = to_fits(np.vstack([np.zeros(4), view.planes]))
    return Example(grid, np.round(maps * 255).astype(np.uint8), surfaces.astype(np.uint16), fits)


def cases_of(
    example: Example, parameters: Parameters, detail: Detail, rng: np.random.Generator
) -> list[Cases]:
    """For each classifier, what it is asked in this example."""
    grid = example.grid
    planarity, edges = example.maps * np.float32(1 / 255)
    if rng.random() < _MISSED_EDGES:
        edges[:] = 0
    # Varied and lenient thresholds also lead to the cases that follow a mistake.
    thresholds = parameters.thresholds._replace(
        merge_near=rng.normal(-1),
        merge_apart=rng.normal(-0.5),
        merge_touching=rng.normal(-0.5),
        curved=-1.5,
    )
    covered = bridge_gaps(grid.inverse_depth)
    seeds = find_seeds(grid, covered, planarity, edges, thresholds)
    without_maps = detail == "coarse" and rng.random() < _WITHOUT_MAPS
    if without_maps:
        planarity[:] = 1
        edges[:] = UNKNOWN_EDGE
        seeds.moments[:, PLANARITY] = seeds.moments[:, CELLS]
    maps = Maps(grid.inverse_depth, grid.rays, seeds.noise, planarity, edges)
    trace: Trace = []
    candidates = grow_candidates(
        seeds, maps, covered, grid, parameters.classifiers, thresholds, trace
    )
    near_events, apart_events, touching_events = trace

    measured = grid.inverse_depth > 0
    alike = _alike(example, _true_noise(seeds), _FLUSH[detail])
    on_plane = alike * (np.arange(len(alike)) < len(example.fits))[:, None]

    def table_of(cells: np.ndarray, count: int) -> np.ndarray:
        """(count, S): the cells of each region on each surface."""
        counted = measured & (cells > 0)
        pairs = cells[counted] * len(alike) + example.surfaces[counted]
        return (
            np.bincount(pairs, minlength=count * len(alike)).reshape(count, -1).astype(np.float32)
        )

    def flatness_cases(features: np.ndarray, table: np.ndarray) -> Cases:
        sizes = table.sum(axis=1)
        asked = (sizes > 0) & (not without_maps)
        flat_shares = (table[asked] @ on_plane).max(axis=1) / sizes[asked]
        return Cases(
            features[asked], np.interp(flat_shares, _FLAT_SHARES, (0, 1)), sizes[asked] ** 0.5
        )

    table = table_of(seeds.cells, len(seeds.moments))
    near = _replayed(near_events, table, alike)
    flat = flatness_cases(candidates.region_features, table)
    apart = _replayed(apart_events, table, alike)
    table = table_of(candidates.cells, len(candidates.fits))
    touching = _replayed(touching_events, table, alike)
    return [near, apart, flat, touching, flatness_cases(candidates.features, table)]


def _true_noise(seeds: Seeds) -> np.ndarray:
    """The estimate has a floor, which says nothing about what a perfect sensor can tell apart."""
    by_area = np.repeat(rms_residuals(seeds.moments), seeds.moments[:, CELLS].astype(int) // 16 + 1)
    return seeds.noise * np.float32(np.clip(np.median(by_area), _LEAST_NOISE_SHARE, 1))


def _alike(example: Example, noise: np.ndarray, flush: float) -> np.ndarray:
    """(S, S) how far two surfaces count as one: if they touch, and the smaller lies within `flush`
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
    alike[:planes, :planes] = touching[:planes, :planes] / (1 + (squares / flush**2) ** 2)
    return np.maximum(alike, np.eye(count)).astype(np.float32)


def _replayed(events: np.ndarray, table: np.ndarray, alike: np.ndarray) -> Cases:
    """The pairs that were scored in a merging step. Its merges are applied to `table`."""
    pairs = np.empty((len(events), 2, table.shape[1]), np.float32)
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
