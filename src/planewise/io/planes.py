"""The public `Plane`: an equation that can also say how large it is, and what."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.segmentation import PlaneData
from planewise.geometry.scene import Scene

if TYPE_CHECKING:
    from shapely import MultiPolygon


@dataclass(frozen=True, eq=False)
class Plane(PlaneData):
    """Whatever follows from its pixels describes the part that is in view."""

    scene: Scene | None = field(default=None, repr=False)  # set by its `Segmentation`

    @property
    def area(self) -> float:
        """Square metres."""
        return float(self._scene.extents.areas[self.id])

    @property
    def centroid(self) -> np.ndarray:
        """(3,) centre of that area."""
        return self._scene.extents.centroids[self.id]

    @cached_property
    def outline(self) -> "MultiPolygon":
        """Simplified, with its holes, in pixels."""
        from planewise.geometry.outlines import trace_outline  # here, and so is Shapely

        return trace_outline(self._scene.labels, self.id, self._scene.extents.boxes[self.id])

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
        """That rectangle's long and short side, in metres."""
        long, short = np.linalg.norm(np.diff(self.rectangle[:3], axis=0), axis=1).tolist()
        return long, short

    @property
    def orientation(self) -> str:
        """horizontal, vertical, slanted or unknown."""
        return self._scene.orientations[self.id]

    @property
    def kind(self) -> str:
        """floor, wall, ceiling, table, other or unknown."""
        return self._scene.kinds[self.id]

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "normal": self.normal.tolist(),
            "offset": self.offset,
            "pixels": self.pixels,
            "rms": self.rms,
            "score": self.score,
            "class": self.kind,
            "orientation": self.orientation,
            "area": round(self.area, 6),
            "centroid": self.centroid.round(5).tolist(),
            "size": np.round(self.size, 5).tolist(),
            "rectangle": self.rectangle.round(5).tolist(),
            "pose": self.pose.round(6).tolist(),
            "outline": _rings(self.outline, 2),
            "polygon": _rings(self.polygon, 4),
        }

    @cached_property
    def _laid_out(self) -> tuple[np.ndarray, "MultiPolygon", np.ndarray]:
        from planewise.geometry.outlines import lay_out

        return lay_out(self.outline, self._scene.by_id[self.id], self.centroid, self._scene.camera)

    @property
    def _scene(self) -> Scene:
        if self.scene is None:
            raise PlanewiseError("this plane has no pixels; take it from a Segmentation's planes")
        return self.scene


def _rings(shape: "MultiPolygon", decimals: int) -> list[list[list[list[float]]]]:
    """As the coordinates of a GeoJSON MultiPolygon."""
    return [
        [np.round(ring.coords, decimals).tolist() for ring in (piece.exterior, *piece.interiors)]
        for piece in shape.geoms
    ]
