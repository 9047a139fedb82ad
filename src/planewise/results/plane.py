"""The public `Plane`: an equation that can also say how large it is, and what."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from planewise.core.camera import Camera
from planewise.core.errors import PlanewiseError
from planewise.geometry.labelmaps import pixels_by_label
from planewise.properties.measurements import Measurements, Scale

if TYPE_CHECKING:
    from shapely import MultiPolygon


@dataclass(frozen=True, eq=False)
class Plane:
    """One flat surface. Whatever follows from its pixels describes the part that is in view."""

    id: int  # its value in the label map
    normal: np.ndarray  # (3,) unit length, facing the camera
    offset: float  # metres; normal @ x + offset == 0
    pixels: int  # in the label map
    rms: float  # metres from the plane, over its pixels that have depth
    score: float  # 0 to 1: the network's mean probability that it is flat
    recognised_as: str | None = field(default=None, repr=False)  # its class, if the model gave one
    # Of the view that it belongs to. Its `Segmentation` sets this, and a copy starts without it.
    _view: Measurements | None = field(default=None, init=False, repr=False)

    def signed_distance(self, points: np.ndarray) -> np.ndarray:
        """Metres in front of the plane: (..., 3) -> (...)."""
        return points @ self.normal + self.offset

    @property
    def area(self) -> float:
        """Square metres; NaN if the scale is unknown."""
        view = self._measurements
        return float(view.extents.areas[self.id]) if view.has_scale else np.nan

    @property
    def centroid(self) -> np.ndarray:
        """(3,) centre of that area."""
        return self._measurements.extents.centroids[self.id]

    @cached_property
    def outline(self) -> "MultiPolygon":
        """Simplified, with its holes, in pixels."""
        from planewise.properties.outlines import trace_outline  # here, and so is Shapely

        return trace_outline(
            self._measurements.labels, self.id, self._measurements.extents.boxes[self.id]
        )

    @property
    def pose(self) -> np.ndarray:
        """(4, 4) plane to camera: the origin is the centroid, z the normal, x the long side."""
        return self._laid_out[0]

    @property
    def polygon(self) -> "MultiPolygon":
        """The outline in metres, along the pose's x and y."""
        return self._laid_out[1]

    @property
    def rectangle(self) -> np.ndarray:
        """(4, 3) corners of the smallest rectangle around it."""
        return self._laid_out[2]

    @property
    def size(self) -> tuple[float, float]:
        """That rectangle's long and short side, in metres; NaN if the scale is unknown."""
        if not self._measurements.has_scale:
            return np.nan, np.nan
        long, short = np.linalg.norm(np.diff(self.rectangle[:3], axis=0), axis=1).tolist()
        return long, short

    @property
    def orientation(self) -> str:
        """horizontal, vertical, slanted or unknown."""
        return self._measurements.orientations[self.id]

    @property
    def kind(self) -> str:
        """Its class, such as floor, wall or door: one of `properties.classes.KINDS`."""
        return self._measurements.kinds[self.id]

    def to_json(self) -> dict[str, Any]:
        sizes = {
            "area": round(self.area, 6),
            "centroid": self.centroid.round(5).tolist(),
            "size": np.round(self.size, 5).tolist(),
            "rectangle": self.rectangle.round(5).tolist(),
            "pose": self.pose.round(6).tolist(),
            "polygon": _rings(self.polygon, 4),
        }
        return {
            "id": self.id,
            "normal": self.normal.tolist(),
            "offset": self.offset,
            "pixels": self.pixels,
            "rms": self.rms,
            "score": self.score,
            "class": self.kind,
            "orientation": self.orientation,
            "outline": _rings(self.outline, 2),
            **(sizes if self._measurements.has_scale else dict.fromkeys(sizes)),
        }

    @cached_property
    def _laid_out(self) -> tuple[np.ndarray, "MultiPolygon", np.ndarray]:
        from planewise.properties.outlines import lay_out

        return lay_out(
            self.outline,
            self._measurements.by_id[self.id],
            self.centroid,
            self._measurements.camera,
        )

    @property
    def _measurements(self) -> Measurements:
        if self._view is None:
            raise PlanewiseError("this plane has no pixels; take it from a Segmentation's planes")
        return self._view


def equations_of(planes: Sequence[Plane]) -> np.ndarray:
    """(N, 4) normal and offset, indexed by id; zeros where no plane has that id."""
    rows = np.zeros((max((plane.id for plane in planes), default=0) + 1, 4))
    for plane in planes:
        rows[plane.id, :3] = plane.normal
        rows[plane.id, 3] = plane.offset
    return rows


def measure_planes(
    planes: Sequence[Plane],
    labels: np.ndarray,
    camera: Camera,
    gravity: np.ndarray | None,
    scale: Scale,
    up_probabilities: np.ndarray | None,
) -> Measurements:
    """Tie the planes to the (H, W) `labels`, and return what they are measured by."""
    ids = np.array([plane.id for plane in planes], int)
    pixels = np.array([plane.pixels for plane in planes])
    recognised = None
    if any(plane.recognised_as for plane in planes):
        recognised = [plane.recognised_as or "other" for plane in planes]
    equations = equations_of(planes)
    view = Measurements(
        labels, equations, ids, pixels, camera, gravity, scale, up_probabilities, recognised
    )
    for plane in planes:
        object.__setattr__(plane, "_view", view)
    return view


def recounted(planes: Sequence[Plane], labels: np.ndarray) -> list[Plane]:
    """Copies of the planes that have any pixels in `labels`, largest first."""
    ids = {plane.id for plane in planes}
    lowest = int(labels.min())
    highest = int(labels.max())
    # The range comes first, because counting takes memory for every number up to the highest.
    unknown = {lowest, highest} - ids - {0}
    pixels = {} if unknown else pixels_by_label(labels.astype(np.int32, copy=False))
    if unknown := unknown or pixels.keys() - ids:
        raise PlanewiseError(
            f"the labels hold {min(unknown)}, which is no plane's id; set those pixels to 0, or "
            "take planes out with filter"
        )
    kept = [replace(plane, pixels=pixels[plane.id]) for plane in planes if plane.id in pixels]
    return sorted(kept, key=lambda plane: -plane.pixels)


def _rings(shape: "MultiPolygon", decimals: int) -> list[list[list[list[float]]]]:
    """As the coordinates of a GeoJSON MultiPolygon."""
    return [
        [np.round(ring.coords, decimals).tolist() for ring in (piece.exterior, *piece.interiors)]
        for piece in shape.geoms
    ]
