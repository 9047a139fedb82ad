"""Plateaus in depth that are a limit of its range, and no surface.

Renderers write their far clip where nothing was hit, and programs clip a sensor's range. A rendered
wall that faces the camera squarely is a plateau too, so a limit needs some further evidence.
"""

import numpy as np

_SAMPLES = 5000
_LEAST_SAMPLES = 4  # of a plateau, which then covers about a thousandth of the image
_FAR = 9.9  # metres; no room's wall is that far and that flat
_FAR_SPREAD = 1.004  # of a far plateau's values, after filtering or simulated noise
_FAR_OUTLIERS = 0.3  # beyond it, for each of its own samples; resizing overshoots at its edge
_NEAR = 0.11  # metres; renderers' near clips are 0.1 m or less
_DETACHED_BEYOND = 5.0  # metres, from which a plateau twice as far as all else is a background
_LEAST_FULL_SCALE = 2**11 - 1  # stored steps
_ROUGH = 0.0012  # metres; rounding a rendered surface to millimetres gives less
_ROUGH_STRIDE = 3  # samples between the points whose bend is measured
_NEIGHBOURS = 5  # values next to a plateau's, with which it is compared
_FINE_STEP = 0.03  # of the distance; coarser steps put a real wall on one value
_CROWDED = 10  # times the samples of any neighbouring value


def drop_clipped(depth: np.ndarray, step: float = 0.001) -> list[str]:
    """Zero the limits in (H, W) metres that were stored in steps of `step`, and say which."""
    stride = int((depth.size / _SAMPLES) ** 0.5) | 1  # odd, to miss regular patterns
    grid = depth[::stride, ::stride].copy()
    sample = grid[(grid > 0) & (grid < np.inf)]
    if not sample.size or sample.min() == sample.max():
        return []
    near = _exact_limit(sample, sample.min(), step, grid)
    far = _far_limit(sample) or _exact_limit(sample, sample.max(), step, grid)
    if near:
        depth[depth <= near] = 0
    if far:
        depth[depth >= far] = 0
    return [
        f"the depth is clipped at about {limit:.2g} m, and counts as missing there; if that is a "
        "real surface, pass --keep-plateaus"
        for limit in (near, far)
        if limit
    ]


def _far_limit(sample: np.ndarray) -> float | None:
    """Where a plateau beyond any room begins, even if it is no longer exactly flat."""
    far = np.sort(sample[sample >= _FAR]).astype(float)
    if len(far) < _LEAST_SAMPLES:
        return None
    counts = np.searchsorted(far, far * _FAR_SPREAD) - np.arange(len(far))
    first = counts.argmax()
    start = far[first] / _FAR_SPREAD**0.5
    nearer = sample[sample < start]
    if not nearer.size:
        return None
    # A sensor's steps may be wider than the spread, so the comparison is with the next of them.
    edge = max(nearer.max() / _FAR_SPREAD, start * (1 - 2 * _FINE_STEP))
    before = np.count_nonzero(nearer >= edge)
    beyond = len(far) - first - counts[first]
    is_plateau = counts[first] >= max(_LEAST_SAMPLES, _CROWDED * before, beyond / _FAR_OUTLIERS)
    return start if is_plateau else None


def _exact_limit(sample: np.ndarray, end: float, step: float, grid: np.ndarray) -> float | None:
    """`end`, the least or the greatest sample, if it is a limit."""
    if np.count_nonzero(sample == end) < _LEAST_SAMPLES:
        return None
    values, counts = np.unique(sample, return_counts=True)
    inward = slice(None) if end == values[0] else slice(None, None, -1)
    return end if _is_limit(values[inward], counts[inward], step, grid) else None


def _is_limit(values: np.ndarray, counts: np.ndarray, step: float, grid: np.ndarray) -> bool:
    """Of the first of the distinct `values`, which run inward from one end of the range."""
    end, nearest = values[:2]
    beside = slice(1, 1 + _NEIGHBOURS)
    is_crowded = counts[0] > _CROWDED * counts[beside].max()
    if end < min(nearest, _NEAR) and (is_crowded or 2 * end < nearest):
        return True
    code = round(float(end) / step)
    if is_crowded and end > nearest and code >= _LEAST_FULL_SCALE and code & (code + 1) == 0:
        return True
    if len(values) <= 2 * _NEIGHBOURS:  # a test scene of surfaces that all face the camera
        return False
    if end > max(_DETACHED_BEYOND, 2 * float(nearest)):
        return True
    if not is_crowded or np.median(abs(np.diff(values[beside]))) > _FINE_STEP * end:
        return False
    return _is_noisy(np.where((grid > values.min()) & (grid < values.max()), grid, np.nan))


def _is_noisy(grid: np.ndarray) -> bool:
    """Whether a real surface would spread over several values. `grid` has NaN for no depth."""
    depth = grid[:, ::_ROUGH_STRIDE]
    with np.errstate(all="ignore"):
        bends = abs(np.diff(1 / depth, 2)) * depth[:, 1:-1] ** 2  # metres; 0 on a plane
    bends = bends[np.isfinite(bends)]
    return bool(bends.size and np.quantile(bends, 0.25) > _ROUGH)  # edges make the rest large
