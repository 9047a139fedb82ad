"""Thin things that lie or hang on a scene's surfaces: rugs, books, boards and pictures."""

from dataclasses import replace

import numpy as np

from planewise.synth.render import Scene, render
from planewise.synth.solids import BOX, CONE, Builder, Material, rotation

_PROBE = (16, 12)  # rays across and down, which find the surfaces in view
_MOST_THINGS = 6
_THICKNESS = (0.003, 0.05)  # metres
_SIDE = (0.07, 0.7)  # of the width of the view at that depth
_LEAST_SIDE = 0.03  # metres
_SAME_PAINT = 0.35  # chance of looking like the support


def with_thin_things(b: Builder, scene: Scene) -> Scene:
    """`b` holds the scene's solids. Only surfaces in view get anything."""
    camera = scene.camera.resize(*_PROBE)
    probe = render(replace(scene, camera=camera))
    turn = scene.pose[:3, :3]
    flat = np.argwhere(probe.labels > 0).tolist()
    for v, u in b.sample(flat, min(b.randint(0, _MOST_THINGS), len(flat))):
        depth = float(probe.depth[v, u])
        ray = np.array([(u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, 1])
        spot = turn @ ray * depth + scene.pose[:3, 3]
        normal = turn @ probe.planes[probe.labels[v, u] - 1, :3]
        support = scene.solids[probe.solids[v, u]]
        if support["shape"] != CONE and not support["cuts"].any():
            _lay_on(b, support, spot, normal, depth * camera.width / camera.fx)
    return replace(scene, solids=b.table())


def _lay_on(
    b: Builder, support: np.void, spot: np.ndarray, normal: np.ndarray, view_width: float
) -> None:
    """Add one thing near `spot`, within the face of the box `support` that has this `normal`."""
    outward = int(np.argmax(abs(normal @ support["axes"])))
    in_face = [(outward + 1) % 3, (outward + 2) % 3]
    axes = support["axes"][:, [*in_face, outward]]
    room = support["half"][in_face] - support["rounding"]
    lies_askew = normal[2] > 0.9 and b.chance(0.6)
    spin = rotation(b.angle() if lies_askew else 0)
    sides = view_width * b.log_uniform(*_SIDE) * np.array([1, b.log_uniform(0.4, 1.6)])
    reach = abs(spin[:2, :2]) @ sides / 2
    shrink = min(1, 0.85 * np.min(room / reach))
    length, width = sides * shrink
    if min(length, width) < _LEAST_SIDE:
        return

    thickness = min(b.log_uniform(*_THICKNESS), 0.3 * min(length, width))
    place = (spot - support["centre"]) @ axes
    spare = room - reach * shrink
    place[:2] = np.clip(place[:2], -spare, spare)
    place[2] += np.sign(normal @ axes[:, 2]) * thickness / 2
    x, y, z = support["centre"] + axes @ place
    paint = None
    if b.chance(_SAME_PAINT):
        paint = Material(support["colors"], support["pattern"], support["repeat"])
    b.begin((x, y, z), 0, paint)
    shape = CONE if b.chance(0.08) else BOX
    b.add(shape, (0, 0, 0), (length, width, thickness), turn=axes @ spin)
