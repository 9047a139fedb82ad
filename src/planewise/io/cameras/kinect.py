"""The factory calibration of an Azure Kinect, which its recordings carry as calibration.json."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from planewise.io.cameras.calibration import Calibration, from_numbers
from planewise.io.units import Unit

# For each sensor, its size and its modes' left, top, width and height. Other modes are scaled.
_SENSORS = {
    "CALIBRATION_CameraPurposeDepth": (
        (1024, 1024),
        {"depth-narrow": (192, 180, 640, 576), "depth-wide": (0, 0, 1024, 1024)},
    ),
    "CALIBRATION_CameraPurposePhotoVideo": (
        (4096, 3072),
        {"color-16x9": (0, 384, 4096, 2304), "color-4x3": (0, 0, 4096, 3072)},
    ),
}
UNIT = Unit(0.001, "the Azure Kinect's format", integers_only=True)


def kinect_cameras(document: Mapping[str, Any]) -> list[Calibration]:
    """One for each shape of image."""
    cameras = []
    for sensor in document["CalibrationInformation"]["Cameras"]:
        (width, height), modes = _SENSORS[sensor["Purpose"]]
        if sensor["SensorWidth"] * height != sensor["SensorHeight"] * width:
            continue  # early devices calibrated only a part of the colour sensor
        # Shares of the sensor's sides, counted from the corner of its first pixel.
        cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = map(
            float, sensor["Intrinsics"]["ModelParameters"][:14]
        )
        for name, (left, top, *size) in modes.items():
            centre = (cx * width - left - 0.5, cy * height - top - 0.5)
            lens = (k1, k2, p1, p2, k3, k4, k5, k6)
            camera = from_numbers(fx * width, fy * height, *centre, size, lens)
            cameras.append(replace(camera, name=name, unit=UNIT))
    return cameras
