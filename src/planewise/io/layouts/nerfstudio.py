"""The folder that a transforms.json describes."""

import os
from dataclasses import replace
from pathlib import Path

from planewise.core.files import is_file, naming, read_json, reading
from planewise.io.cameras import FAULTS, from_file
from planewise.io.cameras.nerfstudio import frame_camera, frame_pose, image_paths
from planewise.io.entries import Entry
from planewise.io.folders import child
from planewise.io.images import PHOTOS
from planewise.io.listing import Listing
from planewise.io.options import ReadOptions


def find_nerfstudio(folder: Path, options: ReadOptions) -> Listing:
    path = child(folder, "transforms.json")
    if path is None:
        return Listing("nerfstudio", [])
    entries = []
    colors = []
    document = read_json(path, "transforms.json")
    with reading(path, "transforms.json with frames", *FAULTS), naming(path):
        shared = {key: value for key, value in document.items() if key != "frames"}
        for frame in document["frames"]:
            stated, depth = image_paths(frame)
            color = folder / stated
            if color.suffix.lower() not in PHOTOS and not is_file(color):
                color = color.with_name(f"{color.name}.png")  # Blender's scenes leave it out
            camera = frame_camera(shared, frame, with_lens=options.camera is None)
            camera = camera and from_file(camera, path)
            colors.append(color)
            depth_file = folder / depth if depth else None
            entries.append(Entry(color.stem, color, depth_file, camera, frame_pose(frame)))
        if len({entry.name for entry in entries}) < len(entries):  # as in a rig's folders
            common = os.path.commonpath([color.parent for color in colors])
            names = ("_".join(color.relative_to(common).with_suffix("").parts) for color in colors)
            entries = [replace(e, name=name) for e, name in zip(entries, names, strict=True)]
    return Listing("nerfstudio", entries)
