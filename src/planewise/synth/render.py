"""A scene as a perfect sensor would see it, with its true planes."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.core.devices import check_device_name
from planewise.core.errors import needs_extra
from planewise.synth.raycast import CURVED, cast
from planewise.synth.solids import FACES

_SIDES = np.repeat(np.eye(3), 2, axis=0) * np.tile([-1, 1], 3)[:, None]  # (6, 3) outward normals


@dataclass(frozen=True, eq=False)
class Scene:
    solids: np.ndarray  # (N,) of SOLID, in the world frame
    camera: Camera
    pose: np.ndarray  # (4, 4) camera to world
    lights: np.ndarray  # (L, 4) world position and strength
    ambient: float
    gloom: float  # 0 to 1: how much corners and gaps are darkened

    @property
    def up(self) -> np.ndarray:
        """(3,) in the camera's frame."""
        return self.pose[2, :3]


@dataclass(frozen=True, eq=False)
class Rendering:
    camera: Camera
    color: np.ndarray  # (H, W, 3) uint8
    depth: np.ndarray  # (H, W) float32 metres; 0 where the ray leaves the scene
    labels: np.ndarray  # (H, W) uint16; 0 on curved things, largest plane first
    planes: np.ndarray  # (P, 4) normal and offset; row k - 1 belongs to label k
    solids: np.ndarray  # (H, W) int16 index of the solid seen; -1 for none
    facing: np.ndarray  # (H, W) float32 cosine of the angle of incidence


def render(scene: Scene, device: str = "cpu") -> Rendering:
    camera = scene.camera
    turn = scene.pose[:3, :3]
    eye = scene.pose[:3, 3]
    solids = scene.solids.copy()
    lights = scene.lights.copy()
    solids["centre"] = (solids["centre"] - eye) @ turn
    solids["axes"] = turn.T @ solids["axes"]
    lights[:, :3] = (lights[:, :3] - eye) @ turn
    ray_x = (np.arange(camera.width) - camera.cx) / camera.fx
    ray_y = (np.arange(camera.height) - camera.cy) / camera.fy
    depth, facing = np.empty((2, *camera.shape), np.float32)
    solid, face = np.empty((2, *camera.shape), np.int32)
    radiance = np.empty((*camera.shape, 3), np.float32)
    images = depth, solid, face, facing, radiance
    _caster(device)(solids, lights, scene.ambient, ray_x, ray_y, images)

    # Darken what lies behind its surroundings, as corners and gaps are in real rooms.
    inverse = 1 / np.where(depth > 0, depth, 50)
    window = camera.width // 40 * 2 + 1
    sunken = np.clip((cv2.blur(inverse, (window, window)) / inverse - 1) * 12, -0.05, 0.35)
    radiance *= (1 - scene.gloom * sunken)[..., None]
    radiance /= max(1, float(radiance[::4, ::4].mean()) / 0.48)  # automatic exposure
    color = cv2.convertScaleAbs(cv2.pow(radiance, 0.75), alpha=255)

    labels, planes = _label_faces(solids, np.where(face == CURVED, 0, 1 + solid * FACES + face))
    return Rendering(camera, color, depth, labels, planes, solid.astype(np.int16), facing)


def _caster(device: str) -> Callable[..., None]:
    check_device_name(device)
    if device == "cpu":
        return cast
    with needs_extra("cuda", "rendering on a GPU"):
        from planewise.synth.raycast_cuda import cast_on_gpu
    return cast_on_gpu


def _label_faces(solids: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the visible faces, giving coplanar faces of one item the same label."""
    areas = np.bincount(codes.ravel())
    seen = np.flatnonzero(areas[1:])
    owner = solids[seen // FACES]
    face = seen % FACES
    sides = np.dstack([np.broadcast_to(_SIDES, (len(seen), 6, 3)), np.repeat(owner["half"], 2, 1)])
    own = np.concatenate([sides, owner["cuts"]], axis=1)[np.arange(len(seen)), face]
    normals = np.einsum("nij,nj->ni", owner["axes"], own[:, :3])
    planes = np.column_stack([normals, -own[:, 3] - np.sum(normals * owner["centre"], axis=1)])

    keys = np.column_stack([owner["item"], np.round(planes * 1e5)]).astype(np.int64)
    _, first, surface = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(-np.bincount(surface.ravel(), areas[seen + 1]), kind="stable")
    lookup = np.zeros(len(areas), np.uint16)
    lookup[seen + 1] = np.argsort(order)[surface.ravel()] + 1
    return lookup[codes], planes[first[order]]
