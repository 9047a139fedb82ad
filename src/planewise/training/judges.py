"""Training the geometry's three judges on rendered scenes: `python -m planewise.training.judges`.

Each round runs the geometry with the judges so far, and adds every case that came before them to
the next round's data. So they learn from the regions that their own verdicts make.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import nn

from planewise.core.files import write_atomically
from planewise.core.parallel import cores, in_order
from planewise.extraction.depth import judge_seeds
from planewise.extraction.steps.adjacency import Maps
from planewise.extraction.steps.classifiers import (
    PAIR_FEATURES,
    REGION_FEATURES,
    UNITS,
    UNKNOWN_EDGE,
    Judges,
)
from planewise.extraction.steps.holes import bridge_gaps
from planewise.extraction.steps.seeds import find_seeds
from planewise.extraction.thresholds import TUNING
from planewise.geometry.fitting import (
    CELLS,
    WEIGHT,
    XX,
    XY,
    YY,
    X,
    Y,
    equations,
    region_moments,
    roughness,
)
from planewise.geometry.grid import Grid, color_on_grid, make_grid
from planewise.geometry.runs import paint
from planewise.geometry.surfaces import to_fits
from planewise.runtime.models import open_checkpoint
from planewise.runtime.rgbd import RgbdPipeline
from planewise.synth.render import render
from planewise.synth.scenes import make_scene
from planewise.synth.sensing import sense_color, sense_depth
from planewise.synth.sensors import SENSORS, choose_sensor

_SIZES = ((320, 240), (320, 240), (282, 214), (256, 256), (384, 216), (256, 192))
_ROUNDS = 4
_FLUSH = 15.0  # units of noise by which a surface stands out, to half count as one of its own
_TURNED = 15.0  # how much more its squared distance counts if it faces another way
Cases = np.ndarray  # (N, F + 2) features, the right verdict from 0 to 1, and its weight


@dataclass(frozen=True, eq=False)
class Example:
    grid: Grid
    maps: np.ndarray  # (2, h, w) uint8 planarity and edges
    surfaces: np.ndarray  # (h, w) the true planes from 1, and then each curved solid
    fits: np.ndarray  # (P, 3) of the planes


def make_example(network: RgbdPipeline, index: int) -> Example:
    rng = np.random.default_rng([7, index])
    view = render(make_scene(f"train/judges/{index}", *_SIZES[index % len(_SIZES)]))
    grid = make_grid(sense_depth(view, SENSORS[choose_sensor(rng)], rng), view.camera)
    color = color_on_grid(sense_color(view.color, rng), view.depth.shape, grid)
    maps = network.maps(grid, color if rng.random() < 0.8 else None)
    surfaces = np.where(view.labels > 0, view.labels, len(view.planes) + 2 + view.solids)
    fits = to_fits(np.vstack([np.zeros(4), view.planes]))
    return Example(grid, np.round(maps * 255).astype(np.uint8), surfaces.astype(np.uint16), fits)


def cases_of(example: Example, judges: Judges, rng: np.random.Generator) -> list[Cases]:
    """For each judge, what it is asked in this example."""
    grid = example.grid
    planarity, edges = example.maps * np.float32(1 / 255)
    if rng.random() < 0.04:  # a network may miss an edge
        edges[:] = 0
    tuning = TUNING._replace(merge_near=rng.normal(-1), merge_apart=rng.normal(-0.5), curved=-1.0)
    covered = bridge_gaps(grid.inverse_depth)
    seeds = find_seeds(grid.inverse_depth, grid.rays, covered, planarity, edges, grid.focal, tuning)
    blind = rng.random() < 0.08  # as for masks, which come with neither map
    if blind:
        planarity[:] = 1
        edges[:] = UNKNOWN_EDGE
        seeds.moments[:, -1] = seeds.moments[:, CELLS]
    maps = Maps(grid.inverse_depth, grid.rays, seeds.noise, planarity, edges)
    near, far = np.zeros((2, 20_000, 3 + len(PAIR_FEATURES)), np.float32)
    regions = judge_seeds(seeds, maps, grid.focal, judges, tuning, near, far)

    cells = paint(seeds.runs, seeds.labels, np.zeros(edges.shape, np.int32)) * (
        grid.inverse_depth > 0
    )
    seen, surfaces = np.unique(example.surfaces[cells > 0], return_inverse=True)
    table = np.zeros((len(seeds.moments), len(seen)))  # the cells of each seed on each surface
    np.add.at(table, (cells[cells > 0], surfaces), 1)
    # The noise has a floor, which says nothing about what a perfect sensor can tell apart.
    rough = np.repeat(roughness(seeds.moments), seeds.moments[:, CELLS].astype(int) // 16 + 1)
    noise = seeds.noise * np.float32(np.clip(np.median(rough), 0.05, 1))
    alike = _alike(example, noise)[np.ix_(seen, seen)]
    near_cases = _replayed(near, table, alike)
    sizes = table.sum(axis=1)
    planar = table * (seen < len(example.fits))
    flat = (planar @ alike).max(axis=1, initial=0) / np.maximum(sizes, 1)
    verdicts = np.clip((flat - 0.3) / 0.4, 0, 1)
    flat_cases = np.column_stack([regions.features, verdicts, sizes**0.5])[
        (sizes > 0) & (not blind)
    ]
    return [
        part.astype(np.float32) for part in (near_cases, _replayed(far, table, alike), flat_cases)
    ]


def _alike(example: Example, noise: np.ndarray) -> np.ndarray:
    """(S, S) how far two surfaces count as one: if they touch, and the smaller lies within a few
    times the noise of the larger. So paper on a desk does, and two table tops do not."""
    surfaces = example.surfaces.astype(np.int32)
    grid = example.grid
    count = surfaces.max() + 1
    fits = example.fits
    moments = region_moments(surfaces, count, grid.inverse_depth, grid.rays, noise)[: len(fits)]
    squares = moments[:, [[XX, XY, X], [XY, YY, Y], [X, Y, WEIGHT]]]
    cells = moments[:, CELLS] + 1e-9
    gaps = fits[:, None] - fits
    misfits = np.einsum("ijk,jkl,ijl->ij", gaps, squares, gaps, optimize=True) / cells
    misfits = np.where(cells[:, None] > cells, misfits, misfits.T)
    normals = equations(fits)[0]
    misfits *= 1 + _TURNED * np.minimum(3 * (1 - (normals @ normals.T) ** 2), 1)
    alike = np.zeros((count, count))
    for image in (surfaces, surfaces.T):
        alike[image[1:], image[:-1]] = alike[image[:-1], image[1:]] = 1
    alike[len(fits) :] = alike[:, len(fits) :] = 0
    alike[: len(fits), : len(fits)] /= 1 + (misfits / _FLUSH**2) ** 2
    return np.maximum(alike, np.eye(count))


def _replayed(record: np.ndarray, table: np.ndarray, alike: np.ndarray) -> Cases:
    """The verdicts in a record of `merge`. Its merges are applied to `table`."""
    record = record[record[:, 0] > 0]
    pairs = np.empty((len(record), 2, table.shape[1]))
    for row, (kind, gone, kept) in enumerate(record[:, :3].astype(int).tolist()):
        pairs[row] = table[gone], table[kept]
        if kind == 2:
            table[kept] += table[gone]
            table[gone] = 0
    small, large = pairs.transpose(1, 0, 2)
    spread = small @ alike
    norms = np.sum(spread * small, axis=1) * np.sum(large @ alike * large, axis=1)
    same = np.sum(spread * large, axis=1) / np.sqrt(norms + 1e-9)
    cases = np.column_stack([record[:, 3:], same.clip(0, 1), small.sum(axis=1) ** 0.5])
    return cases[record[:, 0] == 1]


def fit_judge(cases: Cases, steps: int) -> np.ndarray:
    features, verdicts, weights = torch.tensor(cases).split([cases.shape[1] - 2, 1, 1], dim=1)
    mean = features.mean(dim=0)
    spread = features.std(dim=0) + 1e-3
    features = (features - mean) / spread
    first = nn.Linear(len(mean), UNITS)
    second = nn.Linear(UNITS, UNITS)
    last = nn.Linear(UNITS, 1)
    network = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for batch in torch.multinomial(weights[:, 0], steps * 1024, True).split(1024):
        optimizer.zero_grad()
        odds = network(features[batch])
        nn.functional.binary_cross_entropy_with_logits(odds, verdicts[batch]).backward()
        optimizer.step()
        schedule.step()
    scaled = first.weight / spread
    rows = (scaled.T, first.bias - scaled @ mean, second.weight.T, second.bias, last.weight)
    return torch.vstack([*rows, nn.functional.pad(last.bias, (0, UNITS - 1))]).detach().numpy()


def train_judges(examples: list[Example]) -> Iterator[Judges]:
    """The judges after each round."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    sizes = map(len, (PAIR_FEATURES, PAIR_FEATURES, REGION_FEATURES))
    judges = Judges(*(np.zeros((size + UNITS + 4, UNITS), np.float32) for size in sizes))
    judges.near[-1, 0] = judges.apart[-1, 0] = -9  # the first judges merge nothing
    asked: list[list[Cases]] = []
    for done in range(1, _ROUNDS + 1):
        chosen = examples[:: 2 ** (_ROUNDS - done)]
        asked += [cases_of(example, judges, rng) for example in chosen]
        parts = (np.vstack(each) for each in zip(*asked, strict=True))
        judges = Judges(*(fit_judge(cases, 600 * 2 ** (done - 1)) for cases in parts))
        yield judges


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", default="rgbd", help="the network whose maps they will see")
    parser.add_argument("--scenes", type=int, default=5000)
    options = parser.parse_args()
    network = RgbdPipeline(open_checkpoint(options.model), "cpu", 1)
    examples = list(in_order(lambda i: make_example(network, i), range(options.scenes), cores()))
    for done, judges in enumerate(train_judges(examples), start=1):
        write_atomically(options.output, safetensors.numpy.save(judges._asdict()))
        print(f"Wrote {options.output} after round {done} of {_ROUNDS}")


if __name__ == "__main__":
    main()
