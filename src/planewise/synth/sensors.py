"""The families of depth camera, each as ranges of its faults."""

from dataclasses import dataclass

import numpy as np

Range = tuple[float, float]


@dataclass(frozen=True)
class Sensor:
    """Ranges from which one frame's faults are drawn. Lengths in pixels are for 320×240."""

    share: float  # of rendered frames
    noise: Range  # depth error over depth, at 2 m
    growth: float  # that ratio grows with this power of depth
    grain: Range  # pixels over which the noise is correlated
    steps: float = 0.0  # disparity step, in units of the noise
    warp: Range = (2e-4, 5e-3)  # slow calibration error over depth, at 2 m
    jitter: float = 0.0  # largest sideways error, pixels
    blur: Range = (0.0, 0.0)  # pixels
    shadow: float = 0.0  # largest projector baseline, over the median depth
    holes: float = 1.0  # scales the chance of each kind of hole
    ripple: float = 0.0  # chance of each kind of ripple
    mesh: float = 0.0  # chance of the fine holes that reprojection leaves
    filled: float = 0.0  # chance that holes are in-painted


SENSORS = {
    "structured-light": Sensor(
        0.36,
        (8e-4, 3.5e-3),
        1,
        (0.6, 1.8),
        3,
        jitter=1.1,
        blur=(0, 1.1),
        shadow=0.04,
        ripple=0.05,
        filled=0.45,
    ),
    "stereo": Sensor(
        0.18,
        (7e-4, 6e-3),
        1,
        (1.2, 5),
        0.7,
        jitter=1.5,
        blur=(0.4, 1.8),
        shadow=0.05,
        ripple=0.5,
        filled=0.25,
    ),
    "time-of-flight": Sensor(
        0.16,
        (4e-4, 5e-3),
        0.3,
        (0.4, 2),
        jitter=0.5,
        blur=(0, 0.9),
        shadow=0.02,
        mesh=0.4,
        filled=0.1,
    ),
    "phone-lidar": Sensor(0.07, (4e-4, 2e-3), 0.3, (3, 9), jitter=0.8, blur=(0.9, 2.8), holes=0),
    "scanner": Sensor(
        0.15, (6e-5, 7e-4), 0, (0.4, 1.3), 3.5, (2e-5, 4e-4), 0.6, shadow=0.3, holes=0.5
    ),
    "perfect": Sensor(0.08, (0, 0), 0, (1, 1), warp=(0, 0), holes=0),
}


def choose_sensor(rng: np.random.Generator) -> str:
    return str(rng.choice(list(SENSORS), p=[sensor.share for sensor in SENSORS.values()]))
