"""Furniture. Each builds the current item, `width` wide about x = 0, from y = 0 forward."""

import math

from planewise.synth import props
from planewise.synth.solids import BALL, BOX, CONE, PATCHES, PLAIN, SOFT, STRIPES, Builder, rotation


def _legs(b: Builder, width: float, depth: float, height: float) -> None:
    shape = b.choice([BOX, CONE])
    side = b.uniform(0.025, 0.07)
    for x in (-width / 2 + 0.06, width / 2 - 0.06):
        for y in (0.06, depth - 0.06):
            b.add(shape, (x, y, height / 2), (side, side, height))


def table(b: Builder, width: float) -> None:
    depth = b.uniform(0.5, 1.1)
    height = b.choice([0.42, 0.72, 0.75, 0.9]) + b.uniform(-0.03, 0.03)
    thick = b.uniform(0.02, 0.07)
    if b.chance(0.2):
        b.add(CONE, (0, depth / 2, height - thick / 2), (width * 1.1, depth * 1.2, thick))
        b.add(CONE, (0, depth / 2, height / 2 - thick), (0.3, 0.3, height), taper=0.3)
    else:
        slats, gap = (b.randint(5, 12), b.uniform(0.01, 0.03)) if b.chance(0.12) else (1, 0)
        for slat in range(slats):
            span = (depth * slat / slats, depth * (slat + 1) / slats - gap)
            b.slab((-width / 2, width / 2), span, (height - thick, height))
        _legs(b, width, depth, height - thick)
        if b.chance(0.35):
            b.slab((width / 2 - 0.42, width / 2 - 0.02), (0.02, depth - 0.03), (0, height - thick))
    stands = [b.to_world((share * width, 0.2, height)) for share in (-0.28, 0.25)]
    yaw = b.yaw
    props.scatter(b, [(width, 0, depth, height)], 10)
    for stand in b.sample(stands, b.choice([0, 0, 1, 1, 2])):
        b.begin(stand, yaw + b.gauss(0, 0.3), b.black() if b.chance(0.6) else None, bevel=0.016)
        screen = (b.uniform(0.35, 0.6), 0.04, b.uniform(0.28, 0.4))
        b.add(BOX, (0, 0, 0.32), screen, turn=rotation(0, b.uniform(0, 0.2)))
        b.add(CONE, (0, -0.05, 0.1), (0.16, 0.1, 0.2), taper=0.3)
        b.slab((-0.22, 0.22), (0.15, 0.29), (0, 0.025))


def chair(b: Builder, width: float) -> None:
    width = min(width, b.uniform(0.42, 0.55))
    seat = 0.46
    back = b.uniform(0.2, 0.55)
    centre = (0, 0, seat + 0.55 - back / 2)
    lean = rotation(0, b.uniform(0, 0.25))
    if b.chance(0.25):
        b.slab((-width / 2, width / 2), (0, width), (seat - 0.04, seat))
        b.add(BOX, centre, (width, 0.03, back), turn=lean)
    elif b.chance(0.45):  # padded, but flat
        rounding = b.uniform(0.015, 0.035)
        b.add(SOFT, (0, width / 2, seat), (width, width, 0.08), rounding=rounding)
        b.add(SOFT, centre, (width, b.uniform(0.05, 0.1), back), turn=lean, rounding=rounding)
    else:
        b.lump((0, width / 2, seat), (width, width, 0.09))
        size = (width, b.uniform(0.03, 0.1), back)
        b.add(SOFT, centre, size, turn=lean, rounding=0.05, bend=b.uniform(0.04, 0.12))
    b.paint = b.material()
    b.add(CONE, (0, -0.02, seat + 0.1), (0.05, 0.03, 0.4))
    if b.chance(0.6):
        _legs(b, width, width, seat - 0.04)
        return
    b.add(CONE, (0, width / 2, seat / 2), (0.06, 0.06, seat))
    for spoke in range(3):
        b.add(CONE, (0, width / 2, 0.07), (0.04, 0.04, 0.6), turn=rotation(spoke, math.pi / 2))


def cabinet(b: Builder, width: float) -> None:
    depth = b.uniform(0.3, 0.65)
    height = b.choice([b.uniform(0.5, 1.1), b.uniform(0.5, 2.2)])
    plinth = b.choice([0, 0.1])
    b.slab((-width / 2, width / 2), (0, depth), (plinth, height))
    b.slab((-width / 2 + 0.03, width / 2 - 0.03), (0, depth - 0.06), (0, height - 0.01))
    columns = max(1, round(width / b.uniform(0.4, 0.8)))
    rows = b.randint(1, 4)
    handle = b.material()
    proud = b.choice([0, 0, 0.015])
    for column in range(columns):
        left, right = (width * ((column + side) / columns - 0.5) for side in (0, 1))
        for row in range(rows):
            low, high = (plinth + (height - plinth) * (row + side) / rows for side in (0, 1))
            if proud:
                b.slab(
                    (left + 0.004, right - 0.004), (0.1, depth + proud), (low + 0.004, high - 0.004)
                )
            b.add(
                BALL,
                ((left + right) / 2, depth + 0.025, high - 0.08),
                (0.1, 0.03, 0.025),
                paint=handle,
            )
    if height < 1.1 and b.chance(0.5):
        b.slab(
            (-width / 2 - 0.02, width / 2 + 0.02),
            (0, depth + 0.04),
            (height, height + 0.04),
            b.material(),
        )
        height += 0.04
        if b.chance(0.5):
            b.slab((-width / 2, width / 2), (0, 0.3), (1.45, 2.2))
    props.scatter(b, [(width, 0, depth, height)], 7)


def shelves(b: Builder, width: float) -> None:
    depth = b.uniform(0.22, 0.45)
    gap = b.uniform(0.3, 0.45)
    board = b.uniform(0.018, 0.045)
    levels = [0.05 + gap * level for level in range(b.randint(3, 6))]
    bays = b.randint(1, 3)
    for x in (width * (bay / bays - 0.5) for bay in range(bays + 1)):
        b.slab((x - board / 2, x + board / 2), (0, depth), (0, levels[-1]))
    for level in levels:
        b.slab((-width / 2, width / 2), (0, depth), (level - board, level))
    if b.chance(0.6):
        b.slab((-width / 2, width / 2), (0, 0.03), (0, levels[-1]))
    for level in levels[:-1] if b.chance(0.6) else []:
        x = -width / 2 + b.uniform(0.02, width / 2)
        for _ in range(b.randint(0, 9)):
            end = min(x + b.uniform(0.025, 0.12), width / 2)
            top = level + gap * b.uniform(0.5, 0.85)
            b.slab(
                (x, end),
                (0.03, depth * b.uniform(0.6, 0.95)),
                (level, top),
                b.material([PLAIN, PATCHES]),
            )
            x = end
    props.scatter(b, [(width, 0, depth, level) for level in levels], 2)


def sofa(b: Builder, width: float) -> None:
    depth = b.uniform(0.75, 0.95)
    rounding = b.uniform(0.02, 0.06)
    firm = b.chance(0.6)
    seats = max(1, round(width / 0.75))
    parts = [((side * (width / 2 - 0.08), depth / 2, 0.32), (0.2, depth, 0.6)) for side in (-1, 1)]
    for seat in range(seats):
        x = (width - 0.3) * ((seat + 0.5) / seats - 0.5)
        across = (width - 0.3) / seats
        parts += [((x, depth / 2 + 0.05, 0.36), (across, depth, 0.2))]
        parts += [((x, 0.15, 0.65), (across, 0.26, 0.5))]
    b.add(SOFT, (0, depth / 2, 0.16), (width - 0.1, depth - 0.04, 0.24), rounding=rounding)
    for centre, size in parts:
        if firm:
            b.add(SOFT, centre, size, rounding=rounding)
        else:
            b.lump(centre, size)
    for _ in range(b.randint(0, 3)):
        b.paint = b.material()
        centre = (b.uniform(-0.35, 0.35) * width, 0.38, 0.64)
        b.lump(centre, (0.42, 0.14, 0.4), rotation(b.gauss(0, 0.3), 0.4))


def bed(b: Builder, width: float) -> None:
    height = b.uniform(0.45, 0.65)
    b.slab((-width / 2, width / 2), (0, 0.06), (0, b.uniform(0.8, 1.3)))
    b.paint = b.material()
    b.add(
        SOFT,
        (0, 1.05, height / 2 + 0.05),
        (width, 2.0, height - 0.1),
        rounding=b.uniform(0.04, 0.12),
    )
    for x in (-width / 4, width / 4):
        b.lump((x, 0.35, height + 0.07), (width * 0.42, 0.42, 0.16), rotation(0, -b.random() / 2))
    if b.chance(0.5):
        b.paint = b.material()
        b.lump((0, 1.4, height - 0.05), (width + 0.1, b.uniform(0.6, 1.3), 0.25))


def stairs(b: Builder, width: float) -> None:
    rise = b.uniform(0.14, 0.2)
    going = b.uniform(0.24, 0.32)
    steps = b.randint(3, 11)
    nosing = b.material() if b.chance(0.4) else None
    for step in range(steps):
        front = going * (steps - step)
        top = rise * (step + 1)
        b.slab((-width / 2, width / 2), (0, front), (top - rise, top))
        if nosing:
            b.slab((-width / 2, width / 2), (0, front + 0.025), (top, top + 0.03), nosing)
        b.add(CONE, (width / 2 - 0.05, front - 0.1, top + 0.45), (0.03, 0.03, 0.9))


def curtain(b: Builder, width: float) -> None:
    low = b.choice([0.05, b.uniform(0.5, 1.1)])
    wave = (b.uniform(15, 50), 0.0, b.uniform(0.3, 1.5))
    size = (width, 0.13, 2.3 - low)
    fold = b.uniform(0.025, 0.06)
    b.add(SOFT, (0, 0.08, (low + 2.3) / 2), size, rounding=0.03, bump=fold, wave=wave)


def blinds(b: Builder, width: float) -> None:
    """Slats or vanes, which are flat as a whole."""
    paint = b.material([STRIPES])._replace(repeat=b.uniform(8, 30))
    b.slab((-width / 2, width / 2), (0, 0.04), (b.uniform(0.3, 1.2), 2.2), paint)


def appliance(b: Builder, width: float) -> None:
    """A fridge, a cooler or a printer: a box with soft edges and things on its front."""
    width = min(width, b.uniform(0.3, 0.8))
    depth = b.uniform(0.3, 0.7)
    height = b.uniform(0.4, 1.8)
    b.add(SOFT, (0, depth / 2, height / 2), (width, depth, height), rounding=b.uniform(0.01, 0.04))
    for _ in range(b.randint(0, 4)):
        centre = (b.uniform(-0.3, 0.3) * width, depth, b.uniform(0.3, 0.9) * height)
        size = (b.uniform(0.03, 0.4 * width), b.uniform(0.01, 0.08), b.uniform(0.02, 0.2))
        b.add(b.choice([BOX, BALL]), centre, size, paint=b.material())
    props.scatter(b, [(width, 0, depth, height)], 2)


def cartons(b: Builder, width: float) -> None:
    base = 0.0
    for _ in range(b.randint(1, 3)):
        x, y, z = (min(width, 0.8) * b.uniform(0.4, 1) for _ in range(3))
        b.add(
            BOX,
            (0, 0.4, base + z / 2),
            (x, y, z),
            turn=rotation(b.gauss(0, 0.4)),
            paint=b.material(),
        )
        base += z


def drum(b: Builder, width: float) -> None:
    """A bin, a barrel or a round pillar."""
    across = b.uniform(0.22, min(width, 0.7))
    height = b.choice([0.35, 0.5, 0.9, 4.0])
    size = (across, across * b.uniform(0.8, 1), height)
    taper = b.uniform(0.75, 1)
    b.add(CONE, (0, across / 2, height / 2), size, taper=taper, turn=rotation(0, math.pi))
    if b.chance(0.5):
        b.lump((0, across / 2, height), (across * 0.9, across * 0.9, 0.15))


def lamp(b: Builder, width: float) -> None:
    height = b.uniform(1.1, 1.7)
    shade = min(width, 0.42)
    b.add(CONE, (0, 0.25, height / 2), (0.03, 0.03, height))
    b.add(CONE, (0, 0.25, height), (shade, shade, 0.3), taper=b.uniform(0.5, 1), paint=b.material())


def panel(b: Builder, width: float) -> None:
    """A partition, an open door or a leaning board; sometimes a bowed one."""
    height = b.uniform(1.0, 2.1)
    turn = rotation(b.gauss(0, 0.5), b.choice([0, 0, 0.2]))
    bend = width * b.uniform(0.1, 0.3) * b.chance(0.25)
    b.add(SOFT if bend else BOX, (0, 0.3, height / 2), (width, 0.04, height), turn=turn, bend=bend)


def figure(b: Builder, width: float) -> None:
    """A person, a plant or a large irregular object."""
    spot = b.to_world((0, 0.4, 0))
    b.begin(spot, b.angle())
    if b.chance(0.4):
        props.person(b)
    elif b.chance(0.5):
        props.plant(b, b.uniform(0.7, 1.8))
    else:
        props.clutter(b, spot, min(width, 0.6))
