"""Places that are not rooms: a flight of stairs, and a bin of goods under a scanner."""

import math

from planewise.synth import props
from planewise.synth.solids import BALL, BOX, CONE, PATCHES, PLAIN, SOFT, Builder, rotation
from planewise.synth.viewpoints import Viewpoint, toward

_LANDING = 4.0  # metres of level floor at each end of a flight
_HEADROOM = 2.6


def stairwell(b: Builder) -> Viewpoint:
    """A flight that rises along +y from the origin, seen from its foot, its head or a step."""
    rise = b.uniform(0.14, 0.2)
    going = b.uniform(0.23, 0.33)
    steps = b.randint(3, 15)
    half_width = b.uniform(0.45, 1.3)
    run = going * steps
    top = rise * steps
    b.slab((-20, 20), (-20, 20), (-1, 0))
    b.begin((0, 0, 0), 0, b.paint if b.chance(0.5) else None, bevel=0.01)
    _flight(b, half_width, rise, going, steps)
    _enclose_flight(b, half_width, run, top)

    stature = b.uniform(0.2, 0.7) if b.chance(0.2) else b.uniform(1.0, 1.7)
    x = b.uniform(-0.7, 0.7) * half_width
    downwards = b.chance(0.45)
    y = run + b.uniform(-0.5, 1.3) if downwards else -b.uniform(-0.5, 3.2)
    underfoot = rise * min(max(math.ceil(y / going), 0), steps)
    eye = (x, y, underfoot + stature)
    bearing = math.pi * downwards + b.gauss(0, 0.35)
    pitch = -b.uniform(0.3, 1.1) if downwards else b.uniform(-0.6, 0.25)
    return Viewpoint(eye, toward(eye, bearing, pitch), b.uniform(52, 95))


def _flight(b: Builder, half_width: float, rise: float, going: float, steps: int) -> None:
    across = (-half_width, half_width)
    board = b.uniform(0.025, 0.06)
    nosing = b.choice([0, b.uniform(0.01, 0.04)])
    has_risers = b.chance(0.8)
    tread_paint = b.paint if b.chance(0.6) else b.material()
    for step in range(steps):
        front = going * step
        back = front + (going + 0.02 if step < steps - 1 else _LANDING)
        level = rise * (step + 1)
        b.slab(across, (front - nosing, back), (level - board, level), tread_paint)
        if has_risers:
            b.slab(across, (front, back), (0, level - board))


def _enclose_flight(b: Builder, half_width: float, run: float, top: float) -> None:
    """On each side a wall, or a banister with a hall beyond it."""
    paint = b.material([PLAIN])
    along = (-_LANDING, run + _LANDING)
    storeys = (0, top + _HEADROOM)
    for side in (-1, 1):
        hall = b.choice([0, b.uniform(1, 4)])
        wall = side * (half_width + hall)
        b.begin((0, 0, 0), 0, paint)
        b.slab((wall, wall + side * 0.1), along, storeys)
        b.begin((side * (half_width - 0.05), 0, 0), 0)
        if b.chance(0.6):
            rail = (0.045, 0.045, math.hypot(run, top))
            slope = rotation(0, -math.atan2(run, top))
            b.add(b.choice([BOX, CONE]), (0, run / 2, top / 2 + 1), rail, turn=slope)
        if hall:
            posts = b.randint(2, 14)
            for share in (post / posts for post in range(posts + 1)):
                b.add(CONE, (0, run * share, top * share + 0.5), (0.03, 0.03, 1))
            for _ in range(b.randint(0, 4)):
                spot = (side * (half_width + b.uniform(0.2, hall)), b.uniform(-1, run), 0.0)
                props.clutter(b, spot, b.log_uniform(0.2, 0.8))
    for end in (-b.uniform(3.3, _LANDING), run + b.uniform(1.4, _LANDING - 0.4)):
        b.begin((0, end, 0), 0, paint)
        b.slab((-20, 20), (-0.05, 0.05), storeys)
    b.begin((0, 0, storeys[1]), 0, paint)
    b.slab((-20, 20), (-20, 20), (0, 1))


def goods_bin(b: Builder) -> Viewpoint:
    """Cartons, cans and bags tumbled into an open bin, seen from above."""
    length = b.log_uniform(0.3, 1.0)
    width = length * b.uniform(0.6, 0.9)
    b.slab((-20, 20), (-20, 20), (-1, -0.02))
    b.begin((0, 0, 0), 0, b.black() if b.chance(0.4) else None)
    _bin(b, length, width, length * b.uniform(0.2, 0.55))
    for _ in range(b.randint(3, 22)):
        size = length * b.log_uniform(0.1, 0.4)
        x = b.uniform(-0.45, 0.45) * (length - size)
        y = b.uniform(-0.45, 0.45) * (width - size)
        b.begin((x, y, size * b.uniform(0.1, 0.6)), b.angle(), bevel=0.004)
        _tumbled_article(b, size)

    distance = length * b.uniform(1.2, 2.8)
    bearing = b.choice([0, 0, math.pi / 2]) + b.gauss(0, 0.15)
    eye = toward((0, 0, 0), bearing + math.pi, b.uniform(1.0, 1.55), distance)
    field_of_view = 2 * math.degrees(math.atan(length * b.uniform(0.45, 0.8) / distance))
    return Viewpoint(eye, (0, 0, 0), field_of_view)


def _bin(b: Builder, length: float, width: float, height: float) -> None:
    b.slab((-length / 2, length / 2), (-width / 2, width / 2), (-0.02, 0))
    flare = b.choice([0, b.uniform(0.03, 0.3)])
    for side in range(4):
        span, reach = (width, length) if side % 2 else (length, width)
        turn = rotation(side * math.pi / 2, -flare)
        x, y, z = rotation(side * math.pi / 2)[:, 1] * reach / 2 + turn[:, 2] * height / 2
        b.add(BOX, (x, y, z), (span + 2 * flare * height, 0.012, height), turn=turn)


def _tumbled_article(b: Builder, size: float) -> None:
    extent = (size, size * b.uniform(0.35, 0.8), size * b.uniform(0.12, 0.5))
    thick = extent[2]
    tilt = rotation(0, b.gauss(0, 0.3), b.gauss(0, 0.3))
    lying = tilt @ rotation(0, math.pi / 2)
    kind = b.choices(["carton", "can", "bottle", "fruit", "bag"], [5, 1, 1, 1, 2])[0]
    if kind == "carton":
        b.add(BOX, (0, 0, 0), extent, turn=tilt, paint=b.material([PLAIN, PATCHES, PATCHES]))
    elif kind == "can":
        b.add(CONE, (0, 0, 0), (thick, thick, size), turn=lying)
    elif kind == "bottle":
        b.add(SOFT, (0, 0, 0), (thick, thick, size), turn=lying, rounding=size)
    elif kind == "fruit":
        b.add(BALL, (0, 0, 0), extent, turn=tilt)
    else:
        b.lump((0, 0, 0), extent, tilt)
