"""Depth files. Each reader takes the path and the name after a #, if any."""

from importlib import import_module
from pathlib import Path

from planewise.core.files import split_selector
from planewise.io.depth.stored import StoredDepth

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


def read_stored_depth(source: Path) -> StoredDepth:
    path, part = split_selector(source)
    module, function = READERS.get(path.suffix.lower(), READERS[".png"]).split(".")
    return getattr(import_module(f"{__name__}.{module}"), function)(path, part)
