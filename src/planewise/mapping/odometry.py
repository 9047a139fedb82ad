"""The camera's motion between two views, from their planes.

Each pair of planes that could be one surface suggests a start. Point-to-plane ICP refines each
start, and the one that best explains the depth and the brightness wins.
"""

from typing import NamedTuple

import cv2
import numpy as np

from planewise.geometry.surfaces import planar_depth
from planewise.jit import kernel
from planewise.properties.measurements import Measurements
from planewise.results.segmentation import Segmentation

_WIDTH = 96  # cells across a view
_MOST_TURN = np.radians(38)
_MOST_MOVE = 0.4  # between two frames; metres
_STARTING_PLANES = 4
_SPINS = np.radians([0, -16, 16])
_STAY = 0.004  # weight of "the camera has not moved", against a point's
_LEAST_SCORE = 0.08  # below this, the views are taken to show different places


class SmallView(NamedTuple):
    owners: np.ndarray  # (h, w) int32 index of each cell's plane, or -1
    depth: np.ndarray  # (h, w) float32 metres
    grey: np.ndarray  # (h, w) float32 brightness over the mean; all 1 without colour
    lens: tuple[float, float, float, float]  # fx, fy, cx, cy
    planes: np.ndarray  # (N, 4)
    slack: float


def small_view(result: Segmentation, scene: Measurements) -> SmallView:
    camera = result.camera
    frame = result.frame
    scale = _WIDTH / max(camera.shape)
    size = max(2, round(camera.width * scale)), max(2, round(camera.height * scale))
    camera = camera.resize(*size)
    index = np.full(len(scene.by_id), -1, np.int32)
    index[scene.ids] = np.arange(len(scene.ids))

    def shrunk(image: np.ndarray, factor: int = 1) -> np.ndarray:
        return cv2.resize(
            image, [side * factor for side in size], interpolation=cv2.INTER_NEAREST_EXACT
        )

    labels = shrunk(result.labels.astype(np.int32, copy=False))
    grey = np.ones(size[::-1], np.float32)
    measured = frame.depth if frame is not None and result.depth is None else result.depth
    depth = planar_depth(
        labels, scene.by_id, camera, None if measured is None else shrunk(measured)
    )
    if frame is not None and frame.color is not None:
        fine = cv2.cvtColor(shrunk(frame.color, 2), cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(cv2.blur(fine, (3, 3)), size).astype(np.float32) + 10
    lens = (camera.fx, camera.fy, camera.cx, camera.cy)
    return SmallView(index[labels], depth, grey / grey.mean(), lens, scene.equations, scene.slack)


def estimate_motion(before: SmallView, after: SmallView, guess: np.ndarray) -> np.ndarray | None:
    """(4, 4) from the first camera's frame to the second's. None if they do not overlap."""
    starts = [guess, np.eye(4)]
    for first in before.planes[:_STARTING_PLANES]:
        near = (after.planes[:, :3] @ first[:3] > np.cos(_MOST_TURN)) & (
            abs(after.planes[:, 3] - first[3]) < _MOST_MOVE * after.slack
        )
        for second in after.planes[near][:2]:
            starts += [_aligning(first, second, spin) for spin in _SPINS]
    motions = np.array(starts)
    rough = [_align(motion, before, after, 5, 8) for motion in motions]
    best = motions[np.argsort(rough)[-3:]]
    scores = [_align(motion, before, after, 2, 4) for motion in best]
    return best[np.argmax(scores)] if max(scores) > _LEAST_SCORE else None


@kernel
def _rotation(x: float, y: float, z: float) -> np.ndarray:
    """(4, 4) from a rotation vector."""
    angle = np.sqrt(x * x + y * y + z * z) + 1e-12
    motion = np.eye(4)
    axis = (x / angle, y / angle, z / angle)
    sine = np.sin(angle)
    cosine = np.cos(angle)
    for i in range(3):
        for j in range(3):
            motion[i, j] = (1 - cosine) * axis[i] * axis[j] + cosine * (i == j)
    for i in range(3):
        motion[(i + 2) % 3, (i + 1) % 3] += sine * axis[i]
        motion[(i + 1) % 3, (i + 2) % 3] -= sine * axis[i]
    return motion


@kernel
def _after(second: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Their product. Numba's own needs SciPy."""
    product = np.zeros((4, 4))
    for i, j, k in np.ndindex(4, 4, 4):
        product[i, j] += second[i, k] * first[k, j]
    return product


@kernel
def _aligning(first: np.ndarray, second: np.ndarray, spin: float) -> np.ndarray:
    """The least motion that lays one plane on the other, then a `spin` about the normal."""
    a, b, c = first[:3]
    d, e, f = second[:3]
    x = b * f - c * e
    y = c * d - a * f
    z = a * e - b * d
    sine = np.sqrt(x * x + y * y + z * z) + 1e-12
    gain = np.arcsin(min(sine, 1.0)) / sine
    motion = _after(
        _rotation(spin * d, spin * e, spin * f), _rotation(x * gain, y * gain, z * gain)
    )
    motion[:3, 3] = second[:3] * (first[3] - second[3])
    return motion


@kernel
def _solved(system: np.ndarray) -> np.ndarray:
    """Gauss-Jordan on a positive definite (6, 7) system."""
    for i in range(6):
        for j in range(6):
            factor = system[j, i] / system[i, i] if i != j else 0.0
            for k in range(7):
                system[j, k] -= factor * system[i, k]
    return system[:, 6] / np.diag(system[:, :6])


@kernel
def _moved(m: np.ndarray, x: float, y: float, z: float, w: float) -> tuple[float, float, float]:
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3] * w,
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3] * w,
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3] * w,
    )


@kernel
def _align(
    motion: np.ndarray, before: SmallView, after: SmallView, stride: int, rounds: int
) -> float:
    """Refine `motion` in place on every `stride`th cell. Returns how well it fits, at most 1."""
    fx, fy, cx, cy = before.lens
    gx, gy, dx, dy = after.lens
    height, width = after.depth.shape
    system = np.empty((6, 7))
    score = 0.0
    brightness = np.ones(2)  # of what both views see, because the exposure changes
    for left in range(rounds, -1, -1):
        gain = brightness[1] / brightness[0]
        brightness[:] = 1
        gate = after.slack * 0.02 * 1.45**left
        system[:] = 0
        score = 0.0
        count = 1e-9
        shared = 1e-9
        for v in range(stride // 2, before.depth.shape[0], stride):
            for u in range(v // stride % stride, before.depth.shape[1], stride):
                depth = before.depth[v, u]
                own = before.owners[v, u]
                count += depth > 0
                x, y, z = _moved(motion, (u - cx) / fx * depth, (v - cy) / fy * depth, depth, 1.0)
                if depth <= 0 or z < 0.05:
                    continue
                row = int(np.floor(y / z * gy + dy + 0.5))
                column = int(np.floor(x / z * gx + dx + 0.5))
                if not (0 <= row < height and 0 <= column < width) or after.depth[row, column] <= 0:
                    continue
                other = after.owners[row, column]
                reach = gate * (1 + 0.3 * z)
                error = after.depth[row, column] - z
                alike = True
                if own >= 0 and other >= 0:
                    a = after.planes[other, 0]
                    b = after.planes[other, 1]
                    c = after.planes[other, 2]
                    normal = before.planes[own]
                    p, q, r = _moved(motion, normal[0], normal[1], normal[2], 0.0)
                    error = a * x + b * y + c * z + after.planes[other, 3]
                    alike = a * p + b * q + c * r > 0.97 - 0.012 * left
                    if left and alike and abs(error) < reach:
                        terms = (y * c - z * b, z * a - x * c, x * b - y * a, a, b, c, -error)
                        for i in range(6):
                            for k in range(7):
                                system[i, k] += terms[i] * terms[k] / (1 + 0.1 * z * z)
                shared += 1
                if alike and abs(error) < 2 * reach:
                    was = before.grey[v, u]
                    now = after.grey[row, column]
                    brightness[0], brightness[1] = brightness[0] + was, brightness[1] + now
                    score += 1 - min(3 * abs(gain * was - now) / (gain * was + now), 1.0)
                else:  # a surface may be hidden, but it cannot vanish
                    score -= 1.0 if error > 0 else 0.5
        if left:
            for i in range(6):
                system[i, i] += (0.001 if i < 3 else _STAY) * count
            system[3:, 6] -= _STAY * count * motion[:3, 3]  # what no plane pins down does not move
            step = _solved(system)
            change = _rotation(step[0], step[1], step[2])
            change[:3, 3] = step[3:]
            motion[:] = _after(change, motion)
    move = np.sqrt(np.sum(motion[:3, 3] ** 2)) / after.slack
    return score / max(shared, 0.4 * count) + 0.1 * shared / count - 0.3 * max(move - 0.2, 0.0)
