"""Folders of photos alone, or of depth files alone."""

from contextlib import suppress
from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.io.depth import ONLY_DEPTH, READERS
from planewise.io.entries import Entry
from planewise.io.folders import child, listed
from planewise.io.images import PHOTOS, image_mode, is_deep_grey
from planewise.io.listing import Listing, camera_file
from planewise.io.options import ReadOptions
from planewise.io.seals import is_marked
from planewise.io.texts import map_array

_LEAST_SIDE = 20  # pixels
_WITH_CAMERA = (".pcd", ".raw")  # a frame each, which needs no other image


def photos_in(folder: Path) -> list[Path]:
    return [path for path in listed(folder, PHOTOS) if not is_marked(path)]


def find_loose(folder: Path, options: ReadOptions) -> Listing:
    """Depth files, if pictures are at most their previews. Otherwise the photos."""
    photos = photos_in(folder)
    depths = [path for path in listed(folder, READERS.keys() - {".mat"}) if not is_marked(path)]
    whole = [path for path in depths if path.suffix.lower() in _WITH_CAMERA]
    if whole and 2 * len(whole) >= len(photos):
        depths = whole
    elif {*photos} - {*depths} or not all(map(holds_depth, depths[:: len(depths) // 10 + 1])):
        depths = []
    if depths and not (photos and options.ignore_depth):
        camera = None if whole else camera_file(folder)
        entries = [Entry(name, None, path, camera) for name, path in _named(depths)]
        return Listing("depth files", entries)
    camera = child(folder, "camera.json")
    return Listing("photos", [Entry(name, path, None, camera) for name, path in _named(photos)])


def _named(paths: list[Path]) -> list[tuple[str, Path]]:
    is_unique = len({path.stem for path in paths}) == len(paths)
    return [(path.stem if is_unique else path.name, path) for path in paths]


def holds_depth(path: Path) -> bool:
    ending = path.suffix.lower()
    if ending == ".npy":  # which may as well hold a matrix or an embedding
        with suppress(PlanewiseError):
            return sum(side >= _LEAST_SIDE for side in map_array(path).shape) == 2
    return ending in ONLY_DEPTH or (ending in READERS and is_deep_grey(image_mode(path)))
