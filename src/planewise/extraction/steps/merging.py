"""Joining the regions that a learned judge takes for one surface, surest pair first."""

import numpy as np

from planewise.extraction.steps import adjacency as sums_of
from planewise.extraction.steps.adjacency import MOST_EXCESS, Links
from planewise.extraction.steps.classifiers import PAIR_FEATURES, UNITS, log_odds
from planewise.geometry.fitting import (
    CELLS,
    PLANARITY,
    WEIGHT,
    centre,
    cosine,
    excess,
    misfit,
    solve,
    spreads,
)
from planewise.jit import kernel

NO_RECORD = np.empty((0, 3 + len(PAIR_FEATURES)), np.float32)
_NEVER = -1e9
_FEATURES = len(PAIR_FEATURES)


@kernel
def _describe_pair(
    small: np.ndarray,
    large: np.ndarray,
    link: np.ndarray,
    focal: float,
    joint: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Fill `out` with the judge's features, unless the pair is plainly two planes.

    Distances are in units of the noise.
    """
    for k in range(len(joint)):
        joint[k] = small[k] + large[k]
    own = solve(small)
    other = solve(large)
    both = solve(joint)
    strain = excess(small, own, both)
    if strain > MOST_EXCESS:
        return False
    x, y, w = centre(small)
    share = 1 / link[sums_of.CROSSINGS]
    per_noise = np.sqrt(small[WEIGHT] / small[CELLS])
    shift = (w - both[0] * x - both[1] * y - both[2]) * per_noise
    x = link[sums_of.RAY_X] * share
    y = link[sums_of.RAY_Y] * share
    step = ((own[0] - other[0]) * x + (own[1] - other[1]) * y + own[2] - other[2]) * per_noise
    positive = (
        small[CELLS],
        large[CELLS],
        0.1 + shift * shift,
        0.1 + max(strain - shift * shift, 0.0),
        0.02 + excess(large, other, both),
        0.1 + step * step,
        0.02 + misfit(small, own),
        0.02 + misfit(large, other),
        1.0003 - min(cosine(own, other) ** 2, 1.0),
        1e-3 + spreads(joint)[1],
        0.2 + spreads(small)[0] * focal**2,
        w * per_noise,
        w,
        focal,
        1.01 - min(small[PLANARITY] / small[CELLS], 1.0),
        1.01 - min(large[PLANARITY] / large[CELLS], 1.0),
        link[sums_of.CROSSINGS],
        link[sums_of.LENGTH] * share,
        1e-3 + w * w / (both[0] ** 2 + both[1] ** 2 + both[2] ** 2),  # how squarely it is seen
    )
    for k, value in enumerate(positive):
        out[k] = np.log(np.float32(value))
    for k in range(6):
        out[len(positive) + k] = link[sums_of.EDGE + k] * share
    out[-2] = step / (2 + abs(step))
    out[-1] = shift / (2 + abs(shift))
    return True


@kernel
def merge(
    links: Links,
    moments: np.ndarray,
    judge: np.ndarray,
    bar: float,
    pooled: bool,
    focal: float,
    record: np.ndarray,
) -> np.ndarray:
    """Merge while the log odds are over `bar`. Updates `moments`, and returns the new label of
    each old one. If `pooled`, the links between two merged regions count as one.

    For training, `record` takes a row for each verdict and each merge: 1 or 2, the two labels,
    and the features.
    """
    ends, sums = links
    count = len(moments)
    owner = np.arange(count).astype(np.int32)
    slot = np.empty(count, np.int32)
    joint = np.empty(moments.shape[1])
    features = np.empty(_FEATURES, np.float32)
    units = np.empty((2, UNITS), np.float32)
    odds = np.full(len(ends), _NEVER, np.float32)
    first = ends[:, 0].copy()
    second = ends[:, 1].copy()
    # A verdict is renewed only when it is about to count: most merges barely change a region.
    stale = np.ones(len(ends), np.bool_)
    rows = 0
    best = -1
    waiting = 0
    while len(ends):
        link = best
        if link < 0:  # nothing is over the bar: go through the stale verdicts
            while waiting < len(ends) and not stale[waiting]:
                waiting += 1
            link = waiting if waiting < len(ends) else int(odds.argmax())
            if waiting == len(ends):
                waiting = 0
                best = link
                if odds[link] <= bar:
                    break
        gone = first[link]
        kept = second[link]
        if moments[gone, CELLS] > moments[kept, CELLS]:
            gone, kept = kept, gone
        judging = stale[link]
        if judging:
            stale[link] = False
            odds[link] = _NEVER
            if _describe_pair(moments[gone], moments[kept], sums[link], focal, joint, features):
                odds[link] = log_odds(judge, features, units)
        else:
            for k in range(moments.shape[1]):
                moments[kept, k] = moments[kept, k] + moments[gone, k]
                moments[gone, k] = 0
            for label in range(count):
                owner[label] = kept if owner[label] == gone else owner[label]
                slot[label] = -1
            for other in range(len(ends)):
                a = kept if first[other] == gone else first[other]
                b = kept if second[other] == gone else second[other]
                if a != kept and b != kept:
                    continue
                first[other] = a
                second[other] = b
                stale[other] = True
                twin = slot[a + b - kept]
                if a == b or (pooled and twin >= 0):
                    if a != b:
                        for k in range(sums.shape[1]):
                            sums[twin, k] += sums[other, k]
                        odds[twin] = max(odds[twin], odds[other])
                    first[other] = 0
                    second[other] = 0
                    stale[other] = False
                    odds[other] = _NEVER
                else:
                    slot[a + b - kept] = other
        if rows < len(record) and not (judging and odds[link] == _NEVER):
            record[rows, 0] = 2 - judging
            record[rows, 1] = gone
            record[rows, 2] = kept
            for k in range(len(features)):
                record[rows, 3 + k] = features[k]
            rows += 1
        if best >= 0:
            best = int(odds.argmax())
            best = best if odds[best] > bar else -1
    return owner
