"""The public `Frame`: checked arrays that can also be read from files."""

from pathlib import Path
from typing import Self

from planewise.core.camera import Camera
from planewise.core.frame import FrameData
from planewise.io.entries import Assembler, Entry, ReadOptions
from planewise.io.files import AnyPath, naming


class Frame(FrameData):
    """One view: `color` (H, W, 3) RGB uint8, `depth` (h, w) in float metres, and its `camera`.

    Colour or depth may be left out. NaN, infinity, 0 and 65535 in the depth mean missing. Images
    may also be PyTorch's, Pillow's or Open3D's. `color_order="bgr"` takes OpenCV's.
    """

    @classmethod
    def read(
        cls,
        color: AnyPath | None = None,
        *,
        depth: AnyPath | None = None,
        camera: Camera | AnyPath | None = None,
        depth_unit: str | float | None = None,
        depth_kind: str | None = None,
        baseline: float | None = None,
        disparity_offset: float = 0.0,
    ) -> Self:
        """Read a frame. `camera` is a `Camera`, a file or a preset's name.

        `depth_unit` is "mm", "m", a preset or metres per step, and overrides what the files say.
        `depth_kind` is "z", "ray" for ray length, or "disparity" with its `baseline` in metres.
        """
        options = ReadOptions(camera, depth_unit, depth_kind, baseline, disparity_offset)
        color, depth = (None if path is None else Path(path) for path in (color, depth))
        return cls.of_entry(Entry("", color, depth), Assembler(options))

    @classmethod
    def of_entry(cls, entry: Entry, assemble: Assembler) -> Self:
        parts = assemble(entry)
        with naming(*parts["source"].files):
            return cls(**parts)
