"""Depth, poses and scenes that lie beside a listing's frames, and that it would pass over."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.io.depth import READERS
from planewise.io.entries import Entry
from planewise.io.folders import listed, visible
from planewise.io.images import PHOTOS
from planewise.io.layouts.loose import holds_depth
from planewise.io.listing import VIDEOS, Listing, frame_key, has_poses
from planewise.io.seals import is_marked, is_output

_TEXT = (".txt", ".csv", ".json", ".yaml", ".yml", ".xml", ".md", ".py", ".log")
_LEAST_TEXT_BYTES = 50_000  # of a depth image that is written out as numbers
_PACKED = (".npz", ".bin")
_POSES = re.compile(
    r"(?<![a-z])(poses?|traj|odometry|groundtruth)(?![a-z])|trajectory", re.IGNORECASE
)


def unread_depth(path: Path, entries: Sequence[Entry]) -> list[str]:
    """For frames without depth. A folder is meant whole, but one photo may be meant alone."""
    if not path.is_dir():
        found = _first_depth(_namesakes(path), {frame_key(path)})
        note = f"{found}: looks like the depth of {path.name}, and is not used unless you give it"
        return [note] if found else []
    photos = {entry.color for entry in entries if isinstance(entry.color, Path)}
    folders = sorted({path, *(photo.parent for photo in photos)})
    files = (file for folder in folders for file in visible(folder, "*"))
    # A 16-bit image among the photos is refused when it is read.
    others = (file for file in files if file not in photos or "depth" in file.name.lower())
    if found := _first_depth(others, set(map(frame_key, photos))):
        raise PlanewiseError(
            f"{found}: looks like depth among photos; name each pair NAME.depth.png and "
            "NAME.color.jpg, put them in the folders depth and color, or pass --ignore-depth"
        )
    return []


def _namesakes(photo: Path) -> list[Path]:
    """The files beside it whose names differ only in saying colour or depth."""

    def plain(path: Path) -> str:
        return re.sub(r"[._-]?(colou?r|rgb|depths?)[._-]?", "", path.stem, flags=re.IGNORECASE)

    beside = photo.parent.iterdir() if photo.is_file() else ()
    return sorted(path for path in beside if path != photo and plain(path) == plain(photo))


def _first_depth(paths: Iterable[Path], photo_keys: Collection[int | str]) -> Path | None:
    return next((path for path in paths if _is_depth(path, photo_keys)), None)


def _is_depth(path: Path, photo_keys: Collection[int | str]) -> bool:
    is_named = "depth" in path.name.lower()
    if path.is_dir():
        files = listed(path, [*READERS, *_PACKED])[:1]
        return any(is_named or _is_partner(file, photo_keys) for file in files)
    if not path.is_file() or is_output(path):
        return False
    if path.suffix.lower() in _TEXT:
        return is_named and path.stat().st_size > _LEAST_TEXT_BYTES
    is_named = is_named and path.suffix.lower() in (*READERS, *PHOTOS, *VIDEOS, *_PACKED)
    return (is_named or _is_partner(path, photo_keys)) and not is_marked(path)


def _is_partner(file: Path, photo_keys: Collection[int | str]) -> bool:
    return frame_key(file) in photo_keys and (file.suffix.lower() == ".npz" or holds_depth(file))


def unread_poses(folder: Path, listing: Listing) -> list[str]:
    """Tools disagree on such files' direction and axes, and nothing in them tells."""
    camera = listing.entries[0].camera  # which holds the pose in 2D-3D-S's folder of that name
    unread = [
        path
        for path in folder.iterdir()
        if _POSES.search(path.stem)
        and not path.stem.endswith((".camera", ".masks", ".depth", ".pose"))  # a frame's own files
        and (path.is_dir() or path.suffix.lower() in (*_TEXT, ".npy", ".traj"))
        and not (is_output(path) or (isinstance(camera, Path) and camera.is_relative_to(path)))
    ]
    if not unread or has_poses(listing.entries):
        return []
    if any(note.startswith(str(path)) for path in unread for note in listing.notes):
        return []
    return [
        f"{min(unread)}: is not read; give poses in a form that the manual lists for the layout"
    ]


def unread_scenes(folders: Iterable[Path], scenes: Collection[Path]) -> list[str]:
    """Of the `folders`, those that seem to hold depth and yet hold none of the `scenes`."""
    read = {parent for scene in scenes for parent in (scene, *scene.parents)}
    return [
        f"{folder}: is not read; give it on its own to see how it would be"
        for folder in folders
        if folder not in read and _first_depth(visible(folder, "*"), ())
    ]
