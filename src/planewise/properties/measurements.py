"""What can be derived from a result's labels and equations. Each part is computed on demand."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.rays import rays_of
from planewise.geometry.surfaces import FARTHEST, to_fits
from planewise.properties.classes import classify, orientations_of
from planewise.properties.extents import Extents, measure_extents
from planewise.properties.gravity import Opinion, estimate_gravity
from planewise.properties.layout import Lattice, Layout

Scale = Literal["measured", "estimated", "unknown"]

_SAMPLES = 64 * 48
ESTIMATED_SLACK = 2.0  # on every tolerance, for planes from a photo


class Classes(NamedTuple):
    """What depends on all the planes of a view together."""

    gravity: np.ndarray | None  # (3,) unit vector down
    gravity_given: bool  # by the frame, and so not estimated
    orientations: dict[int, str]  # by id
    kinds: dict[int, str]


class Measurements:
    def __init__(
        self,
        labels: np.ndarray,  # (H, W)
        by_id: np.ndarray,  # normal and offset, indexed by id
        ids: np.ndarray,  # (N,) largest plane first
        pixels: np.ndarray,  # (N,)
        camera: Camera,
        given_gravity: np.ndarray | None,
        scale: Scale,
        up_probabilities: np.ndarray | None = None,  # over `geometry.directions.DIRECTIONS`
        recognised: list[str] | None = None,  # (N,) classes, if the model gave them
    ) -> None:
        self.labels = labels
        self.camera = camera
        self.given_gravity = given_gravity
        self.up_probabilities = up_probabilities
        self.has_scale = scale != "unknown"
        self.slack = 1.0 if scale == "measured" else ESTIMATED_SLACK
        # The rules for classes are in metres, and made for rooms.
        self.recognised = recognised if self.has_scale else ["unknown"] * len(ids)
        self.ids = ids
        self.shares = pixels / labels.size
        self.by_id = by_id
        self.equations = self.by_id[self.ids]  # (N, 4), in the order of `ids`

    def adopt(self, known: Classes) -> None:
        """Take gravity and classes as they were found on the whole view, or stored in a file."""
        self.gravity = known.gravity
        self.given_gravity = known.gravity if known.gravity_given else None
        self.orientations = known.orientations
        self.kinds = known.kinds

    @property
    def classes(self) -> Classes:
        return Classes(self.gravity, self.is_gravity_given, self.orientations, self.kinds)

    @cached_property
    def index_by_id(self) -> np.ndarray:
        """Where each id stands in `ids`, as int32; -1 if it is no plane's."""
        index = np.full(len(self.by_id), -1, np.int32)
        index[self.ids] = np.arange(len(self.ids))
        return index

    @cached_property
    def extents(self) -> Extents:
        return measure_extents(self.labels, to_fits(self.by_id), self.camera)

    @cached_property
    def layout(self) -> Layout:
        step = max(1, round((self.labels.size / _SAMPLES) ** 0.5))
        cells = np.s_[step // 2 :: step, step // 2 :: step]
        labels = self.labels[cells]
        x, y = (part[cells] for part in rays_of(self.camera))
        a, b, c = to_fits(self.by_id).T.take(labels, axis=1)
        inverse_depth = a * x + b * y + c
        seen = inverse_depth > 1 / FARTHEST
        z = 1 / np.where(seen, inverse_depth, 1)
        owners = np.where(seen, self.index_by_id[labels], np.int32(-1))
        lattice = Lattice(owners, np.stack([x * z, y * z, z], axis=2))
        return Layout(lattice, self.equations, self.shares, self.slack)

    @property
    def areas(self) -> np.ndarray:
        """(N,) square metres."""
        return self.extents.areas[self.ids]

    @property
    def is_gravity_given(self) -> bool:
        return self.given_gravity is not None and bool(self.given_gravity.any())  # zeros: unknown

    @cached_property
    def opinion(self) -> Opinion:
        """What this view alone says of gravity."""
        if self.given_gravity is not None and self.is_gravity_given:
            return Opinion(self.given_gravity / np.linalg.norm(self.given_gravity), 1.0)
        return estimate_gravity(self.layout, self.up_probabilities)

    @cached_property
    def gravity(self) -> np.ndarray | None:
        return self.opinion.gravity

    @cached_property
    def orientations(self) -> dict[int, str]:
        found = orientations_of(self.equations[:, :3], self.gravity, self.slack)
        return dict(zip(self.ids.tolist(), found, strict=True))

    @cached_property
    def kinds(self) -> dict[int, str]:
        orientations = list(self.orientations.values())
        found = self.recognised or classify(self.layout, orientations, self.areas, self.gravity)
        return dict(zip(self.ids.tolist(), found, strict=True))
