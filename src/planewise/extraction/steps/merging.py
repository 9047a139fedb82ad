"""Joining the regions that a classifier takes for one surface, surest pair first."""

from typing import NamedTuple

import numpy as np

from planewise.extraction.steps import pair_features
from planewise.extraction.steps.adjacency import Edges, adjacent_edges, separated_edges
from planewise.extraction.steps.classifiers import UNITS, logit
from planewise.extraction.steps.pair_features import describe_pair
from planewise.extraction.steps.probes import JUMP, SUMS, Maps
from planewise.geometry.fitting import CELLS, MOMENTS, add_moments, fit_of, solve, solve_all
from planewise.jit import kernel, subkernel

# The columns of a row of a trace, and the kinds of event. A merge leaves its features unset.
EVENT, SMALL, LARGE, FEATURES = range(4)
SCORED = 1
MERGED = 2
_MOST_EVENTS = 20_000
_NEVER = -1e9  # the logit of an edge that is not to be contracted

# For training: each merging step appends its (events, FEATURES + F) float32 rows.
Trace = list[np.ndarray]


class RegionGraph:
    """The regions of (h, w) `labels` as they merge. A merged region has one of its parts' labels.

    `owner` (N,) int32 is the present label of each original one, and `moments` (N, MOMENTS) is
    indexed by present labels. `focal` is in cells.
    """

    def __init__(
        self,
        labels: np.ndarray,
        moments: np.ndarray,
        maps: Maps,
        focal: float,
        trace: Trace | None = None,
    ) -> None:
        self.owner = np.arange(len(moments), dtype=np.int32)
        self.moments = moments.copy()
        self._maps = maps
        self._focal = focal
        self._trace = trace
        self._adjacent, self._boundary = adjacent_edges(labels, moments, maps)

    def merge_adjacent(self, classifier: np.ndarray, threshold: float) -> None:
        """Merge adjacent regions while a logit is over `threshold`. This is the first step."""
        self._merge(self._adjacent, classifier, threshold, pooled=True)

    def drop(self, labels: np.ndarray) -> None:
        """Empty the regions that the (N,) bool `labels` mark, so that they merge no more."""
        self.moments[labels] = 0

    def merge_separated(self, classifier: np.ndarray, threshold: float, see_through: float) -> None:
        """The same for regions with something between them, such as an occluder."""
        edges = separated_edges(
            self._adjacent, self._boundary, self.owner, self.moments, self._maps, see_through
        )
        self._merge(edges, classifier, threshold, pooled=False)

    def _merge(self, edges: Edges, classifier: np.ndarray, threshold: float, pooled: bool) -> None:
        rows = 0 if self._trace is None else _MOST_EVENTS
        events = np.zeros((rows, FEATURES + pair_features.COUNT), np.float32)
        regions = (self.moments, solve_all(self.moments), self.owner)
        count = _merge_greedily(
            *regions,
            edges.ends.copy(),
            edges.sums,
            classifier,
            threshold,
            pooled,
            self._focal,
            events,
        )
        if self._trace is not None:
            self._trace.append(events[:count])


class _Graph(NamedTuple):
    moments: np.ndarray  # (N, MOMENTS)
    fits: np.ndarray  # (N, 3)
    owner: np.ndarray  # (N,) int32
    ends: np.ndarray  # (E, 2) int32; zeros for an edge that is gone
    sums: np.ndarray  # (E, SUMS)
    logits: np.ndarray  # (E,) float32
    stale: np.ndarray  # (E,) uint8: whether an end has changed since the logit was computed


@kernel
def _merge_greedily(
    moments: np.ndarray,  # these five are updated; see `_Graph`
    fits: np.ndarray,
    owner: np.ndarray,
    ends: np.ndarray,
    sums: np.ndarray,
    classifier: np.ndarray,
    threshold: float,
    pooled: bool,  # whether the edges between two merged regions become one
    focal: float,
    events: np.ndarray,  # rows of a trace, written as far as they last
) -> int:
    """Contract the best edge until none is over the threshold. Returns the number of events.

    Most merges barely change a region, so a stale logit is renewed only when it is about to count,
    or when no other edge is left to contract.
    """
    logits = np.empty(len(ends), np.float32)
    stale = np.empty(len(ends), np.uint8)
    stale[:] = 1
    graph = _Graph(moments, fits, owner, ends, sums, logits, stale)
    joint = np.empty(MOMENTS)
    features = np.empty(pair_features.COUNT, np.float32)
    hidden = np.empty((2, UNITS), np.float32)
    edge_to = np.empty(len(moments), np.int32)
    count = 0
    while True:
        for edge in range(len(ends)):
            if stale[edge] and _score_edge(graph, edge, classifier, focal, joint, features, hidden):
                count = _record(events, count, SCORED, _by_size(graph, edge), features)
        best = _best_edge(logits, threshold)
        if best < 0:
            return count
        while best >= 0:
            if not stale[best]:
                count = _record(events, count, MERGED, _by_size(graph, best), features)
                _contract_edge(graph, best, pooled, edge_to)
            elif _score_edge(graph, best, classifier, focal, joint, features, hidden):
                count = _record(events, count, SCORED, _by_size(graph, best), features)
            best = _best_edge(logits, threshold)


@subkernel
def _by_size(graph: _Graph, edge: int) -> tuple[int, int]:
    """The labels at an edge's ends: the smaller region's, and then the larger's."""
    first = graph.ends[edge, 0]
    second = graph.ends[edge, 1]
    if graph.moments[first, CELLS] > graph.moments[second, CELLS]:
        return second, first
    return first, second


@subkernel
def _best_edge(logits: np.ndarray, threshold: float) -> int:
    """The first edge with the highest logit, or -1 if none is over the threshold."""
    best = -1
    highest = threshold
    for edge in range(len(logits)):
        if logits[edge] > highest:
            best = edge
            highest = logits[edge]
    return best


@subkernel
def _score_edge(
    graph: _Graph,
    edge: int,
    classifier: np.ndarray,
    focal: float,
    joint: np.ndarray,  # scratch
    features: np.ndarray,  # written
    hidden: np.ndarray,  # scratch
) -> bool:
    """Renew an edge's logit. Returns whether the classifier had to be asked."""
    small, large = _by_size(graph, edge)
    moments = graph.moments
    add_moments(moments[small], moments[large], joint)
    small_fit = fit_of(graph.fits, small)
    large_fit = fit_of(graph.fits, large)
    plausible = describe_pair(
        moments[small],
        moments[large],
        joint,
        small_fit,
        large_fit,
        graph.sums[edge],
        focal,
        features,
    )
    graph.logits[edge] = logit(classifier, features, hidden) if plausible else _NEVER
    graph.stale[edge] = 0
    return plausible


@subkernel
def _contract_edge(graph: _Graph, edge: int, pooled: bool, edge_to: np.ndarray) -> None:
    """Merge the smaller region into the larger, and hand its edges on. `edge_to` is scratch."""
    moments, fits, owner, ends, sums, logits, stale = graph
    gone, kept = _by_size(graph, edge)
    add_moments(moments[kept], moments[gone], moments[kept])
    for column in range(MOMENTS):
        moments[gone, column] = 0
    fits[kept, 0], fits[kept, 1], fits[kept, 2] = solve(moments[kept])
    for label in range(len(owner)):
        owner[label] = kept if owner[label] == gone else owner[label]
        edge_to[label] = -1

    for other in range(len(ends)):
        first = kept if ends[other, 0] == gone else ends[other, 0]
        second = kept if ends[other, 1] == gone else ends[other, 1]
        if first != kept and second != kept:
            continue
        neighbour = second if first == kept else first
        twin = edge_to[neighbour]
        if neighbour == kept:
            _remove_edge(graph, other)
        elif pooled and twin >= 0:
            if ends[twin, 0] != first:  # the two run opposite ways
                sums[other, JUMP] *= -1
            for column in range(SUMS):
                sums[twin, column] += sums[other, column]
            logits[twin] = max(logits[twin], logits[other])
            _remove_edge(graph, other)
        else:
            ends[other, 0] = first
            ends[other, 1] = second
            stale[other] = 1
            edge_to[neighbour] = other


@subkernel
def _remove_edge(graph: _Graph, edge: int) -> None:
    graph.ends[edge, 0] = 0
    graph.ends[edge, 1] = 0
    graph.logits[edge] = _NEVER
    graph.stale[edge] = 0


@subkernel
def _record(
    events: np.ndarray, count: int, event: int, pair: tuple[int, int], features: np.ndarray
) -> int:
    """Write row `count` if there is room. Returns the new count."""
    if count == len(events):
        return count
    events[count, EVENT] = event
    events[count, SMALL], events[count, LARGE] = pair
    for feature in range(len(features)):
        events[count, FEATURES + feature] = features[feature]
    return count + 1
