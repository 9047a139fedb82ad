"""The families of depth camera, each as ranges of its faults."""

from dataclasses import dataclass, replace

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
    disparity: Range | None = None  # whole pixels at the median depth, where they leave their mark


_STEREO = Sensor(
    share=0.13,
    noise=(7e-4, 6e-3),
    growth=1,
    grain=(1.2, 5),
    steps=0.7,
    jitter=1.5,
    blur=(0.4, 1.8),
    shadow=0.05,
    ripple=0.5,
    filled=0.25,
)
SENSORS = {
    "structured-light": Sensor(
        share=0.33,
        noise=(8e-4, 3.5e-3),
        growth=1,
        grain=(0.6, 1.8),
        steps=3,
        jitter=1.1,
        blur=(0, 1.1),
        shadow=0.04,
        ripple=0.05,
        filled=0.4,
    ),
    "stereo": _STEREO,
    "coarse-stereo": replace(_STEREO, share=0.1, steps=0, ripple=0.2, disparity=(8, 60)),
    "time-of-flight": Sensor(
        share=0.15,
        noise=(4e-4, 5e-3),
        growth=0.3,
        grain=(0.4, 2),
        jitter=0.5,
        blur=(0, 0.9),
        shadow=0.02,
        mesh=0.4,
        filled=0.1,
    ),
    "phone-lidar": Sensor(
        share=0.11,
        noise=(2e-4, 2e-3),
        growth=0.3,
        grain=(3, 9),
        jitter=0.8,
        blur=(0.7, 2.6),
        holes=0,
    ),
    "scanner": Sensor(
        share=0.13,
        noise=(4e-5, 7e-4),
        growth=0,
        grain=(0.4, 1.3),
        steps=3.5,
        warp=(2e-5, 4e-4),
        jitter=0.6,
        shadow=0.3,
        holes=0.5,
    ),
    "perfect": Sensor(share=0.05, noise=(0, 0), growth=0, grain=(1, 1), warp=(0, 0), holes=0),
}


def choose_sensor(rng: np.random.Generator) -> str:
    return str(rng.choice(list(SENSORS), p=[sensor.share for sensor in SENSORS.values()]))
