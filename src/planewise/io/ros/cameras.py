"""Which of a bag's cameras belongs to which images, and the unit that RealSense's SDK states."""

import re
from dataclasses import asdict, replace
from pathlib import PurePosixPath
from typing import Any

from planewise.core.files import naming
from planewise.io.cameras import is_rectified
from planewise.io.cameras.calibration import Calibration, same_lens
from planewise.io.cameras.documents import find_cameras
from planewise.io.cameras.ros import ros_camera
from planewise.io.ros.storage import Bag
from planewise.io.texts import plain_name
from planewise.io.units import Unit, parse_unit

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
_TEXT = "std_msgs/msg/String"
_REALSENSE_SENSOR = re.compile(r"/device_\d+/sensor_\d+/")
_SAME_LENS = 0.01  # of the focal length, within one optical frame
_COPIED_LENS = 1e-4  # as a driver's when it aligns one image to another


def frame_of(message: Any) -> str:
    return message.header.frame_id.lstrip("/")


def camera_topic(bag: Bag, topic: str, images: dict[str, Any]) -> str | None:
    """The topic that describes the camera of `topic`. `images` are each topic's first message."""
    frame = frame_of(images[topic])
    foreign = {frame_of(image) for image in images.values()} - {frame, ""} if frame else set()
    own_namespace = re.sub(r"/compressed\w*$", "", topic).rpartition("/")[0] + "/"
    ranks = {}
    for name, info in bag.first_messages(CAMERA_INFO).items():
        namespace = re.sub(r"(info/)?[^/]*$", "", name)
        nearness = len(namespace) if topic.startswith(namespace) else 0
        shares_frame = bool(frame) and frame_of(info) == frame
        # Some drivers misname the frame, so another one is forgiven right beside the image.
        is_near = namespace == own_namespace if frame and frame_of(info) else nearness
        if (is_near or shares_frame) and frame_of(info) not in foreign:
            ranks[name] = (shares_frame, nearness, _likeness(name, topic))
    texts = [
        name
        for name in bag.topics(_TEXT)
        if name.endswith("/camera_info") and topic.startswith(name.removesuffix("camera_info"))
    ]
    return max(ranks, key=ranks.__getitem__, default=next(iter(texts), None))


def _likeness(first: str, second: str) -> float:
    one, other = (
        {*re.findall(r"[a-z]+|\d+", name.lower().replace("rgb", "color"))}
        for name in (first, second)
    )
    return len(one & other) / (len(one | other) or 1)


def calibration_of(bag: Bag, info: Any, info_topic: str, image_topic: str) -> Calibration:
    """From a CameraInfo, or from the text that RealSense's SDK writes in its place."""
    with bag.guarded(), naming(bag.path):
        if bag.kinds[info_topic] == _TEXT:
            (camera,) = find_cameras(_text_fields(info.data))
        else:
            fields = {plain_name(key): value for key, value in asdict(info).items()}
            camera = ros_camera(fields, is_rectified(image_topic))
    return replace(camera, origin=f"topic {info_topic}")


def _text_fields(text: str) -> dict[str, Any]:
    pairs = (part.partition("=") for part in text.split(";"))
    words = {key: value for key, _, value in pairs}
    numbers = {key: float(words[key]) for key in ("width", "height", "fx", "fy", "ppx", "ppy")}
    coefficients = [float(value) for value in words.get("coeffs", "0").split(",")]
    return numbers | {"model": words.get("model"), "coeffs": coefficients}


def is_registered(
    color: Any, depth: Any, first: Calibration | None, second: Calibration | None
) -> bool:
    """Whether two images show one view, by their frames and their cameras.

    Two cameras side by side may have nearly the same lens, so that alone is not enough.
    """
    shares_frame = frame_of(color) == frame_of(depth) != ""
    if first is None or second is None:
        return shares_frame
    return same_lens(first, second, _SAME_LENS if shares_frame else _COPIED_LENS)


def is_realsense(topic: str) -> bool:
    """Whether its SDK recorded the topic. That stores the sensor's own steps, whatever the encoding
    says, and never aligns its streams."""
    return bool(_REALSENSE_SENSOR.match(topic))


def unit_topic(bag: Bag, depth_topic: str) -> str | None:
    sensor = PurePosixPath(*PurePosixPath(depth_topic).parts[:3])
    names = (f"{sensor}/option/Depth{space}Units/value" for space in "_ ")
    return next((name for name in names if name in bag.kinds), None)


def unit_of(bag: Bag, message: Any, topic: str) -> Unit:
    with bag.guarded(), naming(bag.path):
        metres = f"{float(message.data):.6g}"  # it was stored in single precision
        return replace(parse_unit(metres), origin=f"topic {topic}")
