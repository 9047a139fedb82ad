"""Choosing a bag's colour and depth topics."""

import re
from typing import Any

from planewise.core.errors import PlanewiseError
from planewise.io.options import ReadOptions
from planewise.io.ros.images import is_depth
from planewise.io.ros.storage import IMAGE, Bag

_IMAGES = (IMAGE, "sensor_msgs/msg/CompressedImage")
_CLOUD = "sensor_msgs/msg/PointCloud2"
_DISPARITY = "stereo_msgs/msg/DisparityImage"
_INFRARED = re.compile(r"(^|[/_])(ir|infra|infrared)([/_\d]|$)|confidence", re.IGNORECASE)
# Not a device's name, which "ai", "cam" or a colour stream's own name follows.
_DEPTH = re.compile(r"depth(?!ai|_?cam|.*/(rgb|color)/)", re.IGNORECASE)


def choose_topics(bag: Bag, options: ReadOptions) -> tuple[str | None, str | None, dict[str, Any]]:
    """The colour's, the depth's, and the first message of every topic that holds an image."""
    images = bag.first_messages(*_IMAGES)
    deep = [topic for topic, first in images.items() if is_depth(first) or _is_named_depth(topic)]
    colors = [topic for topic in images if topic not in deep]
    color = _choose(bag, colors, options.color_topic, "color", images)
    if color and options.ignore_depth:
        return color, None, images
    if options.depth_topic in bag.topics(_CLOUD) or all(map(_INFRARED.search, deep)):
        grids = {t: cloud for t, cloud in bag.first_messages(_CLOUD).items() if cloud.height > 1}
        images |= grids
        deep += grids
    depth = _choose(bag, deep, options.depth_topic, "depth", images)
    if color is None and depth is None:
        raise PlanewiseError(
            f"{bag.path}: has no image topic; record the depth image and its camera_info"
        )
    unread = [*filter(_is_named_depth, bag.topics(*_IMAGES)), *bag.topics(_CLOUD, _DISPARITY)]
    if depth is None and (unread := [topic for topic in unread if topic != color]):
        raise PlanewiseError(
            f"{bag.path}: {unread[0]} gives no depth images; name a topic that does with "
            "--depth-topic, or pass --ignore-depth to use the colour alone"
        )
    return color, depth, images


def _is_named_depth(topic: str) -> bool:
    return bool(_DEPTH.search(topic.rsplit("_to_", 1)[0]))


def _choose(
    bag: Bag, topics: list[str], wanted: str | None, kind: str, images: dict[str, Any]
) -> str | None:
    if wanted is not None and wanted not in images:
        raise PlanewiseError(
            f"{bag.path}: has no image topic {wanted}; use one of {', '.join(images)}"
        )
    likely = [wanted] if wanted else [topic for topic in topics if not _INFRARED.search(topic)]
    if len(likely) > 1:
        raise PlanewiseError(
            f"{bag.path}: has several {kind} topics; pass --{kind}-topic with one of "
            f"{', '.join(likely)}"
        )
    return likely[0] if likely else None
