"""Frame folders: NAME.color.jpg, NAME.depth.png, NAME.planes.png and NAME.camera.json."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.io.files import AnyPath
from planewise.io.frames import Frame

_MEMBER = re.compile(
    r"(?P<name>[^.].*)\.(?:(?P<color>color)\.(?:png|jpe?g)|(?P<depth>depth)\.(?:png|npy)"
    r"|(?P<planes>planes)\.png|(?P<camera>camera)\.json|(?P<equations>planes)\.json"
    r"|(?P<ignore>ignore)\.png|(?P<masks>masks)\.json)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class FrameFiles:
    """The files of one frame, not yet read."""

    name: str
    parts: dict[str, list[Path]] = field(default_factory=dict)  # by `_MEMBER`'s group names

    def file(self, part: str) -> Path | None:
        found = self.parts.get(part, [])
        if len(found) > 1:
            raise PlanewiseError(f"{found[0]}: {found[1].name} is there too; keep one of them")
        return found[0] if found else None

    def without_depth(self) -> "FrameFiles":
        """The photo alone. A frame that has none keeps its depth, for the model to complain."""
        if "color" not in self.parts:
            return self
        return FrameFiles(self.name, {k: paths for k, paths in self.parts.items() if k != "depth"})

    def read(self, camera: AnyPath | None = None, depth_unit: str | float | None = None) -> Frame:
        """`camera` and `depth_unit` override the folder's."""
        return Frame.read(
            self.file("color"),
            depth=self.file("depth"),
            camera=camera or self.file("camera"),
            depth_unit=depth_unit,
        )


def natural_order(name: object) -> str:
    """A sort key that puts frame 2 before frame 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name))


def visible(folder: Path, *patterns: str) -> list[Path]:
    """The files that match, in natural order, without hidden ones."""
    found = (path for pattern in patterns for path in folder.glob(pattern))
    return sorted((path for path in found if not path.name.startswith(".")), key=natural_order)


def find_frames(folder: Path) -> list[FrameFiles]:
    """A folder's frames, paired by name and in natural order."""
    frames = [files for files in _members(folder).values() if {"color", "depth"} & set(files.parts)]
    return sorted(frames, key=lambda files: natural_order(files.name))


def list_frames(folder: AnyPath) -> list[FrameFiles]:
    """The same, where there must be some."""
    folder = Path(folder)
    if not folder.is_dir():
        raise PlanewiseError(f"{folder}: no such folder; check the path")
    if not (frames := find_frames(folder)):
        raise PlanewiseError(
            f"{folder}: holds no frames; name them NAME.depth.png and NAME.color.jpg"
        )
    return frames


def single_frame(color: Path | None, depth: Path | None) -> FrameFiles:
    """One frame from its files. A member of a frame folder brings its camera and depth along."""
    first = color or depth
    if first is None:
        raise PlanewiseError("no input; give a frame folder, a colour image or --depth FILE")
    member = _MEMBER.fullmatch(first.name)
    if member and member["depth"] and depth is None:
        color, depth = None, first
    name = re.sub(r"\.(color|depth)$", "", first.stem, flags=re.IGNORECASE)
    beside = _members(first.parent).get(name) if member and first.is_file() else None
    parts = {
        part: beside.parts[part] for part in ("depth", "camera") if beside and part in beside.parts
    }
    given = {part: [path] for part, path in (("color", color), ("depth", depth)) if path}
    return FrameFiles(name, parts | given)


def _members(folder: Path) -> dict[str, FrameFiles]:
    found: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    shared = []
    for path in sorted(folder.iterdir()):
        if path.name.lower() == "camera.json":
            shared.append(path)
        elif member := _MEMBER.fullmatch(path.name):
            found[member["name"]][str(member.lastgroup)].append(path)
    return {name: FrameFiles(name, {"camera": shared, **parts}) for name, parts in found.items()}
