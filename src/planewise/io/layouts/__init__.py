"""Folders and recordings. Each reader takes a path and the options, and returns a `Listing`."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.core.files import split_selector
from planewise.io.folders import visible
from planewise.io.layouts import loose, unread
from planewise.io.listing import BAGS, VIDEOS, Listing
from planewise.io.options import ReadOptions

# Readers are named by module and function, and imported when they are first needed.
_RECORDINGS = {
    **dict.fromkeys(BAGS, "bags.open_bag"),
    **dict.fromkeys(VIDEOS, "video.open_video"),
    ".sens": "sens.open_sens",
    ".r3d": "record3d.open_record3d",
    ".mat": "research.open_nyu",
}
# The first that finds frames wins, so the distinctive layouts stand first.
_FOLDERS = (
    "scannet.find_unpacked_sens",
    "named.find_frame_folder",
    "tum.find_tum",
    "scannet.find_scannet",
    "numbered.find_replica",
    "arkit.find_stray",
    "arkit.find_arkitscenes",
    "record3d.find_record3d_folder",
    "nerfstudio.find_nerfstudio",
    "research.find_2d3ds",
    "research.find_sun_rgbd",
    "numbered.find_redwood",
    "bags.find_bag_folder",
)
_MOST_LEVELS = 6  # SUN RGB-D's frames lie this deep


def is_sequence(path: Path) -> bool:
    return path.is_dir() or split_selector(path)[0].suffix.lower() in _RECORDINGS


def list_entries(path: Path, options: ReadOptions) -> Listing:
    """The frames of a recording or a folder or, failing that, of the folders inside it."""
    if not path.is_dir():
        return _read(_RECORDINGS[split_selector(path)[0].suffix.lower()], path, options)
    found = list(_search(path, options, _MOST_LEVELS))
    scenes = [folder for folder, _ in found]
    inner = () if path in scenes else filter(Path.is_dir, visible(path, "*/"))
    notes = unread.unread_scenes(inner, scenes)
    if len(found) <= 1:
        folder, listing = found[0] if found else (path, loose.find_loose(path, options))
        notes += unread.unread_poses(folder, listing) if listing.entries else []
        return replace(listing, notes=listing.notes + notes)
    layouts = sorted({listing.layout for _, listing in found})
    if len(layouts) > 1:
        raise PlanewiseError(
            f"{path}: holds several layouts ({'; '.join(layouts)}); give one's folder"
        )
    entries = [
        replace(entry, name="_".join([*folder.relative_to(path).parts, entry.name]))
        for folder, listing in found
        for entry in listing.entries
    ]
    notes += [note for _, listing in found for note in listing.notes]
    return Listing(layouts[0], entries, notes)


def _read(reader: str, path: Path, options: ReadOptions) -> Listing:
    module, function = reader.split(".")
    return getattr(import_module(f"{__name__}.{module}"), function)(path, options)


def _search(folder: Path, options: ReadOptions, levels: int) -> Iterator[tuple[Path, Listing]]:
    for find in _FOLDERS:
        if (listing := _read(find, folder, options)).entries:
            yield folder, listing
            return
    # Photos in the folder itself are what the user means, whatever lies below them.
    if levels and not (levels == _MOST_LEVELS and loose.photos_in(folder)):
        for inner in visible(folder, "*/"):
            if inner.is_dir():
                yield from _search(inner, options, levels - 1)
