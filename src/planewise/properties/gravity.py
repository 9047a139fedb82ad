"""Which way is down, from the planes' layout, the network, and how cameras are held."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planewise.geometry.directions import DIRECTIONS
from planewise.properties.axes import main_axes, refined
from planewise.properties.layout import Layout
from planewise.properties.layout_classifier import classify_layout, shipped_tensors


class _Habits(NamedTuple):
    """How a kind of camera is held, and the probabilities from which an answer is given."""

    turns: tuple[float, ...]  # shares of views: upright, and turned by one to three quarters
    sure_upright: float
    sure_turned: float


_SENSORS = _Habits((0.85, 0.07, 0.01, 0.07), sure_upright=0.7, sure_turned=0.85)
# A photo is read as it is displayed.
_PHOTOS = _Habits((0.997, 0.001, 0.001, 0.001), sure_upright=0.3, sure_turned=0.9)
_TRUST = 0.8  # on the logits; real rooms are stranger than rendered ones
_NETWORK_TRUST = 0.7
_NEAR = np.cos(np.radians(25))  # the network's directions that count for a candidate
_LEAST_SUPPORT = 0.01  # it may be sure and wrong
_UNDECIDED = 0.4  # the support that says nothing, among the few ways in which a room may stand
_ROLL_SPREAD = 0.05  # radians about each turn
_WOBBLE = 0.03  # radians of tilt, which become ever more roll as a camera looks down


class Opinion(NamedTuple):
    """What one view says."""

    gravity: np.ndarray | None  # (3,) unit vector down; None if the view does not tell
    probability: float  # of the likeliest direction


def estimate_gravity(layout: Layout, up_probabilities: np.ndarray | None = None) -> Opinion:
    """`up_probabilities` (D,) are the network's, over `DIRECTIONS`, if it gave any."""
    normals = layout.equations[:, :3]
    axes = main_axes(normals, layout.shares, layout.slack) if len(normals) else normals
    if not len(axes):
        return Opinion(None, 0.0)
    ups = np.vstack([axes, -axes])
    habits = _PHOTOS if layout.slack > 1 else _SENSORS
    logits = classify_layout(shipped_tensors(), layout.features(axes), layout.weights)[0]
    logits = _TRUST * logits + log_roll_prior(ups, habits.turns)
    if up_probabilities is not None:
        logits += _network_logits(ups, up_probabilities)
    # The logit 0 stands for none of them, as when one wall fills the view.
    probability = float(np.exp(logits.max() - np.logaddexp.reduce(logits, initial=0)))
    up = ups[logits.argmax()]
    is_upright = -up[1] > abs(up[0])
    if probability > (habits.sure_upright if is_upright else habits.sure_turned):
        return Opinion(-refined(up, normals, layout.shares, layout.slack), probability)
    return Opinion(None, probability)


def _network_logits(ups: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(C,) how far the network is for each of (C, 3) `ups`, against an undecided one."""
    support = (ups @ DIRECTIONS.T > _NEAR) @ probabilities
    return _NETWORK_TRUST * np.log((support + _LEAST_SUPPORT) / _UNDECIDED)


def floor_probabilities(layout: Layout, gravity: np.ndarray) -> np.ndarray:
    """(N,) that each plane is the floor. The smallest of very many planes get 0."""
    features = layout.features(-gravity[None])[0]
    logits = classify_layout(shipped_tensors(), features, layout.weights)[1]
    probabilities = np.zeros(len(layout.shares))
    probabilities[: len(logits)] = (1 + np.tanh(logits / 2)) / 2
    return probabilities


def log_roll_prior(ups: np.ndarray, turns: Sequence[float]) -> np.ndarray:
    """(C,) how much likelier than by chance the camera's roll is, under each of (C, 3) `ups`.
    About each quarter turn, rolls follow a wrapped Cauchy distribution."""
    rolls = np.arctan2(ups[:, :1], -ups[:, 1:2]) - np.arange(4) * np.pi / 2
    peak = np.exp(-roll_spread(np.hypot(ups[:, :1], ups[:, 1:2])))
    return np.log((1 - peak**2) / (1 + peak**2 - 2 * peak * np.cos(rolls)) @ turns)


def roll_spread(pitch_cosine: np.ndarray) -> np.ndarray:
    """Radians within which half of the rolls lie."""
    return _ROLL_SPREAD + _WOBBLE / np.maximum(pitch_cosine, 1e-3)
