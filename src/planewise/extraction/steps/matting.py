"""The outlines of floor, walls and ceiling at the photo's resolution, by the `matte` network."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from planewise.extraction.steps.guessing import Guess
from planewise.geometry.photo_grid import MATTE_MULTIPLE, SUREST, shaped
from planewise.geometry.resample import resize_color
from planewise.jit import kernel, subkernel, widen

f32 = np.float32

# From `color` (3, H, W) and `guess` (1, H, W) logits to (4, H/2, W/2) coefficients.
MatteNetwork = Callable[..., list[np.ndarray]]

_PASSES = (512 * 384, 1152 * 864)  # pixels of the images that it sees, one after the other
_LEAST_GAIN = 2.0  # in the photo's own pixels, for which another pass is made
_MOST_STRETCH = 4.0
_RULED_OUT = -3.0  # a logit that finer pixels will not overturn
_UNSETTLED = -1
_BELOW_ONE = f32(1 - 1e-6)  # so that rounding takes no place beyond the last cell
_LEAST_HOLE = 6e-5  # of the image; a smaller one is a fleck of a carpet


class Mattes(NamedTuple):
    models: np.ndarray  # (S, 4, h, w) float32: a surface's logit is these times (R, G, B, 1)
    settled: np.ndarray  # (h, w) int8: the surface from 1, 0 for none, or _UNSETTLED


def find_mattes(guesses: list[Guess], color: np.ndarray, network: MatteNetwork) -> Mattes:
    """For the (H, W, 3) uint8 photo."""
    height, width = color.shape[:2]
    passes = [_PASSES[0]]
    if height * width > _LEAST_GAIN * _PASSES[0]:
        passes.append(min(height * width, _PASSES[1]))
    sizes = [shaped(width / height, area, MATTE_MULTIPLE, _MOST_STRETCH) for area in passes]
    finest = resize_color(color, sizes[-1])
    logits = [guess.logits for guess in guesses]
    for size in sizes:
        pixels = resize_color(finest, size).transpose(2, 0, 1).astype(f32, order="C")
        models = [_model(network, pixels, cv2.resize(each, size)) for each in logits]
        logits = [_logits(model, pixels).clip(-SUREST, SUREST) for model in models]
        for model, own, guess in zip(models, logits, guesses, strict=True):
            _overrule(model, own, guess)
    return Mattes(np.array(models), _settled(logits))


def _model(network: MatteNetwork, pixels: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The network's answer. It is spared the half of the image in which the surface cannot be."""
    height, width = guess.shape
    half = MATTE_MULTIPLE * (height // (2 * MATTE_MULTIPLE))
    rows = np.flatnonzero(guess.max(axis=1) > _RULED_OUT)
    top = 0
    bottom = height
    if len(rows) and rows[-1] < half - 2 * MATTE_MULTIPLE:
        bottom = half
    elif len(rows) and rows[0] > height - half + 2 * MATTE_MULTIPLE:
        top = height - half
    model = np.zeros((4, height // 2, width // 2), f32)
    model[3] = -SUREST
    seen = np.ascontiguousarray(pixels[:, top:bottom])
    model[:, top // 2 : bottom // 2] = network(color=seen, guess=guess[None, top:bottom])[0]
    return model


def _overrule(model: np.ndarray, logits: np.ndarray, guess: Guess) -> None:
    """Take back, in the `model` and its `logits`, what the guess does not allow."""
    block = np.ones((2, 2), np.uint8)
    holes, pieces = (
        cv2.dilate(part.view(np.uint8), block)[1::2, 1::2] for part in (logits < 0, logits > 0)
    )
    may_be_hole, may_be_piece, is_barred = (
        cv2.resize(cells * np.uint8(255), holes.shape[::-1]) > 127
        for cells in (guess.holes, guess.pieces, guess.barred)
    )
    for sign, cells in (
        (1, _unfounded(holes, may_be_hole, _LEAST_HOLE * holes.size)),
        (-1, _unfounded(pieces, may_be_piece, 0) | is_barred),
    ):
        model[:, cells] = np.array([0, 0, 0, sign * SUREST])[:, None]
        logits[cells.repeat(2, axis=0).repeat(2, axis=1)] = sign * SUREST


def _unfounded(mask: np.ndarray, grounds: np.ndarray, least: float) -> np.ndarray:
    """The connected pieces of the uint8 mask with no cell in `grounds`, or under `least` cells."""
    count, pieces, boxes, _ = cv2.connectedComponentsWithStats(mask, connectivity=8)
    is_unfounded = np.arange(count) > 0
    is_unfounded[pieces[grounds].astype(int)] = False
    is_unfounded[1:] |= boxes[1:, cv2.CC_STAT_AREA] < least
    return is_unfounded[pieces.astype(int)]


def _logits(model: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    size = pixels.shape[:0:-1]
    logits = cv2.resize(model[3], size)
    for slope, channel in zip(model, pixels, strict=False):
        logits += cv2.resize(slope, size) * channel
    return logits


def _settled(logits: list[np.ndarray]) -> np.ndarray:
    """At half the size of the logits: what holds for each cell and for all that surround it."""
    around = np.ones((6, 6), np.uint8)
    settled = np.zeros(logits[0][1::2, 1::2].shape, np.int8)
    possible = np.zeros_like(settled)
    for surface, own in enumerate(logits, start=1):
        possible += cv2.dilate((own > _RULED_OUT).view(np.uint8), around)[1::2, 1::2] > 0
        settled[cv2.erode((own > 0).view(np.uint8), around)[1::2, 1::2] > 0] = surface
    settled[possible != (settled > 0)] = _UNSETTLED
    return settled


def cut_out(labels: np.ndarray, planes: np.ndarray, mattes: Mattes, color: np.ndarray) -> None:
    """Where a pixel shows a surface, overwrite the (H, W) `labels` from its (S, h, w) `planes`."""
    places = [((np.arange(pixels) + 0.5) / pixels).astype(f32) for pixels in color.shape[:2]]
    places = [np.minimum(each, _BELOW_ONE) for each in places]
    _cut_out(labels, planes, *mattes, color, *places)


@kernel
def _cut_out(
    labels: np.ndarray,
    planes: np.ndarray,
    models: np.ndarray,
    settled: np.ndarray,
    color: np.ndarray,
    ys: np.ndarray,  # (H,) float32 centre of each row, from 0 to 1
    xs: np.ndarray,  # (W,) likewise
) -> None:
    rows, columns = settled.shape
    for v in range(len(ys)):
        y = ys[v] * f32(rows)
        row_settled = settled[int(y)]
        plane_row = int(ys[v] * planes.shape[1])
        for u in range(len(xs)):
            x = xs[u] * f32(columns)
            surface = widen(row_settled[np.uint32(x)])
            if surface == _UNSETTLED:
                surface = _surface_at(models, color[v, u], y - f32(0.5), x - f32(0.5))
            if surface:
                labels[v, u] = planes[surface - 1, plane_row, np.uint32(xs[u] * planes.shape[2])]


@subkernel
def _surface_at(models: np.ndarray, rgb: np.ndarray, y: f32, x: f32) -> int:
    """The likeliest surface from 1, or 0 if all of them together are unlikely."""
    top = min(max(int(y), 0), models.shape[2] - 2)
    left = min(max(int(x), 0), models.shape[3] - 2)
    down = min(max(y - f32(top), f32(0)), f32(1))
    across = min(max(x - f32(left), f32(0)), f32(1))
    best = 0
    highest = f32(0)
    total = f32(0)
    for surface in range(len(models)):
        logit = f32(0)
        for row in range(2):
            for column in range(2):
                model = models[surface, :, top + row, left + column]
                weight = (down if row else f32(1) - down) * (across if column else f32(1) - across)
                own = model[0] * rgb[0] + model[1] * rgb[1] + model[2] * rgb[2] + model[3]
                logit += weight * own
        probability = f32(1) / (f32(1) + np.exp(-max(logit, f32(-20))))
        total += probability
        if probability > highest:
            highest = probability
            best = surface + 1
    return best if total > 0.5 else 0
