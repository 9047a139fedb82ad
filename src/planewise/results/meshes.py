"""Planes as triangles, with their part of the photo straightened into one texture."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.meshes import PlaneMesh
from planewise.results.plane import Plane
from planewise.visual.overlay import plane_color

_ATLAS_WIDTH = 2048
_LONGEST_SOURCE = 32_000  # pixels; OpenCV remaps with 16-bit coordinates
_MOST_GAIN = 3.0  # texels for a pixel, which keeps the detail of a slanted plane's near part
_BORDER = 2  # texels, so that filtering does not reach a neighbour


def triangulate(planes: Sequence[Plane]) -> list[PlaneMesh]:
    import shapely

    meshes = []
    for plane in (plane for plane in planes if plane.polygon.area > 0):
        triangles = shapely.orient_polygons(shapely.constrained_delaunay_triangles(plane.polygon))
        corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
        flat, faces = np.unique(corners.reshape(-1, 2), axis=0, return_inverse=True)
        name = f"{plane.kind}_{plane.id}"
        color = plane_color(plane.id)
        meshes.append(PlaneMesh(name, color, flat, plane.pose, faces.reshape(-1, 3), plane.pixels))
    return meshes


def moved(meshes: list[PlaneMesh], motion: np.ndarray | None) -> list[PlaneMesh]:
    """The meshes after a (4, 4) rigid motion, if there is one."""
    return meshes if motion is None else [replace(mesh, pose=motion @ mesh.pose) for mesh in meshes]


def texture_atlas(
    meshes: Sequence[PlaneMesh], color: np.ndarray | None, camera: Camera
) -> tuple[np.ndarray, list[np.ndarray]]:
    """An RGB image, and each mesh's (V, 2) coordinates in it, from 0 to 1 with v upwards.

    A texture must be straight on its plane, because renderers interpolate it linearly.
    """
    # Texels for a pixel, such that the tiles fill at most half of a square atlas.
    gain = min(_MOST_GAIN, _ATLAS_WIDTH**2 / 2 / (camera.width * camera.height))
    if color is not None and max(camera.shape) > _LONGEST_SOURCE:
        size = (min(camera.width, _LONGEST_SOURCE), min(camera.height, _LONGEST_SOURCE))
        color = cv2.resize(color, size, interpolation=cv2.INTER_AREA)
        camera = camera.resize(*size)
    tiles = [_straightened(mesh, color, camera, gain * mesh.pixels) for mesh in meshes]
    corners, atlas_height = _shelved([tile.shape[:2] for tile, _ in tiles])
    atlas = np.zeros((atlas_height, _ATLAS_WIDTH, 3), np.uint8)
    coordinates = []
    for (tile, texels), (left, top) in zip(tiles, corners, strict=True):
        atlas[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
        centres = texels + np.array([left, top]) + 0.5
        coordinates.append(centres / (_ATLAS_WIDTH, -atlas_height) + (0, 1))
    return atlas, coordinates


def _shelved(shapes: list[tuple[int, ...]]) -> tuple[np.ndarray, int]:
    """Pack tiles in rows, the tallest first: each one's (left, top), and the height of all."""
    corners = np.zeros((len(shapes), 2), int)
    left = 0
    top = 0
    bottom = 1
    for index in sorted(range(len(shapes)), key=lambda index: -shapes[index][0]):
        height, width = shapes[index]
        if left + width > _ATLAS_WIDTH:
            left = 0
            top = bottom
        corners[index] = (left, top)
        left += width
        bottom = max(bottom, top + height)
    return corners, bottom


def _straightened(
    mesh: PlaneMesh, color: np.ndarray | None, camera: Camera, texels: float
) -> tuple[np.ndarray, np.ndarray]:
    """The plane seen from straight ahead, and where its vertices lie in that tile."""
    low = mesh.flat.min(axis=0)
    extent = np.ptp(mesh.flat, axis=0)
    scale = min(np.sqrt(texels / extent.prod()), (_ATLAS_WIDTH - 4 * _BORDER) / extent.max())
    size = np.ceil(extent * scale).astype(int) + 2 * _BORDER + 1
    origin = low - _BORDER / scale
    if color is None:
        return np.full((*size[::-1], 3), mesh.color, np.uint8), (mesh.flat - origin) * scale
    to_plane = np.array([[1 / scale, 0, origin[0]], [0, 1 / scale, origin[1]], [0, 0, 1]])
    to_rays = mesh.pose[:3, [0, 1, 3]] @ to_plane
    lens = (camera.matrix, np.array(camera.distortion or (0.0,) * 4))
    same = np.eye(3)
    u, v = cv2.initUndistortRectifyMap(
        *lens, same, np.linalg.inv(to_rays), tuple(size), cv2.CV_32FC1
    )
    tile = cv2.remap(color, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return tile, (mesh.flat - origin) * scale
