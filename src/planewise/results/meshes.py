"""Planes as triangles, with their part of the photo straightened into one texture."""

from collections.abc import Sequence

import cv2
import numpy as np

from planewise.core.camera import Camera
from planewise.geometry.meshes import PlaneMesh
from planewise.results.plane import Plane
from planewise.visual.overlay import plane_color

_ATLAS_WIDTH = 2048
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


def texture_atlas(
    meshes: Sequence[PlaneMesh], color: np.ndarray | None, camera: Camera
) -> tuple[np.ndarray, list[np.ndarray]]:
    """An RGB image, and each mesh's (V, 2) coordinates in it, from 0 to 1 with v upwards.

    A texture must be straight on its plane, because renderers interpolate it linearly.
    """
    gain = min(3.0, _ATLAS_WIDTH**2 / 2 / (camera.width * camera.height))  # texels for a pixel
    tiles = [_straightened(mesh, color, camera, gain * mesh.pixels) for mesh in meshes]
    corners = np.zeros((len(tiles), 2), int)
    left = 0
    top = 0
    bottom = 1
    for index in sorted(range(len(tiles)), key=lambda index: -len(tiles[index][0])):
        height, width = tiles[index][0].shape[:2]
        left, top = (0, bottom) if left + width > _ATLAS_WIDTH else (left, top)
        corners[index] = (left, top)
        left = left + width
        bottom = max(bottom, top + height)
    atlas = np.zeros((bottom, _ATLAS_WIDTH, 3), np.uint8)
    coordinates = []
    for (tile, texels), (left, top) in zip(tiles, corners, strict=True):
        atlas[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
        coordinates.append(
            (texels + np.array([left, top]) + 0.5) / (_ATLAS_WIDTH, -bottom) + (0, 1)
        )
    return atlas, coordinates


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
