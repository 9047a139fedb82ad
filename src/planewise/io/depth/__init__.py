"""Depth files. Each reader takes the path and the name after a #, if any."""

from importlib import import_module
from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.core.files import is_file, split_selector
from planewise.io.depth.stored import StoredDepth
from planewise.io.images import image_mode

# Readers are named by module and function, and imported when they are first needed.
READERS = {
    **dict.fromkeys((".png", ".pgm"), "images.read_image"),
    **dict.fromkeys((".tif", ".tiff"), "images.read_tiff"),
    ".pfm": "images.read_pfm",
    ".exr": "images.read_exr",
    ".npy": "arrays.read_npy",
    **dict.fromkeys((".h5", ".hdf5", ".mat"), "arrays.read_hdf5"),
    ".raw": "arrays.read_raw",
    ".depth": "arrays.read_povray",
    ".pcd": "organised.read_pcd",
    ".ply": "organised.read_ply",
}
ONLY_DEPTH = READERS.keys() - {".png", ".tif", ".tiff"}  # endings that no photo has


def read_stored_depth(source: Path) -> StoredDepth:
    path, part = split_selector(source)
    ending = path.suffix.lower()
    if ending not in READERS and is_file(path) and image_mode(path) is None:
        raise PlanewiseError(
            f"{path}: planewise does not read depth in this format; give one of "
            f"{', '.join(READERS)}"
        )
    module, function = READERS.get(ending, READERS[".png"]).split(".")
    return getattr(import_module(f"{__name__}.{module}"), function)(path, part)
