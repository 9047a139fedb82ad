"""What a depth camera and a colour camera make of a perfect view."""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.synth.dropouts import find_holes, inpaint
from planewise.synth.fields import blur, jumps, log_uniform, noise_field, wobbled
from planewise.synth.render import Rendering
from planewise.synth.sensors import Range, Sensor

_RANGE = 40  # metres
_BOW = 0.014  # the highest crest of a face, over its size; that is 0.005 in root mean square
_BOW_PHASE = 4.5  # radians of a wave that typically lie across a face
_MOST_BOW = 0.004  # metres
_ROUNDING_ERROR = 12**-0.5  # root mean square, in steps
_NOISE_WINDOW = 21  # pixels
_LEAST_RAW_DISPARITY = 25  # coarser terraces are smoothed before a model sees them


class Reading(NamedTuple):
    depth: np.ndarray  # (H, W) float32 metres; 0 is missing
    noise: np.ndarray  # (H, W) float32 local error over depth, without the slow warp
    blur: float  # pixels


def sense_depth(
    view: Rendering, sensor: Sensor, rng: np.random.Generator, zoom: float = 1.0
) -> np.ndarray:
    """(H, W) float32 metres. `zoom` is the whole image's size over 320×240."""
    return take_reading(view, sensor, rng, zoom).depth


def take_reading(
    view: Rendering, sensor: Sensor, rng: np.random.Generator, zoom: float = 1.0
) -> Reading:
    """What `sense_depth` gives, and how good it is."""
    seen = view.depth > 0
    if sensor.noise[1] == 0 or not seen.any():
        return Reading(view.depth.copy(), np.zeros_like(view.depth), 0.0)
    inverse = 1 / np.where(seen, view.depth, 100)
    typical = float(np.median(inverse[::4, ::4]))
    missing = ~seen | find_holes(view, inverse, typical, sensor, rng, zoom)
    softness = rng.uniform(*sensor.blur) * zoom
    inverse = _bow_faces(view, inverse, rng)
    inverse, missing = _spoil_outlines(inverse, missing, sensor, softness, rng, zoom)
    inverse, noise = _add_error(view, inverse, typical, sensor, rng, zoom)
    if sensor.disparity:
        inverse, step = _lock_disparity(inverse, typical, sensor.disparity, rng, zoom)
        noise = np.hypot(noise, _ROUNDING_ERROR * step * view.depth)
    if sensor.mesh and rng.random() < 0.5:  # the weakest returns are dropped
        missing |= noise * noise_field(noise.shape, 1.5 * zoom, rng) > rng.uniform(0.005, 0.03)
    inverse = np.where(missing | (inverse < 1 / _RANGE), 0, inverse).astype(np.float32)

    filled = rng.random() < sensor.filled
    if filled:
        inverse = inpaint(inverse)
    depth = np.divide(1, inverse, out=np.zeros_like(inverse), where=inverse > 0)
    unit = rng.choice([1e-3, 1e-4]) if typical < 1.5 else 1e-4
    if filled and rng.random() < 0.5:  # passed through 8 bits
        unit = rng.uniform(0.002, 0.006) / typical
    depth = (np.round(depth / unit) * unit).astype(np.float32)
    if zoom <= 1 and rng.random() < 0.6:  # as if binned from a finer image
        smooth = cv2.GaussianBlur(depth, (3, 3), rng.uniform(0.4, 0.7))
        depth = np.where(abs(smooth - depth) < 0.008 * depth, smooth, depth)
    noise = np.hypot(noise, float(_ROUNDING_ERROR * unit * typical))
    return Reading(depth, noise, softness)


def _bow_faces(view: Rendering, inverse: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """No real face is flat: a carton's bows by a millimetre, which a good scanner sees."""
    if rng.random() < 0.2:
        return inverse
    sides = np.sqrt(np.bincount(view.labels.ravel()) + 1)  # pixels
    count = len(sides)
    waves = rng.normal(0, _BOW_PHASE, (2, count)) / sides  # radians per pixel
    phases = rng.uniform(0, 2 * np.pi, count)
    bows = _BOW * np.sqrt(rng.random(count)) * sides / view.camera.fx  # over the depth
    bows[0] = 0
    across, down = waves.astype(np.float32).take(view.labels, axis=1)
    phase = phases.astype(np.float32).take(view.labels)
    bow = bows.astype(np.float32).take(view.labels)
    rows, columns = np.indices(inverse.shape, np.float32)
    first = across * columns + down * rows + phase
    second = down * columns - across * rows + 3 * phase
    swell = np.sin(first)
    if rng.random() < 0.5:  # cardboard also creases
        swell = 1.5 * abs(swell) - 1
    relief = (swell + np.sin(second)) / 2
    return inverse * (1 + np.minimum(bow, _MOST_BOW * inverse) * relief)


def _spoil_outlines(
    inverse: np.ndarray,
    missing: np.ndarray,
    sensor: Sensor,
    softness: float,
    rng: np.random.Generator,
    zoom: float,
) -> tuple[np.ndarray, np.ndarray]:
    if sensor.growth == 1 and rng.random() < 0.3:  # a matching window fattens the foreground
        inverse = np.where(jumps(inverse), cv2.dilate(inverse, np.ones((3, 3), np.uint8)), inverse)
    blurred = blur(inverse, softness)
    smears = sensor.holes == 0 or rng.random() < 0.25  # leaves pixels flying between surfaces
    inverse = np.where(smears | (abs(blurred - inverse) < 0.01 * inverse), blurred, inverse)

    jitter = sensor.jitter * rng.uniform(0.2, 1) * zoom
    grain = rng.uniform(1, 3) * zoom
    moved, lost = wobbled([inverse, missing.view(np.uint8)], jitter, grain, rng)
    # Only outlines wobble: a slanted surface keeps its own depth.
    return np.where(abs(moved - inverse) > 0.025 * inverse, moved, inverse), lost > 0


def _some_solids(view: Rendering, share: float, rng: np.random.Generator) -> np.ndarray:
    """(H, W) mask of about that share of the solids."""
    return (rng.random(view.solids.max() + 2) < share)[view.solids]


def _contrast(view: Rendering, rng: np.random.Generator, zoom: float) -> np.ndarray:
    """(H, W) from -1 to 1: how much lighter a pixel is than its surroundings."""
    grey = cv2.cvtColor(view.color, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.clip((grey - cv2.blur(grey, (int(rng.uniform(5, 40) * zoom),) * 2)) / 20, -1, 1)


def _add_error(
    view: Rendering,
    inverse: np.ndarray,
    typical: float,
    sensor: Sensor,
    rng: np.random.Generator,
    zoom: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Add noise, warp and disparity steps. `typical` is the median inverse depth.

    Also returns the local size of the error, over the depth.
    """
    level = log_uniform(sensor.noise, rng)
    shape = inverse.shape
    error = level * _error_pattern(view, inverse, level, sensor, rng, zoom)
    window = (round(_NOISE_WINDOW * zoom) + 1,) * 2
    noise = 1.25 * cv2.blur(abs(error), window)  # a normal deviation, from its mean size
    error += log_uniform(sensor.warp, rng) * noise_field(shape, rng.uniform(40, 130) * zoom, rng)
    # Nobody points a short-range camera at a far wall, so the whole frame's error is bounded.
    reach = max(1.0, 0.2 / typical) ** sensor.growth
    steady = rng.uniform(0, 1.2)  # metres: close up, error stops shrinking with range
    with_range = ((1 / inverse + steady) / (2 + steady)) ** sensor.growth
    inverse = inverse * (1 + error * with_range / reach)
    noise *= with_range / reach
    if not sensor.steps:
        return inverse, noise
    step = level * sensor.steps * rng.uniform(0.1, 1) * (0.5 if sensor.growth else typical) / reach
    return np.round(inverse / step) * step, np.hypot(noise, _ROUNDING_ERROR * step * view.depth)


def _lock_disparity(
    inverse: np.ndarray, typical: float, bounds: Range, rng: np.random.Generator, zoom: float
) -> tuple[np.ndarray, float]:
    """Terraces of whole or eighth pixels of disparity, or the waves that are left of them.

    Also returns the height of a terrace, in inverse depth.
    """
    median = log_uniform(bounds, rng)
    whole = typical / median
    disparity = inverse / whole
    kind = rng.choice(["eighths", "drawn to whole", "whole"], p=[0.15, 0.45, 0.4])
    if kind == "eighths":
        return np.round(disparity * 8) * (whole / 8), whole / 8
    if kind == "drawn to whole":
        pull = rng.uniform(0.04, 0.2)  # pixels
        return (disparity - pull * np.sin(2 * np.pi * disparity)) * whole, 2.5 * pull * whole
    mismatch = rng.uniform(0.03, 0.2) * noise_field(inverse.shape, rng.uniform(2, 6) * zoom, rng)
    terraces = np.round(disparity + mismatch)
    if median > _LEAST_RAW_DISPARITY and rng.random() < 0.5:
        return terraces * whole, whole
    smooth = np.clip(blur(terraces, rng.uniform(1.5, 6) * zoom), terraces - 0.5, terraces + 0.5)
    grain = rng.choice([0, rng.uniform(0, 0.12)]) * noise_field(inverse.shape, 1, rng)
    return (smooth + grain.astype(np.float32)) * whole, 0.7 * whole


def _error_pattern(
    view: Rendering,
    inverse: np.ndarray,
    level: float,
    sensor: Sensor,
    rng: np.random.Generator,
    zoom: float,
) -> np.ndarray:
    """(H, W) error of about unit size."""
    shape = inverse.shape
    grain = log_uniform(sensor.grain, rng) * zoom
    error = noise_field(shape, grain, rng)
    error += rng.uniform(0, 0.8) * noise_field(shape, grain * rng.uniform(2, 6), rng)
    if rng.random() < 0.5:  # real surfaces, and a sensor's fixed pattern, undulate
        error += rng.uniform(0.2, 1.1) * noise_field(shape, rng.uniform(10, 40) * zoom, rng)
    if sensor.growth == 1 and rng.random() < 0.4:  # matching is worst beside an outline
        error *= 1 + rng.uniform(1, 4) * blur(jumps(inverse).astype(np.float32), 2 * zoom)
    if sensor.steps and rng.random() < 0.5:  # column bands of the correlator
        error += rng.uniform(0, 1) * noise_field((1, shape[1]), grain * rng.uniform(0.7, 2), rng)
    if rng.random() < sensor.ripple:  # sub-pixel matching favours whole disparities
        period = 0.5 * level * rng.uniform(12, 40)
        error += rng.uniform(0.5, 2.5) * np.sin(
            inverse * np.float32(2 * np.pi / period) + 0.3 * error
        )
    if rng.random() < sensor.ripple:  # streaks of the projected pattern
        streaks = noise_field((shape[0] // 2, shape[1] // 8), grain / 2, rng)
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1) * [[1 / 8], [1 / 2]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        streaks = cv2.warpAffine(
            streaks, turn, shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT
        )
        error += rng.uniform(0.5, 1.5) * streaks
    if rng.random() < 0.45:  # print and texture bias a reading
        bias = rng.uniform(-1, 1) * (2 if sensor.mesh else 1.2)
        error += bias * _contrast(view, rng, zoom)
    if rng.random() < sensor.ripple:  # bare, dim surfaces match badly
        bare = _some_solids(view, 0.3, rng)
        error += bare * rng.uniform(1, 2.5) * noise_field(shape, rng.uniform(4, 12) * zoom, rng)
    if sensor.growth == 1 and rng.random() < 0.5:  # black things come out lumpy
        dark = cv2.cvtColor(view.color, cv2.COLOR_RGB2GRAY) < rng.uniform(20, 45)
        error += dark * rng.uniform(1, 3.5) * noise_field(shape, rng.uniform(3, 10) * zoom, rng)
    if sensor.mesh or rng.random() < 0.3:  # dark and oblique surfaces return less light
        gains = np.exp(rng.normal(0, 0.55, view.solids.max() + 2)).astype(np.float32)
        error *= gains[view.solids] * 0.7 / np.sqrt(np.maximum(view.facing, 0.15))
    if sensor.mesh and rng.random() < 0.5:  # a black carpet, a far corner of the image
        dim = _some_solids(view, 0.3, rng)
        gain = rng.uniform(2, 10) * np.exp(0.5 * noise_field(shape, 60 * zoom, rng))
        error += dim * gain * noise_field(shape, grain / 2, rng)
    if sensor.holes and rng.random() < 0.25:  # false matches, mostly on oblique surfaces
        wrong = noise_field(shape, 1.5 * zoom, rng) > 2 + 3 * view.facing
        error += wrong * rng.uniform(5, 25) * noise_field(shape, 2 * zoom, rng)
    return error


def sense_color(color: np.ndarray, rng: np.random.Generator, zoom: float = 1.0) -> np.ndarray:
    """Misregister, blur, expose and add noise to an (H, W, 3) uint8 image."""
    height, width = color.shape[:2]
    shift = np.column_stack([np.eye(2), rng.normal(0, rng.choice([0.3, 0.8, 2]) * zoom, 2)])
    image = cv2.warpAffine(color, shift, (width, height), borderMode=cv2.BORDER_REPLICATE)
    image = blur(image, log_uniform((0.35, 1.3), rng) * zoom).astype(np.float32)
    if rng.random() < 0.15:
        image = cv2.blur(image, (int(rng.integers(1, 4) * zoom) * 2 + 1, 1))
    if rng.random() < 0.7:  # sheen and uneven light shade flat things too
        sheen = np.exp(
            rng.uniform(0.05, 0.3) * noise_field((height, width), rng.uniform(20, 80) * zoom, rng)
        )
        image = (image + 30) * sheen[..., None] - 30
    exposure = rng.uniform(0.15, 0.6) if rng.random() < 0.1 else rng.uniform(0.75, 1.4)
    gain = (exposure * rng.uniform(0.9, 1.1, 3)).astype(np.float32)
    noise = log_uniform((0.5, 5), rng) * noise_field((height, width), 1, rng)
    image = cv2.transform(image, np.diag(gain)) + cv2.cvtColor(noise, cv2.COLOR_GRAY2RGB)
    image = np.clip(image, 0, 255).astype(np.uint8)
    tone = np.linspace(0, 1, 256) ** log_uniform((0.8, 1.7), rng) * rng.uniform(255, 300)
    return cv2.LUT(image, tone.clip(0, 255).astype(np.uint8))
