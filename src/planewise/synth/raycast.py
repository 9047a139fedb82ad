"""The ray caster. Everything per pixel is scalar code that allocates nothing."""

import math
from typing import Any

import numpy as np

from planewise.jit import kernel
from planewise.synth.shading import shade
from planewise.synth.solids import BALL, BOX, CONE, MAX_CUTS, Vector

CURVED = -1  # in place of a face number
BEVEL = 0.004  # metres: the start of a rounded edge counts as its face
_FAR = 1e9
_TILE = 16

Hit = tuple[float, int, Vector]  # depth, face, outward direction in the solid's frame
Images = tuple[np.ndarray, ...]  # (H, W) each: what `trace_pixel` returns


@kernel
def _turn_in(solid: Any, x: float, y: float, z: float) -> Vector:
    a = solid.axes
    return (
        a[0, 0] * x + a[1, 0] * y + a[2, 0] * z,
        a[0, 1] * x + a[1, 1] * y + a[2, 1] * z,
        a[0, 2] * x + a[1, 2] * y + a[2, 2] * z,
    )


@kernel
def _along(start: Vector, ray: Vector, t: float) -> Vector:
    return start[0] + t * ray[0], start[1] + t * ray[1], start[2] + t * ray[2]


@kernel
def _side(face: int) -> Vector:
    sign = 2.0 * (face % 2) - 1.0
    return sign * (face // 2 == 0), sign * (face // 2 == 1), sign * (face // 2 == 2)


@kernel
def _hit_cut_box(
    solid: Any, start: Vector, ray: Vector, enter: float, leave: float, face: int
) -> Hit:
    normal = _side(face)
    for cut in range(MAX_CUTS):
        x = solid.cuts[cut, 0]
        y = solid.cuts[cut, 1]
        z = solid.cuts[cut, 2]
        rate = x * ray[0] + y * ray[1] + z * ray[2]
        if rate == 0:
            continue
        t = (solid.cuts[cut, 3] - x * start[0] - y * start[1] - z * start[2]) / rate
        if rate > 0:
            leave = min(leave, t)
        elif t > enter:
            enter = t
            face = 6 + cut
            normal = (x, y, z)
    return enter if enter < leave else _FAR, face, normal


@kernel
def _hit_quadric(
    solid: Any, start: Vector, ray: Vector, enter: float, leave: float, face: int
) -> Hit:
    """An ellipsoid or a capped cone: x² + y² = p + 2qz + rz² in the unit box."""
    hx = solid.half[0]
    hy = solid.half[1]
    hz = solid.half[2]
    middle = (1 + solid.taper) / 2
    slope = (solid.taper - 1) / 2
    p, q, r = (1.0, 0.0, -1.0) if solid.shape == BALL else (middle**2, middle * slope, slope**2)
    x, y, z = _along(start, ray, enter)
    x = x / hx
    y = y / hy
    z = z / hz
    u = ray[0] / hx
    v = ray[1] / hy
    w = ray[2] / hz
    a = u * u + v * v - r * w * w
    b = x * u + y * v - q * w - r * z * w
    c = x * x + y * y - p - 2 * q * z - r * z * z
    if solid.shape == CONE and face >= 4 and c <= 0:
        return enter, face, _side(face)
    t = (-b - math.sqrt(b * b - a * c)) / a if b * b >= a * c and a != 0 else -1.0
    if t < 0 or enter + t > leave:
        return _FAR, CURVED, ray
    return enter + t, CURVED, ((x + t * u) / hx, (y + t * v) / hy, (-q - r * (z + t * w)) / hz)


@kernel
def _soft_distance(solid: Any, point: Vector) -> float:
    """Roughly the signed distance to a rounded box that is bowed and folded."""
    x, y, z = point
    inset = solid.bump + solid.rounding
    y -= solid.bend * ((x / solid.half[0]) ** 2 - 0.5)
    u = abs(x) - solid.half[0] + inset
    w = abs(z) - solid.half[2] + inset
    v = abs(y) - solid.half[1] + inset + abs(solid.bend) / 2
    distance = math.sqrt(max(u, 0.0) ** 2 + max(v, 0.0) ** 2 + max(w, 0.0) ** 2)
    distance += min(max(u, v, w), 0.0) - solid.rounding
    if solid.bump > 0:
        a = x * solid.wave[0]
        b = y * solid.wave[1]
        c = z * solid.wave[2]
        folds = math.sin(a + 0.6 * b + 1.3 * math.sin(c + 0.4 * a)) + math.sin(
            b - 0.45 * a + 0.8 * c + solid.item
        )
        distance += solid.bump * folds / 2
    return distance


@kernel
def _face_beside(solid: Any, eye: Vector, point: Vector) -> int:
    """The face that a point on a rounded edge belongs to: one in view, and within `BEVEL` of it."""
    face = CURVED
    nearest = BEVEL
    x = solid.half[0]
    y = solid.half[1]
    z = solid.half[2]
    if 2 * solid.rounding > x + y + z - max(x, y, z) - 1e-9:
        return CURVED  # a ball or a rod has no flat side
    for axis in range(3):
        below = solid.half[axis] - abs(point[axis])
        if below < nearest and eye[axis] * math.copysign(1, point[axis]) > solid.half[axis]:
            face = 2 * axis + (point[axis] > 0)
            nearest = below
    return face


@kernel
def _hit_soft(solid: Any, start: Vector, ray: Vector, enter: float, leave: float, face: int) -> Hit:
    flat_sided = solid.bump == 0 and solid.bend == 0
    if flat_sided:
        entry = _along(start, ray, enter)
        corners = 0
        for axis in range(3):
            corners += abs(entry[axis]) > solid.half[axis] - solid.rounding
        if corners <= 1:
            return enter, face, _side(face)
    steepest = (
        1 + solid.bump * max(solid.wave[0], solid.wave[1]) * 0.7 + abs(solid.bend) / solid.half[0]
    )
    pace = 1 / (steepest * math.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2))
    t = enter
    for _ in range(60):
        x, y, z = _along(start, ray, t)
        distance = _soft_distance(solid, (x, y, z))
        if distance < 1e-4 * t:
            normal = (
                _soft_distance(solid, (x + 1e-4, y, z)) - distance,
                _soft_distance(solid, (x, y + 1e-4, z)) - distance,
                _soft_distance(solid, (x, y, z + 1e-4)) - distance,
            )
            face = _face_beside(solid, start, (x, y, z)) if flat_sided else CURVED
            return t + distance * pace, face, normal
        t += distance * pace
        if t > leave:
            break
    return _FAR, CURVED, ray


@kernel
def _hit(solid: Any, start: Vector, ray: Vector, nearest: float) -> Hit:
    enter = 0.0
    leave = nearest
    face = -1
    for axis in range(3):
        rate = 1 / (ray[axis] if ray[axis] != 0 else 1e-12)
        middle = -start[axis] * rate
        reach = solid.half[axis] * abs(rate)
        if middle - reach > enter:
            enter = middle - reach
            face = 2 * axis + (rate < 0)
        leave = min(leave, middle + reach)
    if face < 0 or enter >= leave:  # a solid around the eye is not drawn
        return _FAR, CURVED, ray
    if solid.shape == BOX:
        return _hit_cut_box(solid, start, ray, enter, leave, face)
    if solid.shape == CONE or solid.shape == BALL:
        return _hit_quadric(solid, start, ray, enter, leave, face)
    return _hit_soft(solid, start, ray, enter, leave, face)


@kernel
def trace_pixel(
    solids: np.ndarray,
    candidates: np.ndarray,
    lights: np.ndarray,
    ambient: float,
    x: float,
    y: float,
) -> tuple[float, int, int, float, Vector]:
    """Follow the ray (x, y, 1): depth, solid (-1 for none), face, cosine of incidence, colour."""
    depth = _FAR
    found = -1
    face = CURVED
    normal = (0.0, 0.0, 1.0)
    point = (0.0, 0.0, 1.0)
    for index in candidates:
        solid = solids[index]
        start = _turn_in(solid, -solid.centre[0], -solid.centre[1], -solid.centre[2])
        ray = _turn_in(solid, x, y, 1.0)
        t, hit_face, hit_normal = _hit(solid, start, ray, depth)
        if t < depth:
            depth = t
            found = index
            face = hit_face
            normal = hit_normal
            point = _along(start, ray, t)
    if found < 0:
        return 0.0, -1, CURVED, 0.0, (0.9, 0.95, 1.0)
    a = solids[found].axes
    u, v, w = _along(
        (0.0, 0.0, 0.0),
        normal,
        1 / math.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2 + 1e-30),
    )
    normal = (
        a[0, 0] * u + a[0, 1] * v + a[0, 2] * w,
        a[1, 0] * u + a[1, 1] * v + a[1, 2] * w,
        a[2, 0] * u + a[2, 1] * v + a[2, 2] * w,
    )
    facing = abs(normal[0] * x + normal[1] * y + normal[2]) / math.sqrt(x * x + y * y + 1)
    color = shade(solids[found], point, (x * depth, y * depth, depth), normal, lights, ambient)
    return depth, found, face, facing, color


@kernel
def _reaches(solid: Any, x: float, y: float, z: float) -> bool:
    """Whether the solid's box reaches into the half of space that (x, y, z) points to."""
    u, v, w = _turn_in(solid, x, y, z)
    extent = abs(u) * solid.half[0] + abs(v) * solid.half[1] + abs(w) * solid.half[2]
    return x * solid.centre[0] + y * solid.centre[1] + z * solid.centre[2] + extent >= 0


@kernel
def draw_pixel(
    solids: np.ndarray,
    candidates: np.ndarray,
    lights: np.ndarray,
    ambient: float,
    ray_x: np.ndarray,
    ray_y: np.ndarray,
    images: Images,
    v: int,
    u: int,
) -> None:
    """All the work for one pixel, on a CPU and on a GPU alike."""
    depth, solid, face, facing, color = images
    depth[v, u], solid[v, u], face[v, u], facing[v, u], rgb = trace_pixel(
        solids, candidates, lights, ambient, ray_x[u], ray_y[v]
    )
    color[v, u, 0], color[v, u, 1], color[v, u, 2] = rgb


@kernel
def cast(
    solids: np.ndarray,
    lights: np.ndarray,
    ambient: float,
    ray_x: np.ndarray,
    ray_y: np.ndarray,
    images: Images,
) -> None:
    """Fill `images` for rays (W,) by (H,). Positions are in the camera frame."""
    for top in range(0, len(ray_y), _TILE):
        ys = ray_y[top : top + _TILE]
        in_rows = [
            i
            for i, s in enumerate(solids)
            if _reaches(s, 0.0, 1.0, -ys[0]) and _reaches(s, 0.0, -1.0, ys[-1])
        ]
        for left in range(0, len(ray_x), _TILE):
            xs = ray_x[left : left + _TILE]
            in_tile = np.array(
                [
                    i
                    for i in in_rows
                    if _reaches(solids[i], 1.0, 0.0, -xs[0])
                    and _reaches(solids[i], -1.0, 0.0, xs[-1])
                ]
            )
            for v in range(top, top + len(ys)):
                for u in range(left, left + len(xs)):
                    draw_pixel(solids, in_tile, lights, ambient, ray_x, ray_y, images, v, u)
