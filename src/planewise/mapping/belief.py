"""What the earlier views of a place said of gravity and of each surface's class.

Each view votes, and old votes fade. So a view that cannot tell inherits the answer, and one mistake
is soon outvoted.
"""

from dataclasses import dataclass

import numpy as np

from planewise.mapping.association import Tracks
from planewise.properties.axes import main_axes, refined
from planewise.properties.classes import KINDS, classify, orientations_of
from planewise.properties.measurements import Classes, Measurements

_SAME_DIRECTION = np.cos(np.radians(20))
_LEAST_DOUBT = 0.001  # a view's vote is minus the logarithm of its chance of being wrong
_GRAVITY_FADING = 0.95  # for each view
_LEAST_VOTES = 0.3  # under which a direction is forgotten
_LEAD = 1.5  # by which factor a direction must be ahead of the others together
# Before a bare wall, an estimated motion can turn any way about the wall's normal.
_MOST_DRIFT = np.radians(8)
_DRIFT_PER_VIEW = np.radians(0.5)  # besides the turn that was estimated
_CLASS_FADING = 0.8  # for each view of the surface
_KINDS_BY_ORIENTATION = {
    "horizontal": ("ceiling", "table", "step", "other"),
    "vertical": ("wall", "other"),
}


@dataclass(eq=False)
class _Candidate:
    down: np.ndarray  # (3,) unit vector
    votes: float
    drift: float = 0.0  # radians by which it may be off, since a view's planes last fixed it


class Belief:
    """In the camera frame of the place's latest view."""

    def __init__(self) -> None:
        self._candidates: list[_Candidate] = []
        self._gravity: np.ndarray | None = None  # under which the classes were voted for
        self._kind_votes: dict[int, dict[str, float]] = {}  # by id
        self._kinds: dict[int, str] = {}  # as last given

    def move(self, motion: np.ndarray, estimated: bool) -> None:
        """Into the next view's frame, by the (4, 4) `motion`."""
        for candidate in self._candidates:
            down = motion[:3, :3] @ candidate.down
            if estimated:
                candidate.drift += _DRIFT_PER_VIEW + float(np.linalg.norm(down - candidate.down))
            candidate.down = down / max(np.linalg.norm(down), 1e-9)
        if self._gravity is not None:
            self._gravity = motion[:3, :3] @ self._gravity

    def update(self, view: Measurements, ids: list[int], tracks: Tracks) -> Classes:
        """Count a view's votes, and return its classes by the lasting `ids` of its planes.
        `tracks` are the surfaces that are remembered, in view or not."""
        gravity = self._vote_on_gravity(view)
        orientations = orientations_of(view.equations[:, :3], gravity, view.slack)
        kinds = ["unknown"] * len(ids)
        if gravity is not None:
            turned = self._gravity is None or self._gravity @ gravity < _SAME_DIRECTION
            self._keep_only([] if turned else tracks.ids.tolist())
            self._gravity = gravity
            floor = self._floor_height(tracks, gravity)
            if view.recognised is None:
                seen = classify(view.layout, orientations, view.areas, gravity, floor)
                possible = list(map(_open_to_votes, seen, orientations))
                kinds = self._vote_on_kinds(ids, seen, possible, view.shares)
        if view.recognised is not None:
            kinds = self._vote_on_kinds(ids, view.recognised, [KINDS] * len(ids), view.shares)
        return Classes(
            gravity=gravity,
            gravity_given=view.is_gravity_given,
            orientations=dict(zip(ids, orientations, strict=True)),
            kinds=dict(zip(ids, kinds, strict=True)),
        )

    def _vote_on_gravity(self, view: Measurements) -> np.ndarray | None:
        own, probability = view.opinion
        self._fade(view)
        if own is not None:  # it takes over the votes of the direction that it confirms
            same = [each for each in self._candidates if each.down @ own > _SAME_DIRECTION]
            votes = sum(each.votes for each in same) - np.log(max(1 - probability, _LEAST_DOUBT))
            others = [each for each in self._candidates if each not in same]
            self._candidates = [*others, _Candidate(own, votes)]
        if view.is_gravity_given or not self._candidates:
            return own
        best = max(self._candidates, key=lambda each: each.votes)
        if best.votes < _LEAD * sum(each.votes for each in self._candidates if each is not best):
            return None
        if best.down is not own:
            best.down = refined(best.down, view.equations[:, :3], view.shares, view.slack)
        return best.down

    def _fade(self, view: Measurements) -> None:
        """Forget the directions that have too few votes left, or may have drifted too far."""
        if any(candidate.drift for candidate in self._candidates):
            axes = main_axes(view.equations[:, :3], view.shares, view.slack)
            for candidate in self._candidates:
                if (abs(axes @ candidate.down) > np.cos(_MOST_DRIFT * view.slack)).any():
                    candidate.drift = 0
        for candidate in self._candidates:
            candidate.votes *= _GRAVITY_FADING
        self._candidates = [
            each
            for each in self._candidates
            if each.votes > _LEAST_VOTES and each.drift < _MOST_DRIFT
        ]

    def _keep_only(self, ids: list[int]) -> None:
        self._kind_votes = {i: self._kind_votes[i] for i in ids if i in self._kind_votes}
        self._kinds = {i: self._kinds[i] for i in ids if i in self._kinds}

    def _floor_height(self, tracks: Tracks, gravity: np.ndarray) -> float | None:
        """Metres above the camera, of the largest among the floors that were seen last."""
        floors = [row for row, i in enumerate(tracks.ids.tolist()) if self._kinds.get(i) == "floor"]
        if not floors:
            return None
        latest = max(floors, key=lambda row: (tracks.seen[row], tracks.shares[row]))
        return float(-tracks.points[latest].mean(axis=0) @ gravity)

    def _vote_on_kinds(
        self, ids: list[int], seen: list[str], choices: list[tuple[str, ...]], shares: np.ndarray
    ) -> list[str]:
        """A view that shows more of a surface has more say in its class."""
        for i, kind, possible, share in zip(ids, seen, choices, shares, strict=True):
            earlier = self._kind_votes.get(i, {})
            votes = {name: _CLASS_FADING * earlier[name] for name in possible if name in earlier}
            if kind in possible:
                votes[kind] = votes.get(kind, 0) + share
            self._kind_votes[i] = votes
            self._kinds[i] = max(votes, key=votes.__getitem__, default=kind)
        return [self._kinds[i] for i in ids]


def _open_to_votes(kind: str, orientation: str) -> tuple[str, ...]:
    # The floor needs no votes: its height already draws on earlier views.
    return () if kind == "floor" else _KINDS_BY_ORIENTATION.get(orientation, ())
