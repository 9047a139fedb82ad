"""Small and irregular things: clutter, polyhedra, plants and people."""

import math

import numpy as np

from planewise.synth.solids import BALL, BOX, CONE, SOFT, Builder, Vector, rotation


def clutter(b: Builder, at: Vector, size: float) -> None:
    """One household object about `size` metres across, standing at `at`."""
    b.begin(at, b.angle(), bevel=min(0.06 * size, 0.012))
    x, y, z = (size * b.uniform(0.5, 1.3) for _ in range(3))
    kind = b.choice(
        ["box", "box", "book", "book", "can", "bowl", "bottle", "ball", "bag", "bag", "heap", "pot"]
    )
    if kind == "box":
        b.add(BOX, (0, 0, z / 2), (x, y, z), turn=rotation(0, b.chance(0.15) * b.angle()))
    elif kind == "book":
        z = max(0.02, z * 0.2)
        b.add(BOX, (0, 0, z / 2), (x * 1.3, y * 1.3, z))
    elif kind == "can":
        turn = rotation(0, b.choice([0, math.pi, math.pi, math.pi / 2]))
        b.add(CONE, (0, 0, z / 2), (x * 0.8, x * 0.8, z), taper=b.uniform(0.7, 1), turn=turn)
    elif kind == "bowl":
        b.add(BALL, (0, 0, z * 0.15), (x, x, z * 0.6))
    elif kind == "bottle":
        b.add(SOFT, (0, 0, z * 0.6), (x * 0.5, x * 0.5, z * 1.3), rounding=x)
        b.add(CONE, (0, 0, z * 1.35), (x * 0.25, x * 0.25, z * 0.5), taper=0.7)
    elif kind == "ball":
        b.add(BALL, (0, 0, z / 2), (x, y, z))
    elif kind == "bag":
        b.lump((0, 0, z * 0.4), (x, y, z * 0.9), rotation(0, b.gauss(0, 0.3)))
    elif kind == "heap":
        for _ in range(3):
            centre = (b.gauss(0, x / 3), b.gauss(0, y / 3), z * 0.15)
            b.lump(centre, (x, y * 0.7, z * 0.4), rotation(b.angle(), b.gauss(0, 0.4)))
    else:
        plant(b, size * 1.5)


def polyhedron(b: Builder, at: Vector, size: float) -> None:
    """A machined block: one to three boxes with flush sides and sawn-off corners."""
    b.begin(at, b.angle())
    depth = size * b.uniform(0.4, 1.1)
    base = 0.0
    for _ in range(b.randint(1, 3)):
        extent = np.array([size * b.uniform(0.3, 1.3), depth, size * b.uniform(0.25, 0.9)])
        cuts = []
        for _ in range(b.randint(0, 3)):
            normal = np.array([b.gauss(0, 1), b.gauss(0, 1), abs(b.gauss(0, 1))])
            normal[b.randrange(3)] *= b.chance(0.4)
            normal[b.randrange(3)] *= b.choice([1, 1, 3])  # a shallow crease
            normal /= np.linalg.norm(normal)
            cuts.append((*normal, np.abs(normal) @ extent / 2 * b.uniform(0.3, 0.8)))
        centre = (b.gauss(0, size * 0.25), 0, base + extent[2] / 2)
        b.add(BOX, centre, (extent[0], extent[1], extent[2]), cuts=cuts)
        base += extent[2] * b.choice([0, 0.6, 1])
        depth *= b.choice([1, 1, b.uniform(0.4, 0.8)])


def plant(b: Builder, height: float) -> None:
    pot = height * 0.28
    b.add(CONE, (0, 0, pot / 2), (pot, pot, pot), taper=0.7, turn=rotation(0, math.pi))
    b.add(CONE, (0, 0, height / 2), (height * 0.02, height * 0.02, height * 0.8))
    b.paint = b.material()
    leaf = height * b.uniform(0.1, 0.3)
    for _ in range(b.randint(8, 30)):
        centre = (b.gauss(0, height / 7), b.gauss(0, height / 7), b.uniform(pot, height))
        turn = rotation(b.angle(), b.angle(), b.angle())
        b.add(BALL, centre, (leaf, leaf * 0.45, leaf * 0.15), turn=turn)


def person(b: Builder) -> None:
    hip = b.choice([0.9, 0.85, 0.5])
    b.lump((0, 0, hip + 0.3), (b.uniform(0.36, 0.5), 0.25, 0.66), rotation(0, b.gauss(0, 0.15)))
    for side in (-1, 1):
        turn = rotation(0, b.gauss(0, 0.6), b.gauss(0, 0.2))
        b.lump((side * 0.27, 0.04, hip + 0.28), (0.1, 0.11, 0.6), turn)
    b.paint = b.material()
    for side in (-1, 1):
        b.lump((side * 0.1, 0, hip / 2), (0.17, 0.18, hip), rotation(0, b.gauss(0, 0.15)))
    b.add(BALL, (0, 0.02, hip + 0.75), (0.17, 0.2, 0.25), paint=b.material())


def scatter(b: Builder, tops: list[tuple[float, float, float, float]], most: int) -> None:
    """Clutter the current item's tops, each (width, near y, far y, height). Ends the item."""
    spots = [
        b.to_world((b.uniform(-0.45, 0.45) * width, b.uniform(near + 0.05, far - 0.05), height))
        for width, near, far, height in tops
        for _ in range(b.randint(0, most))
    ]
    for spot in spots:
        clutter(b, spot, b.log_uniform(0.07, 0.28))
