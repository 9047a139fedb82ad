"""`planewise inspect`."""

import math

import numpy as np

from planewise.cli import options
from planewise.cli.console import say
from planewise.core.frame import Frame, median_depth
from planewise.io.options import ReadOptions


@options.reads_frames
def inspect(
    source: options.Source = None, depth: options.DepthFile = None, *, reading: ReadOptions
) -> None:
    """Say what planewise finds in a file or folder, and what looks wrong. It runs no model."""
    recording = options.chosen_frames(source, depth, reading)
    entries = recording.entries
    colors = sum(entry.color is not None for entry in entries)
    depths = sum(entry.depth is not None for entry in entries)
    say(f"layout    {recording.layout}")
    say(f"frames    {len(entries)}, of which {colors} have colour and {depths} depth")
    say(f"first     {entries[0].name}")
    for line in _described(recording[0]):
        say(line)
    if not recording.assemble.warned:
        say("Nothing looks suspicious.")


def _described(frame: Frame) -> list[str]:
    lines = []
    camera = frame.camera
    source = frame.source
    if frame.color is not None:
        unused = "" if source.registered else ", not registered to the depth and so not used"
        lines.append(f"colour    {frame.shape[1]}x{frame.shape[0]}{unused}")
    if frame.depth is not None:
        height, width = frame.depth.shape
        median = median_depth(frame.depth)
        share = np.count_nonzero(frame.depth) / frame.depth.size
        distance = f", median distance {median:.2f} m" if median else ""
        lines.append(f"depth     {width}x{height}, {share:.0%} measured{distance}")
        lines.append(f"unit      {source.depth_unit:g} m per step, from {source.depth_unit_origin}")
    if camera is None:
        lines.append("camera    none, so a field of view will be assumed")
    else:
        degrees = 2 * math.degrees(math.atan(camera.width / 2 / camera.fx))
        lines.append(
            f"camera    fx {camera.fx:.1f}, fy {camera.fy:.1f}, cx {camera.cx:.1f}, "
            f"cy {camera.cy:.1f}, {degrees:.0f} degrees wide"
            f"{', with distortion' * bool(camera.distortion)}, from {source.camera}"
        )
    lines.append(f"pose      {'no' if frame.pose is None else 'yes'}")
    return lines
