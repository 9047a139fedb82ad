"""Seeded scenes, each with a viewpoint and a lens: rooms, close-ups, stairs and bins."""

import math
from dataclasses import replace

import numpy as np

from planewise.core.camera import Camera
from planewise.synth import furniture as f
from planewise.synth import places, props
from planewise.synth.render import Scene
from planewise.synth.solids import BOX, PATCHES, PLAIN, POSTERS, Builder, Material, Vector, rotation
from planewise.synth.thin import with_thin_things
from planewise.synth.viewpoints import Viewpoint, looking_around

_STAIRS = 0.06  # share of scenes
_BINS = 0.05
_CLOSE_UPS = 0.22  # share of the rest
_BEVEL = 0.014  # metres; with only sharp boxes, a network learns that a soft edge means "curved"
_ALONG_WALLS = [f.cabinet] * 5 + [f.table] * 3 + [f.shelves, f.sofa] * 2
_ALONG_WALLS += [f.bed, f.curtain, f.chair, f.cartons, f.drum, f.lamp, f.panel, f.figure, f.stairs]
_ALONG_WALLS += [f.blinds, f.appliance, f.table]
_FREE_STANDING = [f.table, f.chair, f.figure] * 4 + [f.drum, f.cartons] * 2
_FREE_STANDING += [f.sofa, f.cabinet, f.panel, f.appliance]


def make_scene(seed: str, width: int, height: int) -> Scene:
    b = Builder(seed)
    viewpoint = _build_place(b, Builder(f"{seed}/place"))
    eye, target, field_of_view = viewpoint
    focal = max(width, height) / 2 / math.tan(math.radians(field_of_view) / 2)
    stretch = b.log_uniform(0.65, 1.5) if b.chance(0.15) else 1.0
    cx, cy = ((side - 1) / 2 + side * b.uniform(-0.03, 0.03) for side in (width, height))
    camera = Camera(width=width, height=height, fx=focal, fy=focal * stretch, cx=cx, cy=cy)

    roll = b.angle() if b.chance(0.06) else b.gauss(0, 0.05)
    lights = [
        (
            near[0] + b.gauss(0, 0.8),
            near[1] + b.gauss(0, 0.8),
            b.uniform(1.2, 2.3),
            b.uniform(0.1, 0.7),
        )
        for near in (eye, target)
    ]
    ambient = b.uniform(0.2, 0.7)
    gloom = b.random() ** 3
    scene = Scene(b.table(), camera, viewpoint.pose(roll), np.array(lights), ambient, gloom)
    return with_thin_things(b, scene)


def _build_place(b: Builder, choices: Builder) -> Viewpoint:
    """`choices` is a stream of its own, so that a seed's room does not depend on these shares."""
    draw = choices.random()
    if draw < _STAIRS:
        return places.stairwell(b)
    if draw < _STAIRS + _BINS:
        return places.goods_bin(b)
    if b.chance(_CLOSE_UPS):
        return _close_up(b)
    return looking_around(choices, _room(b))


def _room(b: Builder) -> Viewpoint:
    kind = b.choices(["room", "corridor", "hall", "yard"], [80, 7, 9, 4])[0]
    across = b.uniform(2.5, 6)
    along = b.uniform(3, 7.5)
    height = b.uniform(2.35, 3.2)
    if kind == "corridor":
        across = b.uniform(1.4, 2.8)
        along = b.uniform(8, 22)
    elif kind != "room":
        across = b.uniform(7, 16)
        along = b.uniform(9, 22)
        height = b.uniform(3, 6)
    eye = (b.uniform(-0.35, 0.35) * across, -b.uniform(0.1, 0.42) * along, b.uniform(0.9, 1.8))
    if b.chance(0.1):
        eye = (eye[0], eye[1], b.uniform(0.2, 0.7))  # a floor robot
    aim = b.uniform(0, 2.5) if b.chance(0.2) else b.uniform(0.2, 1.2)
    target = (b.uniform(-0.6, 0.6) * across, eye[1] + b.uniform(0.15, 0.7) * along, aim)

    b.slab((-40, 40), (-40, 40), (-1, 0))
    paint = b.material([PLAIN] * 6 + [POSTERS] * 3 + list(range(6)))
    if kind != "yard":
        _ceiling(b, across, along, height, paint)
    crowding = b.uniform(0.3, 1) * (0.3 if kind == "corridor" else 1)
    for side in (1, 2, 3):  # the fourth wall is behind the eye
        yaw = side * math.pi / 2
        length, reach = (along, across) if side % 2 else (across, along)
        origin = (math.sin(yaw) * reach / 2, -math.cos(yaw) * reach / 2, 0.0)
        yaw += b.gauss(0, 0.2) * b.chance(0.15)
        b.begin(origin, yaw, paint if b.chance(0.8) else None)
        _wall(b, length, height)
        _line_wall(b, origin, yaw, length, crowding, eye)
    b.begin((0, -along / 2 - 0.3, 0), 0, paint)
    b.slab((-across, across), (-0.1, 0), (0, height))
    _fill_floor(b, across, along, crowding, eye)
    if b.chance(0.12):  # a desk right before the eye
        eye = (eye[0], eye[1], b.uniform(1.1, 1.5))
        target = (eye[0] + b.gauss(0, 0.2), eye[1] + 0.8, 0.8)
        b.begin((eye[0], eye[1] + b.uniform(1.0, 1.4), 0), math.pi + b.gauss(0, 0.4), bevel=_BEVEL)
        f.table(b, b.uniform(1, 1.8))
    return Viewpoint(eye, target, b.uniform(25, 115) if b.chance(0.3) else b.uniform(55, 78))


def _ceiling(b: Builder, across: float, along: float, height: float, paint: Material) -> None:
    b.begin((0, 0, height), 0, paint if b.chance(0.5) else None)
    b.add(BOX, (0, 0, 0.5), (60, 60, 1), turn=rotation(0, 0, b.chance(0.1) * b.gauss(0, 0.2)))
    for _ in range(b.choice([0, 0, 1, 3])):
        b.begin((0, b.uniform(-0.2, 0.5) * along, height), 0, paint)
        b.slab((-across, across), (0, b.uniform(0.15, 0.6)), (-b.uniform(0.1, 0.4), 1))
    if b.chance(0.4):
        props.clutter(b, (b.gauss(0, 0.7), b.uniform(0, 0.3) * along, height - 0.25), 0.3)


def _wall(b: Builder, length: float, height: float) -> None:
    """The current item as a wall along x that faces +y, with an opening, trim and pictures."""
    origin = b.origin
    yaw = b.yaw
    paint = b.paint
    trim = b.material([PLAIN])
    end = length / 2 + 1
    top = height + 1
    behind = (-b.uniform(0.1, 0.3), 0.0)
    left = b.uniform(-length / 2, length / 2 - 0.9)
    right = left + b.uniform(0.7, 1.6) * b.chance(0.65)
    sill = b.choice([0, 0, b.uniform(0.7, 1.1)])
    b.slab((-end, left), behind, (0, top))
    b.slab((right, end), behind, (0, top))
    b.slab((left, right), behind, (2.05, top))
    b.slab((left, right), behind, (-1, sill - 0.001))
    b.begin(origin, yaw, trim)
    if b.chance(0.5):
        proud = b.uniform(0.012, 0.03)
        skirting = b.uniform(0.06, 0.15)
        b.slab((-end, left), (0, proud), (0, skirting))
        b.slab((right, end), (0, proud), (0, skirting))
    if right > left and b.chance(0.6):
        for x in (left, right):
            b.slab((x - 0.04, x + 0.04), (-0.05, 0.035), (sill, 2.05))
        b.slab((left - 0.04, right + 0.04), (-0.05, 0.035), (2.01, 2.09))
    b.begin(origin, yaw)
    recess = b.uniform(0.04, 0.1) if b.chance(0.55) else b.uniform(1, 3)  # a door or the next room
    b.slab((left - 2 * recess, right + 2 * recess), (-recess - 0.04, -recess), (0, top))
    for _ in range(b.randint(0, 3)):
        b.begin(origin, yaw, b.material([PATCHES, PLAIN]), _BEVEL)
        x = b.uniform(-0.5, 0.4) * length
        z = b.uniform(1.0, 1.7)
        wide = b.uniform(0.2, 1.1)
        if b.chance(0.2):
            b.lump((x, 0.06, z), (0.4, 0.12, 0.8))  # a coat or a towel
        else:
            b.slab((x, x + wide), (0, b.log_uniform(0.025, 0.15)), (z, z + b.uniform(0.2, 0.8)))
    if b.chance(0.4):
        b.begin(origin, yaw, paint)
        x = b.uniform(-0.6, 0.5) * length
        b.slab((x, x + b.uniform(0.25, 1.5)), (0, b.log_uniform(0.06, 0.7)), (0, top))


def _line_wall(
    b: Builder, origin: Vector, yaw: float, length: float, crowding: float, eye: Vector
) -> None:
    x = -length / 2
    while x < length / 2 - 0.4:
        width = b.uniform(0.5, 2.1)
        b.begin(origin, yaw)
        if b.chance(crowding) and math.dist(b.to_world((x + width / 2, 0.4, eye[2])), eye) > 1.2:
            b.begin(b.to_world((x + width / 2, b.uniform(0.01, 0.12), 0)), yaw, bevel=_BEVEL)
            b.choice(_ALONG_WALLS)(b, width)
        x += width + b.uniform(0.03, 0.3 + length / 20)


def _fill_floor(b: Builder, across: float, along: float, crowding: float, eye: Vector) -> None:
    taken = [(eye[0], eye[1], 0.5)]  # circles: x, y, radius
    for _ in range(round(crowding * min(across * along * 0.5, 24))):
        x = b.uniform(-0.4, 0.4) * across
        y = b.uniform(eye[1], 0.4 * along)
        piece = b.choice(_FREE_STANDING)
        width = b.uniform(0.6, 1.8)
        radius = width / 2 if piece in (f.table, f.sofa, f.cabinet, f.panel) else 0.25
        if all(math.hypot(x - u, y - v) > 0.8 * (radius + other) for u, v, other in taken):
            taken.append((x, y, radius))
            b.begin(
                (x, y, 0),
                b.angle() if b.chance(0.6) else b.randrange(4) * math.pi / 2,
                bevel=_BEVEL,
            )
            b.origin = b.to_world((0, -0.35, 0))
            piece(b, width)
    for _ in range(b.randint(0, 5)):
        spot = (b.uniform(-0.45, 0.45) * across, b.uniform(eye[1] + 0.6, 0.45 * along), 0.0)
        props.clutter(b, spot, b.log_uniform(0.1, 0.4))


def _close_up(b: Builder) -> Viewpoint:
    """Objects on a bench."""
    distance = b.log_uniform(0.3, 1.6)
    field_of_view = b.log_uniform(13, 75)
    span = distance * math.tan(math.radians(min(field_of_view, 60)) / 2)
    back = span * b.uniform(0.7, 3)
    b.slab(
        (-span * b.uniform(1, 5), span * b.uniform(1, 5)),
        (-span * b.uniform(1, 4), back),
        (-0.04, 0),
    )
    b.begin((0, 0, 0), 0)
    b.slab((-20, 20), (-20, 20), (-1, -0.75))
    b.begin((0, back + b.choice([0, 0, b.uniform(0.1, 2)]), 0), b.gauss(0, 0.1))
    b.slab((-20, 20), (0, 0.1), (-1, 5))
    machined = b.choice([0.15, 0.5, 1.0, 1.0])
    for _ in range(b.randint(2, 9)):
        spot = (b.uniform(-0.8, 0.8) * span, b.uniform(-0.7, 0.7) * span, 0.0)
        make = props.polyhedron if b.chance(machined) else props.clutter
        make(b, spot, span * b.uniform(0.2, 0.65))
    bearing = b.gauss(0, 0.5)
    elevation = b.uniform(0.25, 1.2)
    ground = distance * math.cos(elevation)
    eye = (ground * math.sin(bearing), -ground * math.cos(bearing), distance * math.sin(elevation))
    return Viewpoint(eye, (0, 0, span * 0.2), field_of_view)


def nearby_scene(scene: Scene, depth: np.ndarray, rng: np.random.Generator) -> Scene:
    """The scene from a hand's move away. The first view's `depth` says how much room there is."""
    room = float(np.percentile(depth[depth > 0], 2)) if depth.any() else 1.0
    half_view = math.atan(scene.camera.width / 2 / scene.camera.fx)
    motion = np.eye(4)
    motion[:3, :3] = rotation(*rng.uniform(-0.25, 0.25, 3) * half_view)
    motion[:3, 3] = rng.uniform(-1, 1, 3) * min(0.1 * room, 0.15)
    return replace(scene, pose=scene.pose @ motion)
