"""Sensor models: what each family of depth camera, and a colour camera, makes of a perfect view."""

from dataclasses import dataclass

import cv2
import numpy as np

from planewise.geometry.jit import kernel
from planewise.synth.render import View

Range = tuple[float, float]


@dataclass(frozen=True)
class Sensor:
    """Ranges from which one frame's faults are drawn. Lengths in pixels are for 320×240."""

    share: float  # of rendered frames
    noise: Range  # depth error over depth, at 2 m
    growth: float  # that ratio grows with this power of depth
    grain: Range  # pixels over which the noise is correlated
    steps: float = 0.0  # disparity step, in units of the noise
    warp: Range = (2e-4, 4e-3)  # slow calibration error over depth, at 2 m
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


def sense_depth(
    view: View, sensor: Sensor, rng: np.random.Generator, zoom: float = 1.0
) -> np.ndarray:
    """(H, W) float32 metres. `zoom` is the whole image's size over 320×240."""
    seen = view.depth > 0
    if sensor.noise[1] == 0 or not seen.any():
        return view.depth.copy()
    shape = view.depth.shape
    inverse = 1 / np.where(seen, view.depth, 100)
    typical = float(np.median(inverse[::4, ::4]))
    missing = ~seen | _holes(view, inverse, typical, sensor, rng, zoom)

    blurred = _blur(inverse, rng.uniform(*sensor.blur) * zoom)
    smears = sensor.holes == 0 or rng.random() < 0.25  # leaves pixels flying between surfaces
    inverse = (
        blurred if smears else np.where(abs(blurred - inverse) < 0.01 * inverse, blurred, inverse)
    )
    jitter, grain = sensor.jitter * rng.uniform(0.2, 1) * zoom, rng.uniform(1, 3) * zoom
    rows, columns = np.indices(shape, dtype=np.float32)
    shifted = (
        columns + jitter * _field(shape, grain, rng),
        rows + jitter * _field(shape, grain, rng),
    )
    moved = cv2.remap(inverse, *shifted, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    # Only outlines wobble: a slanted surface keeps its own depth.
    inverse = np.where(abs(moved - inverse) > 0.025 * inverse, moved, inverse)
    missing = (
        cv2.remap(
            missing.view(np.uint8), *shifted, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
        )
        > 0
    )

    level = _log_uniform(sensor.noise, rng)
    error = level * _error_pattern(view, inverse, level, sensor, rng, zoom)
    error += _log_uniform(sensor.warp, rng) * _field(shape, rng.uniform(40, 130) * zoom, rng)
    # Nobody points a short-range camera at a far wall, so the whole frame's error is bounded.
    reach = max(1.0, 0.2 / typical) ** sensor.growth
    steady = rng.uniform(0, 1.2)  # metres: close up, error stops shrinking with range
    inverse = inverse * (
        1 + error * ((1 / inverse + steady) / (2 + steady)) ** sensor.growth / reach
    )
    if sensor.steps:
        step = (
            level * sensor.steps * rng.uniform(0.1, 1) * (0.5 if sensor.growth else typical) / reach
        )
        inverse = np.round(inverse / step) * step
    missing |= inverse < 1 / 40
    inverse = np.where(missing, 0, inverse).astype(np.float32)

    filled = rng.random() < sensor.filled
    if filled:
        inverse = _inpaint(inverse)
    depth = np.divide(1, inverse, out=np.zeros(shape, np.float32), where=inverse > 0)
    unit = rng.choice([1e-3, 1e-4]) if typical < 1.5 else 1e-4
    if filled and rng.random() < 0.5:  # passed through 8 bits
        unit = rng.uniform(0.002, 0.006) / typical
    depth = (np.round(depth / unit) * unit).astype(np.float32)
    if zoom <= 1 and rng.random() < 0.6:  # as if binned from a finer image
        smooth = cv2.GaussianBlur(depth, (3, 3), rng.uniform(0.4, 0.7))
        depth = np.where(abs(smooth - depth) < 0.008 * depth, smooth, depth)
    return depth


def sense_color(color: np.ndarray, rng: np.random.Generator, zoom: float = 1.0) -> np.ndarray:
    """Misregister, blur, expose and add noise to an (H, W, 3) uint8 image."""
    height, width = color.shape[:2]
    shift = np.column_stack([np.eye(2), rng.normal(0, rng.choice([0.3, 0.8, 2]) * zoom, 2)])
    image = cv2.warpAffine(color, shift, (width, height), borderMode=cv2.BORDER_REPLICATE)
    image = _blur(image, _log_uniform((0.35, 1.3), rng) * zoom).astype(np.float32)
    if rng.random() < 0.15:
        image = cv2.blur(image, (int(rng.integers(1, 4) * zoom) * 2 + 1, 1))
    exposure = rng.uniform(0.15, 0.6) if rng.random() < 0.1 else rng.uniform(0.75, 1.4)
    gain = (exposure * rng.uniform(0.9, 1.1, 3)).astype(np.float32)
    noise = _log_uniform((0.5, 5), rng) * _field((height, width), 1, rng)
    return np.clip(image * gain + noise[..., None], 0, 255).astype(np.uint8)


def _error_pattern(
    view: View,
    inverse: np.ndarray,
    level: float,
    sensor: Sensor,
    rng: np.random.Generator,
    zoom: float,
) -> np.ndarray:
    """(H, W) error of about unit size."""
    shape, grain = inverse.shape, _log_uniform(sensor.grain, rng) * zoom
    error = _field(shape, grain, rng) + rng.uniform(0, 0.8) * _field(
        shape, grain * rng.uniform(2, 6), rng
    )
    if sensor.steps and rng.random() < 0.5:  # column bands of the correlator
        error += rng.uniform(0, 1) * _field((1, shape[1]), grain * rng.uniform(0.7, 2), rng)
    if rng.random() < sensor.ripple:  # sub-pixel matching favours whole disparities
        period = 0.5 * level * rng.uniform(12, 40)
        error += rng.uniform(0.5, 2.5) * np.sin(
            inverse * np.float32(2 * np.pi / period) + 0.3 * error
        )
    if rng.random() < sensor.ripple:  # streaks of the projected pattern
        streaks = _field((shape[0] // 2, shape[1] // 8), grain / 2, rng)
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1) * [[1 / 8], [1 / 2]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        streaks = cv2.warpAffine(
            streaks, turn, shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT
        )
        error += rng.uniform(0.5, 1.5) * streaks
    if rng.random() < 0.35:  # print and texture bias a reading
        grey = cv2.cvtColor(view.color, cv2.COLOR_RGB2GRAY).astype(np.float32)
        error += rng.uniform(-2, 2) * np.clip((grey - _blur(grey, 3 * zoom)) / 20, -1, 1)
    if sensor.mesh or rng.random() < 0.3:  # dark and oblique surfaces return less light
        gains = np.exp(rng.normal(0, 0.55, view.solids.max() + 2)).astype(np.float32)
        error *= gains[view.solids] * 0.7 / np.sqrt(np.maximum(view.facing, 0.15))
    if sensor.holes and rng.random() < 0.25:  # false matches, mostly on oblique surfaces
        wrong = _field(shape, 1.5 * zoom, rng) > 2 + 3 * view.facing
        error += wrong * rng.uniform(5, 25) * _field(shape, 2 * zoom, rng)
    return error


def _holes(
    view: View,
    inverse: np.ndarray,
    typical: float,
    sensor: Sensor,
    rng: np.random.Generator,
    zoom: float,
) -> np.ndarray:
    shape = inverse.shape
    missing = np.zeros(shape, bool)
    if sensor.holes == 0:
        return missing
    baseline = rng.uniform(0.15, 1) * min(sensor.shadow / typical, 0.3)
    side = np.s_[:, :: rng.choice([-1, 1])]
    missing[side] = _shadowed(
        np.ascontiguousarray(inverse[side]) * np.float32(baseline * view.camera.fx)
    )
    ragged = _field(shape, rng.uniform(1, 5) * zoom, rng)
    if rng.random() < 0.7 * sensor.holes:
        missing |= view.facing < rng.uniform(0.03, 0.22) * (1 + 0.4 * ragged)
    if rng.random() < 0.6 * sensor.holes:
        spread = cv2.morphologyEx(inverse, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        missing |= (spread > 0.06 * inverse) & (ragged > rng.uniform(-1.5, 1))
    if rng.random() < 0.6 * sensor.holes:  # black, shiny and glass things
        lost = rng.random(view.solids.max() + 2) < 0.05
        missing |= lost[view.solids] & (ragged > rng.uniform(-2, 0.5))
    if rng.random() < 0.4 * sensor.holes:
        missing |= _field(shape, 20 * zoom, rng) + 0.5 * ragged > rng.uniform(1.4, 2.6)
    if rng.random() < 0.2 * sensor.holes:  # out of range
        missing |= inverse * (1 + 0.05 * ragged) < typical / rng.uniform(1.5, 3)
    if rng.random() < 0.3 * sensor.holes:  # outside the depth camera's view
        missing[side][:, : int(rng.uniform(2, 20) * zoom)] = True
    if rng.random() < sensor.mesh:
        period, gap = rng.uniform(2.2, 7), rng.uniform(0.08, 0.3)
        for lines in np.indices(shape):
            missing |= (
                (lines + 6 * _field(shape, 40 * zoom, rng)) / period + inverse * 5
            ) % 1 < gap
    return missing


@kernel
def _shadowed(disparity: np.ndarray) -> np.ndarray:
    """Pixels that a projector to the right of the camera cannot light."""
    hidden = np.zeros(disparity.shape, np.bool_)
    for v in range(disparity.shape[0]):
        leftmost = 1e9
        for u in range(disparity.shape[1] - 1, -1, -1):
            hidden[v, u] = u - disparity[v, u] > leftmost + 0.5
            leftmost = min(leftmost, u - disparity[v, u])
    return hidden


def _inpaint(inverse: np.ndarray) -> np.ndarray:
    """Fill zeros from ever coarser averages."""
    known = inverse > 0
    if known.all() or not known.any() or min(inverse.shape) < 2:
        return inverse
    weight = cv2.pyrDown(known.astype(np.float32))
    coarse = _inpaint(np.where(weight > 0.02, cv2.pyrDown(inverse) / np.maximum(weight, 0.02), 0))
    return np.where(known, inverse, cv2.resize(coarse, inverse.shape[::-1]))


def _field(shape: tuple[int, ...], grain: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of about unit variance, correlated over `grain` pixels."""
    if grain <= 1:
        return rng.standard_normal(shape, dtype=np.float32)
    coarse = rng.standard_normal([int(side / grain) + 2 for side in shape], dtype=np.float32)
    field = cv2.resize(coarse, None, fx=grain, fy=grain, interpolation=cv2.INTER_CUBIC)
    return field[: shape[0], : shape[1]] * 1.15


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma > 0.25 else image


def _log_uniform(bounds: Range, rng: np.random.Generator) -> float:
    return float(bounds[0] * (bounds[1] / bounds[0]) ** rng.random())
