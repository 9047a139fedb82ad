"""Find the planes in an indoor view."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planewise.core.version import __version__ as __version__

# Each name is imported on first use, so that a program loads only what it needs.
_HOMES = {
    "Camera": "core.camera",
    "Frame": "core.frame",
    "HeightGrid": "properties.heights",
    "Material": "results.materials",
    "Plane": "results.plane",
    "PlanewiseError": "core.errors",
    "Recording": "io.recordings",
    "Segmentation": "results.segmentation",
    "Segmenter": "runtime.segmenter",
    "StandingObject": "results.objects",
    "Tracker": "mapping.tracker",
    "load": "results.segmentation",
    "read_frames": "io.recordings",
    "segment": "runtime.segmenter",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from planewise.core.camera import Camera as Camera
    from planewise.core.errors import PlanewiseError as PlanewiseError
    from planewise.core.frame import Frame as Frame
    from planewise.io.recordings import Recording as Recording
    from planewise.io.recordings import read_frames as read_frames
    from planewise.mapping.tracker import Tracker as Tracker
    from planewise.properties.heights import HeightGrid as HeightGrid
    from planewise.results.materials import Material as Material
    from planewise.results.objects import StandingObject as StandingObject
    from planewise.results.plane import Plane as Plane
    from planewise.results.segmentation import Segmentation as Segmentation
    from planewise.results.segmentation import load as load
    from planewise.runtime.segmenter import Segmenter as Segmenter
    from planewise.runtime.segmenter import segment as segment
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'planewise' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"planewise.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
