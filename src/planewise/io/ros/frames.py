"""A bag's frames: its images paired by their stamps, each with its camera, unit and pose."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.io.cameras.calibration import Calibration
from planewise.io.cursor import Cursor
from planewise.io.depth.stored import StoredDepth
from planewise.io.entries import Entry
from planewise.io.listing import Listing, nearest_pairs, partnered
from planewise.io.options import ReadOptions
from planewise.io.ros import cameras
from planewise.io.ros.images import color_of, depth_of, is_cloud
from planewise.io.ros.scanning import Message
from planewise.io.ros.storage import TRANSFORMS, Bag, stamp_of
from planewise.io.ros.topics import choose_topics
from planewise.io.ros.transforms import TransformTree
from planewise.io.units import Unit

_KEPT_MESSAGES = 8
_NEAR_MESSAGES = 30  # over which reading on is quicker than seeking
_SAME_MOMENT = 0.001  # seconds
_STAMP_END = 12  # bytes into a message


class _Image(NamedTuple):
    number: int  # among the images of both topics
    stamp: float  # seconds
    unit: Unit | None


def bag_frames(path: Path, options: ReadOptions) -> Listing:
    bag = Bag(path)
    color, depth, firsts = choose_topics(bag, options)
    infos = {
        topic: cameras.camera_topic(bag, topic, firsts)
        for topic in (color, depth)
        if topic and options.camera is None and not is_cloud(firsts[topic])
    }
    notes = []
    if color and depth and (cause := _unusable_color(bag, color, depth, firsts, infos)):
        notes.append(f"{path}: {color} {cause}, so the depth alone is used")
        color = None
    topics = [topic for topic in (color, depth) if topic]
    lens = next((topic for topic in reversed(topics) if infos.get(topic)), topics[-1])
    contents = _Contents(bag, topics, infos.get(lens), lens)
    colors, depths = (contents.images.get(topic or "", []) for topic in (color, depth))
    pairs = nearest_pairs([each.stamp for each in colors], [each.stamp for each in depths])
    frames, unpaired = partnered(path, colors, depths, pairs)
    pose_at = contents.transforms.poses_of(cameras.frame_of(firsts[topics[-1]]))
    name = path.resolve().stem.removesuffix(".bag")
    entries = []
    for number, (first, second) in enumerate(frames):
        stamps = [image.stamp for image in (first, second) if image]
        entries.append(
            Entry(
                f"{name}_{number:06d}",
                partial(contents.color, first) if first else None,
                partial(contents.depth, second) if second else None,
                contents.camera_at(stamps[-1]),
                partial(pose_at, stamps[-1]) if pose_at else None,
                stamps[0],
                container=path,
            )
        )
    if bag.is_cut_short:
        notes.append(f"{path}: was cut short, after {len(entries)} whole frames")
    return Listing(f"ROS bag ({', '.join(topics)})", entries, notes + unpaired)


def _unusable_color(
    bag: Bag, color: str, depth: str, firsts: dict[str, Any], infos: dict[str, str | None]
) -> str | None:
    lenses: dict[str, Calibration] = {}
    for topic, info in infos.items():
        with suppress(PlanewiseError):  # the one that is needed is reported later
            if info and (first := next(bag.messages([info]), None)):
                lenses[topic] = cameras.calibration_of(bag, bag.decode(first), info, topic)
    parts = (firsts[color], firsts[depth], lenses.get(color), lenses.get(depth))
    if cameras.is_realsense(depth) or not cameras.is_registered(*parts):
        return f"is not registered to {depth}"
    try:
        with bag.guarded():
            color_of(firsts[color], bag.path)
    except PlanewiseError:
        return "cannot be decoded"
    return None


class _Contents:
    """What one pass over the bag finds. The images themselves are read when they are asked for."""

    def __init__(self, bag: Bag, topics: list[str], info: str | None, lens: str) -> None:
        """`info` is the topic that describes the camera of the topic `lens`."""
        self.images: dict[str, list[_Image]] = {topic: [] for topic in topics}
        self.transforms = TransformTree()
        self._bag = bag
        self._logged: list[int] = []
        self._cameras: list[Calibration] = []
        self._camera_stamps: list[float] = []
        unit_topic = cameras.unit_topic(bag, topics[-1])
        # Both passes ask for the same topics, so that messages of one time keep their order.
        self._topics = {*topics, *filter(None, (info, unit_topic)), *bag.topics(TRANSFORMS)}
        with bag.guarded():
            self._read_through(info, lens, unit_topic)
        far = _NEAR_MESSAGES if bag.is_indexed else np.inf
        self._messages = Cursor(bag.path, self._images_from, _KEPT_MESSAGES, far)

    def camera_at(self, stamp: float) -> Calibration | None:
        """The latest that was stated, since a lens may be zoomed or refocused."""
        latest = bisect_right(self._camera_stamps, stamp + _SAME_MOMENT) - 1
        return self._cameras[max(latest, 0)] if self._cameras else None

    def color(self, image: _Image) -> np.ndarray:
        with self._bag.guarded():
            return color_of(self._bag.decode(self._messages(image.number)), self._bag.path)

    def depth(self, image: _Image) -> StoredDepth:
        with self._bag.guarded():
            message = self._messages(image.number)
            stored = depth_of(self._bag.decode(message), self._bag.path)
        return replace(stored, unit=image.unit) if cameras.is_realsense(message.topic) else stored

    def _read_through(self, info: str | None, lens: str, unit_topic: str | None) -> None:
        bag = self._bag
        unit = None
        if unit_topic and (first := next(bag.messages([unit_topic]), None)):
            unit = cameras.unit_of(bag, bag.decode(first), unit_topic)
        stated = None
        failure = None
        for message in bag.messages(self._topics):
            if message.topic in self.images:
                image = _Image(len(self._logged), stamp_of(message), unit)
                self.images[message.topic].append(image)
                self._logged.append(message.logged)
            elif message.topic == unit_topic:
                unit = cameras.unit_of(bag, bag.decode(message), unit_topic)
            elif message.topic != info:
                self.transforms.add(bag.decode(message))
            elif message.data[_STAMP_END:] != stated:
                stated = message.data[_STAMP_END:]
                try:
                    camera = cameras.calibration_of(bag, bag.decode(message), info, lens)
                except PlanewiseError as error:  # a driver may send zeros while it starts
                    failure = error
                else:
                    self._cameras.append(camera)
                    self._camera_stamps.append(stamp_of(message))
        if failure and not self._cameras:
            raise failure

    def _images_from(self, number: int) -> Iterator[tuple[int, Message]]:
        start = self._logged[number] if self._bag.is_indexed else None
        messages = self._bag.messages(self._topics, start)
        first = 0 if start is None else bisect_left(self._logged, start)
        return enumerate((each for each in messages if each.topic in self.images), first)
