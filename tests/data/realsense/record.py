"""Record a simulated camera with RealSense's own SDK: python record.py FILE."""

import sys
import time

import numpy as np
import pyrealsense2 as rs

WIDTH = 64
HEIGHT = 48
UNIT = 0.0001  # metres


def add_stream(sensor, kind, form, pixels, focal):
    lens = rs.intrinsics()
    lens.width = WIDTH
    lens.height = HEIGHT
    lens.fx = lens.fy = focal
    lens.ppx = (WIDTH - 1) / 2
    lens.ppy = (HEIGHT - 1) / 2
    lens.model = rs.distortion.brown_conrady
    stream = rs.video_stream()
    stream.type = kind
    stream.uid = int(kind)
    stream.width = WIDTH
    stream.height = HEIGHT
    stream.fps = 30
    stream.bpp = pixels[0, 0].nbytes
    stream.fmt = form
    stream.intrinsics = lens
    return sensor, sensor.add_video_stream(stream), pixels


def send(sensor, profile, pixels, number):
    frame = rs.software_video_frame()
    frame.pixels = pixels
    frame.stride = pixels[0].nbytes
    frame.bpp = pixels[0, 0].nbytes
    frame.timestamp = 1e12 + 33.3 * number
    frame.domain = rs.timestamp_domain.system_time
    frame.frame_number = number
    frame.profile = profile.as_video_stream_profile()
    frame.depth_units = UNIT
    sensor.on_video_frame(frame)


device = rs.software_device()
depth = (6000 + 10 * np.indices((HEIGHT, WIDTH))[0]).astype(np.uint16)
color = np.full((HEIGHT, WIDTH, 3), (200, 100, 0), np.uint8)
streams = [
    add_stream(device.add_sensor("Stereo Module"), rs.stream.depth, rs.format.z16, depth, 52),
    add_stream(device.add_sensor("RGB Camera"), rs.stream.color, rs.format.rgb8, color, 52.2),
]
streams[0][0].add_read_only_option(rs.option.depth_units, UNIT)
recorder = rs.recorder(sys.argv[1], device, True)
for sensor, profile, _ in streams:
    sensor.open(profile)
    sensor.start(lambda frame: None)
for number in (1, 2, 3):
    for stream in streams:
        send(*stream, number)
    time.sleep(0.1)
for sensor, _, _ in streams:
    sensor.stop()
    sensor.close()
del recorder
