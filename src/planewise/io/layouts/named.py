"""Folders whose file names say what they are: our frame folder and 7-Scenes."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.io.depth import ONLY_DEPTH, READERS
from planewise.io.entries import Entry
from planewise.io.folders import natural_order
from planewise.io.images import PHOTOS
from planewise.io.listing import Listing
from planewise.io.options import ReadOptions
from planewise.io.poses import read_pose
from planewise.io.units import NAMED_UNITS

Members = dict[str, Path]  # by the group names of `_MEMBER`
_MEMBER = re.compile(
    rf"(?P<name>[^.].*)\.(?:(?P<color>color)(?:{'|'.join(map(re.escape, PHOTOS))})"
    rf"|(?P<depth>depth)(?:{'|'.join(map(re.escape, READERS))})"
    r"|(?P<planes>planes)\.png|(?P<camera>camera)\.json|(?P<equations>planes)\.json"
    r"|(?P<ignore>ignore)\.png|(?P<masks>masks)\.json|(?P<pose>pose)\.txt"
    r"|(?P<classes>classes)\.png)",
    re.IGNORECASE,
)


def frame_members(folder: Path, only: str | None = None) -> dict[str, Members]:
    """The files of each frame, or of the `only` one, in natural order."""
    found: dict[str, Members] = defaultdict(dict)
    shared = {}
    for path in sorted(folder.iterdir()):
        if path.name.lower() == "camera.json":
            shared["camera"] = path
        elif (member := _MEMBER.fullmatch(path.name)) and only in (None, member["name"]):
            other = found[member["name"]].setdefault(str(member.lastgroup), path)
            if other != path:
                raise PlanewiseError(f"{other}: {path.name} is there too; keep one of them")
    names = [name for name, members in found.items() if {"color", "depth"} & members.keys()]
    return {name: shared | found[name] for name in sorted(names, key=natural_order)}


def entry_of(name: str, members: Members) -> Entry:
    color, depth, camera, pose = map(members.get, ("color", "depth", "camera", "pose"))
    entry = Entry(name, color, depth, camera, partial(read_pose, pose) if pose else None)
    if pose and camera is None and re.fullmatch(r"frame-\d{6}", name):
        unit = replace(NAMED_UNITS["7-scenes"], origin="the 7-Scenes layout")
        return replace(entry, unit=unit, registered=False)
    return entry


def find_frame_folder(folder: Path, options: ReadOptions) -> Listing:
    entries = [entry_of(*frame) for frame in frame_members(folder).items()]
    return Listing("7-Scenes" if entries and entries[0].unit else "frame folder", entries)


def single_frame(color: Path | None, depth: Path | None) -> Entry:
    """One frame from its files. A member of a frame folder brings its camera and depth along."""
    first = color or depth
    if first is None:
        raise PlanewiseError("no input; give a folder, a recording, an image or --depth FILE")
    member = _MEMBER.fullmatch(first.name)
    only_depth = first.suffix.lower().partition("#")[0] in ONLY_DEPTH
    if depth is None and (only_depth or (member and member["depth"])):
        color = None
        depth = first
    name = re.sub(r"\.(color|depth)$", "", first.stem, flags=re.IGNORECASE)
    beside = frame_members(first.parent, name).get(name, {}) if member and first.is_file() else {}
    members = {part: path for part, path in beside.items() if part != "color"}
    given = {part: path for part, path in (("color", color), ("depth", depth)) if path}
    return entry_of(name, members | given)
