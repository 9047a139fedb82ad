"""What the app's buttons do. Nothing here knows about Gradio."""

import re
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.frame import Frame
from planewise.io.recordings import read_frames
from planewise.results.export import EXPORTS
from planewise.results.segmentation import Segmentation
from planewise.runtime.segmenter import Segmenter
from planewise.synth.frames import demo_frame

MAX_UPLOAD_BYTES = 50 * 2**20
MAX_PIXELS = 25_000_000


@dataclass(eq=False)
class Work:
    """One visitor's result. Its folder goes when it does."""

    result: Segmentation
    folder: tempfile.TemporaryDirectory[str]
    model3d: Path
    archive: Path
    selected: int | None = None


def read_upload(
    color: str | None, depth: str | None, camera: str | None, unit: str | None
) -> tuple[str, Frame]:
    """The paths are those of uploaded files; `camera` may also be a preset's name."""
    if not (color or depth):
        raise PlanewiseError("drop in a photo, a depth file or both, or pick the demo")
    recording = read_frames(color, depth=depth, camera=camera or None, depth_unit=unit or None)
    frame = recording[0]
    if np.prod(frame.shape) > MAX_PIXELS:
        raise PlanewiseError(
            f"the app takes up to {MAX_PIXELS // 10**6} megapixels; use the command"
        )
    return recording.names[0], frame


def find_planes(segmenter: Segmenter, name: str, frame: Frame | None, root: Path) -> Work:
    """Without a frame, the demo's."""
    result = segmenter(frame or demo_frame()[0])
    folder = tempfile.TemporaryDirectory(dir=root)
    files = Path(folder.name, "files")
    archive = Path(folder.name, "planewise.zip")
    result.save(files / name)
    model3d, *_ = result.export(files / name, EXPORTS)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle:
        for path in sorted(files.iterdir()):
            bundle.write(path, path.name)
    return Work(result, folder, model3d.rename(archive.with_name("planes.glb")), archive)


def summary(name: str, result: Segmentation) -> str:
    text = f"{name}: {len(result.planes)} planes."
    if result.camera_height is not None:
        text += f" The camera is {result.camera_height:.2f} m above the floor."
    if result.scale == "estimated":
        text += f" Sizes are estimated. Camera: {result.source.camera}."
    if result.scale == "unknown":
        text += " This does not look like a room, so its sizes are unknown."
    return text


def select(work: Work, x: int, y: int) -> tuple[np.ndarray, str]:
    """The overlay with the plane at that pixel alone, and its size in words."""
    plane = work.result.plane_at(x, y)
    work.selected = plane.id if plane else None
    if plane is None:
        return work.result.overlay(), "There is no plane there."
    long, short = plane.size
    alone = work.result.filter(lambda other: other.id == work.selected)
    if work.result.scale == "unknown":
        return alone.overlay(), f"Plane {plane.id}: its size is unknown."
    text = f"Plane {plane.id} ({plane.kind}): {long:.2f} × {short:.2f} m, {plane.area:.2f} m² seen."
    return alone.overlay(), text


def picked_color(text: str | None) -> np.ndarray:
    """The picker gives #rrggbb or rgba() with fractions. Its text is never taken for a path."""
    if hexadecimal := re.fullmatch(r"#([0-9a-fA-F]{6})", text or ""):
        return np.frombuffer(bytes.fromhex(hexadecimal[1]), np.uint8)
    channels = re.findall(r"\d+(?:\.\d+)?", text or "")[:3]
    if len(channels) < 3 or not str(text).startswith("rgb"):
        raise PlanewiseError("pick a colour, or drop in a texture")
    return np.array(channels, float).round().clip(0, 255).astype(np.uint8)
