"""A ROS 2 node that publishes the floor's equation, and a label image whose ids last.

python ros2_node.py --ros-args -r depth:=/camera/depth/image_rect_raw \
    -r camera_info:=/camera/depth/camera_info
"""

import message_filters
import numpy as np
import rclpy
from cv_bridge import CvBridge
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from shape_msgs.msg import Plane

import planewise as pw


def planes_of(segmenter: pw.Segmenter, depth: np.ndarray, info: CameraInfo) -> pw.Segmentation:
    metres = depth / 1000 if depth.dtype == np.uint16 else depth  # REP 118
    camera = pw.Camera.from_matrix(np.reshape(info.p, (3, 4)), info.width, info.height)
    return segmenter(pw.Frame(depth=metres, camera=camera))


class Planes(Node):
    def __init__(self) -> None:
        super().__init__("planewise")
        self.segmenter = pw.Segmenter()
        self.tracker = pw.Tracker()
        self.bridge = CvBridge()
        self.labels = self.create_publisher(Image, "planes/labels", 1)
        self.floor = self.create_publisher(Plane, "planes/floor", 1)
        inputs = [
            message_filters.Subscriber(self, kind, topic, qos_profile=qos_profile_sensor_data)
            for kind, topic in ((Image, "depth"), (CameraInfo, "camera_info"))
        ]
        self.pairs = message_filters.TimeSynchronizer(inputs, 5)
        self.pairs.registerCallback(self.on_depth)

    def on_depth(self, depth: Image, info: CameraInfo) -> None:
        result = self.tracker(planes_of(self.segmenter, self.bridge.imgmsg_to_cv2(depth), info))
        labels = result.labels.astype(np.uint16)
        self.labels.publish(self.bridge.cv2_to_imgmsg(labels, header=depth.header))
        # Plane has no header. It is in the depth's optical frame: x right, y down, z forward.
        if result.floor is not None:
            self.floor.publish(Plane(coef=[*result.floor.normal, result.floor.offset]))


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(Planes())
