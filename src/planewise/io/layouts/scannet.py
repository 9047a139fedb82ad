"""ScanNet's folders, as its two exporters unpack a .sens file. Other programs write them too."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from planewise.core.errors import PlanewiseError
from planewise.core.files import head_of
from planewise.io.cameras import read_calibrations
from planewise.io.cameras.calibration import Calibration, same_lens
from planewise.io.entries import Entry
from planewise.io.folders import child, listed
from planewise.io.gravity import scannet_down
from planewise.io.layouts.named import entry_of, frame_members
from planewise.io.layouts.numbered import frame_name, image_pairs
from planewise.io.listing import Listing, frame_key, keyed
from planewise.io.options import ReadOptions
from planewise.io.poses import first_pose, read_pose
from planewise.io.units import NAMED_UNITS

_UNIT = replace(NAMED_UNITS["scannet"], origin="the ScanNet layout")
_SAME_LENS = 0.03  # of the focal length; ScanNet's own two cameras differ by 0.01


def scannet_listing(
    layout: str, source: Path, entries: list[Entry], color: Calibration | None
) -> Listing:
    """Add gravity. The colour is left out if its camera, `color`, is not the entries' own."""
    down = scannet_down(first_pose(entry.pose for entry in entries))
    entries = [replace(entry, world_down=down, at_depth_size=True) for entry in entries]
    own = entries[0].camera if entries else None
    if color and isinstance(own, Calibration) and not same_lens(color, own, _SAME_LENS):
        note = f"{source}: its colour is not registered to its depth, so the depth alone is used"
        return Listing(layout, [replace(entry, color=None) for entry in entries], [note])
    return Listing(layout, entries)


def find_scannet(folder: Path, options: ReadOptions) -> Listing:
    """With a folder for each of colour, depth, poses and intrinsics."""

    def intrinsics(kind: str) -> Path | None:
        nested = child(folder / "intrinsic", f"intrinsic_{kind}.txt")
        return nested or child(folder, f"intrinsics_{kind}.txt")

    if intrinsics("depth") is None:
        return Listing("ScanNet", [])
    frames, notes = image_pairs(folder)
    has_depth = any(depth for _, _, depth in frames)
    camera, color_camera = _cameras(intrinsics("color"), intrinsics("depth"), has_depth, options)
    poses = keyed(listed(child(folder, "pose"), [".txt"]), frame_key)
    entries = []
    for key, color, depth in frames:
        pose = partial(read_pose, poses[key]) if key in poses else None
        entries.append(Entry(frame_name(color, depth), color, depth, camera, pose, unit=_UNIT))
    listing = scannet_listing("ScanNet", folder, entries, color_camera)
    return replace(listing, notes=notes + listing.notes)


def find_unpacked_sens(folder: Path, options: ReadOptions) -> Listing:
    """With all the frames' files side by side, as in BundleFusion's scans too."""
    info = child(folder, "_info.txt", "info.txt")
    frames = frame_members(folder) if info else {}
    if info is None or not frames or b"m_calibrationDepthIntrinsic" not in head_of(info):
        return Listing("unpacked .sens", [])
    color, depth = (Path(f"{info}#{kind}") for kind in ("color", "depth"))
    has_depth = any("depth" in members for members in frames.values())
    camera, color_camera = _cameras(color, depth, has_depth, options)
    entries = [
        replace(entry_of(*frame), camera=camera, unit=_UNIT, registered=True)
        for frame in frames.items()
    ]
    return scannet_listing("unpacked .sens", folder, entries, color_camera)


def _cameras(
    color: Path | None, depth: Path | None, has_depth: bool, options: ReadOptions
) -> tuple[Calibration | Path | None, Calibration | None]:
    """The frames' camera and, where that is the depth's, the colour's own."""
    if options.ignore_depth or not has_depth:
        return color, None
    if color and depth and options.camera is None:
        with suppress(PlanewiseError):  # the frames report a bad file, if they need it
            return read_calibrations(depth)[0], read_calibrations(color)[0]
    return depth, None
