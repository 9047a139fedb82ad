"""The search for the thresholds, and for the corrections that carry the classifiers over from
rendered scenes to real ones.

It is an evolution strategy. Each generation tries opposite pairs of random changes on a fresh
sample of the trials, and moves towards the better ones. That averages over the many small jumps of
the loss, which a search for its very lowest point would learn by heart.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.core.detail import Detail
from planewise.core.parallel import in_order
from planewise.extraction.depth import find_planes
from planewise.extraction.parameters import Parameters
from planewise.extraction.steps import pair_features as pair
from planewise.extraction.steps import plane_features as plane
from planewise.extraction.steps import region_features as region
from planewise.extraction.steps.classifiers import Classifiers, corrected
from planewise.extraction.thresholds import LOGITS
from planewise.geometry.grid import Grid, prepare_depth
from planewise.metrics.trials import Tally, Trial, means
from planewise.runtime.rgbd import RgbdPipeline

# The size of a random change: added to a logit, and to the logarithm of any other threshold.
_THRESHOLD_STEPS = {
    "seed_planarity": 0.12,
    "seed_edge": 0.25,
    "narrow_edge": 0.15,
    "seed_rms": 0.15,
    "least_noise": 0.25,
    "near_noise": 0.3,
    "most_noise": 0.2,
    "merge_near": 0.5,
    "merge_apart": 0.5,
    "merge_touching": 0.5,
    "see_through": 0.25,
    "curved": 0.5,
    "small_plane": 0.6,
    "size_discount": 0.25,
    "tolerance": 0.15,
    "least_tolerance": 0.25,
    "most_tolerance": 0.2,
    "curved_tolerance": 0.3,
    "grow_planarity": 0.35,
    "smooth_edge": 0.3,
    "grow_edge": 0.3,
    "measured_weight": 0.3,
    "crease": 0.2,
    "pixel_tolerance": 0.2,
    "unlabelled_cost": 0.25,
}
# The features whose weight may be corrected: a typical value, and the size of a random change.
_CORRECTIONS = {
    ("near", pair.LOG_CELLS): (5.0, 0.15),
    ("near", pair.LOG_SHIFT): (1.5, 0.15),
    ("near", pair.LOG_TILT): (1.0, 0.15),
    ("near", pair.LOG_ANGLE): (-3.5, 0.12),
    ("near", pair.LOG_PRECISION): (6.0, 0.35),
    ("near", pair.LOG_JUMP): (1.0, 0.2),
    ("touching", pair.LOG_CELLS): (6.0, 0.2),
    ("touching", pair.LOG_TILT): (1.0, 0.2),
    ("touching", pair.LOG_ANGLE): (-3.5, 0.15),
    ("touching", pair.LOG_PRECISION): (6.0, 0.35),
    ("touching", pair.LOG_JUMP): (1.0, 0.25),
    ("apart", pair.LOG_CELLS): (5.0, 0.2),
    ("apart", pair.LOG_SHIFT): (1.0, 0.2),
    ("apart", pair.LOG_GAP): (3.0, 0.35),
    ("flat", region.LOG_CELLS): (5.7, 0.2),
    ("flat", region.LOG_PRECISION): (6.0, 0.4),
    ("grown", plane.LOG_NON_PLANARITY): (-2.0, 0.35),
    ("grown", region.LOG_TURN): (-1.0, 0.25),
    ("grown", region.LOG_PRECISION): (6.0, 0.4),
}
DIMENSIONS = len(_THRESHOLD_STEPS) + len(_CORRECTIONS)

# What each measure adds to the loss. A gain has a negative weight.
LOSS_WEIGHTS: dict[Detail, dict[str, float]] = {
    "fine": {
        "found_10": -1.0,
        "found_5": -0.4,
        "flat_whole": -2.0,
        "kept": -2.0,
        "vanished": 5.0,
        "voi": 3.0,
        "voi_all": 2.0,
        "curved_labelled": 4.5,
    },
    "coarse": {"voi": 1.0, "kept": -0.2, "vanished": 0.5, "voi_all": 0.1, "curved_labelled": 0.1},
}
_PAIRS = 8  # of opposite changes in a generation
_FIRST_PACE = 0.6  # of the mean's moves; it falls to 0
_PULL = 0.01  # back towards the start, for the thresholds on which the trials say little


class MappedFrame(NamedTuple):
    """A frame that the network has seen, so that only the geometry is left to run."""

    depth: np.ndarray
    camera: Camera
    grid: Grid
    planarity: np.ndarray
    edges: np.ndarray


class MappedTrial(NamedTuple):
    frames: list[MappedFrame]
    score: Callable[[Sequence[np.ndarray]], Tally]


class Pool(NamedTuple):
    """Trials of one kind."""

    trials: list[MappedTrial]
    sample: int  # how many of them a generation runs


def mapped(network: RgbdPipeline, trial: Trial) -> MappedTrial:
    frames = []
    for frame in trial.frames:
        assert frame.camera is not None
        depth, grid, color = prepare_depth(frame)
        planarity, edges, _ = network.maps(grid, color)
        frames.append(MappedFrame(depth, frame.camera, grid, planarity, edges))
    return MappedTrial(frames, trial.score)


def measure(trials: Sequence[MappedTrial], parameters: Parameters) -> dict[str, float]:
    return means(
        trial.score([find_planes(*frame, parameters)[0] for frame in trial.frames])
        for trial in trials
    )


def search(
    start: Parameters, pools: Sequence[Pool], detail: Detail, generations: int, workers: int
) -> Iterator[Parameters]:
    """The parameters after each generation."""
    rng = np.random.default_rng(0)
    weights = LOSS_WEIGHTS[detail]
    mean = np.zeros(DIMENSIONS)

    def loss(trials: list[MappedTrial], change: np.ndarray) -> float:
        scores = measure(trials, changed(start, change))
        return sum(weights.get(name, 0) * score for name, score in scores.items())

    for generation in range(generations):
        trials = [
            pool.trials[index]
            for pool in pools
            for index in rng.permutation(len(pool.trials))[: pool.sample]
        ]
        changes = rng.standard_normal((_PAIRS, DIMENSIONS))
        changes = np.vstack([changes, -changes])
        losses = np.array(list(in_order(partial(loss, trials), mean + changes, workers)))
        advantages = (losses.mean() - losses) / (losses.std() + 1e-9)
        pace = _FIRST_PACE * (1 - generation / generations)
        mean += pace * (advantages @ changes / len(changes) - _PULL * mean)
        yield changed(start, mean)


def changed(start: Parameters, change: np.ndarray) -> Parameters:
    """`change` (DIMENSIONS,) is in units of the random changes above."""
    amounts = iter(change.tolist())
    values = start.thresholds._asdict()
    for name, step in _THRESHOLD_STEPS.items():
        amount = step * next(amounts)
        values[name] = values[name] + amount if name in LOGITS else values[name] * math.exp(amount)
    tables = start.classifiers._asdict()
    for (name, feature), (typical, step) in _CORRECTIONS.items():
        tables[name] = corrected(tables[name], {feature: (step * next(amounts), typical)})
    return Parameters(Classifiers(**tables), type(start.thresholds)(**values))
